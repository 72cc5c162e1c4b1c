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
AttentionInputs operands(Scene& scene, DType dtype, const Shape& q, const Dim& groups, const Dim& keys, int64_t width) {
  return {scene.input(dtype, q, uniform(-6, 6)), scene.input(dtype, {q[0], groups, keys, q[3]}),
          scene.input(dtype, {q[0], groups, keys, width})};
}

AttentionInputs with(AttentionInputs inputs, const Value& bias) {
  inputs.bias = bias;
  return inputs;
}

Attention windowed(int64_t depth, const Dim& first_place, int64_t behind, int64_t ahead) {
  Attention attention = scaled(depth);
  attention.first_place = first_place;
  attention.behind = behind;
  attention.ahead = ahead;
  return attention;
}

Attention causal(int64_t depth, const Dim& first_place = 0) {
  return windowed(depth, first_place, Attention::kUnbounded, 0);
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
  const AttentionInputs inputs = operands(scene, dtype, {2, 2, 21, 64}, 2, keys, 64);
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

// A prompt, a token after a past, a chunk after a past, and more queries than keys.
void windows(Scene& scene, DType dtype) {
  const Dim queries = scene.size({150, 1, 21, 40});
  const Dim keys = scene.size({150, 300, 290, 7});
  const AttentionInputs inputs = operands(scene, dtype, {1, 2, queries, 16}, 1, keys, 24);
  add_attention(causal(16, keys - queries), inputs);
  add_attention(windowed(16, keys - queries, 70, 0), with(inputs, scene.input(dtype, {queries, keys})));
  add_attention(windowed(16, 3, 1, Attention::kUnbounded), inputs);
  Attention narrow = windowed(16, -5, 2, 3);
  narrow.zero_masked_rows = true;
  add_attention(narrow, inputs);
}

// Lengths and places beyond either end too.
void ragged(Scene& scene, DType dtype) {
  const Dim queries = scene.size({19, 1});
  AttentionInputs inputs = operands(scene, dtype, {5, 2, queries, 16}, 1, scene.size({140, 270}), 16);
  inputs.lengths = scene.input(kInt64, {5}, cycle({131, 0, 33, 9e18, -4}));
  add_attention(scaled(16), inputs);
  inputs.places = scene.input(kInt64, {5}, cycle({120, 5, 40, 9e18, -9e18}));
  add_attention(causal(16, -queries), inputs);
  inputs.lengths = {};
  add_attention(windowed(16, 0, 40, 0), inputs);
}

void caps_and_sinks(Scene& scene, DType dtype) {
  const Dim queries = scene.size({35, 2});
  AttentionInputs inputs = operands(scene, dtype, {1, 4, queries, 32}, 2, 45, 32);
  Attention attention = causal(32, -1);
  attention.soft_cap = 1.5;
  add_attention(attention, with(inputs, scene.input(dtype, {45})));
  inputs.sinks = scene.input(dtype, {4}, cycle({2, -HUGE_VAL, 300, -1}));
  add_attention(causal(32, -1), inputs);
}

// The first sequence is padded on the left, so its first queries see nothing but padding.
void outer_keys(Scene& scene, DType dtype) {
  constexpr double kLowest = -3.4028234e38;
  const Dim queries = scene.size({200, 2});
  const AttentionInputs plain = operands(scene, dtype, {2, 1, queries, 16}, 1, 200, 16);
  const auto padding = [&](double low) {
    std::vector<double> biases(400, 0);
    std::fill_n(biases.begin(), 75, low);
    return scene.input(kFloat32, {2, 1, 1, 200}, cycle(biases));
  };
  const auto add = [&](const Attention& attention, const Value& bias, const Value& outer_bias) {
    AttentionInputs inputs = with(plain, bias);
    inputs.outer_bias = outer_bias;
    add_attention(attention, inputs);
  };
  add(causal(16), padding(kLowest), scalar(scene.graph, kFloat32, kLowest));
  add(windowed(16, 0, 20, 1), padding(kLowest), scene.input(kFloat32, {200}, cycle({kLowest, -HUGE_VAL, kLowest})));
  add(windowed(16, 0, 20, 1), {}, scene.input(dtype, {2, 1, 200}, uniform(-4, 0)));
  Attention filled = causal(16);
  filled.fill = -1e4;
  add(filled, padding(-HUGE_VAL), scalar(scene.graph, kFloat32, -HUGE_VAL));
  filled.fill = -1;
  add(filled, {}, scalar(scene.graph, kFloat32, -HUGE_VAL));
}

void pages(Scene& scene, DType dtype) {
  const Dim queries = scene.size({20, 1});
  const Dim page_size = scene.size({16, 50});
  AttentionInputs inputs{.q = scene.input(dtype, {2, 4, queries, 32}, uniform(-6, 6)),
                         .k = scene.input(dtype, {9, 2, page_size, 32}),
                         .v = transpose(scene.input(dtype, {9, page_size, 2, 16}), {0, 2, 1, 3}),
                         .pages = scene.input(kInt32, {2, 6}, indices_into(9)),
                         .paged_keys = 6 * page_size};
  add_attention(scaled(32), inputs);
  inputs.places = inputs.lengths = scene.input(kInt64, {2}, cycle({91, 37}));
  add_attention(causal(32, -queries), inputs);
}

// As a generator has them, with a last page that is part full.
void long_pages(Scene& scene, DType dtype) {
  const Dim queries = scene.size({1, 150, 3, 1});
  const Dim keys = scene.size({700, 333, 128, 129});
  const AttentionInputs inputs{.q = scene.input(dtype, {2, 8, queries, 64}, uniform(-4, 4)),
                               .k = scene.input(dtype, {7, 2, 128, 64}),
                               .v = scene.input(dtype, {7, 2, 128, 64}),
                               .places = scene.input(kInt64, {2}, cycle({0, -70})),
                               .pages = scene.input(kInt64, {2, 6}, indices_into(7)),
                               .paged_keys = keys};
  Attention attention = causal(64, keys - queries);
  add_attention(attention, inputs);
  attention.behind = 77;
  add_attention(attention, inputs);
}

// Each bad key and value is hidden from some of the queries, or from all.
void hidden_garbage(Scene& scene, DType dtype) {
  const Dim queries = scene.size({90, 2, 1});
  const auto bad_at = [&](std::vector<int64_t> keys, double number) {
    return scene.input(dtype, {1, 1, 100, 16}, [keys = std::move(keys), number](const Tensor& tensor, Random& random) {
      ordinary()(tensor, random);
      for (const int64_t key : keys) cycle({number})(tensor.view({3}, {1}, key * 16 + 5), random);
    });
  };
  for (const double number : {std::nan(""), HUGE_VAL}) {
    AttentionInputs inputs{.q = scene.input(dtype, {1, 2, queries, 16}),
                           .k = bad_at({1, 85, 97}, std::nan("")),
                           .v = bad_at({2, 41, 53, 70, 99}, number)};
    add_attention(windowed(16, 40, 8, 0), inputs);
    inputs.k = bad_at({85, 97}, std::nan(""));
    inputs.v = bad_at({41, 70, 99}, number);
    add_attention(causal(16), inputs);
    inputs.lengths = scene.input(kInt64, {1}, cycle({41}));
    add_attention(scaled(16), inputs);
  }
}

// Each needs another tiling to fit a GPU's shared memory.
void wide_heads(Scene& scene, DType dtype) {
  const Dim queries = scene.size({70, 1});
  for (const int64_t depth : {96, 160, 256, 328, 512}) {
    add_attention(causal(depth, 140 - queries), operands(scene, dtype, {1, 1, queries, depth}, 1, 140, depth));
  }
}

// Enough tiles of queries and of keys to go round every ring, and to be paired.
void long_sequences(Scene& scene, DType dtype) {
  const Dim length = scene.size({710, 300, 577});
  const AttentionInputs inputs = operands(scene, dtype, {1, 2, length, 40}, 1, length, 72);
  add_attention(scaled(40), inputs);
  add_attention(causal(40), inputs);
  // More jobs than a GPU has room for at once.
  add_attention(scaled(8), operands(scene, dtype, {1, 560, 34, 8}, 560, 20, 8));
  add_attention(windowed(40, 0, 200, 30), with(inputs, scene.input(kFloat32, {length})));
}

void float8_results(Scene& scene) {
  const Dim length = scene.size({150, 9});
  add_attention(scaled(64), operands(scene, kFloat16, {2, 3, length, 64}, 3, length, 40), kFloat8E4M3FN);
}

// A few queries after many keys, which several blocks share out, for heads that share their keys.
void decoding(Scene& scene, DType dtype) {
  const Dim queries = scene.size({1, 3, 1});
  AttentionInputs inputs = operands(scene, dtype, {2, 6, queries, 32}, 2, scene.size({1500, 600, 520}), 32);
  inputs.places = inputs.lengths = scene.input(kInt64, {2}, cycle({1400, 3}));
  inputs.sinks = scene.input(dtype, {6});
  add_attention(causal(32, -queries), with(inputs, scene.input(dtype, {6, 1, inputs.k.dim(2)})));
  inputs.sinks = {};
  inputs.outer_bias = scalar(scene.graph, kFloat32, -3.4028234e38);
  add_attention(windowed(32, -queries, 300, 0), inputs);
}

void free_widths(Scene& scene, DType dtype) {
  const Dim queries = scene.size({40, 1, 40, 5, 20});
  const Dim depth = scene.size({64, 24, 136, 7, 320});
  const Shape shape = {1, 2, 70, depth};
  add_attention(causal(64, 70 - queries),
                {scene.input(dtype, {1, 2, queries, depth}), scene.input(dtype, shape), scene.input(dtype, shape)});
}

}  // namespace

void add_attention_cases(Cases& cases) {
  for_types(cases, "attention_sizes", common_floats(), sizes);
  for_types(cases, "attention_packed", common_floats(), packed);
  for_types(cases, "attention_strides", {kFloat32, kFloat16, kFloat64}, strides);
  for_types(cases, "attention_masks", common_floats(), masks);
  for_types(cases, "attention_masks", {kFloat64}, masks);
  for_types(cases, "attention_windows", {kFloat32, kFloat16, kFloat64}, windows);
  for_types(cases, "attention_ragged", {kFloat32, kFloat16, kFloat64}, ragged);
  for_types(cases, "attention_caps_and_sinks", {kFloat32, kBfloat16, kFloat64}, caps_and_sinks);
  for_types(cases, "attention_outer_keys", {kFloat32, kFloat16, kFloat64}, outer_keys);
  for_types(cases, "attention_long_pages", {kFloat32, kFloat16}, long_pages);
  for_types(cases, "attention_pages", {kFloat32, kFloat16, kFloat64}, pages);
  for_types(cases, "attention_hidden_garbage", common_floats(), hidden_garbage);
  for_types(cases, "attention_hidden_garbage", {kFloat64}, hidden_garbage);
  for_types(cases, "attention_wide_heads", {kFloat32, kFloat16}, wide_heads);
  for_types(cases, "attention_long", {kFloat16, kBfloat16}, long_sequences);
  for_types(cases, "attention_decoding", {kFloat32, kFloat16}, decoding);
  for_types(cases, "attention_free_widths", {kFloat32, kFloat16}, free_widths);
  cases.push_back({"attention_float8_results", float8_results});
  cases.push_back({"attention_no_keys", no_keys});
}

}  // namespace omnifer::test
