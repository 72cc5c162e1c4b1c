// The formulas behind the normalisations. They compute in x's own type, so widen it first.
#pragma once

#include "graph/build.h"

namespace omnifer::ops {

struct Standardized {
  Value y;  // (x - mean) * inverse_deviation
  Value mean;
  Value inverse_deviation;
};
Standardized standardize(const Value& x, const Ints& axes, double epsilon);

// 1 / sqrt(mean(x * x) + epsilon)
Value inverse_rms(const Value& x, const Ints& axes, double epsilon);

// x * scale + bias, where both broadcast to x and take its type. The bias may be null.
Value scale_and_shift(const Value& x, const Value& scale, const Value& bias);

Value log_softmax(const Value& x, int64_t axis);

}  // namespace omnifer::ops
