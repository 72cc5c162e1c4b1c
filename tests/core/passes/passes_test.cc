// Each pass leaves the kernels that it should, and the same numbers. Every pattern has its near misses.
#include "passes/passes.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <map>

#include "graph/pages.h"
#include "reference/reference.h"
#include "support/scene.h"

namespace omnifer::test {
namespace {

using enum DType;

// Runs the graph with the plain kernels, on the contents in `buffers`, to which it adds.
std::vector<double> interpret(Scene& scene, const Ints& symbols, std::map<const Node*, Tensor> buffers) {
  const auto view = [&](const Value& x) {
    return buffers.at(x.node).view(evaluate(x.shape, symbols), evaluate(x.strides, symbols),
                                   x.offset.evaluate(symbols));
  };
  std::map<const Node*, Tensor> homes;
  const auto seat_of = [&](const Node& node) {
    const Node* host = &node;
    int64_t start = 0;
    for (; host->seat.host != nullptr; host = host->seat.host) start += host->seat.column;
    if (!homes.contains(host))
      homes[host] = Tensor::allocate(host->outputs[0].dtype, {host->span_of(0).evaluate(symbols)});
    return homes[host].view(evaluate(node.outputs[0].shape, symbols), evaluate(node.strides_of(0), symbols), start);
  };
  for (const Node& node : scene.graph.nodes) {
    if (node.kind() == Kind::kInput || node.kind() == Kind::kIndex) continue;
    const Ints shape = evaluate(node.outputs[0].shape, symbols);
    const Tensor output = buffers[&node] =
        node.kind() == Kind::kConstant ? node.constant->load()
        : node.kind() == Kind::kSizes
            ? Tensor::of_ints(node.outputs[0].dtype, shape, evaluate(node.primitive->as<Sizes>().elements, symbols))
            : Tensor::allocate(node.outputs[0].dtype, shape);
    if (!is_kernel(node.kind())) continue;
    Call call{{}, {Operand::of(output)}, evaluate(node.primitive->symbolic_fields(), symbols)};
    for (const Value& x : node.inputs) {
      call.inputs.push_back(x.node->kind() != Kind::kIndex
                                ? Operand::of(view(x))
                                : Operand{nullptr, kInt64, evaluate(x.shape, symbols), evaluate(x.strides, symbols),
                                          true, x.offset.evaluate(symbols)});
    }
    reference::run(*node.primitive, call);
    if (node.seat.pitch == 0) continue;
    const Tensor& seat = buffers[&node] = seat_of(node);
    const int64_t size = size_of(output.dtype);
    for (int64_t row = 0; row < output.count() / shape.back(); ++row)
      std::memcpy(seat.data() + row * node.seat.pitch * size, output.data() + row * shape.back() * size,
                  shape.back() * size);
  }
  std::vector<double> results;
  for (const Value& output : scene.graph.outputs) {
    for (const double number : view(output).to_doubles()) results.push_back(number);
  }
  return results;
}

struct Row {
  const char* name;
  std::function<Values(Scene&)> build;
  const char* kernels;
  passes::Options options;
  double tolerance = 1e-5;
  const char* miss = "";  // part of the explanation of its one near miss
};

Row near_miss(const char* name, std::function<Values(Scene&)> build, const char* kernels, const char* miss,
              passes::Options options = {}) {
  return {.name = name, .build = std::move(build), .kernels = kernels, .options = options, .miss = miss};
}

Value dense_layer(Scene& s, const Value& x, int64_t width) {
  return matmul(x, s.weight(x.dtype(), {x.dim(-1).constant(), width})) + s.weight(x.dtype(), {width});
}

Value tokens(Scene& s, DType dtype = kFloat32) { return s.input(dtype, {s.size({2, 1}), s.size({5, 3}), 16}); }

Value layer_norm(const Value& x, int64_t axis = -1) {
  const Value centred = x - reduce(Reduction::kMean, x, {axis});
  return centred / sqrt(reduce(Reduction::kMean, centred * centred, {axis}) + 1e-5);
}

// On channels-last data. `finish` takes the result and the mean.
std::function<Values(Scene&)> group_norm(const std::function<Values(Value, Value)>& finish) {
  return [finish](Scene& s) {
    const Value x = s.input(kFloat32, {s.size({2, 1}), s.size({5, 3}), 4, 3, 2});
    const Value mean = reduce(Reduction::kMean, x, {1, 2, 4});
    const Value centred = x - mean;
    const Value normal = centred / sqrt(reduce(Reduction::kMean, centred * centred, {1, 2, 4}) + 1e-5);
    return finish(normal * s.weight(kFloat32, {3, 1}) + s.weight(kFloat32, {3, 2}), mean);
  };
}

Value dequantised(Scene& s, const Value& bytes, double zero, const Ints& scales) {
  const Value real = cast(bytes, kFloat32);
  return (zero == 0 ? real : real - zero) * s.weight(kFloat32, scales, uniform(0.01, 0.02));
}

std::function<Values(Scene&)> dequantised_layer(const Ints& weight_scales, double zero, double weight_zero = 0) {
  return [=](Scene& s) {
    const Value x = dequantised(s, s.input(kUint8, {s.size({2, 1}), 5, 32}), zero, {});
    return Values{matmul(x, dequantised(s, s.weight(kInt8, {32, 40}), weight_zero, weight_scales))};
  };
}

std::function<Values(Scene&)> dequantised_conv(const Ints& input_scales) {
  return [=](Scene& s) {
    const Value x = dequantised(s, s.input(kUint8, {s.size({2, 1}), 8, 7, 6}), 120, input_scales);
    const Value filter = dequantised(s, s.weight(kInt8, {16, 8, 3, 3}), 0, {16, 1, 1, 1});
    return Values{conv(x, filter, {{{2, 1}, {1, 1}}, {1, 1}, {1, 1}, {4, 6}}, 1)};
  };
}

// A layer whose weight is [40, 4, 16], and is made real by `dequantise`.
std::function<Values(Scene&)> blocked_layer(const std::function<Value(Scene&, Value)>& dequantise) {
  return [dequantise](Scene& s) {
    const Value weight = reshape(dequantise(s, cast(s.weight(kUint4, {40, 4, 16}), kFloat32)), {40, 64});
    return Values{matmul(s.input(kFloat32, {s.size({2, 1}), 64}), transpose(weight, {1, 0}))};
  };
}

// Attention over tokens, with `weigh` from the scores and the keys' mask to the weights.
std::function<Values(Scene&)> attention(const std::function<Values(Value, Value)>& weigh) {
  return [weigh](Scene& s) {
    const Value x = tokens(s);
    const Value mask = s.input(kBool, {x.dim(0), 1, 1, x.dim(1)}, cycle({1, 0, 1, 1, 0, 0, 0, 0, 0, 0}));
    const auto heads = [&] {
      return transpose(reshape(dense_layer(s, x, 16), {x.dim(0), x.dim(1), 2, 8}), {0, 2, 1, 3});
    };
    const Value q = heads();
    const Value k = heads();
    Values results = weigh(matmul(q * 0.5, move_axis(k, 2, 3)), mask);
    results[0] = dense_layer(s, reshape(transpose(matmul(results[0], heads()), {0, 2, 1, 3}), x.shape), 16);
    return results;
  };
}

// Attention to 7 keys in pages of 3, which `change` may alter on their way.
std::function<Values(Scene&)> paged_attention(const std::function<Value(Value)>& change) {
  return [change](Scene& s) {
    const Value table = s.input(kInt64, {2, 3}, cycle({4, 0, 2, 4, 1, 3}));
    const auto cached = [&] { return change(read_pages(s.input(kFloat32, {5, 2, 3, 8}), table, 7)); };
    const Value weights = softmax(matmul(s.input(kFloat32, {2, 2, 4, 8}), move_axis(cached(), 2, 3)), -1);
    return Values{matmul(weights, cached())};
  };
}

Value conv3x3(Scene& s, const Value& x) {
  return conv(x, s.weight(kFloat32, {4, 4, 3, 3}), {{{1, 1}, {1, 1}}, {1, 1}, {1, 1}, sub_shape(x.shape, 2, 4)}, 1);
}

const passes::Options kHalf{true, kFloat16, false};
const passes::Options kBlocks{.block_weights = true};
const passes::Options kSeats{.seats = true};
const passes::Options kCostlySteps{.costly_steps = true};
const passes::Options kFloat8{.narrow = kFloat16, .float8 = true, .narrow_to_float8 = true, .tf32 = true};
const auto kMasked =
    attention([](Value scores, Value mask) { return Values{softmax(scores / 3 + where(mask, 0, -3.4e38), -1)}; });

const std::vector<Row> kRows = {
    {"a_weight_in_blocks_stays_quantised", blocked_layer([](Scene& s, Value q) {
       return (q - cast(s.weight(kUint4, {40, 4, 1}), kFloat32)) * s.weight(kFloat32, {40, 4, 1});
     }),
     "matmul", kBlocks},
    {"so_does_one_with_a_single_scale", blocked_layer([](Scene&, Value q) { return (q - 8) * 0.25; }), "matmul",
     kBlocks},
    {"and_one_that_is_narrowed",
     blocked_layer([](Scene& s, Value q) { return (q - 8) * s.weight(kFloat32, {40, 4, 1}); }),
     "map matmul:float16",
     {.narrow = kFloat16, .block_weights = true},
     5e-3},
    {"but_not_on_another_device", blocked_layer([](Scene&, Value q) { return (q - 8) * 0.25; }), "map matmul"},
    near_miss("nor_with_scales_that_change_in_a_block",
              blocked_layer([](Scene& s, Value q) { return q * s.weight(kFloat32, {16}); }), "map matmul",
              "do not hold for blocks", kBlocks),
    near_miss("nor_with_scales_that_are_an_input",
              blocked_layer([](Scene& s, Value q) { return q * s.input(kFloat32, {40, 4, 1}); }), "map matmul",
              "are not constants", kBlocks),
    {"nor_if_it_is_taken_from_its_zero_point", blocked_layer([](Scene&, Value q) { return (8 - q) * 0.25; }),
     "map matmul", kBlocks},
    {"a_normalisation_is_one_row_map",
     [](Scene& s) { return Values{layer_norm(tokens(s)) * s.weight(kFloat32, {16})}; }, "rows"},
    {"and_so_is_one_across_rows", [](Scene& s) { return Values{layer_norm(s.input(kFloat32, {6, 6}), 0)}; }, "rows"},
    {"and_one_over_groups_of_channels", group_norm([](Value y, Value) { return Values{y * sigmoid(y)}; }), "rows"},
    {"but_a_mean_that_is_wanted_stays", group_norm([](Value y, Value mean) { return Values{y, mean}; }), "reduce rows"},
    {"a_row_sum_spread_down_columns_runs_down_them",
     [](Scene& s) {
       const Value x = s.input(kFloat32, {6, 6});
       return Values{x - reduce(Reduction::kSum, x, {1}, false)};
     },
     "rows"},
    {"part_of_a_softmax_is_not_inlined", [](Scene& s) { return Values{slice(softmax(tokens(s), -1), -1, 0, 8) + 1}; },
     "rows map"},
    {"maps_fuse_through_views",
     [](Scene& s) { return Values{exp(move_axis(slice(tanh(tokens(s)), 2, 1, 7, 2), 0, 2))}; }, "map"},
    {"a_value_with_two_readers_stays",
     [](Scene& s) {
       const Value y = exp(tokens(s));
       return Values{y + 1, y};
     },
     "map map"},
    {"a_size_is_computed_in_the_kernel",
     [](Scene& s) {
       const Value x = tokens(s);
       return Values{x / cast(size_scalar(s.graph, x.dim(1)), kFloat32) +
                     cast(positions(s.graph, x.shape, 2), kFloat32)};
     },
     "map map"},
    {"a_lookup_at_positions_is_a_view",
     [](Scene& s) {
       const Value x = tokens(s);
       const Value counting = s.graph.constant(Tensor::of_ints(kInt64, {5}, {1, 3, 5, 7, 9}));
       const Value pairs =
           concat({positions(s.graph, {x.dim(0), x.dim(1), 1}, 0), positions(s.graph, {x.dim(0), x.dim(1), 1}, 1)}, 2);
       const Value own = gather(pick(x, 2, 3), {pick(pairs, 2, 0), pick(pairs, 2, 1)});
       return Values{take(s.weight(kFloat32, {10, 16}), 0, slice(counting, 0, 0, x.dim(1))) + unsqueeze(own, 2)};
     },
     "map"},
    {"a_lookup_at_uneven_positions_is_not",
     [](Scene& s) { return Values{take(tokens(s), 2, s.graph.constant(Tensor::of_ints(kInt64, {3}, {1, 2, 5})))}; },
     "gather"},
    {"bias_activation_and_residual_are_an_epilogue",
     [](Scene& s) {
       const Value x = tokens(s);
       const Value y = dense_layer(s, x, 16);
       return Values{y * (erf(y / 1.41) + 1) + x};
     },
     "matmul"},
    {"a_product_with_two_readers_gets_none",
     [](Scene& s) {
       const Value y = matmul(tokens(s), s.weight(kFloat32, {16, 4}));
       return Values{y + 1, y};
     },
     "matmul map"},
    {"convolutions_stay_channels_last",
     [](Scene& s) {
       const Value x = maximum(conv3x3(s, s.input(kFloat32, {s.size({2, 1}), 4, s.size({5, 4}), 6})), 0);
       return Values{conv3x3(s, maximum(conv3x3(s, x) * s.weight(kFloat32, {4, 1, 1}) + x, 0))};
     },
     "map conv conv conv map"},
    {"quantised_weights_are_not_expanded",
     [](Scene& s) { return Values{matmul(tokens(s), cast(s.weight(kInt8, {16, 128}), kFloat32) * 0.01)}; },
     "map matmul"},
    {"attention_with_an_added_mask", kMasked, "matmul map attention matmul"},
    {"attention_reads_pages_where_they_lie", paged_attention([](Value rows) { return rows; }), "gather attention"},
    {"but_not_from_the_middle_of_one", paged_attention([](Value rows) { return slice(rows, 2, 1, 6); }),
     "gather gather attention"},
    {"attention_with_a_selecting_mask",
     attention([](Value scores, Value mask) { return Values{softmax(where(mask, scores, -3.4e38), -1)}; }),
     "matmul map attention matmul"},
    {"attention_that_zeroes_masked_rows", attention([](Value scores, Value mask) {
       const Value weights = softmax(scores + where(mask, 0, -HUGE_VAL), -1);
       return Values{where(is_nan(weights), 0, weights)};
     }),
     "matmul map attention matmul"},
    {"attention_scaled_after_its_mask",
     attention([](Value scores, Value mask) { return Values{softmax((scores + cast(mask, kFloat32)) * 2, -1)}; }),
     "matmul map attention matmul"},
    {"attention_with_a_soft_cap", attention([](Value scores, Value mask) {
       return Values{softmax(tanh(scores / 3) * 2 + where(mask, 0, -3.4e38), -1)};
     }),
     "matmul map attention matmul"},
    near_miss("no_attention_capped_after_its_mask", attention([](Value scores, Value mask) {
                return Values{softmax(tanh(scores + cast(mask, kFloat32)), -1)};
              }),
              "matmul matmul matmul map rows matmul map matmul", "tanh after a mask"),
    near_miss("no_attention_with_a_mild_fill",
              attention([](Value scores, Value mask) { return Values{softmax(where(mask, scores, -4), -1)}; }),
              "matmul matmul matmul rows matmul map matmul", "not low enough"),
    near_miss("no_attention_along_the_queries",
              attention([](Value scores, Value) { return Values{softmax(scores, 2)}; }),
              "matmul matmul matmul rows matmul map matmul", "not along the keys"),
    near_miss("no_attention_on_transposed_scores",
              attention([](Value scores, Value) { return Values{softmax(move_axis(scores, 2, 3), -1)}; }),
              "matmul matmul matmul rows matmul map matmul", "transposed"),
    near_miss("no_attention_if_the_weights_are_wanted", attention([](Value scores, Value) {
                const Value weights = softmax(scores, -1);
                return Values{weights, weights};
              }),
              "matmul matmul matmul rows matmul map matmul", "also an output"),
    near_miss("no_attention_on_activated_scores",
              attention([](Value scores, Value) { return Values{softmax(sigmoid(scores) * 4, -1)}; }),
              "matmul matmul matmul rows matmul map matmul", "not a scale"),
    near_miss("no_attention_with_changed_weights",
              attention([](Value scores, Value) { return Values{sqrt(softmax(scores, -1))}; }),
              "matmul matmul matmul rows matmul map matmul", "changed after the softmax"),
    near_miss("no_attention_with_a_negative_scale",
              attention([](Value scores, Value) { return Values{softmax(scores * -2, -1)}; }),
              "matmul matmul matmul rows matmul map matmul", "not a positive number"),
    {"attention_with_grouped_heads",
     [](Scene& s) {
       const Value q = s.input(kFloat32, {s.size({2, 1}), 2, 3, 5, 8});
       const Value k = s.input(kFloat32, {q.dim(0), 2, 1, 7, 8});
       return Values{matmul(softmax(matmul(q, move_axis(k, 3, 4)), -1), k)};
     },
     "attention"},
    near_miss(
        "no_attention_on_wide_float32_heads_where_steps_are_costly",
        [](Scene& s) {
          const Value x = s.input(kFloat32, {s.size({2, 1}), 5, 264}) * 0.1;
          return Values{matmul(softmax(matmul(x, move_axis(x, 1, 2)), -1), x)};
        },
        "map matmul rows matmul", "this wide", kCostlySteps),
    {"attention_reads_repeated_heads_where_they_lie",
     [](Scene& s) {
       const Value q = s.input(kFloat32, {s.size({2, 1}), 6, 5, 8});
       const auto repeated = [&] {
         return reshape(broadcast_to(s.input(kFloat32, {q.dim(0), 2, 1, 7, 8}), {q.dim(0), 2, 3, 7, 8}),
                        {q.dim(0), 6, 7, 8});
       };
       const Value k = repeated();
       return Values{matmul(softmax(matmul(q, move_axis(k, 2, 3)), -1), repeated())};
     },
     "attention"},
    {"a_rotation_by_halves_is_one_map",
     [](Scene& s) {
       const Value x = tokens(s);
       return Values{x + concat({-slice(x, 2, 8, 8), slice(x, 2, 0, 8)}, 2) * s.weight(kFloat32, {16})};
     },
     "map", kCostlySteps},
    {"a_table_that_a_map_reads_across_is_laid_out_first",
     [](Scene& s) { return Values{s.input(kFloat32, {3, 6, 8}) + transpose(s.input(kFloat32, {8, 6}), {1, 0})}; },
     "map map", kCostlySteps},
    {"a_cheap_map_is_computed_by_each_reader",
     [](Scene& s) {
       const Value y = exp(tokens(s));
       return Values{tanh(y), y * s.input(kFloat32, y.shape)};
     },
     "map map", kCostlySteps},
    {"a_cheap_map_is_stored_if_a_reader_would_repeat_it_often",
     [](Scene& s) {
       const Value y = exp(s.input(kFloat32, {16}));
       return Values{tanh(y), y * s.input(kFloat32, {8, 16})};
     },
     "map map map", kCostlySteps},
    {"a_sum_reads_halves_where_they_lie",
     [](Scene& s) { return Values{reduce(Reduction::kSum, cast(tokens(s, kFloat16), kFloat32), {1})}; }, "reduce"},
    {"patches_become_pixels",
     [](Scene& s) {
       const Value x = s.input(kFloat32, {s.size({2, 1}), 3, 13, 8});
       return Values{conv(x, s.weight(kFloat32, {8, 3, 4, 2}), {{{4, 2}, {1, 1}}, {0, 0}, {0, 0}, {3, 4}}, 1)};
     },
     "map conv map", kCostlySteps},
    {"a_first_convolution_reads_planes",
     [](Scene& s) {
       const Value x = s.input(kFloat32, {s.size({2, 1}), 3, 5, 6});
       const Sliding same = {{{1, 1}, {1, 1}}, {1, 1}, {1, 1}, {5, 6}};
       const Value y = maximum(conv(x, s.weight(kFloat32, {8, 3, 3, 3}), same, 1), 0);
       return Values{conv(y, s.weight(kFloat32, {8, 8, 3, 3}), same, 1)};
     },
     "conv conv map",
     {.costly_steps = true, .seats = true, .tf32 = true}},
    {"a_large_upsampled_picture_is_not_made",
     [](Scene& s) {
       const Value x = s.input(kFloat32, {1, s.size({2, 1}), 1, s.size({2, 3}), 1, 136});
       const Shape large = {1, x.dim(1) * 2, x.dim(3) * 2, 136};
       const Value picture = move_axis(reshape(broadcast_to(x, {1, x.dim(1), 2, x.dim(3), 2, 136}), large), 3, 1);
       const Sliding same = {{{1, 1}, {1, 1}}, {1, 1}, {1, 1}, sub_shape(large, 1, 3)};
       const Value y = move_axis(conv(picture, s.weight(kFloat32, {128, 136, 3, 3}), same, 1), 1, 3);
       return Values{y + s.input(kFloat32, y.shape)};
     },
     "conv conv conv conv concat map",
     {.costly_steps = true, .seats = true, .tf32 = true}},
    {"the_halves_of_a_split_are_one_part",
     [](Scene& s) {
       const Value y = exp(tokens(s));
       const Value second = slice(y, 2, 8, 8);
       return Values{dense_layer(s, concat({slice(y, 2, 0, 8), second, tanh(second)}, 2), 4)};
     },
     "map@0/24 map@16/24 concat matmul",
     {.costly_steps = true, .seats = true}},
    {"what_follows_from_constants_is_kept",
     [](Scene& s) {
       const Value places = cast(positions(s.graph, {40, 64}, 0) - positions(s.graph, {40, 64}, 1), kFloat32);
       return Values{s.input(kFloat32, {s.size({2, 1}), 40, 64}) + exp(places / 30)};
     },
     "map", kCostlySteps},
    {"parts_are_written_into_their_concat",
     [](Scene& s) {
       const Value x = tokens(s);
       const Value y = exp(x);
       return Values{dense_layer(s, concat({x, y, tanh(slice(y, 2, 0, 8))}, 2), 4)};
     },
     "map@16/40 map@32/40 concat matmul", kSeats},
    {"a_growing_concat_grows_in_place",
     [](Scene& s) {
       Values parts = {exp(tokens(s))};
       for (int i = 0; i < 3; ++i) parts.push_back(tanh(dense_layer(s, concat(parts, 2), 8)));
       return Values{dense_layer(s, concat(parts, 2), 4)};
     },
     "map@0/40 matmul concat@0/40 matmul concat@0/40 matmul concat matmul", kSeats},
    {"a_part_that_is_an_output_has_no_seat",
     [](Scene& s) {
       const Value x = tokens(s);
       const Value y = exp(x);
       return Values{dense_layer(s, concat({y, tanh(x)}, 2), 4), y};
     },
     "map map@16/32 concat matmul", kSeats},
    {"nor_has_one_that_would_be_out_of_line",
     [](Scene& s) {
       const Value x = tokens(s);
       return Values{dense_layer(s, concat({exp(slice(x, 2, 0, 3)), tanh(slice(x, 2, 0, 13))}, 2), 4)};
     },
     "map@0/16 map concat matmul", kSeats},
    {"odd_rows_are_padded_for_tensor_cores",
     [](Scene& s) { return Values{dense_layer(s, exp(slice(tokens(s), 2, 0, 13)), 4)}; },
     "map@0/16 matmul:float16",
     {.narrow = kFloat16, .seats = true},
     5e-3},
    {"dequantised_operands_multiply_as_bytes", dequantised_layer({40}, 3), "matmul:uint8"},
    {"a_weights_zero_point_needs_the_rows_sums", dequantised_layer({40}, 3, -5), "matmul:uint8 matmul:uint8"},
    near_miss("no_bytes_if_the_scale_changes_along_the_sum", dequantised_layer({32, 1}, 3), "map map matmul",
              "changes along the sum"),
    near_miss("no_bytes_with_a_fractional_zero_point", dequantised_layer({40}, 3.5), "map map matmul", "does not fit"),
    near_miss("no_bytes_with_a_zero_point_out_of_range", dequantised_layer({40}, 256), "map map matmul",
              "does not fit"),
    {"a_convolution_of_bytes_pads_with_the_zero_point", dequantised_conv({}), "concat concat map conv:uint8 map"},
    near_miss("no_bytes_if_each_input_channel_has_its_scale", dequantised_conv({8, 1, 1}), "map map conv map",
              "changes along the sum"),
    {"float16_leaves_a_mask_finite", kMasked, "map matmul:float16 map attention:float16 matmul:float16", kHalf, 5e-3},
    {"float16_passes_through_a_concat",
     [](Scene& s) {
       const Value y = dense_layer(s, tokens(s), 8);
       return Values{dense_layer(s, concat({y, tanh(y)}, 2), 4)};
     },
     "map matmul:float16 map concat matmul:float16", kHalf, 5e-3},
    {"float16_holds_a_residual_stream_past_65504",
     [](Scene& s) {
       Value stream = tokens(s);
       for (int layer = 0; layer < 2; ++layer) stream = stream + dense_layer(s, layer_norm(stream), 16) * 1e5;
       return Values{layer_norm(stream)};
     },
     "rows matmul:float16 rows matmul:float16 rows", kHalf, 5e-3},
    {"float16_leaves_a_sum_that_is_reduced_alone",
     [](Scene& s) {
       const Value y = dense_layer(s, tokens(s), 16) * 1e5;
       return Values{y / reduce(Reduction::kMax, y, {0, 1, 2})};
     },
     "map matmul:float16 reduce map", kHalf, 5e-3},
    {"float16_leaves_an_angle_alone",
     [](Scene& s) { return Values{apply(Fn::kCos, dense_layer(s, tokens(s), 16) * 1e3)}; }, "matmul", kHalf, 1e-3},
    {"float8_takes_the_layers_whose_inputs_are_bounded",
     [](Scene& s) {
       const Value x = s.input(kFloat32, {s.size({3, 1}), 256}) * 1e3;
       const Value y = dense_layer(s, layer_norm(x) * s.weight(kFloat32, {256}) * 40, 272);
       const Value z = dense_layer(s, y * (erf(y / 1.41) + 1), 256);
       return Values{layer_norm(dense_layer(s, z, 256))};
     },
     "rows matmul:float8_e4m3fn matmul:float8_e4m3fn matmul:float16 rows", kFloat8, 8e-2},
    {"float8_leaves_a_residual_its_digits",
     [](Scene& s) {
       const Value x = layer_norm(s.input(kFloat32, {s.size({3, 1}), 256}));
       return Values{layer_norm(x + dense_layer(s, tanh(dense_layer(s, x, 256)), 256) * 1e-3)};
     },
     "rows map matmul:float8_e4m3fn matmul:float8_e4m3fn rows", kFloat8, 4e-3},
    {"float8_leaves_a_gated_layer_and_the_last_one_alone",
     [](Scene& s) {
       const Value x = layer_norm(s.input(kFloat32, {s.size({3, 1}), 256}));
       const Value y = dense_layer(s, x, 256);
       return Values{dense_layer(s, layer_norm(dense_layer(s, y * y, 256)), 256)};
     },
     "rows matmul:float8_e4m3fn matmul:float16 rows matmul:float16", kFloat8, 0.12},
    {"dequantised_float8_is_multiplied_as_it_is",
     [](Scene& s) {
       const Value x = cast(s.input(kFloat8E4M3FN, {s.size({2, 1}), 5, 32}), kFloat32) * 0.3;
       return Values{matmul(x, cast(s.weight(kFloat8E4M3FN, {32, 40}), kFloat32) * s.weight(kFloat32, {40}))};
     },
     "matmul:float8_e4m3fn",
     {.float8 = true}},
    {"a_few_columns_are_joined_by_a_map",
     [](Scene& s) {
       const Dim rows = s.size({5, 1});
       const Value x = s.input(kFloat32, {rows, 1});
       const Value y = s.input(kFloat32, {rows, 3});
       return Values{concat({x, slice(y, 1, 2, 1), x, slice(y, 1, 0, 1)}, 1), concat({x, y}, 1)};
     },
     "map concat",
     {.costly_steps = true, .seats = true}},
    {"a_float16_model_widens",
     [](Scene& s) { return Values{dense_layer(s, tanh(dense_layer(s, tokens(s, kFloat16), 8)), 4)}; },
     "map matmul matmul",
     {true, kUndefined, true},
     5e-3},
};

// A seat is shown as @column/pitch.
std::string kernels_of(const Graph& graph) {
  std::vector<std::string> names;
  for (const Node& node : graph.nodes) {
    if (!is_kernel(node.kind())) continue;
    const bool narrow =
        (node.kind() == Kind::kMatMul || node.kind() == Kind::kConv || node.kind() == Kind::kAttention) &&
        node.inputs[0].dtype() != kFloat32;
    names.push_back(narrow ? cat(name_of(node.kind()), ':', node.inputs[0].dtype()) : name_of(node.kind()));
    if (node.seat.pitch != 0) names.back() += cat('@', node.seat.column, '/', node.seat.pitch);
  }
  return join(names, " ");
}

class Passes : public testing::TestWithParam<size_t> {};

TEST_P(Passes, LeaveTheseKernelsAndTheSameNumbers) {
  const Row& row = kRows[GetParam()];
  Scene scene;
  for (const Value& output : row.build(scene)) scene.graph.outputs.push_back(whole(output));
  std::vector<std::map<const Node*, Tensor>> inputs(scene.rounds());
  std::vector<std::vector<double>> expected;
  for (size_t round = 0; round < scene.rounds(); ++round) {
    for (const Graph::Input& input : scene.graph.inputs)
      inputs[round][input.node] = scene.contents(*input.node, scene.symbols(round));
    expected.push_back(interpret(scene, scene.symbols(round), inputs[round]));
  }
  const std::vector<passes::NearMiss> misses = passes::optimize(scene.graph, row.options);
  ASSERT_EQ(misses.size(), *row.miss != 0 ? 1 : 0) << (misses.empty() ? "" : misses[0].explanation);
  for (const passes::NearMiss& miss : misses)
    EXPECT_NE(miss.explanation.find(row.miss), std::string::npos) << miss.explanation;
  EXPECT_EQ(kernels_of(scene.graph), row.kernels) << describe(scene.graph);
  for (size_t round = 0; round < scene.rounds(); ++round) {
    const std::vector<double> actual = interpret(scene, scene.symbols(round), inputs[round]);
    ASSERT_EQ(actual.size(), expected[round].size());
    double error = 0;
    double size = 0;
    for (size_t i = 0; i < actual.size(); ++i) {
      error = std::hypot(error, actual[i] - expected[round][i]);
      size = std::hypot(size, expected[round][i]);
    }
    EXPECT_LT(error, row.tolerance * size);
  }
}

INSTANTIATE_TEST_SUITE_P(, Passes, testing::Range<size_t>(0, kRows.size()),
                         [](const auto& row) { return kRows[row.param].name; });

}  // namespace
}  // namespace omnifer::test
