// Cases with several tiles each way and ragged edges, for kernels that work in large tiles or split their sums.
#include "kernels/table.h"

namespace omnifer::test {
namespace {

void matmul_tiles(Scene& scene, DType dtype) {
  const Dim m = scene.size({300, 3, 65, 130});
  const Value deep = scene.input(dtype, {min_of(m, 70), 1064});
  add_matmul(deep, scene.weight(dtype, {1064, 72}), bias_gelu(scene, dtype, 72));
  add_matmul(deep, scene.weight(dtype, {1064, 35}));
  const Value a = scene.input(dtype, {m, 136});
  add_matmul(a, scene.weight(dtype, {136, 264}), bias_residual(scene, scene.input(dtype, {m, 264})));
  add_matmul(a, scene.weight(dtype, {136, 136}), bias_relu(scene, dtype, 136));
}

void conv_tiles(Scene& scene, DType dtype) {
  const Value x = scene.input(dtype, {scene.size({3, 1, 2}), scene.size({9, 14, 5}), 11, 72});
  add_conv(x, scene.weight(dtype, {40, 3, 3, 72}), {.before = {1, 1}, .after = {1, 1}}, bias_relu(scene, dtype, 40));
  add_conv(x, scene.weight(dtype, {136, 2, 3, 72}), {{2, 3}, {1, 2}, {0, 2}, {1, 1}}, bias_relu(scene, dtype, 136));
  add_conv(x, scene.weight(dtype, {136, 1, 1, 72}), {.strides = {2, 2}}, bias_relu(scene, dtype, 136));
}

void byte_tiles(Scene& scene, DType left) {
  using enum DType;
  const Dim m = scene.size({300, 3, 65});
  const Value deep = scene.input(left, {min_of(m, 70), 2064});
  add_matmul(deep, scene.weight(kInt8, {2064, 35}));
  add_matmul(scene.input(left, {m, 144}), scene.weight(kUint8, {144, 264}), dequantize(scene, 264));
  const Value x = scene.input(left, {scene.size({3, 1, 2}), scene.size({9, 14, 5}), 11, 48});
  add_conv(x, scene.weight(kInt8, {72, 3, 3, 48}), {.before = {1, 1}, .after = {1, 1}}, requantize(scene, 72));
}

}  // namespace

void add_tile_cases(Cases& cases) {
  for_types(cases, "matmul_tiles", common_floats(), matmul_tiles);
  for_types(cases, "conv_tiles", common_floats(), conv_tiles);
  for_types(cases, "products_tiles", {DType::kUint8, DType::kInt8}, byte_tiles);
}

}  // namespace omnifer::test
