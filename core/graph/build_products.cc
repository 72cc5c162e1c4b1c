// Building matrix products, convolutions and pooling. Here convolutions become channels-last, and since maps follow
// their operands' layout, so does everything between them.
#include "graph/build.h"
#include "graph/views.h"

namespace omnifer {
namespace {

DType product_type(const Value& a, const Value& b) {
  if (is_byte(a.dtype()) && is_byte(b.dtype())) return DType::kInt32;
  const DType dtype = a.dtype();
  const bool defined = is_float(dtype) ? bits_of(dtype) >= 16 : is_integer(dtype) && bits_of(dtype) >= 32;
  if (dtype != b.dtype() || !defined) fail(Code::kInvalidArgument, "cannot multiply ", dtype, " by ", b.dtype());
  return dtype;
}

Value add_product(std::shared_ptr<Primitive> primitive, const Value& a, const Value& b, Shape shape) {
  const DType dtype = product_type(a, b);
  primitive->expr = {{Fn::kAccumulator, compute_type(dtype)}};
  return a.graph().add(std::move(primitive), {a, b}, {Type::tensor(dtype, std::move(shape))})[0];
}

// With one right-hand matrix for the whole batch, all of a's rows make one matrix, in the order in which they lie.
Value flat_product(const Value& a, const Value& b) {
  Ints order = memory_order(a, a.rank() - 1);
  order.push_back(a.rank() - 1);
  const Value rows = transpose(a, order);
  const Shape leading = sub_shape(rows.shape, 0, -1);
  const Dim count = product(leading);
  const Value result = add_product(std::make_shared<MatMul>(), reshape(rows, {count, a.dim(-1)}), b, {count, b.dim(1)});
  return transpose(reshape(result, leading + Shape{b.dim(1)}), inverse(order));
}

void check_sliding(const Value& x, const Sliding& sliding) {
  const auto axes = static_cast<size_t>(x.rank() - 2);
  if (x.rank() < 3) fail(Code::kInvalidArgument, "expected a batch, channels and spatial axes, got rank ", x.rank());
  for (const size_t count : {sliding.window.strides.size(), sliding.window.dilations.size(), sliding.before.size(),
                             sliding.after.size(), sliding.output.size()}) {
    if (count != axes)
      fail(Code::kInvalidArgument, "the window is given for ", count, " axes, and the input has ", axes);
  }
  constexpr int64_t kMost = 1 << 30;
  for (size_t i = 0; i < axes; ++i) {
    for (const int64_t step : {sliding.window.strides[i], sliding.window.dilations[i]}) {
      if (step < 1 || step > kMost) fail(Code::kInvalidArgument, "a stride or dilation of ", step, " is out of range");
    }
    for (const Dim& padding : {sliding.before[i], sliding.after[i]}) {
      x.graph().require(is_at_most(-kMost, padding) * is_at_most(padding, kMost), "a padding of ", padding,
                        " is out of range");
    }
  }
}

// One spatial axis is run as two, of which the first has size 1.
Sliding with_unit_axis(Sliding sliding) {
  for (Ints* steps : {&sliding.window.strides, &sliding.window.dilations}) steps->insert(steps->begin(), 1);
  sliding.before = Shape{0} + sliding.before;
  sliding.after = Shape{0} + sliding.after;
  sliding.output = Shape{1} + sliding.output;
  return sliding;
}

Value channels_last(const Value& x) {
  const Value moved = move_axis(x, 1, -1);
  return moved.dim(-1) == 1 || moved.strides.back() == 1 ? moved : whole(moved);
}

}  // namespace

Value matmul(const Value& a, const Value& b) {
  Graph& graph = a.graph();
  if (a.rank() == 0 || b.rank() == 0)
    fail(Code::kInvalidArgument, "a matrix product needs at least one axis on each side");
  if (b.rank() == 1) return squeeze(matmul(a, unsqueeze(b, 1)), -1);
  if (a.rank() == 1) return squeeze(matmul(unsqueeze(a, 0), b), -2);
  graph.require(is_equal(a.dim(-1), b.dim(-2)), "cannot multiply ", a.shape, " by ", b.shape);
  const Dim inner = simpler(a.dim(-1), b.dim(-2));
  const Shape a_batch = sub_shape(a.shape, 0, -2);
  const Shape b_batch = sub_shape(b.shape, 0, -2);
  const Shape batch = broadcast_shapes(graph, a_batch, b_batch);
  const Shape a_matrix = {a.dim(-2), inner};
  const Shape b_matrix = {inner, b.dim(-1)};
  const Value left = broadcast_to(with_shape(a, a_batch + a_matrix), batch + a_matrix);
  const Value right = broadcast_to(with_shape(b, b_batch + b_matrix), batch + b_matrix);
  bool shared = product(batch) != 0;
  for (int axis = 0; axis < std::ssize(batch); ++axis) shared = shared && is_constant_along(right, axis);
  // A batch of size 1 that is an attention's stays a batch, for fusion to find.
  if (shared && (b.rank() == 2 || b.node->constant != nullptr)) {
    return flat_product(left,
                        {right.node, right.output, b_matrix, sub_shape(right.strides, -2, right.rank()), right.offset});
  }
  return add_product(std::make_shared<MatMul>(), left, right, batch + Shape{a.dim(-2), b.dim(-1)});
}

Value conv(const Value& x, const Value& filter, const Sliding& sliding, int64_t groups) {
  Graph& graph = x.graph();
  check_sliding(x, sliding);
  graph.require(filter.rank() == x.rank() && groups >= 1
                    ? is_equal(x.dim(1), filter.dim(1) * groups) * is_equal(floor_mod(filter.dim(0), groups), 0)
                    : 0,
                "the input ", x.shape, " does not match the filter ", filter.shape, " in ", groups, " groups");
  for (int axis = 2; axis < x.rank(); ++axis)
    graph.require(is_less(0, filter.shape[axis]), "the filter ", filter.shape, " has no taps");
  if (x.rank() == 3) return squeeze(conv(unsqueeze(x, 2), unsqueeze(filter, 2), with_unit_axis(sliding), groups), 2);
  auto primitive = std::make_shared<Conv>();
  primitive->window = sliding.window;
  primitive->before = sliding.before;
  primitive->groups = groups;
  Shape shape = x.shape;
  shape[1] = simpler(shape[1], filter.dim(1) * groups);
  return move_axis(add_product(std::move(primitive), channels_last(with_shape(x, shape)), move_axis(filter, 1, -1),
                               Shape{x.dim(0)} + sliding.output + Shape{filter.dim(0)}),
                   -1, 1);
}

Value pool(Pooling pooling, const Value& x, const Ints& taps, const Sliding& sliding) {
  check_sliding(x, sliding);
  const bool averages = pooling == Pooling::kAverage || pooling == Pooling::kAveragePadded;
  if (!is_float(x.dtype()) && (averages || !is_integer(x.dtype()))) {
    fail(Code::kInvalidArgument, "cannot pool ", x.dtype());
  }
  if (std::ssize(taps) != x.rank() - 2 || count_of(taps) == 0 || count_of(taps) > 1 << 30) {
    fail(Code::kInvalidArgument, "the window ", taps, " does not suit an input of rank ", x.rank());
  }
  if (x.rank() == 3) return squeeze(pool(pooling, unsqueeze(x, 2), {1, taps[0]}, with_unit_axis(sliding)), 2);
  auto primitive = std::make_shared<Pool>();
  primitive->pooling = pooling;
  primitive->window = sliding.window;
  primitive->taps = taps;
  primitive->before = sliding.before;
  primitive->after = sliding.after;
  const Type type = Type::tensor(pooling == Pooling::kArgMax ? DType::kInt64 : x.dtype(),
                                 Shape{x.dim(0)} + sliding.output + Shape{x.dim(1)});
  return move_axis(x.graph().add(std::move(primitive), {move_axis(x, 1, -1)}, {type})[0], -1, 1);
}

}  // namespace omnifer
