// The product's inner kernel. A tile of up to 6 rows by 4 vectors (2 where there are only 16 registers) stays in
// registers, while each step loads one row of the panel and broadcasts one word of each left row.
#include "cpu/tile.h"

#include <cstring>
#include <utility>

#include "cpu/system.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/tile.cc"
#include <hwy/foreach_target.h>
// Only after foreach_target.h:
#include "cpu/vector/requantize-inl.h"

HWY_BEFORE_NAMESPACE();
namespace omnifer::cpu::HWY_NAMESPACE {
namespace {

// Of the panel, between two prefetches.
constexpr int kStepRows = kIsAvx512 || HWY_ARCH_WASM ? 1 : 2;

// Integers have their own register type, since a cast in the loop makes the compiler copy each sum.
template <Arithmetic kArithmetic>
using SumTag = Lanes<hwy::If<kArithmetic == Arithmetic::kFloats, float,
                             hwy::If<kArithmetic == Arithmetic::kDoubles, double,
                                     hwy::If<kArithmetic == Arithmetic::kLongs, uint64_t,
                                             hwy::If<kArithmetic == Arithmetic::kInts, uint32_t, int32_t>>>>>;

template <Arithmetic kArithmetic, class V>
HWY_INLINE V add_product(V left, V right, V sum) {
  if constexpr (kArithmetic == Arithmetic::kFloats || kArithmetic >= Arithmetic::kInts) {
    return hn::MulAdd(left, right, sum);
  } else if constexpr (kArithmetic == Arithmetic::kClippedBytes) {
    const hn::Repartition<int16_t, Floats> shorts;
    const auto pairs = hn::SatWidenMulPairwiseAdd(shorts, hn::BitCast(hn::Repartition<uint8_t, Floats>(), left),
                                                  hn::BitCast(hn::Repartition<int8_t, Floats>(), right));
    add_to(sum, hn::WidenMulPairwiseAdd(kI, pairs, hn::Set(shorts, 1)));
    return sum;
  } else {
    // In assembly, so that this one instruction needs no instruction set of its own.
#if HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(left.raw), "x"(right.raw));
#elif HWY_ARCH_X86
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(right.raw));
#elif HWY_ARCH_ARM_A64
    asm(".arch_extension dotprod\n sdot %0.4s, %1.16b, %2.16b" : "+w"(sum.raw) : "w"(left.raw), "w"(right.raw));
#endif
    return sum;
  }
}

template <class V, int kVectors>
HWY_INLINE void add_shorts(V (&sums)[kVectors], V left, const V (&right)[kVectors]) {
  const hn::Repartition<int16_t, Floats> shorts;
  V products[kVectors];
  OMNIFER_EACH(v, kVectors)
  products[v] = hn::WidenMulPairwiseAdd(kI, hn::BitCast(shorts, left), hn::BitCast(shorts, right[v]));
#if HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
  // Both products before either sum, which the processor's ports take a twentieth faster.
  if constexpr (kVectors == 2) asm("" : "+v"(products[0].raw), "+v"(products[1].raw));
#endif
  OMNIFER_EACH(v, kVectors) add_to(sums[v], products[v]);
}

template <Arithmetic kArithmetic, class V, int kRows, int kVectors>
HWY_INLINE void add_row(V (&sums)[kRows][kVectors], const std::byte* (&left)[kRows], int64_t k, const float* panel) {
  constexpr SumTag<kArithmetic> kTag;
  V right[kVectors];
  OMNIFER_EACH(v, kVectors) right[v] = hn::BitCast(kTag, load(panel + v * kLanes));
  OMNIFER_EACH(r, kRows) {
    hn::TFromV<V> word;
    std::memcpy(&word, left[r] + k * int64_t{sizeof word}, sizeof word);
    const V all = hn::Set(kTag, word);
    if constexpr (kArithmetic == Arithmetic::kShorts) {
      add_shorts(sums[r], all, right);
    } else {
      OMNIFER_EACH(v, kVectors) sums[r][v] = add_product<kArithmetic>(all, right[v], sums[r][v]);
    }
  }
}

// For a tile whose last vector is not full.
[[maybe_unused]] HWY_NOINLINE void finish_ragged(const Strip& strip, int64_t first_row, int rows, const float* sums) {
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

// Where a strip's fetching has got to, and by how many bytes it moves on in each step.
struct Fetch {
  const std::byte* at[2];
  int64_t pace[2];
};

template <Arithmetic kArithmetic, int kRows, int kVectors>
HWY_NOINLINE void tile(const Strip& strip, int64_t row, Fetch& fetch) {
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

  if (row + 2 * kRows <= strip.rows) {
    OMNIFER_EACH(r, kRows) {
      const std::byte* next = strip.left + strip.row_offsets[row + kRows + r] + strip.segment_offsets[0];
      __builtin_prefetch(next);
      __builtin_prefetch(next + 64);
    }
  }

  const float* panel = strip.panel;
  const int64_t panel_stride = strip.panel_stride;
  Fetch ahead = fetch;
  for (int64_t segment = 0; segment < strip.segments; ++segment) {
    const std::byte* left[kRows];
    const std::byte* ends = strip.left + strip.segment_offsets[segment] + 4 * words_in_sum(kArithmetic) * strip.depth;
    OMNIFER_EACH(r, kRows) left[r] = ends + strip.row_offsets[row + r];
    int64_t k = -strip.depth;
    if constexpr (kStepRows == 2) {
      if (k % 2 != 0) add_row<kArithmetic>(sums, left, k++, std::exchange(panel, panel + panel_stride));
    }
    for (; k != 0; k += kStepRows) {
      OMNIFER_EACH(i, 2) {
        __builtin_prefetch(ahead.at[i], 0, 2);
        advance(ahead.at[i], ahead.pace[i]);
      }
      OMNIFER_EACH(i, kStepRows) add_row<kArithmetic>(sums, left, k + i, std::exchange(panel, panel + panel_stride));
    }
  }
  OMNIFER_EACH(i, 2) {
    advance(ahead.at[i], 0);
    fetch.at[i] = ahead.at[i];
  }

  if constexpr (kArithmetic == Arithmetic::kBytes) {
    if (finish.quantizing != nullptr) {
      const int64_t out_stride = strip.out_stride;
      const int64_t last_count = strip.columns - (kVectors - 1) * kLanes;
      std::byte* out = reinterpret_cast<std::byte*>(strip.out) + row * out_stride;
      OMNIFER_EACH(v, kVectors) {
        const Requantizer requantizer(*finish.quantizing, finish.column + v * kLanes);
        OMNIFER_EACH(r, kRows) {
          requantizer.store<false>(hn::ConvertTo(kF, sums[r][v]), out + r * out_stride + v * kLanes,
                                   v + 1 < kVectors ? kLanes : last_count);
        }
      }
      return;
    }
  }

  // AVX-512 masks the last vector at no cost.
  const auto last = hn::FirstN(kF, strip.columns - (kVectors - 1) * kLanes);
  if (!kIsAvx512 && strip.columns < kVectors * kLanes) {
    HWY_ALIGN float spilled[kRows][kTileVectors * kLanes];
    OMNIFER_EACH(r, kRows) OMNIFER_EACH(v, kVectors) store(hn::BitCast(kF, sums[r][v]), spilled[r] + v * kLanes);
    return finish_ragged(strip, row, kRows, spilled[0]);
  }
  if constexpr (kArithmetic == Arithmetic::kFloats) {
    if (finish.residual != nullptr) {
      const float* residual = finish.residual + row * finish.residual_stride;
      OMNIFER_EACH(r, kRows) {
        OMNIFER_EACH(v, kVectors) {
          const float* from = residual + r * finish.residual_stride + v * kLanes;
          sums[r][v] += kIsAvx512 && v + 1 == kVectors ? hn::MaskedLoad(last, kF, from) : load(from);
        }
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
  OMNIFER_EACH(r, kRows) {
    OMNIFER_EACH(v, kVectors) {
      float* to = out + r * out_stride + v * kLanes;
      const F x = hn::BitCast(kF, sums[r][v]);
      kIsAvx512&& v + 1 == kVectors ? hn::BlendedStore(x, last, kF, to) : store(x, to);
    }
  }
}

using Tile = void (*)(const Strip&, int64_t, Fetch&);

// Widening pairs of bytes takes a register. The wider integers are rare, and have few kinds of tile. A browser's
// compiler loads all of a step's words before it multiplies, so each row takes a register there too.
template <Arithmetic kArithmetic>
constexpr int kMostRows = kArithmetic == Arithmetic::kInts || kArithmetic == Arithmetic::kLongs ? 2
                          : HWY_ARCH_WASM                                                       ? 4
                          : kArithmetic == Arithmetic::kClippedBytes && !kIsAvx512              ? kTileRows - 1
                                                                                                : kTileRows;
template <Arithmetic kArithmetic>
constexpr int kMostVectors = kArithmetic >= Arithmetic::kInts ? 2 : kTileVectors;

template <Arithmetic kArithmetic, int kRows, int kVectors>
constexpr Tile kTile =
    tile<kArithmetic, HWY_MIN(kRows, kMostRows<kArithmetic>), HWY_MIN(kVectors, kMostVectors<kArithmetic>)>;

template <Arithmetic kArithmetic, int kVectors>
constexpr Tile kTiles[kTileRows] = {kTile<kArithmetic, 1, kVectors>, kTile<kArithmetic, 2, kVectors>,
                                    kTile<kArithmetic, 3, kVectors>, kTile<kArithmetic, 4, kVectors>,
                                    kTile<kArithmetic, 5, kVectors>, kTile<kArithmetic, 6, kVectors>};

template <Arithmetic kArithmetic>
void run_strip(const Strip& strip) {
  static constexpr const Tile* kByVectors[] = {kTiles<kArithmetic, 1>, kTiles<kArithmetic, 2>, kTiles<kArithmetic, 3>,
                                               kTiles<kArithmetic, 4>};
  const Tile* tiles = kByVectors[(strip.columns - 1) / kLanes];
  constexpr int kRows = kMostRows<kArithmetic>;
  int64_t count = (strip.rows + kRows - 1) / kRows;
  const int64_t steps = count * strip.segments * (strip.depth / kStepRows);
  Fetch fetch;
  for (int i = 0; i < 2; ++i) {
    const bool wanted = strip.ahead[i].bytes > 0 && steps > 0;
    fetch.at[i] = static_cast<const std::byte*>(wanted ? strip.ahead[i].data : strip.panel);
    fetch.pace[i] = wanted ? HWY_MIN(64, (strip.ahead[i].bytes - 1) / steps + 1) : 0;
  }
  for (int64_t row = 0; count > 0; --count) {
    // The last tiles share what is left evenly, since a thin tile cannot keep the multipliers busy.
    const int64_t left = strip.rows - row;
    const int64_t rows = count > 3 ? kRows : count == 3 ? (left + 2) / 3 : count == 2 ? (left + 1) / 2 : left;
    tiles[rows - 1](strip, row, fetch);
    row += rows;
  }
}

}  // namespace

Multiplier find_multiplier(Arithmetic arithmetic) {
  Multiplier found{nullptr, kLanes, kTileVectors * kLanes};
  if (arithmetic == Arithmetic::kFloats) found.run = run_strip<Arithmetic::kFloats>;
  if (arithmetic == Arithmetic::kShorts) found.run = run_strip<Arithmetic::kShorts>;
  if (arithmetic >= Arithmetic::kInts) found = {nullptr, kLanes, 2 * kLanes, words_in_sum(arithmetic)};
  if (arithmetic == Arithmetic::kInts) found.run = run_strip<Arithmetic::kInts>;
  if (arithmetic == Arithmetic::kDoubles) found.run = run_strip<Arithmetic::kDoubles>;
  if (arithmetic == Arithmetic::kLongs) found.run = run_strip<Arithmetic::kLongs>;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  if (arithmetic == Arithmetic::kClippedBytes) found.run = run_strip<Arithmetic::kClippedBytes>;
#endif
#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) || HWY_ARCH_ARM_A64
  if (arithmetic == Arithmetic::kBytes && has_byte_products(4 * kLanes)) found.run = run_strip<Arithmetic::kBytes>;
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
