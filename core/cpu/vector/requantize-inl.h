// Turning sums into bytes while they are in registers. Included once for each instruction set.
#if defined(OMNIFER_REQUANTIZE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OMNIFER_REQUANTIZE_INL
#undef OMNIFER_REQUANTIZE_INL
#else
#define OMNIFER_REQUANTIZE_INL
#endif

#include <cstring>

#include "cpu/tile.h"
#include "cpu/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace omnifer::cpu::HWY_NAMESPACE {

// For one vector of columns. It rounds as the separate instructions would.
class Requantizer {
 public:
  HWY_INLINE Requantizer(const Quantizing& quantizing, int64_t column)
      : scale_(load(quantizing.scales.data() + column)),
        offset_(load(quantizing.offsets.data() + column)),
        divisor_(splat(quantizing.divisor)),
        low_(splat(quantizing.lowest - quantizing.zero)),
        high_(splat(quantizing.lowest + 255 - quantizing.zero)),
        zero_(hn::Set(kI, static_cast<int>(quantizing.zero))) {}

  // Of the first `count` lanes, which may be more than there are.
  template <bool kMayBeNaN>
  HWY_INLINE void store(F sums, std::byte* to, int64_t count) const {
    const F steps = (rounded_product(sums, scale_) + offset_) / divisor_;
    // Adding this rounds to a whole number, which is left in the low bits.
    auto whole = hn::BitCast(kI, clamp(steps, low_, high_) + splat(0x1.8p23F)) + zero_;
    if constexpr (kMayBeNaN) whole = hn::IfThenZeroElse(hn::RebindMask(kI, hn::IsNaN(steps)), whole);
    if (count >= kLanes) return store_integers(whole, reinterpret_cast<uint8_t*>(to));
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    _mm512_mask_cvtepi32_storeu_epi8(to, hn::FirstN(kI, count).raw, whole.raw);
#else
    store_few(whole, to, count);
#endif
  }

 private:
  static HWY_NOINLINE void store_few(hn::Vec<Ints32> whole, std::byte* to, int64_t count) {
    uint8_t bytes[kLanes];
    store_integers(whole, bytes);
    std::memcpy(to, bytes, count);
  }

  F scale_, offset_, divisor_, low_, high_;
  hn::Vec<Ints32> zero_;
};

}  // namespace omnifer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
