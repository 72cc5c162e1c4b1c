// The interpreter's common steps on integers, its comparisons and its casts. Most are loops over one chunk, which the
// compiler turns into each instruction set's vectors.
#include <cmath>
#include <type_traits>

#include "base/narrow_float.h"
#include "cpu/block.h"
#include "cpu/numbers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/typed_steps.cc"
#include <hwy/foreach_target.h>
// Only after foreach_target.h:
#include "cpu/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace omnifer::cpu::HWY_NAMESPACE {
namespace {

template <class Out, class A, class B, void (*kOnChunk)(Out*, const A*, const B*, const B*)>
void each_chunk(const Block& given) {
  const Block block = given;
  for (int64_t row = 0; row < block.rows; ++row) {
    for (int64_t i = 0; i < block.columns; i += kChunk) {
      kOnChunk(block.out.at<Out>(row, 0) + i, block.a.at<A>(row, i), block.b.at<B>(row, i), block.c.at<B>(row, i));
    }
  }
}

// From bytes to bytes, where a chunk is less than a vector.
template <class T, T (*kFunction)(T, T, T)>
void each_byte(const Block& given) {
  constexpr int kStretch = 4 * kChunk;
  const Block block = given;
  for (int64_t row = 0; row < block.rows; ++row) {
    T repeated[3][kStretch];
    const auto start = [&](const Register& x, T* spread) HWY_ATTR -> const T* {
      if (x.size != 0) return x.at<T>(row, 0);
      const T value = *x.at<T>(row, 0);
      for (int i = 0; i < kStretch; ++i) spread[i] = value;
      return spread;
    };
    const T *a = start(block.a, repeated[0]), *b = start(block.b, repeated[1]), *c = start(block.c, repeated[2]);
    T* out = block.out.at<T>(row, 0);
    const auto take = [&]<int kCount>(int64_t turns) HWY_ATTR {
      for (; turns > 0; --turns, out += kCount) {
#pragma GCC ivdep
        for (int i = 0; i < kCount; ++i) out[i] = kFunction(a[i], b[i], c[i]);
        a += kCount * block.a.size;
        b += kCount * block.b.size;
        c += kCount * block.c.size;
      }
    };
    take.template operator()<kStretch>(padded(block.columns) / kStretch);
    take.template operator()<kChunk>(padded(block.columns) % kStretch / kChunk);
  }
}

template <Fn kFn, class T>
HWY_INLINE auto compute(T x, [[maybe_unused]] T y) {
  if constexpr (kFn == Fn::kAdd) return static_cast<T>(x + y);
  if constexpr (kFn == Fn::kSub) return static_cast<T>(x - y);
  if constexpr (kFn == Fn::kMul) return static_cast<T>(1U * x * y);
  if constexpr (kFn == Fn::kNeg) return static_cast<T>(0 - x);
  if constexpr (kFn == Fn::kAbs) return static_cast<T>(x < 0 ? 0 - static_cast<std::make_unsigned_t<T>>(x) : x);
  if constexpr (kFn == Fn::kMin) return x < y ? x : y;
  if constexpr (kFn == Fn::kMax) return x > y ? x : y;
  if constexpr (kFn == Fn::kAnd) return static_cast<T>(x & y);
  if constexpr (kFn == Fn::kOr) return static_cast<T>(x | y);
  if constexpr (kFn == Fn::kXor) return static_cast<T>(x ^ y);
  if constexpr (kFn == Fn::kNot) return static_cast<T>(~x);
  if constexpr (kFn == Fn::kEqual) return static_cast<uint8_t>(x == y);
  if constexpr (kFn == Fn::kLess) return static_cast<uint8_t>(x < y);
  if constexpr (kFn == Fn::kLessEqual) return static_cast<uint8_t>(x <= y);
}

template <Fn kFn, class Out, class T>
HWY_INLINE void binary_chunk(Out* out, const T* a, const T* b, const T* /*c*/) {
  if constexpr (sizeof(Out) == 1 && sizeof(T) == 4 && kLanes == 8) {
    const auto holds = [&](int i) HWY_ATTR {
      const Vector<T> x = hn::LoadU(Lanes<T>(), a + i), y = hn::LoadU(Lanes<T>(), b + i);
      return hn::BitCast(kI, hn::VecFromMask(Lanes<T>(), kFn == Fn::kEqual  ? hn::Eq(x, y)
                                                         : kFn == Fn::kLess ? hn::Lt(x, y)
                                                                            : hn::Le(x, y)));
    };
    const hn::Rebind<int8_t, Lanes<int16_t>> bytes;
    const auto truths = hn::Abs(hn::DemoteTo(bytes, hn::OrderedDemote2To(Lanes<int16_t>(), holds(0), holds(kLanes))));
    hn::StoreU(truths, bytes, reinterpret_cast<int8_t*>(out));
  } else {
#pragma GCC ivdep
    for (int i = 0; i < kChunk; ++i) out[i] = compute<kFn>(a[i], b[i]);
  }
}

template <Fn kFn, class T>
HWY_INLINE T of_bytes(T x, T y, T z) {
  if constexpr (kFn == Fn::kSelect) {
    return x != 0 ? y : z;
  } else {
    return static_cast<T>(compute<kFn>(x, y));
  }
}

template <Fn kFn, class T, class Out = decltype(compute<kFn>(T{}, T{}))>
constexpr StepFunction kBinary = [] {
  if constexpr (sizeof(T) == 1) {
    return each_byte<T, of_bytes<kFn, T>>;
  } else {
    return each_chunk<Out, T, T, binary_chunk<kFn, Out, T>>;
  }
}();

template <class T>
HWY_INLINE void select_chunk(T* HWY_RESTRICT out, const uint8_t* a, const T* b, const T* c) {
  constexpr hn::CappedTag<T, kChunk> kTag;
  for (size_t i = 0; i < kChunk; i += hn::Lanes(kTag)) {
    const auto flags = hn::PromoteTo(kTag, hn::LoadU(hn::Rebind<uint8_t, decltype(kTag)>(), a + i));
    hn::StoreU(hn::IfThenElse(hn::Eq(flags, hn::Zero(kTag)), hn::LoadU(kTag, c + i), hn::LoadU(kTag, b + i)), kTag,
               out + i);
  }
}

template <class T>
constexpr StepFunction kSelect = each_chunk<T, uint8_t, T, select_chunk<T>>;

// By way of float64, which holds every such quotient closely enough. Anything over 0 is 0.
template <Fn kFn>
HWY_INLINE void divide_chunk(int32_t* HWY_RESTRICT out, const int32_t* a, const int32_t* b, const int32_t* /*c*/) {
  constexpr hn::Rebind<int32_t, Lanes<double>> kTag;
  for (int i = 0; i < kChunk; i += kLanesOf<double>) {
    const auto x = hn::LoadU(kTag, a + i), y = hn::LoadU(kTag, b + i);
    auto result = hn::DemoteTo(kTag, hn::PromoteTo(Lanes<double>(), x) / hn::PromoteTo(Lanes<double>(), y));
    result = hn::IfThenElse(hn::Eq(y, hn::Set(kTag, -1)), hn::Neg(x), result);  // which wraps
    if constexpr (kFn == Fn::kRem) result = x - result * y;
    hn::StoreU(hn::IfThenZeroElse(hn::Eq(y, hn::Zero(kTag)), result), kTag, out + i);
  }
}

template <class To, class From>
HWY_NOINLINE void saturate(To* out, const From* a) {
  for (int i = 0; i < kChunk; ++i) out[i] = convert<To>(a[i]);
}

template <class To, class From>
HWY_INLINE void cast_chunk(To* HWY_RESTRICT out, const From* a, const From* /*b*/, const From* /*c*/) {
  if constexpr (sizeof(From) <= 4 && sizeof(To) <= 4 && sizeof(To) != 2 && !std::is_same_v<From, To>) {
    // By way of int32 lanes.
    for (int i = 0; i < kChunk; i += kLanes) {
      if constexpr (std::is_same_v<From, float>) {
        store_saturated(load(a + i), out + i);
      } else if constexpr (std::is_same_v<To, float>) {
        store(hn::ConvertTo(kF, load_integers(a + i)), out + i);
      } else {
        store_integers(load_integers(a + i), out + i);
      }
    }
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && sizeof(To) > 1) {
    // Most numbers fit without saturating.
    constexpr From kLimit = sizeof(To) == 2 ? INT16_MAX : 2e9;
    int beyond = 0;
    for (int i = 0; i < kChunk; ++i) beyond |= __builtin_isless(std::abs(a[i]), kLimit) ? 0 : 1;
    if (beyond != 0) return saturate(out, a);
    for (int i = 0; i < kChunk; ++i) out[i] = static_cast<To>(static_cast<int32_t>(a[i]));
  } else {
    for (int i = 0; i < kChunk; ++i) out[i] = convert<To>(a[i]);
  }
}

template <class From>
HWY_INLINE void truth_chunk(uint8_t* HWY_RESTRICT out, const From* a, const From* /*b*/, const From* /*c*/) {
  for (int i = 0; i < kChunk; ++i) out[i] = a[i] != 0 ? 1 : 0;
}

HWY_INLINE uint8_t truth(uint8_t x, uint8_t /*y*/, uint8_t /*z*/) { return x < 1 ? x : 1; }
HWY_INLINE uint8_t falsehood(uint8_t x, uint8_t /*y*/, uint8_t /*z*/) { return x ^ 1; }

template <class To, class From, To (*kConvert)(From), bool kIsFloat16>
HWY_INLINE void half_chunk(To* HWY_RESTRICT out, const From* a, const From* /*b*/, const From* /*c*/) {
  if constexpr (kIsFloat16 && HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) {
    const hn::Rebind<uint16_t, Floats> bits;
    const hn::Rebind<hwy::float16_t, Floats> halves;
    for (int i = 0; i < kChunk; i += kLanes) {
      if constexpr (std::is_same_v<To, float>) {
        store(hn::PromoteTo(kF, hn::BitCast(halves, hn::LoadU(bits, a + i))), out + i);
      } else {
        hn::StoreU(hn::BitCast(bits, hn::DemoteTo(halves, load(a + i))), bits, out + i);
      }
    }
  } else {
    for (int i = 0; i < kChunk; ++i) out[i] = kConvert(a[i]);
  }
}

template <class To, class From, To (*kConvert)(From), bool kIsFloat16>
constexpr StepFunction kHalfCast = each_chunk<To, From, From, half_chunk<To, From, kConvert, kIsFloat16>>;
template <class To, class From>
constexpr StepFunction kCast = each_chunk<To, From, From, cast_chunk<To, From>>;

template <class From>
StepFunction cast_from(DType to) {
  switch (to) {
    case DType::kBool:
      if constexpr (sizeof(From) == 1)
        return each_byte<uint8_t, truth>;
      else
        return each_chunk<uint8_t, From, From, truth_chunk<From>>;
    case DType::kUint8: return kCast<uint8_t, From>;
    case DType::kInt8: return kCast<int8_t, From>;
    case DType::kInt16: return kCast<int16_t, From>;
    case DType::kInt32: return kCast<int32_t, From>;
    case DType::kInt64: return kCast<int64_t, From>;
    case DType::kFloat32: return kCast<float, From>;
    case DType::kFloat64: return kCast<double, From>;
    default: return nullptr;
  }
}

template <class T, bool kCasts = true>
StepFunction step_on(Fn fn, DType to) {
  if constexpr (kCasts) {
    if (fn == Fn::kCast) return cast_from<T>(to);
  }
  switch (fn) {
    case Fn::kEqual: return kBinary<Fn::kEqual, T>;
    case Fn::kLess: return kBinary<Fn::kLess, T>;
    case Fn::kLessEqual: return kBinary<Fn::kLessEqual, T>;
    default: break;
  }
  if constexpr (std::is_integral_v<T>) {
    using Bits = std::make_unsigned_t<T>;  // which wraps
    if (fn == Fn::kAdd) return kBinary<Fn::kAdd, Bits>;
    if (fn == Fn::kSub) return kBinary<Fn::kSub, Bits>;
    if (fn == Fn::kMul) return kBinary<Fn::kMul, Bits>;
    if (fn == Fn::kAnd) return kBinary<Fn::kAnd, Bits>;
    if (fn == Fn::kOr) return kBinary<Fn::kOr, Bits>;
    if (fn == Fn::kXor) return kBinary<Fn::kXor, Bits>;
    if (fn == Fn::kMin) return kBinary<Fn::kMin, T>;
    if (fn == Fn::kMax) return kBinary<Fn::kMax, T>;
    if (fn == Fn::kNeg) return kBinary<Fn::kNeg, Bits>;
    if (fn == Fn::kNot) return kBinary<Fn::kNot, Bits>;
    if constexpr (std::is_same_v<T, int32_t>) {
      if (fn == Fn::kDiv) return each_chunk<T, T, T, divide_chunk<Fn::kDiv>>;
      if (fn == Fn::kRem) return each_chunk<T, T, T, divide_chunk<Fn::kRem>>;
    }
    if constexpr (std::is_signed_v<T>) {
      if (fn == Fn::kAbs) return kBinary<Fn::kAbs, T>;
    }
  }
  return nullptr;
}

}  // namespace

StepFunction find_typed_step(Fn fn, DType from, DType to) {
  if (fn == Fn::kSelect) {
    const int size = size_of(to);
    return size == 1   ? each_byte<uint8_t, of_bytes<Fn::kSelect, uint8_t>>
           : size == 2 ? kSelect<uint16_t>
           : size == 4 ? kSelect<uint32_t>
                       : kSelect<uint64_t>;
  }
  if (fn == Fn::kCast && from == DType::kFloat32) {
    if (to == DType::kFloat16) return kHalfCast<uint16_t, float, to_float16, true>;
    if (to == DType::kBfloat16) return kHalfCast<uint16_t, float, to_bfloat16, false>;
  }
  switch (from) {
    case DType::kFloat16: return kHalfCast<float, uint16_t, from_float16, true>;
    case DType::kBfloat16: return kHalfCast<float, uint16_t, from_bfloat16, false>;
    case DType::kBool:
      if (fn == Fn::kNot) return each_byte<uint8_t, falsehood>;
      return fn == Fn::kAdd || fn == Fn::kSub ? nullptr : step_on<uint8_t>(fn, to);
    case DType::kUint8: return step_on<uint8_t>(fn, to);
    case DType::kInt8: return step_on<int8_t>(fn, to);
    case DType::kInt16: return step_on<int16_t, false>(fn, to);
    case DType::kInt32: return step_on<int32_t>(fn, to);
    case DType::kInt64: return step_on<int64_t>(fn, to);
    case DType::kFloat32: return step_on<float>(fn, to);
    case DType::kFloat64: return step_on<double>(fn, to);
    default: return nullptr;
  }
}

}  // namespace omnifer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace omnifer::cpu {

HWY_EXPORT(find_typed_step);
StepFunction typed_step(Fn fn, DType from, DType to) { return HWY_DYNAMIC_DISPATCH(find_typed_step)(fn, from, to); }

}  // namespace omnifer::cpu
#endif
