// Cases for the primitives that work along axes: RowMap, Reduce and Scan.
#include <cmath>

#include "kernels/table.h"

namespace omnifer::test {
namespace {

using enum DType;
using enum Reduction;

Fill with_specials(double share) { return sprinkled(ordinary(), share, {NAN, HUGE_VAL, -HUGE_VAL}); }

void add_softmax(const Value& x) {
  Formula f(x.graph(), x.shape);
  f.finish(f.load(x)(Fn::kSoftmax), x.dtype());
}

void add_layer_norm(Scene& scene, const Value& x, const Value& residual, DType dtype) {
  Formula f(scene.graph, x.shape);
  Reg sum = f.load(x);
  if (residual) sum = sum + f.load(residual);
  const Reg centred = sum - sum(Fn::kRowMean);
  const Reg normal = centred / ((centred * centred)(Fn::kRowMean) + 1e-5)(Fn::kSqrt);
  const Reg scaled = normal * f.load(scene.input(x.dtype(), {x.dim(-1)}));
  f.finish(scaled + f.load(scene.input(x.dtype(), {x.dim(-1)})), dtype);
}

void softmaxes(Scene& scene, DType dtype) {
  const Dim rows = scene.size({5, 70, 0, 3, 3, 2});
  const Dim length = scene.size({131, 7, 4, 1, 1024, 20011});
  const Value x = scene.input(dtype, {rows, length}, uniform(-8, 8));
  add_softmax(x);
  add_softmax(flip(x, 1));
  add_softmax(reversed_axes(x));

  Formula masked(scene.graph, x.shape);
  const Reg scores = masked.load(x) * 0.125;
  const Value mask = scene.input(compute_type(dtype), {length}, cycle({0, -1e9, 0, -HUGE_VAL}));
  masked.finish((scores + masked.load(mask))(Fn::kSoftmax), dtype);

  Formula logarithm(scene.graph, x.shape);
  const Reg value = logarithm.load(x);
  const Reg shifted = value - value(Fn::kRowMax);
  logarithm.finish(shifted - shifted(Fn::kExp)(Fn::kRowSum)(Fn::kLog), dtype);
}

void special_rows(Scene& scene) {
  add_softmax(scene.input(kFloat32, {60, 19}, with_specials(0.04)));
  add_softmax(scene.input(kFloat32, {4, 37}, cycle({-HUGE_VAL, -3e38, 1e4, 0}, 37)));
  for (const Fn fn : {Fn::kRowSum, Fn::kRowMean, Fn::kRowMax}) {
    Formula f(scene.graph, {60, 19});
    f.finish(f.load(scene.input(kFloat32, {60, 19}, with_specials(0.04)))(fn));
  }
  Formula negative(scene.graph, {5, 19});
  negative.finish(negative.load(scene.input(kFloat32, {5, 19}, uniform(-9, -1)))(Fn::kRowMax));
}

void norms(Scene& scene, DType dtype) {
  const Dim rows = scene.size({9, 1, 130});
  for (const Dim& length : {Dim(384), Dim(77), scene.size({33, 5000, 8})}) {
    const Value x = scene.input(dtype, {rows, length});
    add_layer_norm(scene, x, {}, dtype);
    add_layer_norm(scene, x, scene.input(dtype, x.shape), compute_type(dtype));
    Formula rms(scene.graph, x.shape);
    const Reg value = rms.load(x);
    rms.finish(value / ((value * value)(Fn::kRowMean) + 1e-6)(Fn::kSqrt), dtype);
  }
}

// The mean of the squares less the square of the mean would lose every digit here.
void norm_far_from_zero(Scene& scene) {
  scene.conditioning = 100;
  add_layer_norm(scene, scene.input(kFloat32, {6, 768}, uniform(999, 1001)), {}, kFloat32);
}

void rows_with_an_index(Scene& scene) {
  const Shape shape = {2, 3, scene.size({17, 40}), 40};
  Formula f(scene.graph, shape);
  const Reg row = f.load(positions(scene.graph, shape, 2));
  const Reg seen = f.load(positions(scene.graph, shape, 3))(Fn::kLessEqual, row);
  const Reg x = f.load(transpose(scene.input(kFloat32, {2, shape[2], 3, 40}), {0, 2, 1, 3}));
  f.finish(seen.select(x, x.literal(-HUGE_VAL))(Fn::kSoftmax));
}

void norms_along_any_axes(Scene& scene, DType dtype) {
  const Dim pixels = scene.size({300, 1, 7, 0, 2100});
  const Value groups = scene.input(dtype, {scene.size({2, 3, 1, 2, 1}), pixels, 4, 10});
  add_norm_along(scene, groups, {-3, -1}, {4, 10});
  add_norm_along(scene, groups, {-3, -1}, {4, 1});
  add_norm_along(scene, groups, {-4, -2}, {10});
  add_norm_along(scene, flip(groups, 3), {-2, -1}, {1});
  add_norm_along(scene, scene.input(dtype, {2, 5, scene.size({700, 3, 1, 33, 16})}), {-2}, {5, 1});
  add_norm_along(scene, scene.input(dtype, {3, 2, 2, 3, 5}), {-5, -3, -1}, {5});
}

void special_rows_along_columns(Scene& scene) {
  const Shape shape = {2, 150, 19};
  for (const Fn fn : {Fn::kRowSum, Fn::kRowMean, Fn::kRowMax}) {
    Formula f(scene.graph, shape);
    const Reg place = f.load(positions(scene.graph, shape, 1)).cast(kFloat32) / 150;
    const Reg folded = (f.load(scene.input(kFloat32, shape, with_specials(0.004))) - place - 2)(fn);
    const auto map = std::make_shared<RowMap>();
    map->axes = {-2};
    f.finish(map, folded, kFloat32);
  }
}

void add_reduce(Reduction reduction, const Value& x, int axes = 1, DType dtype = kUndefined) {
  auto primitive = std::make_shared<Reduce>();
  primitive->reduction = reduction;
  primitive->axes = axes;
  if (dtype == kUndefined) dtype = reduction == kArgMin || reduction == kArgMax ? kInt64 : x.dtype();
  x.graph().add(primitive, {x}, {Type::tensor(dtype, sub_shape(x.shape, 0, x.rank() - axes))});
}

void reductions(Scene& scene, DType dtype) {
  const Shape shape = {scene.size({5, 3, 0, 40, 2}), scene.size({131, 0, 4, 1, 1500})};
  const bool real = is_float(dtype);
  const Value x = scene.input(dtype, shape);
  for (const Reduction reduction : {kMin, kMax}) add_reduce(reduction, x);
  if (dtype == kBool) return;
  add_reduce(kSum, x);
  // Where an integer sum would wrap, its mean depends on the width in which it is carried.
  add_reduce(kMean, real ? x : scene.input(dtype, shape, cycle({0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1})));
  if (size_of(dtype) >= 4 && !real)
    add_reduce(kMean, scene.input(dtype, shape, whole_numbers(is_signed(dtype) ? -900 : 0, 700)));
  add_reduce(kProduct, scene.input(dtype, shape, real ? uniform(0.9, 1.1) : cycle({1, 3, 5, 7, 1})));
  const Value ties = scene.input(dtype, shape, whole_numbers(0, 20));
  for (const Reduction reduction : {kArgMin, kArgMax}) add_reduce(reduction, ties);
}

void reduction_layouts(Scene& scene, DType dtype) {
  const Value pixels = scene.input(dtype, {scene.size({2, 1, 70}), scene.size({49, 9000, 1}), 24});
  for (const Reduction reduction : {kMean, kMax}) add_reduce(reduction, transpose(pixels, {0, 2, 1}));
  const Value x = scene.input(dtype, {scene.size({3, 1}), scene.size({7, 20}), 9, 35});
  for (const Reduction reduction : {kMean, kMax, kArgMax}) {
    add_reduce(reduction, transpose(x, {0, 3, 1, 2}), 2);  // as global pooling reads channels-last
    add_reduce(reduction, transpose(x, {0, 2, 1, 3}), 2);
    add_reduce(reduction, flip(x, 3));
    add_reduce(reduction, x, 4);
  }
  add_reduce(kSum, broadcast_to(slice(x, 3, 2, 1), x.shape), 1, dtype == kFloat32 ? kFloat16 : kFloat32);
}

void special_reductions(Scene& scene) {
  const Value x = scene.input(kFloat32, {70, 45}, with_specials(0.02));
  const Value infinite = scene.input(kFloat32, {2, 45}, cycle({-HUGE_VAL, HUGE_VAL}, 45));
  for (const Reduction reduction : {kSum, kMean, kMin, kMax, kArgMin, kArgMax}) {
    for (const Value& input : {x, reversed_axes(x), infinite}) add_reduce(reduction, input);
  }
}

// A float16 sum would stop growing at 2048.
void long_reductions(Scene& scene) {
  const Value x = scene.input(kFloat32, {150001}, uniform(0, 1));
  for (const Reduction reduction : {kSum, kMin, kArgMax}) add_reduce(reduction, x);
  add_reduce(kSum, scene.input(kFloat16, {2, 20000}, uniform(0, 1)));
  add_reduce(kMean, reversed_axes(scene.input(kFloat32, {9001, 5})));
  add_reduce(kArgMax, slice(scene.input(kBfloat16, {3, 1008}), 1, 0, 1003));
  add_reduce(kSum, reversed_axes(scene.input(kBfloat16, {9001, 264})), 1, kFloat32);
}

void scans(Scene& scene, DType dtype) {
  const Shape shape = {scene.size({5, 0, 70, 2}), scene.size({131, 3, 1, 2500})};
  const Value x = scene.input(dtype, shape);
  scan(kSum, x, 1);
  scan(kSum, x, 0);
  scan(kSum, flip(x, 1), 1);
  scan(kSum, flip(scene.input(dtype, {3, shape[0], 300}), 2), 1);
  scan(kProduct, scene.input(dtype, shape, is_float(dtype) ? uniform(0.95, 1.05) : cycle({1, 3, 5})), 1);
}

}  // namespace

void add_row_cases(Cases& cases) {
  const std::vector<DType> floats = {kFloat32, kFloat16, kBfloat16, kFloat64};
  std::vector<DType> numbers = compute_types();
  numbers.insert(numbers.end(), {kFloat16, kBfloat16});
  for_types(cases, "rows_softmax", floats, softmaxes);
  for_types(cases, "rows_norm", floats, norms);
  for_types(cases, "rows_any_axes", floats, norms_along_any_axes);
  cases.push_back({"rows_any_axes_special_values", special_rows_along_columns});
  cases.push_back({"rows_special_values", special_rows});
  cases.push_back({"rows_norm_far_from_zero", norm_far_from_zero});
  cases.push_back({"rows_with_an_index", rows_with_an_index});
  for_types(cases, "reduce", numbers, reductions);
  for_types(cases, "reduce_layouts", {kFloat32, kFloat16}, reduction_layouts);
  cases.push_back({"reduce_special_values", special_reductions});
  cases.push_back({"reduce_long", long_reductions});
  for_types(cases, "scan", {kFloat32, kFloat16, kFloat64, kInt32, kUint64}, scans);
}

}  // namespace omnifer::test
