// The product's inner kernel. A tile of up to 6 rows by 4 vectors (2 where there are only 16 registers) stays in
// registers, while each step loads one row of the panel and broadcasts one word of each left row.
#include "cpu/tile.h"

#include <cstring>

#include "cpu/system.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/tile.cc"
#include <hwy/foreach_target.h>
// Only after foreach_target.h:
#include "cpu/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace omnifer::cpu::HWY_NAMESPACE {
namespace {

constexpr bool kIsAvx512 = HWY_ARCH_X86 && kLanes == 16;
constexpr int kTileVectors = kIsAvx512 || HWY_ARCH_ARM_A64 ? 4 : 2;

// Integers have their own register type, since a cast in the loop makes the compiler copy each sum.
template <Arithmetic kArithmetic>
using SumTag = hwy::If<kArithmetic == Arithmetic::kFloats, Floats, Ints32>;

template <Arithmetic kArithmetic, class V>
HWY_INLINE V add_product(V left, V right, V sum) {
  if constexpr (kArithmetic == Arithmetic::kFloats) {
    return hn::MulAdd(left, right, sum);
  } else if constexpr (kArithmetic == Arithmetic::kShorts) {
    const hn::Repartition<int16_t, Floats> shorts;
    V product = hn::WidenMulPairwiseAdd(kI, hn::BitCast(shorts, left), hn::BitCast(shorts, right));
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    asm("vpaddd %1, %0, %0" : "+v"(sum.raw) : "v"(product.raw));  // in place: g++ would spill the sums
    return sum;
#else
    return sum + product;
#endif
  } else {
#if HWY_ARCH_X86
    // In assembly, so that this one instruction needs no instruction set of its own.
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(right.raw));
#endif
    return sum;
  }
}

// For a tile whose last vector is not full.
HWY_NOINLINE void finish_ragged(const Strip& strip, int64_t first_row, int rows, const float* sums) {
  const Finish& finish = strip.finish;
  for (int64_t row = first_row; row < first_row + rows; ++row, sums += kTileVectors * kLanes) {
    for (int column = 0; column < strip.columns; column += kLanes) {
      const int count = strip.columns - column;
      F x = load(sums + column);
      if (finish.residual != nullptr) x += load_some(finish.residual + row * finish.residual_stride + column, count);
      if (finish.clamps) x = clamp(x, splat(finish.low), splat(finish.high));
      store_some(x, strip.out + row * strip.out_stride + column, count);
    }
  }
}

template <Arithmetic kArithmetic, int kRows, int kVectors>
HWY_NOINLINE void tile(const Strip& strip, int64_t row, const std::byte* ahead, int64_t pace) {
  constexpr SumTag<kArithmetic> kTag;
  using V = hn::Vec<SumTag<kArithmetic>>;
  V sums[kRows][kVectors];
  if (strip.start == nullptr) {
    OMNIFER_EACH(r, kRows) OMNIFER_EACH(v, kVectors) sums[r][v] = hn::Zero(kTag);
  } else {
    const float* start = strip.start + row * strip.start_stride;
    OMNIFER_EACH(r, kRows) {
      OMNIFER_EACH(v, kVectors) sums[r][v] = hn::BitCast(kTag, load(start + r * strip.start_stride + v * kLanes));
    }
  }

  const Finish& finish = strip.finish;
  if (kArithmetic == Arithmetic::kFloats && finish.residual != nullptr) {
    OMNIFER_EACH(r, kRows) {
      const float* residual = finish.residual + (row + r) * finish.residual_stride;
      OMNIFER_EACH(line, (kVectors * kLanes + 15) / 16) __builtin_prefetch(residual + line * 16);
    }
  }

  const float* panel = strip.panel;
  const int64_t panel_stride = strip.panel_stride;
  for (int64_t segment = 0; segment < strip.segments; ++segment) {
    const std::byte* left[kRows];
    OMNIFER_EACH(r, kRows) left[r] = strip.left + strip.row_offsets[row + r] + strip.segment_offsets[segment];
    const int64_t depth = strip.depth;
    for (int64_t k = 0; k < depth; ++k, panel += panel_stride, ahead += pace) {
      V right[kVectors];
      OMNIFER_EACH(v, kVectors) right[v] = hn::BitCast(kTag, load(panel + v * kLanes));
      __builtin_prefetch(ahead, 0, 2);
      if constexpr (kVectors * kLanes > 32) __builtin_prefetch(ahead + 64, 0, 2);
      OMNIFER_EACH(r, kRows) {
        hn::TFromV<V> word;
        std::memcpy(&word, left[r] + 4 * k, 4);
        const V all = hn::Set(kTag, word);
        OMNIFER_EACH(v, kVectors) sums[r][v] = add_product<kArithmetic>(all, right[v], sums[r][v]);
      }
    }
  }

  if (strip.columns < kVectors * kLanes) {
    HWY_ALIGN float spilled[kRows][kTileVectors * kLanes];
    OMNIFER_EACH(r, kRows) OMNIFER_EACH(v, kVectors) store(hn::BitCast(kF, sums[r][v]), spilled[r] + v * kLanes);
    return finish_ragged(strip, row, kRows, spilled[0]);
  }
  if constexpr (kArithmetic == Arithmetic::kFloats) {
    if (finish.residual != nullptr) {
      const float* residual = finish.residual + row * finish.residual_stride;
      OMNIFER_EACH(r, kRows) {
        OMNIFER_EACH(v, kVectors) sums[r][v] += load(residual + r * finish.residual_stride + v * kLanes);
      }
    }
    if (finish.clamps) {
      const F low = splat(finish.low);
      const F high = splat(finish.high);
      OMNIFER_EACH(r, kRows) OMNIFER_EACH(v, kVectors) sums[r][v] = clamp(sums[r][v], low, high);
    }
  }
  const int64_t out_stride = strip.out_stride;
  float* out = strip.out + row * out_stride;
  OMNIFER_EACH(r, kRows)
  OMNIFER_EACH(v, kVectors) store(hn::BitCast(kF, sums[r][v]), out + r * out_stride + v * kLanes);
}

using Tile = void (*)(const Strip&, int64_t, const std::byte*, int64_t);

template <Arithmetic kArithmetic, int kWanted, int kVectors = HWY_MIN(kWanted, kTileVectors)>
constexpr Tile kTiles[kTileRows] = {tile<kArithmetic, 1, kVectors>, tile<kArithmetic, 2, kVectors>,
                                    tile<kArithmetic, 3, kVectors>, tile<kArithmetic, 4, kVectors>,
                                    tile<kArithmetic, 5, kVectors>, tile<kArithmetic, 6, kVectors>};

template <Arithmetic kArithmetic>
void run_strip(const Strip& strip) {
  static constexpr const Tile* kByVectors[] = {kTiles<kArithmetic, 1>, kTiles<kArithmetic, 2>, kTiles<kArithmetic, 3>,
                                               kTiles<kArithmetic, 4>};
  const Tile* tiles = kByVectors[(strip.columns - 1) / kLanes];
  const int64_t steps = strip.segments * strip.depth;
  int64_t count = (strip.rows + kTileRows - 1) / kTileRows;
  const auto* ahead = static_cast<const std::byte*>(strip.ahead_bytes > 0 ? strip.ahead : strip.panel);
  const int64_t pace = strip.ahead_bytes > 0 ? (strip.ahead_bytes - 1) / (steps * count) + 1 : 0;
  for (int64_t row = 0; count > 0; --count, ahead += pace * steps) {
    // The last tiles share what is left evenly, since a thin tile cannot keep the multipliers busy.
    const int64_t left = strip.rows - row;
    const int64_t rows = count > 3 ? kTileRows : count == 3 ? (left + 2) / 3 : count == 2 ? (left + 1) / 2 : left;
    tiles[rows - 1](strip, row, ahead, pace);
    row += rows;
  }
}

}  // namespace

Multiplier find_multiplier(Arithmetic arithmetic) {
  Multiplier found{nullptr, kLanes, kTileVectors * kLanes};
  if (arithmetic == Arithmetic::kFloats) found.run = run_strip<Arithmetic::kFloats>;
  if (arithmetic == Arithmetic::kShorts) found.run = run_strip<Arithmetic::kShorts>;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  if (arithmetic == Arithmetic::kBytes && has_avx512_vnni()) found.run = run_strip<Arithmetic::kBytes>;
#endif
  return found;
}

}  // namespace omnifer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace omnifer::cpu {

HWY_EXPORT(find_multiplier);
Multiplier multiplier(Arithmetic arithmetic) { return HWY_DYNAMIC_DISPATCH(find_multiplier)(arithmetic); }

}  // namespace omnifer::cpu
#endif
