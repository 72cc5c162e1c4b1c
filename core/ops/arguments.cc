// Checked ways to read the inputs and attributes that many operators have.
#include "ops/arguments.h"

#include "graph/views.h"

namespace omnifer::ops {
namespace {

constexpr int64_t kLargestCount = int64_t{1} << 24;

void check_count(const char* name, int64_t count, int64_t least) {
  if (count < least || count > kLargestCount) {
    invalid("attribute ", quote(name), " must be from ", least, " to ", kLargestCount, ", got ", count);
  }
}

Value typed_input(Op& op, int index, bool floats, bool integers, const char* wanted) {
  Value x = op.input(index);
  if ((floats && is_float(x.dtype())) || (integers && is_integer(x.dtype()))) return x;
  invalid("input ", index, " must hold ", wanted, ", got ", x.dtype());
}

}  // namespace

Value expect_rank(const Value& x, int rank, const char* what) {
  if (x.rank() != rank) invalid(what, " must have rank ", rank, ", got shape ", x.graph().shown(x.shape));
  return x;
}

Value expect_least_rank(const Value& x, int least, const char* what) {
  if (x.rank() < least) invalid(what, " must have rank ", least, " or more, got shape ", x.graph().shown(x.shape));
  return x;
}

Value expect_shape(const Value& x, const Shape& shape, const char* what) {
  expect_rank(x, static_cast<int>(shape.size()), what);
  for (int axis = 0; axis < x.rank(); ++axis) {
    x.graph().require(is_equal(x.shape[axis], shape[axis]), what, " must have shape ", shape, ", got ", x.shape);
  }
  return with_shape(x, shape);
}

Value float_input(Op& op, int index) { return typed_input(op, index, true, false, "floats"); }
Value number_input(Op& op, int index) { return typed_input(op, index, true, true, "numbers"); }
Value integer_input(Op& op, int index) { return typed_input(op, index, false, true, "integers"); }

Value scalar_input(Op& op, int index) {
  const Value x = op.input(index);
  op.graph().require(is_equal(product(x.shape), 1), "input ", index, " must have one element, got shape ", x.shape);
  return Value{x.node, x.output, {}, {}, x.offset};
}

Dim size_input(Op& op, int index) {
  integer_input(op, index);
  const Shape sizes = op.sizes(index);
  if (sizes.size() != 1) invalid("input ", index, " must have one element, got ", sizes.size());
  return sizes[0];
}

Shape shape_input(Op& op, int index) {
  integer_input(op, index);
  Shape shape = op.sizes(index);
  for (const Dim& size : shape) {
    op.graph().require(is_at_most(0, size), "input ", index, " must hold no negative size, got ", shape);
  }
  return shape;
}

Ints ints_input(Op& op, int index) {
  const Value x = integer_input(op, index);
  op.graph().require(is_at_most(product(x.shape), 2 * kMaxRank), "input ", index, " is too long: shape ", x.shape);
  return op.constant(index).to_ints();
}

int64_t get_count(const Op& op, const char* name, std::optional<int64_t> otherwise, int64_t least) {
  const int64_t count = op.get_int(name, otherwise);
  check_count(name, count, least);
  return count;
}

Ints get_counts(const Op& op, const char* name, int length, int64_t least) {
  Ints counts = op.get_ints(name);
  if (counts.empty()) counts.assign(length, least);
  if (std::ssize(counts) != length) invalid("attribute ", quote(name), " must have ", length, " values, got ", counts);
  for (const int64_t count : counts) check_count(name, count, least);
  return counts;
}

std::string_view get_choice(const Op& op, const char* name, std::initializer_list<std::string_view> choices) {
  const std::string given = op.get_string(name, "");
  if (given.empty()) return *choices.begin();
  for (const std::string_view choice : choices) {
    if (choice == given) return choice;
  }
  const std::vector<std::string> names(choices.begin(), choices.end());
  invalid("attribute ", quote(name), " must be one of ", join(names, ", "), ", got ", quote(given));
}

Ints axes_argument(Op& op, int since, int index) {
  if (op.version() < since) return op.get_ints("axes");
  return op.has_input(index) ? ints_input(op, index) : Ints{};
}

Ints checked_axes(Ints axes, int rank) {
  std::vector<bool> seen(rank);
  for (int64_t& axis : axes) {
    if (axis < -rank || axis >= rank) invalid("axis ", axis, " is out of range for rank ", rank);
    if (axis < 0) axis += rank;
    if (seen[axis]) invalid("axis ", axis, " is given twice");
    seen[axis] = true;
  }
  return axes;
}

Ints axes_between(int begin, int end) {
  Ints axes;
  for (int axis = begin; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

}  // namespace omnifer::ops
