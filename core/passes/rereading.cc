// Reading an operand through another view, so that a copy goes away or a kernel's loads are contiguous.
#include <algorithm>
#include <ranges>

#include "graph/attention.h"
#include "graph/build.h"
#include "graph/views.h"
#include "passes/formula.h"
#include "passes/rewrite.h"

namespace omnifer::passes {
namespace {

// What a copy of keys or values repeats, if each head stands `repeats` times in a row.
std::optional<Value> unrepeated(const Value& heads, int64_t repeats) {
  if (!is_copy(*heads.node)) return std::nullopt;
  const Shape shape = {heads.dim(0), heads.dim(1).constant() / repeats, repeats, heads.dim(2), heads.dim(3)};
  const std::optional<Value> source = compose(*reshape_view(heads, shape), heads.node->inputs[0]);
  if (!source || !is_constant_along(*source, 2) || source->strides.back() != 1) return std::nullopt;
  return pick(*source, 2, 0);
}

// A part of a concat as a function of one view.
std::optional<Formula> as_function(const Value& part, const Readers& readers) {
  const Node& node = *part.node;
  if (node.kind() != Kind::kMap || node.inputs.size() != 1 || readers.of(&node).size() != 1) {
    return Formula{{{Fn::kLoad, compute_type(part.dtype())}}, {part}};
  }
  const std::optional<Value> operand = compose(part, node.inputs[0]);
  return operand ? std::optional(Formula{node.primitive->expr, {*operand}}) : std::nullopt;
}

bool is_dense_in_some_order(const Value& x) { return is_whole(transpose(x, memory_order(x, x.rank()))); }

bool is_zeros(const Value& x) {
  Value first = x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!is_constant_along(x, axis)) return false;
    first.shape[axis] = 1;
  }
  return known_number(first) == 0.0;
}

// If a convolution's input is a concat that only adds zeros along a spatial axis: what it adds them to. `before` grows.
std::optional<Value> without_zeros(const Value& input, Shape& before) {
  const std::optional<Value> view = is_copy(*input.node) ? compose(input, input.node->inputs[0]) : input;
  if (!view || view->node->kind() != Kind::kConcat || !is_dense_in_some_order(*view)) return std::nullopt;
  const Value whole = view->node->value();
  const int joined = view->node->primitive->as<Concat>().axis;
  std::span<const Value> parts = view->node->inputs;
  Dim front = 0;
  for (; parts.size() > 1 && is_zeros(parts.front()); parts = parts.subspan(1)) front = front + parts[0].dim(joined);
  while (parts.size() > 1 && is_zeros(parts.back())) parts = parts.first(parts.size() - 1);
  if (parts.size() > 1 || parts[0].dtype() != input.dtype() || whole.dim(joined) == 1) return std::nullopt;
  for (int axis = 1; axis + 1 < view->rank(); ++axis) {
    if (view->dim(axis) != whole.dim(joined) || view->strides[axis] != whole.strides[joined]) continue;
    Value stretched = parts[0];
    stretched.shape[joined] = whole.dim(joined);
    std::optional<Value> inner = compose(*view, stretched);
    if (!inner) break;
    inner->shape[axis] = parts[0].dim(joined);
    before[axis - 1] = before[axis - 1] + front;
    return inner;
  }
  return std::nullopt;
}

}  // namespace

// Models from TensorFlow, and causal ones, pad with a node of its own.
void absorb_padding(Graph& graph) {
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    if (node->kind() != Kind::kConv) continue;
    auto conv = std::make_shared<Conv>(node->primitive->as<Conv>());
    Value input = node->inputs[0];
    for (int turn = 2; turn < input.rank(); ++turn) input = without_zeros(input, conv->before).value_or(input);
    if (input == node->inputs[0]) continue;
    const InsertBefore insert(graph, node);
    node->inputs[0] = input.strides.back() == 1 || input.dim(-1) == 1 ? input : copy(input, input.dtype());
    node->primitive = std::move(conv);
  }
}

// Exporters spell out grouped-query attention with a copy of each key and value for every head that shares it.
void share_repeated_heads(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (node.kind() != Kind::kAttention || !node.inputs[1].dim(1).is_constant()) continue;
    const int64_t heads = node.inputs[1].dim(1).constant();
    for (int64_t repeats = std::min<int64_t>(heads, 256); repeats > 1; --repeats) {
      const std::optional<Value> keys = heads % repeats == 0 ? unrepeated(node.inputs[1], repeats) : std::nullopt;
      const std::optional<Value> values = keys ? unrepeated(node.inputs[2], repeats) : std::nullopt;
      if (!values) continue;
      node.inputs[1] = *keys;
      node.inputs[2] = *values;
      break;
    }
  }
}

// concat(f(a), g(b)), where a and b are like views of one buffer, is a map over both. A rotary embedding has one.
void join_halves(Graph& graph) {
  const Readers readers(graph);
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    if (node->kind() != Kind::kConcat || node->inputs.size() != 2 || node->inputs[0].rank() == kMaxRank) continue;
    const DType dtype = node->outputs[0].dtype;
    const std::optional<Formula> first = as_function(node->inputs[0], readers);
    const std::optional<Formula> second = as_function(node->inputs[1], readers);
    if (!first || !second || !is_float(dtype) || node->inputs[0].dtype() != dtype) continue;
    Value both = first->operands[0];
    const Value& other = second->operands[0];
    if (both.node != other.node || both.output != other.output || both.shape != other.shape ||
        both.strides != other.strides || (is_identity(first->expr) && is_identity(second->expr))) {
      continue;
    }
    const InsertBefore insert(graph, node);
    const int axis = node->primitive->as<Concat>().axis;
    both = unsqueeze(both, axis);
    both.shape[axis] = 2;
    both.strides[axis] = other.offset - both.offset;
    const Tensor flags = Tensor::allocate(DType::kBool, {2});
    flags.data()[0] = std::byte{1};
    flags.data()[1] = std::byte{0};
    Value is_first = {graph.constant(flags).node, 0, both.shape, Shape(both.rank()), 0};
    is_first.strides[axis] = 1;

    Formula joined;
    const auto load = [&](int64_t) { return joined.load(both); };
    const int halves[] = {joined.splice(first->expr, load), joined.splice(second->expr, load)};
    const int flag = joined.load(is_first);
    joined.expr = prune(joined.expr, emit(joined.expr, {Fn::kSelect, compute_type(dtype), flag, halves[0], halves[1]}));
    node->primitive = map_of(std::move(joined.expr));
    node->inputs = std::move(joined.operands);
    node->outputs[0].shape = both.shape;
  }
}

bool is_scattered_table(const Value& operand) {
  const int last = operand.rank() - 1;
  if (last < 1 || is_constant_along(operand, last) || operand.strides[last] == 1) return false;
  const auto repeats = [&](int axis) { return operand.strides[axis] == 0 && operand.shape[axis].lower() > 2; };
  return operand.node->kind() != Kind::kIndex && std::ranges::any_of(std::views::iota(0, last), repeats);
}

// What a map reads several times is worth a copy in the map's own order.
void lay_out_tables(Graph& graph) {
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    if (node->kind() != Kind::kMap) continue;
    for (Value& operand : node->inputs) {
      if (!is_scattered_table(operand)) continue;
      const InsertBefore insert(graph, node);
      Value table = operand;
      for (int axis = 0; axis < table.rank(); ++axis) {
        if (table.strides[axis] == 0) table.shape[axis] = 1;
      }
      operand = broadcast_to(copy(table, table.dtype()), operand.shape);
    }
  }
}

// A network's first convolution gathers its few channels one by one, which it can do as well from a picture's planes.
void convolve_planes(Graph& graph) {
  constexpr int64_t kMostChannels = 4;
  for (Node& node : graph.nodes) {
    if (node.kind() != Kind::kConv || !node.primitive->tolerates_tf32 || node.inputs[1].constant() == nullptr) continue;
    Value& picture = node.inputs[0];
    if (!is_copy(*picture.node) || picture.dim(-1).upper() > kMostChannels || node.primitive->as<Conv>().groups != 1)
      continue;
    const std::optional<Value> planes = compose(picture, picture.node->inputs[0]);
    if (planes && is_dense_in_some_order(*planes)) picture = *planes;
  }
}

// The parts of a concat that follow one another in a buffer, as the halves of a split do, become one.
void join_neighbouring_parts(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (node.kind() != Kind::kConcat) continue;
    const int axis = node.primitive->as<Concat>().axis;
    Values parts;
    for (const Value& part : node.inputs) {
      Value* last = parts.empty() ? nullptr : &parts.back();
      if (last != nullptr && last->node == part.node && last->output == part.output && last->strides == part.strides &&
          part.offset == last->offset + last->dim(axis) * last->strides[axis]) {
        last->shape[axis] = last->dim(axis) + part.dim(axis);
      } else {
        parts.push_back(part);
      }
    }
    if (parts.size() > 1) node.inputs = std::move(parts);
  }
}

// A concat writes single columns an element at a time. A map that chooses among them writes whole rows.
void choose_among_columns(Graph& graph) {
  constexpr int64_t kMostColumns = 4;
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    if (node->kind() != Kind::kConcat || !is_float(node->outputs[0].dtype)) continue;
    const Value whole = node->value();
    const int64_t count = std::ssize(node->inputs);
    const auto is_column = [&](const Value& part) { return part.dim(-1) == 1 && part.dtype() == whole.dtype(); };
    if (whole.rank() < 2 || count > kMostColumns || whole.dim(-1) != count || size_of(whole.dtype()) < 2) continue;
    if (!std::ranges::all_of(node->inputs, is_column)) continue;
    const InsertBefore insert(graph, node);
    Formula chosen;
    int result = chosen.load(broadcast_to(node->inputs[0], whole.shape));
    for (int64_t column = 1; column < count; ++column) {
      const Tensor flags = Tensor::zeros(DType::kBool, {count});
      flags.data()[column] = std::byte{1};
      const int flag = chosen.load(broadcast_to(graph.constant(flags), whole.shape));
      const int part = chosen.load(broadcast_to(node->inputs[column], whole.shape));
      result = emit(chosen.expr, {Fn::kSelect, compute_type(whole.dtype()), flag, part, result});
    }
    node->primitive = map_of(prune(chosen.expr, result));
    node->inputs = std::move(chosen.operands);
  }
}

// Windows of few channels that do not overlap, as a vision transformer's, become the channels of one pixel each.
void multiply_patches(Graph& graph) {
  constexpr int64_t kMostChannels = 8;
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    if (node->kind() != Kind::kConv || node->inputs[1].constant() == nullptr || node->inputs[0].rank() != 4) continue;
    auto conv = std::make_shared<Conv>(node->primitive->as<Conv>());
    const Shape& output = node->outputs[0].shape;
    Value patches = node->inputs[0];
    Value filter = node->inputs[1];
    const auto is_tiled = [&](int axis) {
      const Dim& taps = filter.dim(axis + 1);
      return taps != 1 && taps == conv->window.strides[axis] && conv->window.dilations[axis] == 1 &&
             conv->before[axis] == 0 && is_at_most(output[axis + 1] * taps, patches.dim(axis + 1)) == 1;
    };
    if (conv->groups != 1 || patches.dim(3).upper() > kMostChannels || !is_tiled(0) || !is_tiled(1)) continue;

    const InsertBefore insert(graph, node);
    // A picture that came in planes keeps its channels outermost, so that the copy reads runs.
    const bool is_planar = is_copy(*patches.node) && patches.node->inputs[0].strides.back() != 1;
    for (const int axis : {2, 1}) patches = windows(patches, axis, output[axis], filter.dim(axis), filter.dim(axis));
    patches = transpose(patches, is_planar ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 1, 3, 2, 4, 5});
    if (is_planar) filter = move_axis(filter, 3, 1);
    const Dim depth = product(sub_shape(filter.shape, 1, 4));
    node->inputs[0] = reshape(patches, sub_shape(output, 0, 3) + Shape{depth});
    node->inputs[1] = reshape(filter, {filter.dim(0), 1, 1, depth});
    conv->window.strides = {1, 1};
    node->primitive = std::move(conv);
  }
}

}  // namespace omnifer::passes
