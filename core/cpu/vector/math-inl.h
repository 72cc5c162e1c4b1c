// float32 vectors and their functions. Included once for each instruction set, as Highway's -inl.h headers are.
#if defined(OMNIFER_MATH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OMNIFER_MATH_INL
#undef OMNIFER_MATH_INL
#else
#define OMNIFER_MATH_INL
#endif

#include <hwy/highway.h>

#include <limits>
#include <utility>

// A short loop that is unrolled, so that the arrays that it indexes become registers.
#define OMNIFER_EACH(i, count) _Pragma("GCC unroll 8") for (int i = 0; i < (count); ++i)

HWY_BEFORE_NAMESPACE();
#ifdef __wasm_relaxed_simd__
// Highway 1.2 multiplies and then adds. This is fused where the processor can, and is chosen over that template.
namespace hwy::HWY_NAMESPACE {
HWY_API Vec128<float> MulAdd(Vec128<float> a, Vec128<float> b, Vec128<float> sum) {
  return {wasm_f32x4_relaxed_madd(a.raw, b.raw, sum.raw)};
}
}  // namespace hwy::HWY_NAMESPACE
#endif

namespace omnifer::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using Ints32 = hn::RebindToSigned<Floats>;
using F = hn::Vec<Floats>;
constexpr Floats kF;
constexpr Ints32 kI;
constexpr int kLanes = hn::MaxLanes(kF);
// The same bytes as elements of any type.
template <class T>
using Lanes = hn::Repartition<T, Floats>;
template <class T>
using Vector = hn::Vec<Lanes<T>>;
template <class T>
constexpr int kLanesOf = kLanes * 4 / sizeof(T);
constexpr bool kIsAvx512 = HWY_ARCH_X86 && kLanes == 16;
// Across a product's widest panel: more where there are 32 registers.
constexpr int kTileVectors = kIsAvx512 || HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

HWY_INLINE F splat(float x) { return hn::Set(kF, x); }
HWY_INLINE F zeros() { return hn::Zero(kF); }
HWY_INLINE F load(const float* from) { return hn::LoadU(kF, from); }
HWY_INLINE void store(F x, float* to) { hn::StoreU(x, kF, to); }
// The first `count` lanes, which may be more than there are.
HWY_INLINE F load_some(const float* from, int64_t count) {
  return count >= kLanes ? load(from) : hn::LoadN(kF, from, count);
}
HWY_INLINE void store_some(F x, float* to, int64_t count) {
  if (count >= kLanes) return store(x, to);
#if HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
  // AMD's processors take many times longer over a masked store.
  __m128 part = _mm256_castps256_ps128(x.raw);
  if ((count & 4) != 0) _mm_storeu_ps(to, std::exchange(part, _mm256_extractf128_ps(x.raw, 1)));
  if ((count & 2) != 0)
    _mm_storeu_si64(to + (count & 4), _mm_castps_si128(std::exchange(part, _mm_movehl_ps(part, part))));
  if ((count & 1) != 0) _mm_store_ss(to + (count & 6), part);
#else
  hn::StoreN(x, kF, to, count);
#endif
}

HWY_INLINE Vector<double> load_some(const double* from, int64_t count) {
  return count >= kLanesOf<double> ? hn::LoadU(Lanes<double>(), from) : hn::LoadN(Lanes<double>(), from, count);
}
HWY_INLINE void store_some(Vector<double> x, double* to, int64_t count) {
  count >= kLanesOf<double> ? hn::StoreU(x, Lanes<double>(), to) : hn::StoreN(x, Lanes<double>(), to, count);
}

// Keeps the pointer in one register. The compiler would work out each address beforehand and spill them, or move
// several pointers on in a vector.
template <class T>
HWY_INLINE void advance(T*& pointer, int64_t count) {
  pointer += count;
#if !HWY_ARCH_WASM
  asm("" : "+r"(pointer));
#endif
}

// For vectors of integers. In place and in order: g++ would copy the sums, or regroup them and spill the terms.
template <class V>
HWY_INLINE void add_to(V& sum, V term) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  if constexpr (sizeof(hn::TFromV<V>) == 2) {
    asm("vpaddw %1, %0, %0" : "+v"(sum.raw) : "v"(term.raw));
  } else {
    asm("vpaddd %1, %0, %0" : "+v"(sum.raw) : "v"(term.raw));
  }
#else
  sum += term;
#endif
}

// A NaN in x stays. x86 and WebAssembly give their second operand if either is NaN.
constexpr bool kExtremesKeepSecond = HWY_ARCH_X86 || HWY_ARCH_WASM;
template <class V>
HWY_INLINE V at_least(V x, V low) {
  return kExtremesKeepSecond ? hn::Max(low, x) : hn::IfThenElse(hn::Lt(x, low), low, x);
}
template <class V>
HWY_INLINE V at_most(V x, V high) {
  return kExtremesKeepSecond ? hn::Min(high, x) : hn::IfThenElse(hn::Gt(x, high), high, x);
}
HWY_INLINE F clamp(F x, F low, F high) { return at_most(at_least(x, low), high); }
// NaN if either is.
template <class V>
HWY_INLINE V larger(V a, V b) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    return hn::IfThenElse(hn::IsNaN(a), a, at_least(b, a));
  } else {
    return hn::Max(a, b);
  }
}
template <class V>
HWY_INLINE V smaller(V a, V b) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    return hn::IfThenElse(hn::IsNaN(a), a, at_most(b, a));
  } else {
    return hn::Min(a, b);
  }
}
template <class V>
HWY_INLINE V plus(V a, V b) {
  return a + b;
}

HWY_INLINE F rounded_product(F a, F b) {
  F product = a * b;
  // Keeps the compiler from fusing it with a sum, which would move a later rounding to whole numbers.
#if HWY_ARCH_X86
  asm("" : "+v"(product.raw));
#elif HWY_ARCH_ARM_A64
  asm("" : "+w"(product.raw));
#endif
  return product;
}

// Bytes or int32, as int32 lanes.
template <class T>
HWY_INLINE hn::Vec<Ints32> load_integers(const T* from) {
  if constexpr (sizeof(T) == 1)
    return hn::PromoteTo(kI, hn::LoadU(hn::Rebind<T, Floats>(), from));
  else
    return hn::LoadU(kI, from);
}

// Wraps, if T is a byte.
template <class T>
HWY_INLINE void store_integers(hn::Vec<Ints32> x, T* to) {
  if constexpr (sizeof(T) == 1) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm512_cvtepi32_epi8(x.raw));
#else
    const hn::Rebind<uint8_t, Floats> bytes;
    hn::StoreU(hn::TruncateTo(bytes, hn::BitCast(hn::RebindToUnsigned<Floats>(), x)), bytes,
               reinterpret_cast<uint8_t*>(to));
#endif
  } else {
    hn::StoreU(x, kI, to);
  }
}

// Truncates and saturates. NaN gives 0.
template <class T>
HWY_INLINE void store_saturated(F x, T* to) {
  const F number = hn::IfThenZeroElse(hn::IsNaN(x), x);
  if constexpr (sizeof(T) == 1) {
    using Limits = std::numeric_limits<T>;
    store_integers(hn::ConvertInRangeTo(kI, clamp(number, splat(Limits::min()), splat(Limits::max()))), to);
  } else {
    store_integers(hn::ConvertTo(kI, number), to);
  }
}

// first + x * (second + x * ...)
HWY_INLINE F polynomial(F /*x*/, float last) { return splat(last); }
template <class... Rest>
HWY_INLINE F polynomial(F x, float first, float second, Rest... rest) {
  return hn::MulAdd(polynomial(x, second, rest...), x, splat(first));
}

// The coefficients below are minimax fits of the relative error.

// exp(x) is the result times 2^n, where n is left in the low bits of `shifted`.
HWY_INLINE F exp_fraction(F x, F& shifted) {
  const F magic = splat(0x1.8p23F);
  shifted = hn::MulAdd(x, splat(1.44269504F), magic);
  const F n = shifted - magic;
  const F r = hn::MulAdd(n, splat(2.12194440e-4F), hn::MulAdd(n, splat(-0.693359375F), x));
  return polynomial(r, 1.F, 1.F, 0.49999994F, 0.166664317F, 0.0416680016F, 0.00837416202F, 0.00138436467F);
}

HWY_INLINE F power_of_two(hn::Vec<Ints32> n) { return hn::BitCast(kF, hn::ShiftLeft<23>(n + hn::Set(kI, 127))); }

// Scales in two halves, so that it overflows and fades as the true function does.
HWY_INLINE F exp_of(F x) {
  F shifted;
  const F fraction = exp_fraction(clamp(x, splat(-104), splat(89)), shifted);
  // A large negative x is common, and must not take the processor's slow path for underflow.
  const F kept = hn::IfThenZeroElse(hn::Le(x, splat(-104)), fraction);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return F{_mm512_scalef_ps(kept.raw, (shifted - splat(0x1.8p23F)).raw)};
#else
  const auto n = hn::BitCast(kI, shifted) - hn::Set(kI, 0x4B400000);
  const auto half = hn::ShiftRight<1>(n);
  return kept * power_of_two(half) * power_of_two(n - half);
#endif
}

// For x <= 0. Below -87.7 it is 0.
HWY_INLINE F exp_of_negative(F x) {
  F shifted;
  const F fraction = exp_fraction(at_least(x, splat(-88)), shifted);
  return fraction * power_of_two(hn::BitCast(kI, shifted));
}

// numerator / (1 + exp(negated)). The power of two is infinite from 88.4 on.
HWY_INLINE F over_one_plus_exp(F numerator, F negated) {
  F shifted;
  const F fraction = exp_fraction(clamp(negated, splat(-30), splat(88.7F)), shifted);
  return numerator / hn::MulAdd(fraction, power_of_two(hn::BitCast(kI, shifted)), splat(1));
}

HWY_INLINE F sigmoid_of(F x) { return over_one_plus_exp(splat(1), hn::Neg(x)); }

// Both are odd rational functions, which are cut to [-1, 1] and so reach the ends exactly.
HWY_INLINE F erf_of(F any) {
  const F x = clamp(any, splat(-4.5F), splat(4.5F));
  const F t = at_most(x * x, splat(3.9F * 3.9F));
  const F p = polynomial(t, 1.12837911F, 0.189668164F, 0.0526682585F, 0.00373840402F, 0.00028506355F, 2.06646337e-6F);
  const F q = polynomial(t, 1.F, 0.501421809F, 0.11381951F, 0.0149143925F, 0.0011573903F, 3.82699909e-5F);
  return clamp(x * p / q, splat(-1), splat(1));
}

HWY_INLINE F tanh_of(F any) {
  const F x = clamp(any, splat(-10), splat(10));
  const F t = at_most(x * x, splat(81));
  const F p = polynomial(t, 1.F, 0.133810222F, 0.00349558471F, 2.06090299e-5F, 1.33545957e-8F);
  const F q = polynomial(t, 1.F, 0.467143387F, 0.0258769691F, 0.00032856295F, 7.77653042e-7F);
  return clamp(x * p / q, splat(-1), splat(1));
}

}  // namespace omnifer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
