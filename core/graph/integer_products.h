// Products of 8-bit integers less their zero points. The zero points are expanded algebraically, so that the one large
// product stays in 8 bits. The results are int32.
#pragma once

#include "graph/build.h"

namespace omnifer {

// A zero point has its operand's type, and may be null.

// NumPy's matmul. `a_zero` broadcasts to [..., M, 1] and `b_zero` to [..., 1, N].
Value integer_matmul(const Value& a, const Value& a_zero, const Value& b, const Value& b_zero);

// `x_zero` is a scalar, and `filter_zero` is a scalar or has one element for each output channel.
Value integer_conv(const Value& x, const Value& x_zero, const Value& filter, const Value& filter_zero,
                   const Sliding& sliding, int64_t groups);

}  // namespace omnifer
