// Checked ways to read the inputs and attributes that many operators have.
#pragma once

#include <initializer_list>
#include <limits>

#include "ops/op.h"

namespace omnifer::ops {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <class... Parts>
[[noreturn]] void invalid(const Parts&... parts) {
  fail(Code::kInvalidModel, parts...);
}

// These return `x`, and call it `what` in their error.
Value expect_rank(const Value& x, int rank, const char* what);
Value expect_least_rank(const Value& x, int least, const char* what);
Value expect_shape(const Value& x, const Shape& shape, const char* what);

Value float_input(Op& op, int index);
Value number_input(Op& op, int index);   // floats or integers
Value integer_input(Op& op, int index);  // of any width
Value scalar_input(Op& op, int index);   // one element, given rank 0
Dim size_input(Op& op, int index);       // one integer
Shape shape_input(Op& op, int index);    // integers that are not negative
Ints ints_input(Op& op, int index);      // integers that decide the structure

// A count, stride or such, which is at least `least` and small enough that no arithmetic on it overflows.
int64_t get_count(const Op& op, const char* name, std::optional<int64_t> otherwise = std::nullopt, int64_t least = 1);
// A list of `length` of them. A missing list is filled with `least`.
Ints get_counts(const Op& op, const char* name, int length, int64_t least = 1);
// A string among `choices`, of which the first is the default.
std::string_view get_choice(const Op& op, const char* name, std::initializer_list<std::string_view> choices);

// Axes that are an attribute before opset `since`, and input number `index` from then on. Empty if there are none.
Ints axes_argument(Op& op, int since, int index);
// The axes counted from the front. Each must exist, and occur once.
Ints checked_axes(Ints axes, int rank);
// begin, ..., end - 1
Ints axes_between(int begin, int end);

}  // namespace omnifer::ops
