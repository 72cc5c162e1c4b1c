// Matrix products and convolutions of quantised operands.
#include "graph/integer_products.h"
#include "ops/arguments.h"
#include "ops/arrays.h"
#include "ops/quantization.h"
#include "ops/registry.h"
#include "ops/sliding.h"

namespace omnifer::ops {
namespace {

void expect_bytes(const Value& x) {
  if (x.dtype() != DType::kUint8 && x.dtype() != DType::kInt8) invalid("expected uint8 or int8, got ", x.dtype());
}

Quantized along_rows(Quantized a) {
  for (Value* parameter : {&a.scale, &a.zero}) {
    if (*parameter && parameter->rank() == 1) *parameter = unsqueeze(*parameter, 1);
  }
  return a;
}

Value conv_sums(Op& op, const Quantized& x, const Quantized& filter) {
  expect_bytes(x.values);
  expect_bytes(filter.values);
  if (x.zero) expect_rank(x.zero, 0, "the input's zero point");
  return integer_conv(x.values, x.zero, filter.values, filter.zero, conv_sliding(op, x.values, filter.values),
                      get_count(op, "group", 1));
}

Value qlinear_matmul(Op& op) {
  const Value y = quantized_matmul(quantized_input(op, 0, 1, 2), quantized_input(op, 3, 4, 5));
  const Quantized output = along_rows({{}, parameter_input(op, 6), parameter_input(op, 7)});
  return quantize(y, broadcast_to(output.scale, y.shape), output.zero, op.input(7).dtype());
}

}  // namespace

Value quantized_sums(const Quantized& a, const Quantized& b) {
  expect_bytes(a.values);
  expect_bytes(b.values);
  return integer_matmul(a.values, along_rows(a).zero, b.values, b.zero);
}

Value quantized_matmul(const Quantized& a, const Quantized& b, const Value& bias) {
  if (!bias && (is_float(a.values.dtype()) || is_float(b.values.dtype()))) {
    return matmul(dequantize(along_rows(a)), dequantize(b));
  }
  const Value scale = cast(along_rows(a).scale, DType::kFloat32) * cast(b.scale, DType::kFloat32);
  Value sums = quantized_sums(a, b);
  if (bias) sums = sums + broadcast_to(bias, sums.shape);
  return cast(sums, DType::kFloat32) * broadcast_to(scale, sums.shape);
}

Value qlinear_conv(Op& op, const Value& input) {
  Quantized x = quantized_input(op, 0, 1, 2);
  x.values = input;
  const Quantized filter = quantized_input(op, 3, 4, 5);
  const Value scale = expect_rank(x.scale, 0, "the input's scale") * filter.scale / scalar_input(op, 6);
  const Value sums = add_bias(op, conv_sums(op, x, filter), 8);
  const Value by_channel = extend_rank(broadcast_to(scale, {sums.dim(1)}), sums.rank() - 1);
  return quantize_steps(cast(sums, scale.dtype()) * by_channel, scalar_input(op, 7), op.input(7).dtype());
}

Table quantized_product_operators() {
  return {
      {"ConvInteger",
       [](Op& op) { return conv_sums(op, quantized_input(op, 0, -1, 2), quantized_input(op, 1, -1, 3)); }},
      {"MatMulInteger",
       [](Op& op) { return quantized_sums(quantized_input(op, 0, -1, 2), quantized_input(op, 1, -1, 3)); }},
      {"QLinearConv", [](Op& op) { return qlinear_conv(op, op.input(0)); }},
      {"QLinearMatMul", qlinear_matmul},
  };
}

}  // namespace omnifer::ops
