// Products of 8-bit integers less their zero points: (a - p)(b - q) = ab - p sum(b - q) - q sum(a).
#include "graph/integer_products.h"

namespace omnifer {
namespace {

// As int32; null if there is nothing to subtract.
Value offset_of(const Value& zero) { return zero && known_number(zero) != 0.0 ? cast(zero, DType::kInt32) : Value{}; }

// Sums are products with ones, which read the bytes as they are.
Value ones(Graph& graph, const Shape& shape) { return full(graph, DType::kInt8, shape, 1); }

// The sum of b - q down each column, given b's own.
Value less_offsets(const Value& sums, const Value& q, const Dim& terms) {
  return q ? sums - q * cast(size_scalar(q.graph(), terms), DType::kInt32) : sums;
}

// A depthwise sum is too short for 8-bit instructions, and so short that float32 holds it exactly.
constexpr int64_t kMostFloatTaps = 256;

Value conv_in_floats(const Value& x, const Value& p, const Value& filter, const Value& q, const Sliding& sliding,
                     int64_t groups) {
  const auto centred = [](const Value& bytes, const Value& zero) {
    return zero ? cast(bytes, DType::kFloat32) - cast(zero, DType::kFloat32) : cast(bytes, DType::kFloat32);
  };
  // The scaling is exact, and keeps the sums within float16's range for a session that stores them so.
  Value weights = centred(filter, q) / kMostFloatTaps;
  if (const std::optional<Tensor> known = known_tensor(weights)) weights = x.graph().constant(*known);
  return cast(conv(centred(x, p), weights, sliding, groups) * kMostFloatTaps, DType::kInt32);
}

}  // namespace

Value integer_matmul(const Value& a, const Value& a_zero, const Value& b, const Value& b_zero) {
  if (b.rank() == 1) return squeeze(integer_matmul(a, a_zero, unsqueeze(b, 1), b_zero), -1);
  if (a.rank() == 1) return squeeze(integer_matmul(unsqueeze(a, 0), a_zero, b, b_zero), -2);
  Graph& graph = a.graph();
  const Value p = offset_of(a_zero);
  const Value q = offset_of(b_zero);
  const Dim terms = b.dim(-2);
  // The corrections come first, so that they are there when the product's epilogue needs them.
  const Value row_sums = q ? matmul(a, ones(graph, {terms, 1})) : Value{};
  const Value column_term = p ? -p * less_offsets(matmul(ones(graph, {1, terms}), b), q, terms) : Value{};
  Value y = matmul(a, b);
  if (p) y = y + broadcast_to(column_term, y.shape);
  return q ? y - broadcast_to(q, y.shape) * row_sums : y;
}

Value integer_conv(const Value& x, const Value& x_zero, const Value& filter, const Value& filter_zero,
                   const Sliding& sliding, int64_t groups) {
  Graph& graph = x.graph();
  const Value p = offset_of(x_zero);
  Value q = offset_of(filter_zero);
  const Shape window = sub_shape(filter.shape, 1, filter.rank());
  const Shape by_channel = Shape{filter.dim(0)} + Shape(x.rank() - 2, 1);
  if (q) q = reshape(broadcast_to(q, {filter.dim(0)}), by_channel);
  if (groups > 1 && filter.dim(1) == 1 && product(window).upper() <= kMostFloatTaps) {
    return conv_in_floats(x, p, filter, q ? unsqueeze(q, -1) : q, sliding, groups);
  }

  // Padding stands for a real zero, which is the zero point.
  Value input = x;
  Sliding inner = sliding;
  for (int axis = 0; p && axis < x.rank() - 2; ++axis) {
    input = pad(input, axis + 2, sliding.before[axis], sliding.after[axis], x_zero);
    inner.before[axis] = inner.after[axis] = 0;
  }

  Value window_sums = q ? conv(input, ones(graph, Shape{groups} + window), inner, groups) : Value{};
  if (q && groups > 1) {
    const Shape grouped = Shape{x.dim(0), groups, floor_div(filter.dim(0), groups)} + sliding.output;
    window_sums =
        reshape(broadcast_to(unsqueeze(window_sums, 2), grouped), Shape{x.dim(0), filter.dim(0)} + sliding.output);
  }
  Value filter_term;
  if (p) {
    const Dim terms = product(window);
    const Value sums = matmul(reshape(filter, {filter.dim(0), terms}), ones(graph, {terms, 1}));
    filter_term = -p * less_offsets(reshape(sums, by_channel), q, terms);
  }
  Value y = conv(input, filter, inner, groups);
  if (p) y = y + filter_term;
  return q ? y - q * window_sums : y;
}

}  // namespace omnifer
