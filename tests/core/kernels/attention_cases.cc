// Cases for Attention.
#include <cmath>

#include "kernels/table.h"

namespace omnifer::test {
namespace {

using enum DType;

Attention scaled(int64_t depth, Ints order = {0, 1, 2}) {
  Attention attention;
  attention.scale = 1 / std::sqrt(depth);
  attention.order = std::move(order);
  return attention;
}

// Queries are large enough that a few keys stand out, so that an output is more than a mean near zero.
Values operands(Scene& scene, DType dtype, const Shape& q, const Dim& groups, const Dim& keys, int64_t width) {
  return {scene.input(dtype, q, uniform(-6, 6)), scene.input(dtype, {q[0], groups, keys, q[3]}),
          scene.input(dtype, {q[0], groups, keys, width})};
}

Values with(Values inputs, const Value& mask) {
  inputs.push_back(mask);
  return inputs;
}

void sizes(Scene& scene, DType dtype) {
  const Dim batch = scene.size({2, 1, 0, 1, 1});
  const Dim queries = scene.size({19, 1, 3, 70, 1});
  const Dim keys = scene.size({37, 300, 3, 129, 1});
  for (const int64_t depth : {32, 64, 80, 128}) {
    add_attention(scaled(depth), operands(scene, dtype, {batch, 2, queries, depth}, 2, keys, depth));
  }
  add_attention(scaled(7, {2, 0, 1}), operands(scene, dtype, {batch, 6, queries, 7}, 2, keys, 13));
  add_attention(scaled(64), operands(scene, dtype, {batch, 4, queries, 64}, 1, keys, 32),
                dtype == kFloat32 ? kFloat16 : kFloat32);
}

// Views of the one product that makes Q, K and V, with the output ready for the next.
void packed(Scene& scene, DType dtype) {
  const Dim length = scene.size({33, 128, 1});
  const Value all = transpose(scene.input(dtype, {2, length, 3, 3, 32}, uniform(-2, 2)), {2, 0, 3, 1, 4});
  const Value padding = scene.input(dtype, {2, 1, 1, length}, cycle({0, 0, -10000, 0, -65504}));
  add_attention(scaled(32, {0, 2, 1}), {pick(all, 0, 0), pick(all, 0, 1), pick(all, 0, 2), padding});
}

void strides(Scene& scene, DType dtype) {
  const Value q = scene.input(dtype, {1, 2, 9, 32}, uniform(-6, 6));
  const Value transposed = transpose(scene.input(dtype, {1, 2, 32, 21}), {0, 1, 3, 2});
  add_attention(scaled(32), {q, transposed, transposed});
  const Value shifted = slice(scene.input(dtype, {1, 2, 21, 35}), 3, 1, 32);
  add_attention(scaled(32), {flip(q, 3), flip(shifted, 2), shifted, reversed_axes(scene.input(dtype, {21, 9}))});
  add_attention(scaled(32), {scene.weight(dtype, {1, 2, 9, 32}), shifted, scene.weight(dtype, {1, 2, 21, 32})});
}

void masks(Scene& scene, DType dtype) {
  const Dim keys = scene.size({150, 5});
  const Values inputs = operands(scene, dtype, {2, 2, 21, 64}, 2, keys, 64);
  for (const DType mask_type : common_floats()) {
    add_attention(scaled(64),
                  with(inputs, scene.input(mask_type, {2, 2, 21, keys}, sprinkled(ordinary(), 0.3, {-HUGE_VAL}))));
  }
  // A whole first tile of keys is hidden.
  add_attention(scaled(64), with(inputs, scene.input(kFloat32, {keys}, cycle({-HUGE_VAL, 0}, 130))));
  // Beside the lowest float32 the scores vanish, so every key has the same weight.
  add_attention(scaled(64), with(inputs, scene.input(kFloat32, {21, 1}, cycle({0, -3.4028234e38, 0}))));
  for (const bool zeros : {false, true}) {
    Attention attention = scaled(64);
    attention.zero_masked_rows = zeros;
    add_attention(attention, with(inputs, scene.input(dtype, {21, 1}, cycle({0, -HUGE_VAL, 0}))));
  }
}

void no_keys(Scene& scene) {
  Attention attention = scaled(32);
  attention.zero_masked_rows = true;
  add_attention(attention, operands(scene, kFloat32, {1, 2, 3, 32}, 2, scene.size({0, 4}), 32));
}

}  // namespace

void add_attention_cases(Cases& cases) {
  for_types(cases, "attention_sizes", common_floats(), sizes);
  for_types(cases, "attention_packed", common_floats(), packed);
  for_types(cases, "attention_strides", {kFloat32, kFloat16}, strides);
  for_types(cases, "attention_masks", common_floats(), masks);
  cases.push_back({"attention_no_keys", no_keys});
}

}  // namespace omnifer::test
