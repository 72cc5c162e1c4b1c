// Cases for Conv and Pool.
#include <cmath>

#include "kernels/table.h"

namespace omnifer::test {
namespace {

using enum DType;

Geometry padded(int64_t amount, int64_t stride = 1) {
  return {.strides = {stride, stride}, .before = {amount, amount}, .after = {amount, amount}};
}

Shape image(Scene& scene, int64_t channels) {
  return {scene.size({2, 1, 0, 1}), scene.size({9, 7, 8, 16}), scene.size({11, 7, 8, 13}), channels};
}

void geometries(Scene& scene, DType dtype) {
  const Value x = scene.input(dtype, image(scene, 5));
  add_conv(x, scene.weight(dtype, {7, 3, 3, 5}), padded(1));
  add_conv(x, scene.weight(dtype, {19, 1, 1, 5}), {});
  add_conv(x, scene.weight(dtype, {8, 1, 1, 5}), padded(1, 2));
  add_conv(x, scene.weight(dtype, {3, 2, 3, 5}),
           {.strides = {2, 3}, .dilations = {3, 2}, .before = {0, 2}, .after = {3, 1}});
  add_conv(x, scene.weight(dtype, {4, 3, 3, 5}), {.before = {-1, 4}, .after = {5, -2}});
  add_conv(x, scene.input(dtype, {6, 3, 2, 5}), padded(1));
  // As SAME_UPPER pads when the size is not known.
  add_conv(x, scene.weight(dtype, {4, 3, 3, 5}),
           {.strides = {2, 2}, .before = {floor_mod(x.dim(1), 2), 0}, .after = {1, 1}});
  // Whole tiles find most of their taps in the padding, and the first rows find all of them there.
  add_conv(scene.input(dtype, {2, 9, 37, 64}), scene.weight(dtype, {40, 3, 3, 64}, uniform(-0.1, 0.1)),
           {.dilations = {7, 20}, .before = {19, 20}, .after = {7, 20}});
}

void other_ranks(Scene& scene, DType dtype) {
  const Dim length = scene.size({50, 5});
  add_conv(scene.input(dtype, {2, 1, length, 6}), scene.weight(dtype, {9, 1, 5, 6}),
           {.dilations = {1, 2}, .before = {0, 4}, .after = {0, 4}});
  const Geometry cube = {.strides = {1, 2, 1}, .dilations = {1, 1, 2}, .before = {1, 0, 2}, .after = {1, 1, 0}};
  const Value volume = scene.input(dtype, {2, 4, 7, length, 3});
  add_conv(volume, scene.weight(dtype, {5, 3, 2, 3, 3}), cube);
  for (const Pooling pooling : {Pooling::kMax, Pooling::kArgMax, Pooling::kAverage})
    add_pool(pooling, volume, {3, 2, 3}, cube);
}

void groups(Scene& scene, DType dtype) {
  const Value x = scene.input(dtype, image(scene, 24));
  add_conv(x, scene.weight(dtype, {24, 3, 3, 1}), padded(1), bias_relu(scene, dtype, 24));
  add_conv(x, scene.weight(dtype, {24, 5, 5, 1}), padded(2, 2));
  add_conv(x, scene.weight(dtype, {48, 3, 3, 1}), padded(1));
  add_conv(x, scene.input(dtype, {24, 3, 3, 1}), {.dilations = {2, 2}});
  add_conv(x, scene.weight(dtype, {15, 3, 3, 8}), padded(1), bias_gelu(scene, dtype, 15));
  add_conv(x, scene.weight(dtype, {8, 3, 3, 3}), padded(1));
  add_conv(slice(x, 3, 2, 19), scene.weight(dtype, {19, 7, 7, 1}), padded(3));
}

void layouts(Scene& scene, DType dtype) {
  // A network's first layer reads the model's own channels-first input and filter.
  const Value planes = transpose(scene.input(dtype, {scene.size({1, 2}), 3, 30, 33}), {0, 2, 3, 1});
  const Value stem = transpose(scene.weight(dtype, {16, 3, 7, 7}), {0, 2, 3, 1});
  add_conv(planes, stem, padded(3, 2), bias_relu(scene, dtype, 16));
  add_conv(planes, scene.weight(dtype, {24, 8, 8, 3}), padded(0, 8));
  add_conv(flip(planes, 2), flip(flip(stem, 1), 2), padded(0, 3));
  add_conv(broadcast_to(scene.input(dtype, {1, 1, 9, 3}), {2, 8, 9, 3}), stem, padded(2));
  add_pool(Pooling::kMax, planes, {3, 3}, padded(1, 2));
  add_pool(Pooling::kAverage, flip(planes, 1), {2, 2}, padded(0, 2));
}

// Wide enough for Winograd and for tensor cores.
void residual_block(Scene& scene, DType dtype) {
  const Value x = scene.input(dtype, {scene.size({1, 2}), scene.size({14, 5}), scene.size({14, 9}), 64});
  const Fill small = uniform(-0.1, 0.1);
  const Value inner = add_conv(x, scene.weight(dtype, {64, 3, 3, 64}, small), padded(1), bias_relu(scene, dtype, 64));
  add_conv(inner, scene.weight(dtype, {64, 1, 1, 64}, small), {}, bias_residual(scene, x));
  add_conv(x, scene.weight(dtype, {40, 3, 3, 64}, small), padded(1, 2), nullptr,
           dtype == kFloat32 ? kFloat16 : kFloat32);
}

// Winograd's transforms must not spread these, or turn an infinity into a NaN.
void bad_elements(Scene& scene) {
  const Fill rare = sprinkled(ordinary(), 0.0005, {NAN, HUGE_VAL, -HUGE_VAL});
  const Value x = scene.input(kFloat32, {1, scene.size({13, 50}), scene.size({10, 45}), 17}, rare);
  add_conv(x, scene.weight(kFloat32, {70, 3, 3, 17}), padded(1), bias_relu(scene, kFloat32, 70));
  add_conv(slice(slice(x, 1, 0, 10), 2, 0, 10), scene.weight(kFloat32, {16, 3, 3, 17}), padded(4),
           bias_gelu(scene, kFloat32, 16));
  add_conv(scene.input(kFloat32, {1, 12, 12, 17}), scene.weight(kFloat32, {40, 3, 3, 17}, rare), {});
}

void bytes(Scene& scene, DType left) {
  const Value x = scene.input(left, image(scene, 6));
  for (const DType right : {kInt8, kUint8}) {
    add_conv(x, scene.weight(right, {19, 3, 3, 6}), padded(1));
    add_conv(x, scene.weight(right, {8, 1, 1, 6}), {}, dequantize(scene, 8));
    add_conv(x, scene.weight(right, {6, 3, 3, 1}), padded(1, 2), requantize(scene, 6));
    add_conv(x, scene.input(right, {4, 2, 2, 3}), {});
  }
}

void pools(Scene& scene, DType dtype) {
  const Shape shape = image(scene, 19);
  const Value x = scene.input(dtype, shape);
  const Value ties = scene.input(dtype, shape, whole_numbers(0, 3));
  const std::pair<Ints, Geometry> windows[] = {
      {{3, 3}, padded(1, 2)},
      {{2, 2}, padded(0, 2)},
      {{3, 2}, {.strides = {3, 4}, .dilations = {1, 2}, .before = {1, 0}, .after = {0, 1}, .round_up = true}},
      {{2, 2}, padded(3)},  // some windows hold nothing
  };
  for (const auto& [taps, geometry] : windows) {
    add_pool(Pooling::kMax, x, taps, geometry);
    add_pool(Pooling::kArgMax, ties, taps, geometry);
    if (!is_float(dtype)) continue;
    add_pool(Pooling::kAverage, x, taps, geometry);
    add_pool(Pooling::kAveragePadded, x, taps, geometry);
  }
}

void pools_of_infinities(Scene& scene) {
  const Value x = scene.input(kFloat32, {1, 8, 9, 5}, sprinkled(uniform(-2, -1), 0.7, {-HUGE_VAL}));
  for (const Pooling pooling : {Pooling::kMax, Pooling::kArgMax, Pooling::kAverage})
    add_pool(pooling, x, {2, 2}, padded(1));
  add_pool(Pooling::kAverage, scene.input(kFloat16, {1, 8, 9, 5}), {7, 7}, {}, kFloat32);
}

}  // namespace

void add_window_cases(Cases& cases) {
  for_types(cases, "conv_geometries", {kFloat32, kFloat16, kFloat64}, geometries);
  for_types(cases, "conv_other_ranks", {kFloat32, kFloat16}, other_ranks);
  for_types(cases, "conv_groups", common_floats(), groups);
  for_types(cases, "conv_layouts", {kFloat32, kFloat16}, layouts);
  for_types(cases, "conv_residual_block", common_floats(), residual_block);
  cases.push_back({"conv_bad_elements", bad_elements});
  for_types(cases, "conv_bytes", {kUint8, kInt8}, bytes);
  for_types(cases, "pool", {kFloat32, kFloat16, kBfloat16, kFloat64, kUint8, kInt8}, pools);
  cases.push_back({"pool_of_infinities", pools_of_infinities});
}

}  // namespace omnifer::test
