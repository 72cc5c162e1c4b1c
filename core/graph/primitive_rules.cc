// What the primitives of primitives.h require of their nodes.
#include <algorithm>

#include "graph/verify.h"

namespace omnifer {
namespace {

int rank_of(const Type& type) { return static_cast<int>(type.shape.size()); }

void expect_indices(const NodeCheck& check, size_t first, const Shape& shape) {
  for (size_t i = first; i < check.node.inputs.size(); ++i) {
    const Value& index = check.input(i);
    check.expect(index.dtype() == DType::kInt32 || index.dtype() == DType::kInt64, "an index is not int32 or int64");
    check.expect_same(index.shape, shape, "an index has the wrong shape");
  }
}

void verify_gather(const NodeCheck& check) {
  check.expect_least_inputs(1);
  const Value& data = check.input(0);
  const Shape& shape = check.output().shape;
  check.expect(data.shape.size() + 1 == shape.size() + check.node.inputs.size(), "its data has the wrong rank");
  check.expect(size_of(data.dtype()) == size_of(check.output().dtype), "its data and its output differ in width");
  check.expect_same(sub_shape(data.shape, 0, rank_of(check.output())), shape, "its data has the wrong shape");
  expect_indices(check, 1, shape);
}

// The types of two factors, and the epilogue.
void expect_product(const NodeCheck& check, bool widens_bytes = false) {
  check.expect_least_inputs(2);
  const DType right = check.input(1).dtype();
  DType left = check.input(0).dtype();
  if (widens_bytes && is_byte(left) && right == DType::kFloat32) left = right;
  const bool bytes = is_byte(left) && is_byte(right);
  check.expect(bytes || left == right, "its factors differ in type");
  check.expect_formula(2, bytes ? DType::kInt32 : compute_type(left));
}

void expect_window(const NodeCheck& check, const Window& window, const Shape& before) {
  const Value& x = check.input(0);
  check.expect(x.rank() >= 4 && rank_of(check.output()) == x.rank(), "its input or its output has the wrong rank");
  const size_t axes = x.rank() - 2;
  check.expect(window.strides.size() == axes && window.dilations.size() == axes && before.size() == axes,
               "its window has the wrong rank");
  check.expect_same(x.dim(0), check.output().shape[0], "its input and its output differ in their batch");
}

}  // namespace

// Of the kinds that have no fields of their own.
void Primitive::verify(const NodeCheck& check) const {
  switch (kind) {
    case Kind::kInput:
    case Kind::kIndex: return check.expect_counts(0, 1);
    case Kind::kConstant: {
      check.expect_counts(0, 1);
      const Constant* constant = check.node.constant.get();
      check.expect(constant != nullptr && constant->dtype == check.output().dtype, "it has no elements of its type");
      return check.expect_same(constant->count(), product(check.output().shape), "it has the wrong number of elements");
    }
    case Kind::kMap: check.expect_least_inputs(0); return check.expect_formula(0);
    case Kind::kGather: return verify_gather(check);
    default: return;
  }
}

void Sizes::verify(const NodeCheck& check) const {
  check.expect_counts(0, 1);
  check.expect_same(std::ssize(elements), product(check.output().shape), "it has the wrong number of elements");
}

void ReadSizes::verify(const NodeCheck& check) const {
  check.expect_counts(1, 0);
  check.expect_same(std::ssize(symbols), product(check.input(0).shape), "it has the wrong number of symbols");
  for (const Dim& symbol : symbols) check.expect(symbol.as_symbol() >= 0, "it binds what is no symbol");
}

void RowMap::verify(const NodeCheck& check) const {
  check.expect_least_inputs(0);
  const bool ascend = std::ranges::adjacent_find(axes, std::greater_equal()) == axes.end();
  check.expect(!axes.empty() && ascend && axes.front() >= -rank_of(check.output()) && axes.back() < 0,
               "its row has the wrong axes");
  check.expect(is_along_last_axis() || std::ranges::find(expr, Fn::kSoftmax, &Instr::fn) == expr.end(),
               "its softmax is not along the last axis");
  check.expect_formula(0);
}

void Reduce::verify(const NodeCheck& check) const {
  check.expect_counts(1, 1);
  const Value& x = check.input(0);
  check.expect(axes >= 1 && axes <= x.rank(), "its input has too few axes");
  check.expect_same(sub_shape(x.shape, 0, x.rank() - axes), check.output().shape, "its output has the wrong shape");
  check.expect_same_compute_type(finds_position(reduction) ? DType::kInt64 : x.dtype(), check.output().dtype);
}

void Scan::verify(const NodeCheck& check) const {
  check.expect_counts(1, 1);
  check.expect(axis >= 0 && axis < check.input(0).rank(), "its input has no such axis");
  check.expect(reduction == Reduction::kSum || reduction == Reduction::kProduct, "it is no sum or product");
  check.expect_same(check.input(0).shape, check.output().shape, "its output has the wrong shape");
  check.expect_same_compute_type(check.input(0).dtype(), check.output().dtype);
}

void Concat::verify(const NodeCheck& check) const {
  check.expect_least_inputs(1);
  const Type& joined = check.output();
  check.expect(axis >= 0 && axis < rank_of(joined), "its output has no such axis");
  std::optional<int64_t> length = 0;
  for (const Value& part : check.node.inputs) {
    check.expect(part.rank() == rank_of(joined), "a part has the wrong rank");
    check.expect(size_of(part.dtype()) == size_of(joined.dtype), "a part and its output differ in width");
    for (int other = 0; other < part.rank(); ++other) {
      if (other != axis) check.expect_same(part.shape[other], joined.shape[other], "a part has the wrong shape");
    }
    const std::optional<int64_t> more = check.value_of(part.shape[axis]);
    length = length && more && *more <= INT64_MAX - *length ? std::optional(*length + *more) : std::nullopt;
  }
  if (length) check.expect_same(*length, joined.shape[axis], "its parts do not fill its output");
}

void Scatter::verify(const NodeCheck& check) const {
  check.expect_counts(2 + indexed_axes.size(), 1);
  const Value& updates = check.input(1);
  const int rank = rank_of(check.output());
  check.expect_same(check.input(0).shape, check.output().shape, "its data has the wrong shape");
  check.expect_same_compute_type(check.input(0).dtype(), check.output().dtype);
  check.expect_same_compute_type(updates.dtype(), check.output().dtype);
  check.expect(std::ssize(update_axes) == updates.rank(), "its updates have the wrong rank");
  for (const int64_t axis : indexed_axes) check.expect(axis >= 0 && axis < rank, "it indexes no axis of its output");
  for (const int64_t axis : update_axes) check.expect(axis >= -1 && axis < rank, "it updates no axis of its output");
  expect_indices(check, 2, updates.shape);
}

void MatMul::verify(const NodeCheck& check) const {
  expect_product(check);
  const Value& left = check.input(0);
  const Value& right = check.input(1);
  check.expect(left.rank() >= 2 && right.rank() == left.rank(), "its factors have the wrong ranks");
  check.expect_same(sub_shape(left.shape, 0, -2), sub_shape(right.shape, 0, -2), "its factors differ in their batch");
  check.expect_same(left.dim(-1), right.dim(-2), "its factors differ in depth");
  check.expect_same(sub_shape(left.shape, 0, -1) + Shape{right.dim(-1)}, check.output().shape,
                    "its output has the wrong shape");
}

void Conv::verify(const NodeCheck& check) const {
  expect_product(check, true);
  check.expect(zero_point == 0 || is_float(check.input(0).dtype()) != is_float(check.input(1).dtype()),
               "it has a zero point, but widens no bytes");
  expect_window(check, window, before);
  const Value& filter = check.input(1);
  check.expect(filter.rank() == check.input(0).rank() && groups >= 1, "its filter has the wrong rank");
  check.expect_same(filter.dim(-1) * groups, check.input(0).dim(-1), "its filter does not suit its input's channels");
  check.expect_same(filter.dim(0), check.output().shape.back(), "its filter does not suit its output's channels");
}

void Pool::verify(const NodeCheck& check) const {
  check.expect_counts(1, 1);
  expect_window(check, window, before);
  check.expect(taps.size() == before.size() && after.size() == before.size(), "its window has the wrong rank");
  check.expect_same(check.input(0).dim(-1), check.output().shape.back(), "its channels change");
  check.expect_same_compute_type(pooling == Pooling::kArgMax ? DType::kInt64 : check.input(0).dtype(),
                                 check.output().dtype);
}

}  // namespace omnifer
