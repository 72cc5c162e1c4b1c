// The algebra of strided views.
#include "graph/views.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/build.h"

namespace omnifer {
namespace {

Value coalesced(Value x) {
  Shape shape = x.shape;
  coalesce(shape, {&x, 1}, 0, x.rank());
  return x;
}

// Splits a row-major offset into a position on each axis. The caller checks that they are in range.
Shape split_offset(Dim offset, const Shape& dense) {
  Shape position(dense.size());
  for (size_t axis = 0; axis < dense.size() && offset != 0; ++axis) {
    if (const std::optional<Dim> quotient = exact_div(offset, dense[axis])) {
      position[axis] = *quotient;
    } else if (dense[axis].is_constant() && dense[axis] != 0) {
      const int64_t step = dense[axis].constant();
      position[axis] = exact_div(offset - offset.constant(), step).value_or(0) + floor_div(offset.constant(), step);
    }
    offset = offset - position[axis] * dense[axis];
  }
  return position;
}

int spread_axes(const Value& x) {
  int count = 0;
  for (int axis = 0; axis < x.rank(); ++axis) count += is_constant_along(x, axis) ? 0 : 1;
  return count;
}

// `is_natural` says whether a size can be relied on not to be negative.
template <class Test>
std::optional<Value> compose_if(const Value& view, const Value& source, const Test& is_natural) {
  const Value runs = coalesced(source);
  Value result{source.node, source.output, view.shape, Shape(view.rank()), source.offset};
  if (runs.rank() == 0) return result;
  const Shape dense = row_major_strides(runs.shape);
  Shape first = split_offset(view.offset, dense);
  Shape last = first;
  for (int run = 0; run < runs.rank(); ++run) result.offset = result.offset + first[run] * runs.strides[run];
  // Each of the view's axes steps along one run of the source.
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (is_constant_along(view, axis)) continue;
    int run = 0;
    std::optional<Dim> step = exact_div(view.strides[axis], dense[0]);
    while (!step) step = exact_div(view.strides[axis], dense[++run]);
    if (step->lower() < 0 && step->upper() > 0 && run > 0) return std::nullopt;
    Dim& end = step->lower() < 0 ? first[run] : last[run];
    end = end + *step * (view.shape[axis] - 1);
    result.strides[axis] = *step * runs.strides[run];
  }
  // If no position can leave an inner run, nothing carries over into the next one.
  for (int run = 1; run < runs.rank(); ++run) {
    if (!is_natural(first[run]) || !is_natural(runs.shape[run] - last[run] - 1)) return std::nullopt;
  }
  return result;
}

// For a view of all elements, with its axes in any order. It needs no bounds on sizes such as `height - 2`.
std::optional<Value> compose_whole(const Value& view, const Value& source) {
  if (view.offset != 0 || product(view.shape) != product(source.shape)) return std::nullopt;
  const Ints order = memory_order(view, view.rank());
  const Value in_order = transpose(view, order);
  const std::optional<Value> reshaped = is_row_major(in_order) ? reshape_view(source, in_order.shape) : std::nullopt;
  return reshaped ? std::optional(transpose(*reshaped, inverse(order))) : std::nullopt;
}

}  // namespace

bool is_row_major(const Value& x) {
  Dim stride = 1;
  for (int axis = x.rank(); axis-- > 0;) {
    if (x.shape[axis] != 1 && x.strides[axis] != stride) return false;
    if (axis > 0) stride = stride * x.shape[axis];
  }
  return true;
}

bool is_whole(const Value& x) {
  if (!x.is_tensor()) return true;
  return x.node->kind() != Kind::kIndex && x.node->seat.pitch == 0 && x.offset == 0 && is_row_major(x) &&
         (x.shape == x.buffer().shape || product(x.shape) == product(x.buffer().shape));
}

bool is_constant_along(const Value& x, int axis) { return x.shape[axis] == 1 || x.strides[axis] == 0; }

std::optional<Value> reshape_view(const Value& x, const Shape& shape) {
  if (x.shape == shape) return x;
  const Value runs = coalesced(x);
  Value result{x.node, x.output, shape, Shape(shape.size()), x.offset};
  if (runs.rank() == 0 || product(shape) == 0) {
    result.strides = row_major_strides(shape);
    return result;
  }
  // The new axes fill each contiguous run exactly, from the innermost on. The outermost takes what is left.
  int run = runs.rank() - 1;
  Dim filled = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    result.strides[axis] = runs.strides[run] * filled;
    filled = filled * shape[axis];
    if (run > 0 && filled == runs.shape[run]) {
      --run;
      filled = 1;
    }
  }
  if (run > 0) return std::nullopt;
  return result;
}

std::optional<Value> before_copy(const Value& x) {
  const Node& node = *x.node;
  if (node.kind() != Kind::kMap || !is_identity(node.primitive->expr) || !is_whole(x)) return std::nullopt;
  const Value& source = node.inputs[0];
  if (source.dtype() != x.dtype() || source.node->kind() == Kind::kIndex || node.constant != nullptr)
    return std::nullopt;
  return source;
}

std::optional<Value> compose(const Value& view, const Value& source) {
  std::optional<Value> composed = compose_if(view, source, [](const Dim& size) { return size.lower() >= 0; });
  return composed ? composed : compose_whole(view, source);
}

std::optional<Value> compose_under_guards(const Value& view, const Value& source) {
  return compose_if(view, source, [&](const Dim& size) { return view.graph().decide(is_at_most(0, size), true); });
}

void coalesce(Shape& shape, std::span<Value> views, int begin, int end) {
  const auto erase = [&](int axis) {
    shape.erase(shape.begin() + axis);
    for (Value& view : views) {
      view.shape.erase(view.shape.begin() + axis);
      view.strides.erase(view.strides.begin() + axis);
    }
  };
  for (int axis = end; axis-- > begin;) {
    const auto contiguous = [&](const Value& view) {
      return view.strides[axis] == view.strides[axis + 1] * shape[axis + 1];
    };
    if (shape[axis] != 1) {
      if (axis + 1 == end || !std::all_of(views.begin(), views.end(), contiguous)) continue;
      shape[axis + 1] = shape[axis] * shape[axis + 1];
      for (Value& view : views) view.shape[axis + 1] = shape[axis + 1];
    }
    erase(axis);
    --end;
  }
}

Ints memory_order(const Value& x, int count) {
  Ints places;
  for (int axis = 0; axis < count; ++axis) {
    if (!is_constant_along(x, axis)) places.push_back(axis);
  }
  Ints sorted = places;
  std::stable_sort(sorted.begin(), sorted.end(), [&](int64_t a, int64_t b) {
    return std::fabs(x.strides[a].typical()) > std::fabs(x.strides[b].typical());
  });
  Ints order(count);
  std::iota(order.begin(), order.end(), 0);
  for (size_t i = 0; i < places.size(); ++i) order[places[i]] = sorted[i];
  return order;
}

const Value& layout_leader(std::span<const Value> operands) {
  const auto weight = [](const Value& x) { return 2 * spread_axes(x) + (x.constant() == nullptr ? 1 : 0); };
  return *std::max_element(operands.begin(), operands.end(),
                           [&](const Value& a, const Value& b) { return weight(a) < weight(b); });
}

Ints inverse(const Ints& order) {
  Ints back(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) back[order[i]] = i;
  return back;
}

Value compact(const Value& x) {
  Value distinct = x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.strides[axis] == 0) distinct.shape[axis] = 1;
  }
  Value result = copy(distinct, x.dtype());
  result.shape = x.shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.strides[axis] == 0) result.strides[axis] = 0;
  }
  return result;
}

Value copy(const Value& x, DType dtype) {
  auto map = std::make_shared<Primitive>(Kind::kMap);
  map->expr = {{Fn::kLoad, compute_type(dtype)}};
  return x.graph().add(std::move(map), {x}, {Type::tensor(dtype, x.shape)})[0];
}

const Dim& simpler(const Dim& a, const Dim& b) {
  if (a.last_symbol() != b.last_symbol()) return a.last_symbol() < b.last_symbol() ? a : b;
  return b.as_symbol() >= 0 ? b : a;
}

Value with_shape(const Value& x, const Shape& shape) {
  if (x.shape == shape) return x;
  return {x.node, x.output, shape, is_row_major(x) ? row_major_strides(shape) : x.strides, x.offset};
}

void require_sizes(Graph& graph, const Shape& shape) {
  for (const Dim& size : shape) graph.require(is_at_most(0, size), "the shape ", shape, " has a negative size");
}

void check_rank(const Shape& shape) {
  if (shape.size() > size_t{2} * kMaxRank) {
    fail(Code::kUnsupported, "a tensor has ", shape.size(), " axes, and the limit is ", kMaxRank);
  }
}

}  // namespace omnifer
