// Products with quantised weights. A field is masked where it lies in its half of the word, and is never shifted down:
// the power of two that it is then too large by is taken out of what multiplies it.
#include "cpu/blocks.h"

#include <cstring>

#include "cpu/tile.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/blocks.cc"
#include <hwy/foreach_target.h>
// Only after foreach_target.h:
#include "cpu/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace omnifer::cpu::HWY_NAMESPACE {
namespace {

constexpr int kWidth = kTileVectors * kLanes;
constexpr int kWordsAhead = 16 * kWidth;

template <int kBits>
constexpr int shift_of(int field) {
  return field * kBits % 16;
}
template <int kBits>
constexpr float inverse_weight(int field) {
  return 1.F / static_cast<float>(1 << shift_of<kBits>(field));
}

template <int kBits>
HWY_INLINE F field_of(hn::Vec<Ints32> word, int field) {
  const auto half = field * kBits < 16 ? word : hn::ShiftRight<16>(word);
  return hn::ConvertTo(kF, hn::And(half, hn::Set(kI, ((1 << kBits) - 1) << shift_of<kBits>(field))));
}

HWY_INLINE F level_of(hn::Vec<Ints32> word, int field, const float* levels) {
  const auto number = hn::And(hn::ShiftRightSame(word, 4 * field), hn::Set(kI, 15));
  if constexpr (kLanes == 16) return hn::TableLookupLanes(load(levels), hn::IndicesFromVec(kF, number));
  if constexpr (kLanes == 8)
    return hn::TwoTablesLookupLanes(kF, load(levels), load(levels + 8), hn::IndicesFromVec(kF, number));
  return hn::GatherIndex(kF, levels, number);
}

// A field less its zero point, or its level.
template <int kBits, bool kHasLevels>
HWY_INLINE F centred(hn::Vec<Ints32> word, int field, F zero, const float* levels) {
  if constexpr (kHasLevels) return level_of(word, field, levels);
  return hn::MulSub(field_of<kBits>(word, field), splat(inverse_weight<kBits>(field)), zero);
}

HWY_INLINE void fetch_row(const float* row) {
  OMNIFER_EACH(line, (kWidth + 15) / 16) __builtin_prefetch(row + kWordsAhead + line * 16);
}

HWY_INLINE F zeros_of(const BlockLayout& layout, const float* scales) {
  return layout.has_zeros ? load(scales + kWidth) : splat(layout.zero);
}

template <int kBits, bool kHasLevels = false, int kFields = 32 / kBits>
void expand(const BlockLayout& given, int64_t first, int64_t blocks, float* to) {
  const BlockLayout layout = given;
  const int64_t rows = layout.value_rows();
  for (int64_t block = first; block < first + blocks; ++block, to += layout.size * kWidth) {
    const float* panel = layout.block(block);
    for (int64_t row = 0; row < layout.rows(); ++row) fetch_row(panel + row * kWidth);
    for (int column = 0; column < kWidth; column += kLanes) {
      const F scale = load(panel + rows * kWidth + column);
      const F zero = zeros_of(layout, panel + rows * kWidth + column);
      for (int64_t row = 0; row < rows; ++row) {
        const auto word = hn::BitCast(kI, load(panel + row * kWidth + column));
        OMNIFER_EACH(i, kFields) {
          const F steps = centred<kBits, kHasLevels>(word, i, zero, layout.levels);
          store(steps * scale, to + (row * kFields + i) * kWidth + column);
        }
      }
    }
  }
}

// A row meets a weight's zero point once a block, as the product with its sum. With a zero point near 128 that would
// cancel two digits, so 8-bit fields have theirs taken off one by one.
template <int kBits, bool kHasLevels>
constexpr bool kCentresFields = kBits == 8 || kHasLevels;

// Each block is followed by its sum.
template <int kBits>
void prepare_row(const BlockLayout& layout, const float* row, int64_t blocks, float* to) {
  for (; blocks > 0; --blocks) {
    float sums[8] = {};
    for (int64_t k = 0; k < layout.size; k += 8, row += 8, to += 8) {
      float eight[8];
      OMNIFER_EACH(i, 8) eight[i] = row[i];
      OMNIFER_EACH(i, 8) sums[i] += eight[i];
      OMNIFER_EACH(i, 8) to[i] = kCentresFields<kBits, false> ? eight[i] : eight[i] * inverse_weight<kBits>(i);
    }
    *to++ = ((sums[0] + sums[4]) + (sums[1] + sums[5])) + ((sums[2] + sums[6]) + (sums[3] + sums[7]));
  }
}

template <int kBits, bool kHasLevels = false, int kFields = 32 / kBits>
void add_row(const BlockLayout& given, const float* left, int64_t first, int64_t blocks, float* sums) {
  const BlockLayout layout = given;
  constexpr bool kCentres = kCentresFields<kBits, kHasLevels>;
  F totals[kTileVectors];
  OMNIFER_EACH(v, kTileVectors) totals[v] = load(sums + v * kLanes);
  for (int64_t block = first; block < first + blocks; ++block) {
    const float* panel = layout.block(block);
    const float* scales = panel + layout.value_rows() * kWidth;
    F zero_points[kTileVectors];
    if constexpr (kCentres) {
      OMNIFER_EACH(v, kTileVectors) zero_points[v] = zeros_of(layout, scales + v * kLanes);
    }
    F parts[kTileVectors][2];
    OMNIFER_EACH(v, kTileVectors) parts[v][0] = parts[v][1] = zeros();
    for (int64_t row = layout.value_rows(); row > 0; --row, panel += kWidth, left += kFields) {
      fetch_row(panel);
      hn::Vec<Ints32> words[kTileVectors];
      OMNIFER_EACH(v, kTileVectors) words[v] = hn::BitCast(kI, load(panel + v * kLanes));
      OMNIFER_EACH(i, kFields) {
        const F x = splat(left[i]);
        OMNIFER_EACH(v, kTileVectors) {
          const F field = kCentres ? centred<kBits, kHasLevels>(words[v], i, zero_points[v], layout.levels)
                                   : field_of<kBits>(words[v], i);
          parts[v][i % 2] = hn::MulAdd(field, x, parts[v][i % 2]);
        }
      }
    }
    const F sum = splat(*left++);
    OMNIFER_EACH(v, kTileVectors) {
      F steps = parts[v][0] + parts[v][1];
      if constexpr (!kCentres) steps = hn::NegMulAdd(zeros_of(layout, scales + v * kLanes), sum, steps);
      totals[v] = hn::MulAdd(steps, load(scales + v * kLanes), totals[v]);
    }
    for (int64_t row = layout.has_zeros ? 2 : 1; row > 0; --row, panel += kWidth) fetch_row(panel);
  }
  OMNIFER_EACH(v, kTileVectors) store(totals[v], sums + v * kLanes);
}

template <int kBits, bool kHasLevels = false>
void add_rows(const BlockLayout& layout, const float* left, int64_t rows, int64_t first, int64_t blocks, float* sums) {
  for (; rows > 0; --rows, left += blocks * (layout.size + 1), sums += kMaxPanelWidth) {
    add_row<kBits, kHasLevels>(layout, left, first, blocks, sums);
  }
}

// Of each eight bytes the even ones come first, to meet the low fields of a weight's word.
void round_row(const BlockLayout& layout, const float* row, int64_t blocks, float* to) {
  constexpr int kVectors = kStretch / kLanes;
  constexpr hn::Rebind<int8_t, Floats> kNarrow;
  constexpr hn::Full128<int8_t> kSixteen;
  const auto order = hn::Dup128VecFromValues(kSixteen, 0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15);
  for (int64_t left = blocks * layout.size; left > 0; left -= kStretch, row += kStretch, to += kStretchWords) {
    F top = zeros();
    F spoilt = zeros();  // NaN if a value is not finite
    OMNIFER_EACH(v, kVectors) {
      top = hn::Max(top, hn::Abs(load(row + v * kLanes)));
      spoilt = hn::MulAdd(load(row + v * kLanes), zeros(), spoilt);
    }
    top = hn::MaxOfLanes(kF, top);
    const F inverse = splat(127) / hn::Max(top, splat(1e-36F));
    auto sum = hn::Zero(kI);
    int8_t bytes[kStretch];
    OMNIFER_EACH(v, kVectors) {
      const auto steps = hn::NearestInt(load(row + v * kLanes) * inverse);
      hn::StoreU(hn::DemoteTo(kNarrow, steps), kNarrow, bytes + v * kLanes);
      sum += steps;
    }
    for (int i = 0; i < kStretch; i += 16) {
      hn::StoreU(hn::TableLookupBytes(hn::LoadU(kSixteen, bytes + i), order), kSixteen,
                 reinterpret_cast<int8_t*>(to) + i);
    }
    to[kStretch / 4] = hn::GetLane(top) / 127 + hn::ReduceSum(kF, spoilt);
    to[kStretch / 4 + 1] = static_cast<float>(hn::ReduceSum(kI, sum));
  }
}

// A tile of kRows rows by the panel. A stretch is summed in pairs of int16, which hold its 2 * 16 products of 15 * 127.
template <int kRows>
HWY_NOINLINE void add_rounded_tile(const BlockLayout& given, const float* left, int64_t pitch, int64_t first,
                                   int64_t blocks, float* sums) {
  constexpr hn::Repartition<int16_t, Floats> kShorts;
  constexpr hn::Repartition<uint8_t, Floats> kUnsigned;
  constexpr hn::Repartition<int8_t, Floats> kSigned;
  const BlockLayout layout = given;
  const auto low_fields = hn::Set(kShorts, 0x0F0F);
  for (int64_t block = first; block < first + blocks; ++block) {
    const float* panel = layout.block(block);
    const float* scales = panel + layout.value_rows() * kWidth;
    for (; panel != scales; left += kStretchWords) {
      hn::Vec<decltype(kShorts)> pairs[kRows][kTileVectors];
      OMNIFER_EACH(r, kRows) OMNIFER_EACH(v, kTileVectors) pairs[r][v] = hn::Zero(kShorts);
      OMNIFER_EACH(word, kStretch / 4) {
        if (word % 2 == 0) fetch_row(panel);
        hn::Vec<decltype(kUnsigned)> fields[kTileVectors];
        OMNIFER_EACH(v, kTileVectors) {
          const auto both = hn::BitCast(kShorts, load(panel + v * kLanes));
          fields[v] = hn::BitCast(kUnsigned, hn::And(word % 2 == 0 ? both : hn::ShiftRight<4>(both), low_fields));
        }
        OMNIFER_EACH(r, kRows) {
          int32_t four = 0;
          std::memcpy(&four, left + r * pitch + word, 4);
          const auto bytes = hn::BitCast(kSigned, hn::Set(kI, four));
          OMNIFER_EACH(v, kTileVectors) add_to(pairs[r][v], hn::SatWidenMulPairwiseAdd(kShorts, fields[v], bytes));
        }
        if (word % 2 == 1) panel += kWidth;
      }
      OMNIFER_EACH(r, kRows) {
        const F scale = splat(left[r * pitch + kStretch / 4]);
        const F sum = splat(left[r * pitch + kStretch / 4 + 1]);
        OMNIFER_EACH(v, kTileVectors) {
          const F whole = hn::ConvertTo(kF, hn::WidenMulPairwiseAdd(kI, pairs[r][v], hn::Set(kShorts, 1)));
          const F steps = hn::NegMulAdd(zeros_of(layout, scales + v * kLanes), sum, whole);
          float* total = sums + r * kMaxPanelWidth + v * kLanes;
          store(hn::MulAdd(steps, scale * load(scales + v * kLanes), load(total)), total);
        }
      }
    }
    for (int64_t row = layout.has_zeros ? 2 : 1; row > 0; --row, panel += kWidth) fetch_row(panel);
  }
}

void add_rounded_rows(const BlockLayout& layout, const float* left, int64_t rows, int64_t first, int64_t blocks,
                      float* sums) {
  const int64_t pitch = blocks * layout.size / kStretch * kStretchWords;
  for (; rows >= 4; rows -= 4, left += 4 * pitch, sums += 4 * kMaxPanelWidth) {
    add_rounded_tile<4>(layout, left, pitch, first, blocks, sums);
  }
  for (; rows > 0; --rows, left += pitch, sums += kMaxPanelWidth) {
    add_rounded_tile<1>(layout, left, pitch, first, blocks, sums);
  }
}

}  // namespace

BlockKernels find_block_kernels(const BlockLayout& layout, bool rounds_left) {
  // Rows meet levels as they meet fields of 8 bits.
  if (layout.levels != nullptr) return {expand<4, true>, prepare_row<8>, add_rows<4, true>};
  if (rounds_left) return {expand<4>, round_row, add_rounded_rows};
  return layout.bits == 4 ? BlockKernels{expand<4>, prepare_row<4>, add_rows<4>}
                          : BlockKernels{expand<8>, prepare_row<8>, add_rows<8>};
}

}  // namespace omnifer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace omnifer::cpu {

HWY_EXPORT(find_block_kernels);
BlockKernels block_kernels(const BlockLayout& layout, bool rounds_left) {
  return HWY_DYNAMIC_DISPATCH(find_block_kernels)(layout, rounds_left);
}

}  // namespace omnifer::cpu
#endif
