// Products with quantised weights. A field is masked where it lies in its half of the word, and is never shifted down:
// the power of two that it is then too large by is taken out of what multiplies it.
#include "cpu/blocks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/blocks.cc"
#include <hwy/foreach_target.h>
// Only after foreach_target.h:
#include "cpu/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace omnifer::cpu::HWY_NAMESPACE {
namespace {

constexpr int kWidth = kTileVectors * kLanes;
constexpr int kWordsAhead = 1024;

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

HWY_INLINE F zeros_of(const BlockLayout& layout, const float* scales) {
  return layout.has_zeros ? load(scales + kWidth) : splat(layout.zero);
}

template <int kBits, int kFields = 32 / kBits>
void expand(const BlockLayout& given, const float* panel, int64_t blocks, float* to) {
  const BlockLayout layout = given;
  const int64_t rows = layout.value_rows();
  for (; blocks > 0; --blocks, panel += layout.rows() * kWidth, to += layout.size * kWidth) {
    for (int column = 0; column < kWidth; column += kLanes) {
      const F scale = load(panel + rows * kWidth + column);
      const F zero = zeros_of(layout, panel + rows * kWidth + column);
      for (int64_t row = 0; row < rows; ++row) {
        const auto word = hn::BitCast(kI, load(panel + row * kWidth + column));
        OMNIFER_EACH(i, kFields) {
          const F steps = hn::MulSub(field_of<kBits>(word, i), splat(inverse_weight<kBits>(i)), zero);
          store(steps * scale, to + (row * kFields + i) * kWidth + column);
        }
      }
    }
  }
}

// Each block is followed by its sum.
template <int kBits>
void prepare_row(const BlockLayout& layout, const float* row, int64_t blocks, float* to) {
  for (; blocks > 0; --blocks) {
    float sums[8] = {};
    for (int64_t k = 0; k < layout.size; k += 8, row += 8, to += 8) {
      float eight[8];
      OMNIFER_EACH(i, 8) eight[i] = row[i];
      OMNIFER_EACH(i, 8) sums[i] += eight[i];
      OMNIFER_EACH(i, 8) to[i] = eight[i] * inverse_weight<kBits>(i);
    }
    *to++ = ((sums[0] + sums[4]) + (sums[1] + sums[5])) + ((sums[2] + sums[6]) + (sums[3] + sums[7]));
  }
}

template <int kBits, int kFields = 32 / kBits>
void add_row(const BlockLayout& given, const float* left, const float* panel, int64_t blocks, float* sums) {
  const BlockLayout layout = given;
  const auto fetch_row = [](const float* row) {
    OMNIFER_EACH(line, (kWidth + 15) / 16) __builtin_prefetch(row + kWordsAhead + line * 16);
  };
  F totals[kTileVectors];
  OMNIFER_EACH(v, kTileVectors) totals[v] = load(sums + v * kLanes);
  for (; blocks > 0; --blocks) {
    F parts[kTileVectors][2];
    OMNIFER_EACH(v, kTileVectors) parts[v][0] = parts[v][1] = zeros();
    for (int64_t row = layout.value_rows(); row > 0; --row, panel += kWidth, left += kFields) {
      fetch_row(panel);
      hn::Vec<Ints32> words[kTileVectors];
      OMNIFER_EACH(v, kTileVectors) words[v] = hn::BitCast(kI, load(panel + v * kLanes));
      OMNIFER_EACH(i, kFields) {
        const F x = splat(left[i]);
        OMNIFER_EACH(v, kTileVectors) parts[v][i % 2] = hn::MulAdd(field_of<kBits>(words[v], i), x, parts[v][i % 2]);
      }
    }
    const F sum = splat(*left++);
    OMNIFER_EACH(v, kTileVectors) {
      const F steps = hn::NegMulAdd(zeros_of(layout, panel + v * kLanes), sum, parts[v][0] + parts[v][1]);
      totals[v] = hn::MulAdd(steps, load(panel + v * kLanes), totals[v]);
    }
    for (int64_t row = layout.has_zeros ? 2 : 1; row > 0; --row, panel += kWidth) fetch_row(panel);
  }
  OMNIFER_EACH(v, kTileVectors) store(totals[v], sums + v * kLanes);
}

}  // namespace

BlockKernels find_block_kernels(int bits) {
  return bits == 4 ? BlockKernels{expand<4>, prepare_row<4>, add_row<4>}
                   : BlockKernels{expand<8>, prepare_row<8>, add_row<8>};
}

}  // namespace omnifer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace omnifer::cpu {

HWY_EXPORT(find_block_kernels);
BlockKernels block_kernels(int bits) { return HWY_DYNAMIC_DISPATCH(find_block_kernels)(bits); }

}  // namespace omnifer::cpu
#endif
