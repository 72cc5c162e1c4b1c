// Finding and mending the pairs of byte products that saturate, and widening operands that have too many.
#include "cpu/saturation.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/saturation.cc"
#include <hwy/foreach_target.h>
// Only after foreach_target.h:
#include "cpu/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace omnifer::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::Repartition<int16_t, Floats> kShorts;
constexpr hn::Repartition<uint16_t, Floats> kPairs;
constexpr hn::Repartition<uint8_t, Floats> kUnsigned;
constexpr hn::Repartition<int8_t, Floats> kSigned;

int largest(const float* words, int64_t count) {
  auto top = hn::Zero(kUnsigned);
  for (int64_t i = 0; i < count; i += kLanes) {
    top = hn::Max(top, hn::BitCast(kUnsigned, hn::Abs(hn::BitCast(kSigned, load(words + i)))));
  }
  return hn::ReduceMax(kUnsigned, top);
}

const uint8_t* run_of(const Strip& strip, int64_t row, int64_t segment) {
  return reinterpret_cast<const uint8_t*>(strip.left + strip.row_offsets[row] + strip.segment_offsets[segment]);
}

// A run starts at any byte, so it cannot be read as floats.
HWY_INLINE auto words_from(const uint8_t* run, int64_t k, int64_t depth) {
  if (HWY_LIKELY(depth - k >= kLanes)) return hn::LoadU(kUnsigned, run + 4 * k);
  return hn::LoadN(kUnsigned, run + 4 * k, 4 * (depth - k));
}

int64_t find(const Strip& given, int limit, Risk* risks) {
  const Strip strip = given;
  const auto most = hn::Set(kShorts, static_cast<int16_t>(limit));
  int64_t count = 0;
  for (int64_t row = 0; row < strip.rows; ++row) {
    for (int64_t segment = 0; segment < strip.segments; ++segment) {
      const uint8_t* run = run_of(strip, row, segment);
      for (int64_t k = 0; k < strip.depth; k += kLanes) {
        const auto words = words_from(run, k, strip.depth);
        const auto sums = hn::SatWidenMulPairwiseAdd(kShorts, words, hn::Set(kSigned, 1));
        if (HWY_LIKELY(hn::AllFalse(kShorts, hn::Gt(sums, most)))) continue;
        int32_t lanes[kLanes], over[kLanes];
        hn::StoreU(hn::BitCast(kI, words), kI, lanes);
        hn::StoreU(hn::BitCast(kI, hn::VecFromMask(kShorts, hn::Gt(sums, most))), kI, over);
        for (int i = 0; i < kLanes && k + i < strip.depth; ++i) {
          risks[count] = {static_cast<int32_t>(row), static_cast<int32_t>(segment * strip.depth + k + i), lanes[i]};
          count += over[i] != 0 ? 1 : 0;
        }
      }
    }
    if (count * kWordsPerRisk > (row + 8) * strip.segments * strip.depth) return -1;
  }
  return count;
}

HWY_INLINE hn::Vec<Ints32> sums_of(int32_t word, F weights) {
  const auto pairs =
      hn::SatWidenMulPairwiseAdd(kShorts, hn::BitCast(kUnsigned, hn::Set(kI, word)), hn::BitCast(kSigned, weights));
  return hn::WidenMulPairwiseAdd(kI, pairs, hn::Set(kShorts, 1));
}

// A lone product never saturates.
void mend(const Strip& strip, std::span<const Risk> risks) {
  for (const Risk& risk : risks) {
    for (int column = 0; column < strip.columns; column += kLanes) {
      const F weights = load(strip.panel + risk.k * strip.panel_stride + column);
      const auto exact = sums_of(risk.word & 0x00FF00FF, weights) + sums_of(risk.word & ~0x00FF00FF, weights);
      float* out = strip.out + risk.row * strip.out_stride + column;
      const auto found = hn::BitCast(kI, load_some(out, strip.columns - column));
      store_some(hn::BitCast(kF, found + exact - sums_of(risk.word, weights)), out, strip.columns - column);
    }
  }
}

void widen_left(const Strip& given, float* even, float* odd) {
  const Strip strip = given;
  for (int64_t row = 0; row < strip.rows; ++row) {
    for (int64_t segment = 0; segment < strip.segments; ++segment, even += strip.depth, odd += strip.depth) {
      const uint8_t* run = run_of(strip, row, segment);
      for (int64_t k = 0; k < strip.depth; k += kLanes) {
        const auto pairs = hn::BitCast(kPairs, words_from(run, k, strip.depth));
        store(hn::BitCast(kF, hn::And(pairs, hn::Set(kPairs, 0xFF))), even + k);
        store(hn::BitCast(kF, hn::ShiftRight<8>(pairs)), odd + k);
      }
    }
  }
}

void widen_panel(const Strip& strip, float* to) {
  const float* from = strip.panel;
  const int64_t count = strip.segments * strip.depth * strip.panel_stride;
  for (int64_t i = 0; i < count; i += kLanes) {
    const auto pairs = hn::BitCast(kShorts, load(from + i));
    store(hn::BitCast(kF, hn::ShiftRight<8>(hn::ShiftLeft<8>(pairs))), to + i);
    store(hn::BitCast(kF, hn::ShiftRight<8>(pairs)), to + count + i);
  }
}

}  // namespace

Saturation find_saturation() { return {largest, find, mend, widen_left, widen_panel}; }

}  // namespace omnifer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace omnifer::cpu {

HWY_EXPORT(find_saturation);
Saturation saturation() { return HWY_DYNAMIC_DISPATCH(find_saturation)(); }

}  // namespace omnifer::cpu
#endif
