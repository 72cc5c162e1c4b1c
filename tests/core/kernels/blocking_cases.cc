// Cases that cross the edges of cache blocks, or that take a tuned kernel's less common paths.
#include <cmath>

#include "graph/block_weight.h"
#include "graph/fold.h"
#include "kernels/table.h"

namespace omnifer::test {
namespace {

using enum DType;

const Geometry kSame = {.before = {1, 1}, .after = {1, 1}};

Epilogue bias_clamp(Scene& scene, int64_t channels) {
  return [bias = scene.weight(kFloat32, {channels})](Formula& f, Reg sum) {
    return (sum + f.load(bias))(Fn::kMax, -0.5)(Fn::kMin, 0.75);
  };
}

// Small filters over many tiles, and large ones over few.
void three_by_three(Scene& scene) {
  const Fill small = uniform(-0.1, 0.1);
  const Value wide = scene.input(kFloat32, {scene.size({1, 3}), scene.size({70, 6}), scene.size({69, 3}), 17});
  add_conv(wide, scene.weight(kFloat32, {17, 3, 3, 17}, small), kSame, bias_residual(scene, wide));
  const Value x = scene.input(kFloat32, {1, 11, 13, 35});
  add_conv(x, scene.weight(kFloat32, {70, 3, 3, 35}, small), kSame, bias_clamp(scene, 70));
  const Value planes = transpose(scene.input(kFloat32, {1, 16, 22, 25}), {0, 2, 3, 1});
  add_conv(planes, transpose(scene.weight(kFloat32, {21, 16, 3, 3}, small), {0, 2, 3, 1}),
           {.before = {7, -2}, .after = {-1, 8}}, bias_gelu(scene, kFloat32, 21));
}

// Filters along one axis, on lines that are long enough for tiles and on some that are not.
void long_lines(Scene& scene) {
  const Fill small = uniform(-0.1, 0.1);
  const Value x = scene.input(kFloat32, {scene.size({1, 2}), 1, scene.size({421, 67, 9}), 19});
  for (const auto& [taps, dilation] : {std::pair<int64_t, int64_t>{3, 1}, {7, 3}, {5, 11}, {13, 1}}) {
    const int64_t pad = taps / 2 * dilation;
    const Geometry same = {.dilations = {1, dilation}, .before = {0, pad}, .after = {0, pad}};
    add_conv(x, scene.weight(kFloat32, {19, 1, taps, 19}, small), same, bias_residual(scene, x));
    add_conv(x, scene.weight(kFloat32, {70, 1, taps, 19}, small), same, bias_clamp(scene, 70));
  }
  const Value planes = transpose(scene.input(kFloat32, {1, 64, 3, 90}), {0, 2, 3, 1});
  add_conv(planes, scene.weight(kFloat32, {34, 1, 4, 32}, small), {.before = {0, -2}, .after = {0, 9}});
}

void deep_filters(Scene& scene) {
  const Fill small = uniform(-0.1, 0.1);
  add_conv(scene.input(kFloat32, {2, 5, 4, 401}), scene.weight(kFloat32, {19, 2, 2, 401}, small), kSame,
           bias_clamp(scene, 19));
  add_conv(scene.input(kFloat32, {1, 5, 6, 200}), scene.weight(kFloat32, {134, 3, 3, 100}, small), {.strides = {2, 2}},
           bias_gelu(scene, kFloat32, 134));
  // Images too large to be copied together, under a filter that reads little of them.
  const Value large = scene.input(kFloat16, {3, 200, 200, 16});
  add_conv(large, scene.weight(kFloat16, {3, 2, 2, 16}), {.strides = {50, 50}, .before = {1, 1}, .after = {1, 1}},
           bias_residual(scene, scene.input(kFloat16, {3, 5, 5, 3})));
}

void depthwise_widths(Scene& scene) {
  const Value x = scene.input(kFloat32, {1, 4, scene.size({47, 3}), 21});
  for (const int64_t taps : {3, 4, 5, 7}) {
    for (const int64_t stride : {1, 2}) {
      add_conv(x, scene.weight(kFloat32, {21, 2, taps, 1}),
               {.strides = {1, stride}, .before = {3, taps / 2}, .after = {0, taps / 2}}, bias_clamp(scene, 21));
    }
  }
  const Value line = scene.input(kFloat32, {1, 1, 300, 80});
  add_conv(line, scene.weight(kFloat32, {80, 1, 3, 1}), {.dilations = {1, 3}, .before = {0, 6}},
           bias_residual(scene, line));
  add_pool(Pooling::kAveragePadded, line, {1, 4}, {.before = {0, 2}, .after = {0, 1}});
}

void tall_products(Scene& scene) {
  const Value a = scene.input(kFloat32, {scene.size({613, 7}), 24});
  add_matmul(a, scene.weight(kFloat32, {24, 150}), bias_clamp(scene, 150));
  add_matmul(a, scene.weight(kFloat32, {24, 90}), bias_residual(scene, scene.input(kFloat32, {a.dim(0), 90})));
  // Addends that the inner kernel cannot take: one that repeats for each batch, and one along the rows.
  const Value batched = scene.input(kFloat32, {3, 7, 500});
  const Value weight = scene.weight(kFloat32, {500, 83});
  add_matmul(batched, weight, bias_residual(scene, scene.input(kFloat32, {7, 83})));
  add_matmul(batched, weight, [&](Formula& f, Reg sum) { return sum + f.load(scene.input(kFloat32, {7, 1})); });
  add_matmul(scene.input(kFloat32, {2, 900}), scene.input(kFloat32, {900, 96}), bias_relu(scene, kFloat32, 96));
}

void deep_bytes(Scene& scene, DType left) {
  for (const DType right : {kInt8, kUint8}) {
    add_matmul(scene.input(left, {13, 1700}), scene.weight(right, {1700, 70}), dequantize(scene, 70));
    add_conv(scene.input(left, {1, 5, 5, 301}), scene.weight(right, {17, 3, 3, 301}), kSame);
  }
}

Epilogue integer_addend(Scene& scene, const Shape& shape) {
  return [addend = scene.input(kInt32, shape)](Formula& f, Reg sum) { return sum + f.load(addend); };
}

// Left bytes whose pairs are never, seldom and always large enough to saturate, under weights of 8 and of 7 bits.
void large_pairs(Scene& scene, DType left) {
  const int lowest = is_signed(left) ? -128 : 0;
  const Fill small = whole_numbers(lowest, lowest + 90);
  for (const Fill& bytes : {small, sprinkled(small, 0.02, {lowest + 255., lowest + 200.}), cycle({lowest + 255.})}) {
    const Fill extreme = sprinkled(ordinary(), 0.7, {127, -128});
    const Value a = scene.input(left, {scene.size({23, 1}), 1103}, bytes);
    add_matmul(a, scene.weight(kInt8, {1103, 37}, extreme), integer_addend(scene, {37}));
    add_matmul(a, scene.weight(kInt8, {1103, 80}, extreme), integer_addend(scene, {a.dim(0), 80}));
    add_matmul(a, scene.weight(kInt8, {1103, 5}, whole_numbers(-64, 64)), dequantize(scene, 5));
    add_conv(scene.input(left, {1, 7, 6, 74}, bytes), scene.weight(kInt8, {18, 2, 3, 37}, extreme), kSame);
  }
}

// The last filters have the largest sums that tiles of each size can hold, and larger ones.
void three_by_three_bytes(Scene& scene, DType left) {
  for (const DType right : {kInt8, kUint8}) {
    const Value x = scene.input(left, {scene.size({1, 2}), scene.size({39, 3}), scene.size({41, 6}), 17});
    add_conv(x, scene.weight(right, {19, 3, 3, 17}), kSame, dequantize(scene, 19));
    add_conv(scene.input(left, {1, 9, 13, 35}), scene.weight(right, {17, 3, 3, 35}), kSame,
             integer_addend(scene, {17}));
  }
  for (const int64_t channels : {57, 58}) {
    const Fill largest = cycle({is_signed(left) ? -128. : 255.});
    add_conv(scene.input(left, {1, 20, 20, channels}, largest),
             scene.weight(kUint8, {16, 3, 3, channels}, cycle({255})), kSame);
  }
}

void block_weights(Scene& scene, DType dtype) {
  const Dim rows = scene.size({1, 3, 8});
  const Value a = scene.input(kFloat32, {rows, 608});
  add_matmul(a, block_weight(scene, dtype, {70, 19, 32}, false),
             bias_residual(scene, scene.input(kFloat32, {rows, 70})));
  add_matmul(a, block_weight(scene, dtype, {5, 2, 304}, true), bias_gelu(scene, kFloat32, 5));
  add_matmul(reversed_axes(scene.input(kFloat32, {24, rows})), block_weight(scene, dtype, {64, 3, 8}, true));
}

// From one row to more than are worth multiplying by the packed form, and with more chunks than a GPU's warps hold.
void block_tiles(Scene& scene, DType dtype) {
  const Dim rows = scene.size({1, 7, 13, 45, 259});
  const Dim few = min_of(rows, 19);
  add_matmul(scene.input(dtype, {few, 9312}), block_weight(scene, kUint4, {19, 291, 32}, false, dtype));
  const Value a = scene.input(dtype, {rows, 384});
  add_matmul(a, block_weight(scene, kInt4, {75, 3, 128}, true, dtype),
             bias_residual(scene, scene.input(dtype, {rows, 75})));
  add_matmul(a, block_weight(scene, kInt8, {33, 1, 384}, false, dtype));
  add_matmul(scene.input(dtype, {few, 80}), block_weight(scene, kUint2, {17, 5, 16}, true, dtype),
             bias_gelu(scene, dtype, 17));
  add_matmul(reversed_axes(scene.input(dtype, {40, few})), block_weight(scene, kUint8, {9, 5, 8}, true, dtype));
}

// Few rows by weights that a GPU streams, with a short last slab and tile. The widest is expanded in bands for many
// rows.
void streamed(Scene& scene, DType dtype) {
  const Dim rows = scene.size({1, 2, 3, 8, 130});
  const Dim few = min_of(rows, 9);
  add_matmul(scene.input(dtype, {few, 1216}), scene.weight(dtype, {1216, 700}),
             bias_residual(scene, scene.input(dtype, {few, 700})));
  add_matmul(scene.input(dtype, {few, 2176}), block_weight(scene, kUint4, {1400, 68, 32}, false, dtype));
  add_matmul(scene.input(dtype, {few, 1280}), block_weight(scene, kInt4, {101, 10, 128}, true, dtype),
             bias_gelu(scene, dtype, 101));
  add_matmul(scene.input(dtype, {few, 576}), block_weight(scene, kInt8, {77, 1, 576}, false, dtype));
  add_matmul(scene.input(dtype, {few, 2304}), block_weight(scene, kUint2, {50, 36, 64}, true, dtype));
  add_matmul(scene.input(dtype, {rows, 128}), block_weight(scene, kUint4, {8400, 4, 32}, false, dtype),
             bias_residual(scene, scene.input(dtype, {rows, 8400})));
}

// Each height of tile, with depths that end inside a slice, blocks of every relation to one, and a view for the rows.
void block_batches(Scene& scene, DType dtype) {
  const Dim rows = scene.size({9, 31, 50, 133});
  add_matmul(scene.input(dtype, {rows, 2208}), block_weight(scene, kUint4, {136, 69, 32}, false, dtype),
             bias_residual(scene, scene.input(dtype, {rows, 136})));
  const Value a = slice(scene.input(dtype, {rows, 784}), 1, 8, 768);
  add_matmul(a, block_weight(scene, kInt4, {131, 3, 256}, true, dtype), bias_gelu(scene, dtype, 131));
  add_matmul(a, block_weight(scene, kUint2, {20, 12, 64}, true, dtype));
  add_matmul(a, block_weight(scene, kInt8, {18, 24, 32}, false, dtype));
  add_matmul(scene.input(dtype, {rows, 96}), block_weight(scene, kUint4, {300, 1, 96}, false, dtype));
}

void block_levels(Scene& scene, DType dtype) {
  const Dim rows = scene.size({1, 3, 20, 131});
  add_matmul(scene.input(dtype, {rows, 448}), leveled_weight(scene, {70, 7, 64}, dtype), bias_gelu(scene, dtype, 70));
  add_matmul(scene.input(dtype, {rows, 48}), leveled_weight(scene, {9, 3, 16}, dtype));
}

// Each stretch of a row is whole multiples of a 127th of its largest magnitude, so rounding to bytes loses nothing.
void rounded_left(Scene& scene, DType dtype) {
  const Fill exact = [](const Tensor& tensor, Random& random) {
    whole_numbers(-127, 127)(tensor, random);
    for (float* stretch = tensor.data<float>(); stretch < tensor.data<float>() + tensor.count(); stretch += 32) {
      stretch[random() % 32] = random() % 2 == 0 ? 127 : -127;
      const float step = random() % 9 == 0 ? 0 : std::ldexp(1.F, -7 - static_cast<int>(random() % 3));
      std::for_each(stretch, stretch + 32, [&](float& x) { x *= step; });
    }
  };
  const Dim rows = scene.size({1, 7, 37});
  const Value a = scene.input(kFloat32, {rows, 480}, exact);
  tolerating_bytes(add_matmul(a, block_weight(scene, dtype, {70, 15, 32}, false),
                              bias_residual(scene, scene.input(kFloat32, {rows, 70}))));
  tolerating_bytes(add_matmul(a, block_weight(scene, dtype, {5, 3, 160}, true), bias_gelu(scene, kFloat32, 5)));
  const Value spoilt = scene.input(kFloat32, {3, 64}, sprinkled(cycle({0}), 0.02, {NAN}));
  tolerating_bytes(add_matmul(spoilt, block_weight(scene, dtype, {1100, 1, 64}, true)));
}

// Scales are powers of two, so that no rounding error can move a tie.
void requantizing(Scene& scene, DType dtype) {
  const Value x = scene.input(kFloat32, {3, 37}, sprinkled(whole_numbers(-700, 700), 0.1, {NAN, HUGE_VAL, -1e20}));
  const Value scale = scene.input(kFloat32, {3, 1}, cycle({2, 4, 0.5}));
  for (const double zero : {0., 9., -100., 0.5}) {
    Formula f(scene.graph, x.shape);
    const Reg s = f.load(scale);
    const Reg steps = (f.load(x) / s)(Fn::kNearest);
    const Reg real = ((zero == 0 ? steps : steps + zero).cast(dtype).cast(kFloat32) - zero) * s;
    f.finish(real + f.load(scene.input(dtype, {37})).cast(kFloat32) * 0.25);
  }
  // A product's sums are quantised, and at once made floats again.
  for (const bool bare : {false, true}) {
    Formula f(scene.graph, x.shape);
    const Reg sums = f.load(scene.input(kInt32, x.shape, whole_numbers(-300, 300))).cast(kFloat32);
    const Reg scaled = sums * f.load(scale);
    const Reg real = (((scaled + f.load(x)) / 8.0)(Fn::kNearest) + 9.0).cast(dtype).cast(kFloat32);
    f.finish(bare ? real : (real - 7.0) * 0.25);
  }
  // A product's sums are quantised, and added to other bytes.
  for (const DType other : {kUint8, kInt8}) {
    Formula f(scene.graph, x.shape);
    const Reg sums = f.load(scene.input(kInt32, x.shape, whole_numbers(-300, 300))).cast(kFloat32);
    const Reg scaled = sums * f.load(scale);
    const Reg bytes = (((scaled + f.load(x)) / 8.0)(Fn::kNearest) + 9.0).cast(dtype);
    const Reg real = (bytes.cast(kFloat32) - 9.0) * 8.0;
    const Reg sum = real + (f.load(scene.input(other, x.shape)).cast(kFloat32) - 3.0) * 2.0;
    f.finish(((sum / 12.0)(Fn::kNearest) + 5.0).cast(dtype));
  }
}

// Sums that become bytes in each way that an inner kernel can make them, and with a scale that it must not take.
void requantized_products(Scene& scene, DType dtype) {
  const Value a = scene.input(kUint8, {scene.size({13, 1}), 24});
  for (const int64_t columns : {5, 48, 83}) {
    const Value weight = scene.weight(kInt8, {24, columns});
    const Value bias = scene.weight(kFloat32, {columns}, whole_numbers(-50, 50));
    for (const double last_scale : {0x1p-6, double{NAN}}) {
      const Value scale = scene.weight(kFloat32, {columns}, cycle({0x1p-7, -0x1p-5, last_scale}));
      add_matmul(a, weight, [&](Formula& f, Reg sum) {
        const Reg scaled = sum.cast(kFloat32) * f.load(scale);
        return (((scaled + f.load(bias)) / 4.0)(Fn::kNearest) + 9.0).cast(dtype);
      });
    }
    add_matmul(a, weight, [&](Formula& f, Reg sum) {
      const Reg total = sum + f.load(scene.weight(kInt32, {columns}, whole_numbers(-900, 900)));
      return ((total.cast(kFloat32) * 0x1p-9)(Fn::kNearest) + -3.0).cast(dtype);
    });
  }
}

void long_attention(Scene& scene) {
  Attention attention;
  attention.scale = 0.3;
  const Dim queries = scene.size({301, 2});
  add_attention(attention,
                {scene.input(kFloat32, {1, 1, queries, 9}, uniform(-6, 6)), scene.input(kFloat32, {1, 1, 530, 9}),
                 scene.input(kFloat32, {1, 1, 530, 70}), scene.input(kFloat32, {queries, 530})});
  attention.first_place = 530 - queries;
  attention.behind = 280;
  attention.ahead = 0;
  add_attention(attention, {scene.input(kFloat32, {1, 1, queries, 9}, uniform(-6, 6)),
                            scene.input(kFloat32, {1, 1, 530, 9}), scene.input(kFloat32, {1, 1, 530, 70})});
}

// Each differs in one respect from a gate that one step computes.
void near_gates(Scene& scene) {
  const Value x = scene.input(kFloat32, {3, 37}, uniform(-3, 3));
  const Value y = scene.input(kFloat32, {3, 37}, uniform(-3, 3));
  Reg (*const formulas[])(Reg, Reg) = {
      [](Reg a, Reg) { return a * ((a / 1.5)(Fn::kErf) + 1.0) * 0.3; },
      [](Reg a, Reg) { return a * ((a * 0.7)(Fn::kErf) + 2.0); },
      [](Reg a, Reg) { return a * ((a * 0.7 + 0.1)(Fn::kErf) + 1.0); },
      [](Reg a, Reg b) { return b * ((a * 0.7)(Fn::kErf) + 1.0); },
      [](Reg a, Reg b) { return a * b * ((a * 0.7)(Fn::kErf) + 1.0); },
      [](Reg a, Reg) { return a * (((a + a(Fn::kPow, 3.0) * 0.04) * 0.8)(Fn::kTanh) + 1.0); },
      [](Reg a, Reg) { return a * (((a + a(Fn::kPow, 2.0) * 0.04) * 0.8)(Fn::kTanh) + 1.0); },
      [](Reg a, Reg) { return a * (((a + a * a * a * a * 0.04) * 0.8)(Fn::kTanh) + 1.0); },
      [](Reg a, Reg) { return a * (a * 1.7)(Fn::kSigmoid); },
      [](Reg a, Reg) { return a * ((a * 1.7)(Fn::kSigmoid) + 1.0); },
      [](Reg a, Reg) { return (a * 0.3 + 0.5)(Fn::kMax, 0.0)(Fn::kMin, 1.0); },
      [](Reg a, Reg) { return a * (a * 0.3 + 0.5)(Fn::kMax, 0.0)(Fn::kMin, 1.0) + a; },
      [](Reg a, Reg b) { return b * (a * 0.3 + 0.5)(Fn::kMax, 0.0)(Fn::kMin, 1.0); },
      [](Reg a, Reg) { return a * (a * 0.3 + 0.5)(Fn::kMax, 0.0)(Fn::kMin, 0.9); },
      [](Reg a, Reg b) { return a(Fn::kLess, 0.0).select(a * b, a); },
      [](Reg a, Reg b) { return a(Fn::kLess, 0.0).select(a * 0.1, b); },
      [](Reg a, Reg b) { return a(Fn::kLess, 1.0).select(a * b, a); },
      [](Reg a, Reg) { return a(Fn::kMin, -1.0)(Fn::kMax, 1.0) + a(Fn::kMax, 1.0)(Fn::kMin, -2.0); },
  };
  for (const auto formula : formulas) {
    Formula f(scene.graph, x.shape);
    const Reg a = f.load(x);
    f.finish(formula(a, f.load(y)));
  }
}

void long_reductions(Scene& scene) {
  const Value row = scene.input(kFloat32, {2, 70001}, whole_numbers(-500, 500));
  const Value column = scene.input(kFloat32, {20011, 5}, whole_numbers(-500, 500));
  for (const Reduction reduction : {Reduction::kMean, Reduction::kMin, Reduction::kArgMax, Reduction::kArgMin}) {
    reduce(reduction, row, {1});
    reduce(reduction, column, {0});
  }
}

}  // namespace

void add_blocking_cases(Cases& cases) {
  cases.push_back({"conv_three_by_three", three_by_three});
  cases.push_back({"conv_long_lines", long_lines});
  cases.push_back({"conv_deep_filters", deep_filters});
  cases.push_back({"conv_depthwise_widths", depthwise_widths});
  cases.push_back({"matmul_tall", tall_products});
  for_types(cases, "products_deep_bytes", {kUint8, kInt8}, deep_bytes);
  for_types(cases, "matmul_block_weights", {kUint4, kInt4, kInt2, kUint8, kInt8}, block_weights);
  for_types(cases, "matmul_block_tiles", common_floats(), block_tiles);
  for_types(cases, "matmul_block_batches", {kFloat16, kBfloat16}, block_batches);
  for_types(cases, "matmul_block_levels", {kFloat32, kFloat16}, block_levels);
  for_types(cases, "matmul_streamed", {kFloat16, kBfloat16}, streamed);
  for_types(cases, "matmul_rounded_left", {kUint4, kInt4, kInt2}, rounded_left);
  for_types(cases, "products_large_pairs", {kUint8, kInt8}, large_pairs);
  for_types(cases, "conv_three_by_three", {kUint8, kInt8}, three_by_three_bytes);
  for_types(cases, "map_requantizing", {kUint8, kInt8}, requantizing);
  for_types(cases, "matmul_requantized", {kUint8, kInt8}, requantized_products);
  cases.push_back({"attention_long", long_attention});
  cases.push_back({"map_near_gates", near_gates});
  cases.push_back({"reduce_in_pieces", long_reductions});
}

}  // namespace omnifer::test
