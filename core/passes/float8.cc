// Multiplying a network's large hidden layers in float8 (E4M3).
//
// It has 15 powers of two at full accuracy, so one scale for a whole tensor will do, and that need not be close. So the
// scale comes from a bound that no input can pass. That takes no calibration, and no look at the data in a run. Where
// there is no such bound, a run finds each row's own peak, if the product is wide enough to pay for that.
#include <algorithm>

#include "graph/build.h"
#include "graph/fold.h"
#include "graph/views.h"
#include "passes/bounds.h"
#include "passes/rewrite.h"

namespace omnifer::passes {
namespace {

constexpr DType kFloat8 = DType::kFloat8E4M3FN;
constexpr double kLargest = 448;
constexpr double kMargin = 1.25;  // for the rounding on the way, which a bound leaves out
constexpr int64_t kLeastSide = 256;
constexpr int64_t kLeastColumnsForPeaks = 2048;
constexpr double kIdleRange = 32;  // how far a bound may lie below kLargest, where that saves a step

bool is_large_hidden_layer(const Node& node) {
  if (node.kind() != Kind::kMatMul || !node.primitive->tolerates_tf32 || size_of(node.inputs[0].dtype()) != 2)
    return false;
  const Value& weights = node.inputs[1];
  return weights.constant() != nullptr && weights.rank() == 2 && is_fixed(weights) &&
         weights.dim(0).constant() % 16 == 0 &&
         std::min(weights.dim(0).constant(), weights.dim(1).constant()) >= kLeastSide;
}

// A power of two, by which numbers up to `peak` are divided.
double scale_for(double peak) { return std::exp2(std::ceil(std::log2(peak * kMargin / kLargest))); }

// Multiplies what `is_it` picks among the node's instructions. The factor is an input, so that layers still share code.
template <class Test>
void multiply(Node& node, const Value& factor, const Test& is_it) {
  node.inputs.push_back(broadcast_to(factor, node.outputs[0].shape));
  Expr expr;
  size_t done = 0;
  const int result = rewrite(node.primitive->expr, [&](const Instr& instr) {
    const int at = emit(expr, instr);
    if (!is_it(instr, ++done == node.primitive->expr.size())) return at;
    const int loaded = emit(expr, {.fn = Fn::kLoad, .type = DType::kFloat32, .integer = std::ssize(node.inputs) - 1});
    return emit(expr, {Fn::kMul, DType::kFloat32, at, loaded});
  });
  set_expr(node, prune(expr, result));
}

void store_in_float8(Node& node, double scale) {
  if (scale != 1)
    multiply(node, scalar(*node.graph, DType::kFloat32, 1 / scale), [](const Instr&, bool is_last) { return is_last; });
  node.outputs[0].dtype = kFloat8;
}

Value scaled_to_float8(const Value& x, double scale) {
  const auto map = map_of({{Fn::kLoad, DType::kFloat32},
                           {.fn = Fn::kLiteral, .type = DType::kFloat32, .real = 1 / scale},
                           {Fn::kMul, DType::kFloat32, 0, 1}});
  return x.graph().add(map, {x}, {Type::tensor(kFloat8, x.shape)})[0];
}

// Makes the product's left side float8, and gives what each row of it was divided by.
Value scale_rows(Node& product) {
  const Value x = product.inputs[0];
  constexpr DType kReal = DType::kFloat32;
  const auto literal = [](double number) { return Instr{.fn = Fn::kLiteral, .type = kReal, .real = number}; };
  const Instr loads[] = {{Fn::kLoad, kReal}, {.fn = Fn::kLoad, .type = kReal, .integer = 1}};
  const Value highest = reduce(Reduction::kMax, x, {-1});
  const Expr of_extremes = {loads[0],
                            loads[1],
                            {Fn::kNeg, kReal, 1},
                            {Fn::kMax, kReal, 0, 2},
                            literal(1e-20),
                            {Fn::kMax, kReal, 3, 4},
                            literal(1 / kLargest),
                            {Fn::kMul, kReal, 5, 6}};
  const Value scales = x.graph().add(map_of(of_extremes), {highest, reduce(Reduction::kMin, x, {-1})},
                                     {Type::tensor(kReal, highest.shape)})[0];
  product.inputs[0] = x.graph().add(map_of({loads[0], loads[1], {Fn::kDiv, kReal, 0, 1}}),
                                    {x, broadcast_to(scales, x.shape)}, {Type::tensor(kFloat8, x.shape)})[0];
  return scales;
}

struct Scales {
  std::optional<double> left;  // unless a run finds them
  double weights;
};

std::unordered_map<const Node*, Scales> choose_products(const Graph& graph, const Readers& readers) {
  Bounds bounds;
  std::unordered_map<const Node*, Scales> chosen;
  const auto is_usable = [](double peak) { return peak > 1e-15 && peak < 1e15; };
  for (const Node& node : graph.nodes) {
    // What the caller gets, such as logits, is worth its digits.
    if (!is_large_hidden_layer(node) || std::ranges::count(readers.of(&node), nullptr) > 0) continue;
    const double peak = bounds.peak_of(node.inputs[0]);
    const double longest = bounds.longest_column(node.inputs[1]);
    if (!is_usable(longest)) continue;
    if (!is_usable(peak)) {
      if (node.inputs[1].dim(1).constant() >= kLeastColumnsForPeaks) chosen[&node] = {std::nullopt, scale_for(longest)};
      continue;
    }
    const double scale = scale_for(peak);
    const bool needs_none = node.inputs[0].node->kind() == Kind::kAttention && scale <= 1 && scale * kIdleRange >= 1;
    chosen[&node] = {needs_none ? 1 : scale, scale_for(longest)};
  }
  return chosen;
}

}  // namespace

void multiply_in_float8(Graph& graph) {
  const Readers readers(graph);
  const std::unordered_map<const Node*, Scales> chosen = choose_products(graph, readers);
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    if (const auto own = chosen.find(&*node); own != chosen.end()) {
      const InsertBefore insert(graph, node);
      node->inputs[1].node = scaled_to_float8(node->inputs[1].node->value(), own->second.weights).node;
      const auto is_sum = [](const Instr& instr, bool) { return instr.fn == Fn::kAccumulator; };
      multiply(*node, scalar(graph, DType::kFloat32, own->second.left.value_or(1) * own->second.weights), is_sum);
      if (!own->second.left) multiply(*node, scale_rows(*node), is_sum);
    }

    // The products that take this node's result get it in float8, from the node itself if nothing else wants it.
    std::vector<Node*> takers;
    std::ranges::copy_if(readers.of(&*node), std::back_inserter(takers), [&](const Node* reader) {
      return chosen.contains(reader) && chosen.at(reader).left && reader->inputs[0].node == &*node;
    });
    if (takers.empty()) continue;
    const double scale = chosen.at(takers[0]).left.value_or(1);
    const auto loads_it_too = [&](const Node* taker) {
      return std::ranges::count(taker->inputs, &*node, &Value::node) > 1;
    };
    if (takers.size() == readers.of(&*node).size() && std::ranges::none_of(takers, loads_it_too) &&
        (is_map(*node) || is_product(*node) || (node->kind() == Kind::kAttention && scale == 1))) {
      const InsertBefore insert(graph, node);
      store_in_float8(*node, scale);
      continue;
    }
    const InsertBefore insert(graph, std::next(node));
    const Value narrow = scaled_to_float8(node->value(), scale);
    for (Node* taker : takers) taker->inputs[0].node = narrow.node;
  }
}

}  // namespace omnifer::passes
