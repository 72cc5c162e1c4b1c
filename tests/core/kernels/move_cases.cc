// Cases for Concat, Gather and Scatter.
#include <cmath>

#include "kernels/table.h"

namespace omnifer::test {
namespace {

using enum DType;

void concats(Scene& scene, DType dtype) {
  const Dim past = scene.size({5, 0, 1, 70});
  const Value a = scene.input(dtype, {2, past, 19});
  const Value b = scene.input(dtype, {2, 3, 19});
  concat({a, b}, 1);
  concat({b, flip(b, 2), reversed_axes(scene.input(dtype, {19, 3, 4}))}, 0);
  concat({broadcast_to(scene.input(dtype, {}), {2, past, 2}), a, slice(a, 2, 1, 6, 3)}, 2);
}

void concat_of_many(Scene& scene) {
  Values parts = {scene.weight(kFloat32, {3, 4})};
  for (int i = 0; i < 150; ++i) parts.push_back(scene.input(kFloat32, {3, i % 4}));
  concat(parts, 1);
  bitcast(flip(parts[3], 1), kInt32);
  concat({scene.input(kFloat32, {40, 33, 64}), scene.input(kFloat32, {40, 33, 32})}, 2);
}

void gathers(Scene& scene, DType dtype) {
  const Dim count = scene.size({9, 0, 1, 300});
  const Value data = scene.input(dtype, {11, 5, 37});
  for (const DType index : {kInt64, kInt32}) {
    take(data, 0, scene.input(index, {2, count}, indices_into(11)));
    take(data, 2, scene.input(index, {count}, indices_into(37)));
  }
  take(flip(reversed_axes(data), 1), 1, scene.input(kInt64, {}, indices_into(5)));
  // Two indices for each element, as GatherND has.
  const Value rows = scene.input(kInt64, {count, 1}, indices_into(11));
  gather(unsqueeze(transpose(data, {1, 0, 2}), 0), {rows, scene.input(kInt32, {count, 5}, indices_into(37))});
}

void embedding(Scene& scene, DType dtype) {
  take(scene.weight(dtype, {101, 384}), 0, scene.input(kInt64, {2, scene.size({7, 128})}, indices_into(101)));
  take(scene.input(dtype, {6, 40}), 1, scene.weight(kInt64, {13}, indices_into(40)));
}

void bad_gather(Scene& scene, DType index) {
  const Value indices = scene.input(index, {3, 50}, indices_into(11));
  take(scene.input(kFloat32, {11, 300}), 0, indices);
  const Value elements = scene.input(index, {77}, indices_into(13));
  take(scene.input(kFloat16, {2, 13}), 1, elements);
  for (const int64_t bad : {int64_t{11}, int64_t{-12}, index == kInt64 ? INT64_MIN : INT32_MAX})
    scene.fails_with(indices, bad);
  scene.fails_with(elements, index == kInt64 ? (int64_t{1} << 32) + 1 : 13);
}

void scatters(Scene& scene, DType dtype) {
  const Dim width = scene.size({37, 0, 1, 130});
  // Whatever the order in which these are combined, no result is rounded.
  const Fill small = whole_numbers(is_float(dtype) || is_signed(dtype) ? -2 : 0, dtype == kBool ? 1 : 2);
  const Value data = scene.input(dtype, {11, width}, dtype == kString ? ordinary() : small);
  const Value rows = scene.input(dtype, {7, width}, dtype == kString ? ordinary() : small);
  scatter(Combine::kAssign, data, rows, {scene.input(kInt64, {7, 1}, distinct_indices_into(11))}, {0}, {-1, 1});
  scatter(Combine::kAssign, reversed_axes(data), reversed_axes(rows),
          {scene.input(kInt32, {7}, distinct_indices_into(11))}, {1}, {0, -1});
  if (dtype == kString || dtype == kBool) return;
  const Value repeated = scene.input(kInt64, {7, width}, indices_into(3));
  for (const Combine combine : {Combine::kAdd, Combine::kMul, Combine::kMin, Combine::kMax}) {
    scatter(combine, data, flip(rows, 0), {repeated}, {0}, {-1, 1});
  }
}

void scatter_by_two_indices(Scene& scene) {
  const Dim count = scene.size({5000, 0, 3});
  const Values indices = {scene.input(kInt64, {count}, indices_into(4)), scene.input(kInt32, {count}, indices_into(9))};
  const Value zeros = full(scene.graph, kFloat32, {4, 9}, 0);
  scatter(Combine::kAdd, zeros, scene.input(kFloat32, {count}, whole_numbers(-9, 9)), indices, {0, 1}, {-1});
  const Value specials = scene.input(kFloat32, {count}, sprinkled(ordinary(), 0.005, {NAN, HUGE_VAL}));
  for (const Combine combine : {Combine::kMin, Combine::kMax}) scatter(combine, zeros, specials, indices, {0, 1}, {-1});
}

void bad_scatter(Scene& scene) {
  const Value indices = scene.input(kInt64, {7, 1}, indices_into(11));
  const Fill small = whole_numbers(-9, 9);
  scatter(Combine::kAdd, scene.input(kFloat32, {11, 40}, small), scene.input(kFloat32, {7, 40}, small), {indices}, {0},
          {-1, 1});
  for (const int64_t bad : {int64_t{11}, int64_t{-12}, INT64_MAX}) scene.fails_with(indices, bad);
}

}  // namespace

void add_move_cases(Cases& cases) {
  const std::vector<DType> each_size = {kFloat32, kBfloat16, kBool, kString};
  for_types(cases, "concat", each_size, concats);
  cases.push_back({"concat_of_many", concat_of_many});
  for_types(cases, "gather", each_size, gathers);
  for_types(cases, "gather_embedding", {kFloat32, kFloat16}, embedding);
  for_types(cases, "gather_out_of_range", {kInt32, kInt64}, bad_gather);
  for_types(cases, "scatter", {kFloat32, kFloat16, kBfloat16, kFloat64, kInt8, kUint16, kInt32, kInt64, kBool, kString},
            scatters);
  cases.push_back({"scatter_by_two_indices", scatter_by_two_indices});
  cases.push_back({"scatter_out_of_range", bad_scatter});
}

}  // namespace omnifer::test
