// Cases for Resample and OverlapAdd.
#include <cmath>

#include "graph/overlap_add.h"
#include "graph/resample.h"
#include "kernels/table.h"

namespace omnifer::test {
namespace {

using enum DType;

DType other_width(DType dtype) { return dtype == kFloat32 ? kFloat16 : compute_type(dtype); }

// Some indices lie outside an axis of that size, and some weights are zero.
Taps random_taps(Scene& scene, DType dtype, const Shape& shape, int64_t size) {
  return {scene.input(kInt32, shape, whole_numbers(-1, size)),
          scene.input(compute_type(dtype), shape, sprinkled(ordinary(), 0.2, {0}))};
}

// [N, 1, 1, C, H, W], for an output that is channels-last.
Value sampled_image(const Value& channels_last) { return unsqueeze(unsqueeze(move_axis(channels_last, -1, 1), 1), 1); }

void images(Scene& scene, DType dtype) {
  const Dim batch = scene.size({2, 1, 0});
  const Dim height = scene.size({9, 3});
  for (const int64_t channels : {1, 3, 24, 83}) {
    const Value x = sampled_image(scene.input(dtype, {batch, 5, 6, channels}));
    const Taps rows = random_taps(scene, dtype, {2, 1, height, 1, 1}, 5);
    const Taps columns = random_taps(scene, dtype, {4, 1, 1, 7, 1}, 6);
    const Taps anywhere = random_taps(scene, dtype, {2, batch, height, 7, 1}, 5);
    resample(Blend::kSum, x, {rows, columns}, dtype);
    resample(Blend::kMax, x, {rows, columns}, dtype);
    resample(Blend::kSum, flip(x, -1), {anywhere, anywhere}, other_width(dtype));
  }
}

void planes(Scene& scene, DType dtype) {
  const Value x = scene.input(dtype, {scene.size({21, 1}), 5, 300});
  const Taps along_rows = random_taps(scene, dtype, {3, 1, 1, scene.size({270, 2})}, 300);
  resample(Blend::kSum, unsqueeze(x, 2), {along_rows}, dtype);
  resample(Blend::kMax, unsqueeze(flip(x, 0), 2), {along_rows}, dtype);
  resample(Blend::kSum, unsqueeze(move_axis(x, 1, -1), 1), {random_taps(scene, dtype, {2, 1, 8, 1}, 5)}, dtype);
  // A single point, and one with no taps or nothing to read.
  resample(Blend::kSum, unsqueeze(pick(pick(x, 0, 0), 0, 0), 0), {random_taps(scene, dtype, {9, 1}, 300)}, dtype);
  resample(Blend::kMax, scene.input(dtype, {4, scene.size({3, 0})}),
           {random_taps(scene, dtype, {scene.size({0, 2}), 4}, 3)}, dtype);
}

void many_terms(Scene& scene) {
  const Value x = unsqueeze(move_axis(scene.input(kFloat32, {2, 6, 7, 20}), -1, 0), 0);
  const std::vector<Taps> axes = {random_taps(scene, kFloat32, {3, 3, 1}, 2),
                                  random_taps(scene, kFloat32, {70, 3, 1}, 6),
                                  random_taps(scene, kFloat32, {60, 3, 1}, 7)};
  resample(Blend::kSum, x, axes, kFloat32);
  resample(Blend::kMax, x, axes, kFloat32);
  resample(Blend::kSum, slice(x, 1, 0, 4, 5), axes, kFloat32);
  const Value long_rows = unsqueeze(move_axis(scene.input(kFloat32, {3, 4200}), 0, 1), 0);
  resample(Blend::kSum, long_rows, {random_taps(scene, kFloat32, {2, 4, 1}, 3)}, kFloat32);
}

void bad_pixels(Scene& scene) {
  const Fill bad = sprinkled(ordinary(), 0.1, {NAN, HUGE_VAL, -HUGE_VAL});
  const Taps taps = random_taps(scene, kFloat32, {3, 1, 6, 7, 1}, 5);
  for (const int64_t channels : {1, 20}) {
    const Value x = sampled_image(scene.input(kFloat32, {1, 5, 5, channels}, bad));
    for (const Blend blend : {Blend::kSum, Blend::kMax}) resample(blend, x, {taps, taps}, kFloat32);
  }
}

Value add_overlap(const Value& patches, const Window& window, const Shape& before, const Shape& sizes,
                  const Epilogue& epilogue, DType dtype) {
  auto overlap = std::make_shared<OverlapAdd>();
  overlap->window = window;
  overlap->before = before;
  Formula formula(patches.graph(), Shape{patches.dim(0)} + sizes + Shape{patches.dim(-1)}, {patches});
  const Reg sum = formula.emit({.fn = Fn::kAccumulator, .type = compute_type(patches.dtype())});
  return formula.finish(overlap, epilogue(formula, sum), dtype);
}

void overlaps(Scene& scene, DType dtype) {
  const Dim height = scene.size({5, 1, 0, 4});
  for (const int64_t channels : {1, 3, 40}) {
    const Value patches = scene.input(dtype, {scene.size({2, 1}), height, 6, 3, 4, channels});
    overlap_add(patches, {{2, 2}, {1, 1}}, {1, 0}, {2 * height + 1, 15});
    overlap_add(patches, {{1, 1}, {1, 1}}, {height, -2}, {3, 9});
    overlap_add(flip(flip(patches, 2), 3), {{4, 6}, {3, 4}}, {0, 3}, {21, 40});
  }
  const Value planar = reversed_axes(scene.input(dtype, reversed_axes({2, 3, 2, height, 2, 1, 3, 5})));
  overlap_add(planar, {{1, 2, 2}, {2, 1, 1}}, {0, 0, 1}, {5, 4, 2 * height + 1});
  overlap_add(move_axis(scene.input(dtype, {3, 7, 5000, 1}), 1, 2), {{1}, {2}}, {6}, {5003});
}

void overlap_epilogues(Scene& scene, DType dtype) {
  const Dim length = scene.size({150, 2});
  const Window window = {{2}, {1}};
  for (const int64_t channels : {5, 32}) {
    const Value patches = scene.input(dtype, {2, length, 3, channels});
    const Value residual = scene.input(dtype, {2, 2 * length, channels});
    add_overlap(patches, window, {1}, {2 * length}, bias_relu(scene, dtype, channels), dtype);
    add_overlap(patches, window, {1}, {2 * length}, bias_gelu(scene, dtype, channels), other_width(dtype));
    add_overlap(patches, window, {0}, {2 * length}, bias_residual(scene, residual), dtype);
  }
}

}  // namespace

void add_resample_cases(Cases& cases) {
  for_types(cases, "resample_images", {kFloat32, kFloat16, kFloat64}, images);
  for_types(cases, "resample_planes", {kFloat32, kBfloat16, kFloat64}, planes);
  cases.push_back({"resample_many_terms", many_terms});
  cases.push_back({"resample_bad_pixels", bad_pixels});
  for_types(cases, "overlap_add", {kFloat32, kFloat16, kFloat64, kInt32, kUint8}, overlaps);
  for_types(cases, "overlap_add_epilogues", common_floats(), overlap_epilogues);
}

}  // namespace omnifer::test
