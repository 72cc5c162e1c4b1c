// The interpreter's steps between floats and quantised integers. They round as their separate instructions would.
#include "cpu/block.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/quantizing_steps.cc"
#include <hwy/foreach_target.h>
// Only after foreach_target.h:
#include "cpu/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace omnifer::cpu::HWY_NAMESPACE {
namespace {

constexpr int kVectors = kChunk / kLanes;
using Shorts = hn::Repartition<int16_t, Floats>;

template <class T>
HWY_INLINE F real_of(const T* integers, F zero, F scale) {
  return rounded_product(hn::ConvertTo(kF, load_integers(integers)) - zero, scale);
}

// nearest(steps) + zero, cut to the byte's range. NaN gives 0.
template <class T>
class Quantizer {
 public:
  explicit Quantizer(float zero)
      : low_(splat(Limits::min() - zero)),
        high_(splat(Limits::max() - zero)),
        of_nan_(splat(-zero)),
        offset_(hn::BitCast(kI, splat(kMagic - zero))),
        zero_(hn::Set(Shorts(), static_cast<int16_t>(zero))) {}

  HWY_INLINE hn::Vec<Ints32> whole(F x) const {
    // x86 gives its second operand if either is NaN.
    const F raised =
        HWY_ARCH_X86 && Limits::min() == 0 ? hn::Max(x, low_) : hn::IfThenElse(hn::IsNaN(x), of_nan_, hn::Max(x, low_));
    return hn::BitCast(kI, hn::Min(raised, high_) + splat(kMagic)) - offset_;
  }

  HWY_INLINE void store_chunk(const F (&steps)[kVectors], T* to) const {
#if HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
    // Half the latency of what follows. NaN and the very low convert to the lowest int32, and the packing saturates.
    const auto nearest = [&](F x) HWY_ATTR {
      const F number = Limits::min() == 0 ? x : hn::IfThenElse(hn::IsNaN(x), of_nan_, x);
      return _mm256_cvtps_epi32(at_most(number, high_).raw);
    };
    const __m256i shorts = _mm256_adds_epi16(_mm256_packs_epi32(nearest(steps[0]), nearest(steps[1])), zero_.raw);
    const __m128i low = _mm256_castsi256_si128(shorts);
    const __m128i high = _mm256_extracti128_si256(shorts, 1);
    const __m128i bytes = Limits::min() == 0 ? _mm_packus_epi16(low, high) : _mm_packs_epi16(low, high);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm_shuffle_epi32(bytes, 0xD8));
#else
    if constexpr (kVectors == 1) {
      store_integers(whole(steps[0]), to);
    } else {
      const Shorts shorts;
      const hn::Rebind<T, Shorts> bytes;
      OMNIFER_EACH(i, kVectors / 2) {
        const auto both = hn::OrderedDemote2To(shorts, whole(steps[2 * i]), whole(steps[2 * i + 1]));
        hn::StoreU(hn::DemoteTo(bytes, both), bytes, to + 2 * i * kLanes);
      }
    }
#endif
  }

 private:
  using Limits = std::numeric_limits<T>;
  static constexpr float kMagic = 0x1.8p23F;  // adding it rounds to a whole number, which is left in the low bits

  F low_, high_, of_nan_;
  hn::Vec<Ints32> offset_;
  [[maybe_unused]] hn::Vec<Shorts> zero_;
};

template <Form kForm, class T>
void each(const Block& given) {
  const Block block = given;
  F k[5];
  OMNIFER_EACH(i, 5) k[i] = splat(block.data->constants[i]);
  const Quantizer<hwy::If<sizeof(T) == 1, T, int8_t>> quantizer(block.data->constants[5]);
  // A chunk is stored one turn late, when its division has finished, so that less waits in the processor's queues.
  constexpr bool kIsLate = kForm >= Form::kQuantize && kForm != Form::kQuantizeAdd && kForm != Form::kRoundTrip;
  T nowhere[kChunk];
  T* late_out = nowhere;
  F late[kVectors];
  OMNIFER_EACH(v, kVectors) late[v] = zeros();
  for (int64_t row = 0; row < block.rows; ++row) {
    Register a = block.a.row(row), b = block.b.row(row), c = block.c.row(row);
    for (int64_t column = 0; column < block.columns; column += kChunk) {
      F steps[kVectors];
      OMNIFER_EACH(v, kVectors) {
        const int i = v * kLanes;
        const auto floats = [&](const Register& x) HWY_ATTR { return load(x.at<float>(0, 0) + i); };
        if constexpr (kForm == Form::kDequantize || kForm == Form::kDequantizeAdd) {
          const F real = real_of(a.at<T>(0, 0) + i, k[0], floats(b));
          store(kForm == Form::kDequantize ? real : real + floats(c), block.out.at<float>(row, 0) + column + i);
        } else if constexpr (kForm == Form::kQuantizeAdd) {
          store_saturated(hn::Round(floats(a) / floats(b)) + floats(c), block.out.at<T>(row, 0) + column + i);
        } else if constexpr (kForm == Form::kQuantize) {
          steps[v] = floats(a) / floats(b);
        } else if constexpr (kForm == Form::kRescale) {
          steps[v] = rounded_product(hn::ConvertTo(kF, load_integers(a.at<int32_t>(0, 0) + i)), floats(b));
        } else if constexpr (kForm == Form::kQuantizeSum) {
          steps[v] = (rounded_product(floats(a), floats(b)) + floats(c)) / k[4];
        } else if constexpr (kForm == Form::kRequantize || kForm == Form::kRoundTrip) {
          steps[v] =
              (rounded_product(hn::ConvertTo(kF, load_integers(a.at<int32_t>(0, 0) + i)), floats(b)) + floats(c)) /
              k[4];
        } else {
          steps[v] = (real_of(a.at<T>(0, 0) + i, k[0], k[1]) + real_of(b.at<T>(0, 0) + i, k[2], k[3])) / k[4];
        }
        if constexpr (kForm == Form::kRoundTrip) {
          store((hn::ConvertTo(kF, quantizer.whole(steps[v])) - k[0]) * k[1], block.out.at<float>(row, 0) + column + i);
        }
      }
      if constexpr (kIsLate) {
        quantizer.store_chunk(late, late_out);
        late_out = block.out.at<T>(row, 0) + column;
        OMNIFER_EACH(v, kVectors) late[v] = steps[v];
      }
      a.data += kChunk * a.size;
      b.data += kChunk * b.size;
      c.data += kChunk * c.size;
    }
  }
  if constexpr (kIsLate) quantizer.store_chunk(late, late_out);
}

template <class T>
StepFunction step_on(Form form) {
  if constexpr (sizeof(T) == 1) {
    if (form == Form::kQuantize) return each<Form::kQuantize, T>;
    if (form == Form::kQuantizeAdd) return each<Form::kQuantizeAdd, T>;
    if (form == Form::kRescale) return each<Form::kRescale, T>;
    if (form == Form::kQuantizeSum) return each<Form::kQuantizeSum, T>;
    if (form == Form::kRequantize) return each<Form::kRequantize, T>;
    if (form == Form::kRoundTrip) return each<Form::kRoundTrip, T>;
    if (form == Form::kAddQuantized) return each<Form::kAddQuantized, T>;
  }
  return form == Form::kDequantize ? each<Form::kDequantize, T> : each<Form::kDequantizeAdd, T>;
}

}  // namespace

StepFunction find_quantizing_step(Form form, DType integer) {
  return integer == DType::kUint8  ? step_on<uint8_t>(form)
         : integer == DType::kInt8 ? step_on<int8_t>(form)
                                   : step_on<int32_t>(form);
}

}  // namespace omnifer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace omnifer::cpu {

HWY_EXPORT(find_quantizing_step);
StepFunction quantizing_step(Form form, DType integer) {
  return HWY_DYNAMIC_DISPATCH(find_quantizing_step)(form, integer);
}

}  // namespace omnifer::cpu
#endif
