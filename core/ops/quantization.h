// Linear quantisation, as the standard and the contrib operators share it.
#pragma once

#include <functional>

#include "ops/op.h"

namespace omnifer::ops {

// Stands for (values - zero) * scale. Both broadcast to the values. The zero point may be null.
struct Quantized {
  Value values;
  Value scale;
  Value zero;
};

Value dequantize(const Quantized& x);  // to float32
// x / scale, to `dtype`. Integers always saturate.
Value quantize(const Value& x, const Value& scale, const Value& zero, DType dtype);
// As `quantize`, of what has been divided by its scale already.
Value quantize_steps(const Value& steps, const Value& zero, DType dtype, bool saturate = true);
// To uint8, with the one scale and zero point that cover x and 0.
Quantized quantize_dynamically(const Value& x);

// Calls `formula` with `axis` split into [blocks, block_size], and joins its result again. Scale and zero point have
// one element for each block, of which the last may be short.
Value by_blocks(const Quantized& x, int64_t axis, int64_t block_size,
                const std::function<Value(const Quantized&)>& formula);

// A scale or zero point that may be left out: a scalar if it has one element, else as it is.
Value parameter_input(Op& op, int index);
// Three inputs of a QLinear operator. -1 is one that the operator does not have.
Quantized quantized_input(Op& op, int values, int scale, int zero);
// Quantises with the scalars at `scale` and the zero point after it. With no zero point the type is `otherwise`.
Value quantized_output(Op& op, const Value& y, int scale, DType otherwise);

// a times b, less their zero points, in int32. Vectors of parameters go along a's rows and b's columns.
Value quantized_sums(const Quantized& a, const Quantized& b);
// The same in float32 and scaled, for float8 operands too. `bias` is int32 in the sums' units, or null.
Value quantized_matmul(const Quantized& a, const Quantized& b, const Value& bias = {});
// QLinearConv's inputs from number 1 on and attributes, on that channels-first input.
Value qlinear_conv(Op& op, const Value& x);

}  // namespace omnifer::ops
