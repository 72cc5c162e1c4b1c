// The interpreter's arithmetic, forms and row functions, on float32 and float64.
#include <algorithm>
#include <cmath>

#include "cpu/block.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/float_steps.cc"
#include <hwy/foreach_target.h>
// Only after foreach_target.h:
#include "cpu/vector/steps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace omnifer::cpu::HWY_NAMESPACE {
namespace {

template <Fn kFn, class T>
HWY_INLINE Vector<T> compute(const Arguments<T>& x) {
  if constexpr (kFn == Fn::kNeg) return hn::Neg(x.a);
  if constexpr (kFn == Fn::kAbs) return hn::Abs(x.a);
  if constexpr (kFn == Fn::kFloor) return hn::CopySign(hn::Floor(x.a), x.a);
  if constexpr (kFn == Fn::kCeil) return hn::CopySign(hn::Ceil(x.a), x.a);
  if constexpr (kFn == Fn::kNearest) return hn::CopySign(hn::Round(x.a), x.a);
  if constexpr (kFn == Fn::kSqrt) return hn::Sqrt(x.a);
  if constexpr (kFn == Fn::kAdd) return x.a + x.b;
  if constexpr (kFn == Fn::kSub) return x.a - x.b;
  if constexpr (kFn == Fn::kMul) return x.a * x.b;
  if constexpr (kFn == Fn::kDiv) return x.a / x.b;
  if constexpr (kFn == Fn::kMin) return smaller(x.a, x.b);
  if constexpr (kFn == Fn::kMax) return larger(x.a, x.b);
}

using Given = const Arguments<float>&;

HWY_INLINE F exponential(Given x) { return exp_of(x.a); }
HWY_INLINE F error_function(Given x) { return erf_of(x.a); }
HWY_INLINE F hyperbolic_tangent(Given x) { return tanh_of(x.a); }
HWY_INLINE F sigmoid(Given x) { return sigmoid_of(x.a); }
HWY_INLINE F clamped(Given x) { return clamp(x.a, x.k0, x.k1); }
HWY_INLINE F sigmoid_gate(Given x) { return over_one_plus_exp(x.k0 * x.a, hn::Neg(x.k1) * x.a); }
HWY_INLINE F ramp(Given x) { return clamp(rounded_product(x.a, x.k0) + x.k1, zeros(), splat(1)); }
HWY_INLINE F ramp_gate(Given x) { return x.a * ramp(x); }
HWY_INLINE F leaky(Given x) { return hn::IfThenElse(hn::Lt(x.a, zeros()), x.a * x.b, x.a); }
HWY_INLINE F choose(Given x) { return hn::IfThenElse(hn::Lt(x.a, x.b), x.c, x.d); }
HWY_INLINE F multiply_add(Given x) { return rounded_product(x.a, x.b) + x.c; }
HWY_INLINE F triple(Given x) { return x.a * x.b * x.c; }
HWY_INLINE F triple_add(Given x) { return rounded_product(x.a * x.b, x.c) + x.d; }

HWY_INLINE F erf_gate(Given x) {
  const F scaled = x.k0 * x.a;
  return hn::MulAdd(scaled, erf_of(x.k1 * x.a), scaled);
}

HWY_INLINE F tanh_gate(Given x) {
  const F scaled = x.k0 * x.a;
  return hn::MulAdd(scaled, tanh_of(x.a * hn::MulAdd(x.a * x.a, x.k2, x.k1)), scaled);
}

// `term(column)` gives a vector.
template <class V, class Term, class Combine>
HWY_INLINE V fold_row(int64_t begin, int64_t end, V identity, const Term& term, const Combine& combine) {
  constexpr hn::DFromV<V> kTag;
  constexpr int kCount = hn::MaxLanes(kTag);
  V parts[4] = {identity, identity, identity, identity};
  for (; begin + 4 * kCount <= end; begin += 4 * kCount) {
    OMNIFER_EACH(i, 4) parts[i] = combine(parts[i], term(begin + i * kCount));
  }
  for (; begin < end; begin += kCount) {
    parts[0] = combine(parts[0], hn::IfThenElse(hn::FirstN(kTag, HWY_MIN(end - begin, kCount)), term(begin), identity));
  }
  return combine(combine(parts[0], parts[1]), combine(parts[2], parts[3]));
}

// In pieces whose sums are added in float64, so that a long row loses no precision.
template <class T, class Term>
HWY_INLINE double sum_of(int64_t columns, const Term& term) {
  constexpr int64_t kPiece = 256 * kLanes;
  const auto add = [](Vector<T> a, Vector<T> b) HWY_ATTR { return a + b; };
  double sum = 0;
  for (int64_t begin = 0; begin < columns; begin += kPiece) {
    const int64_t end = std::min(begin + kPiece, columns);
    sum += hn::ReduceSum(Lanes<T>(), fold_row(begin, end, hn::Zero(Lanes<T>()), term, add));
  }
  return sum;
}

template <class T>
HWY_INLINE T maximum_of(const Register& a, int64_t row, int64_t columns) {
  constexpr Lanes<T> kTag;
  const Vector<T> lanes = fold_row(
      0, columns, hn::Set(kTag, -kInfinity), [&](int64_t i) HWY_ATTR { return hn::LoadU(kTag, a.at<T>(row, i)); },
      [](Vector<T> top, Vector<T> x) HWY_ATTR { return larger(x, top); });
  return hn::AllFalse(kTag, hn::IsNaN(lanes)) ? hn::ReduceMax(kTag, lanes) : std::numeric_limits<T>::quiet_NaN();
}

template <class T>
HWY_INLINE void fill_chunk(const Register& out, int64_t row, T value) {
  for (int i = 0; i < kChunk; i += kLanesOf<T>)
    hn::StoreU(hn::Set(Lanes<T>(), value), Lanes<T>(), out.at<T>(row, 0) + i);
}

template <class T, bool kSquare, bool kMean>
void sum_rows(const Block& given) {
  const Block block = given;
  const double divisor = kMean ? static_cast<double>(block.columns) : 1;
  for (int64_t row = 0; row < block.rows; ++row) {
    const double sum = sum_of<T>(block.columns, [&](int64_t i) HWY_ATTR {
      const Vector<T> x = hn::LoadU(Lanes<T>(), block.a.at<T>(row, i));
      return kSquare ? x * x : x;
    });
    fill_chunk(block.out, row, static_cast<T>(sum / divisor));
  }
}

template <class T>
void maximum_of_rows(const Block& given) {
  const Block block = given;
  for (int64_t row = 0; row < block.rows; ++row) fill_chunk(block.out, row, maximum_of<T>(block.a, row, block.columns));
}

// Each row is one vector. A NaN need not be the maximum, since it reaches the sum.
void softmax_of_short_rows(const Block& given) {
  const Block block = given;
  const auto inside = hn::FirstN(kF, block.columns);
  for (int64_t row = 0; row < block.rows; ++row) {
    const F x = hn::IfThenElse(inside, load(block.a.at<float>(row, 0)), splat(-kInfinity));
    const F weights = exp_of_negative(x - hn::MaxOfLanes(kF, x));
    store(weights / hn::SumOfLanes(kF, weights), block.out.at<float>(row, 0));
  }
}

void softmax(const Block& given) {
  if (given.columns <= kLanes) return softmax_of_short_rows(given);
  const Block block = given;
  for (int64_t row = 0; row < block.rows; ++row) {
    const F top = splat(maximum_of<float>(block.a, row, block.columns));
    float* out = block.out.at<float>(row, 0);
    const double sum = sum_of<float>(block.columns, [&](int64_t i) HWY_ATTR {
      const F weight = exp_of_negative(load(block.a.at<float>(row, i)) - top);
      store(weight, out + i);
      return weight;
    });
    const F scale = splat(static_cast<float>(1 / sum));
    for (int64_t i = 0; i < block.columns; i += kLanes) store(load(out + i) * scale, out + i);
  }
}

template <Fn kFn, class T>
constexpr StepFunction kEach = each<T, compute<kFn, T>>;

template <class T>
StepFunction step_on(Fn fn) {
  switch (fn) {
    case Fn::kNeg: return kEach<Fn::kNeg, T>;
    case Fn::kAbs: return kEach<Fn::kAbs, T>;
    case Fn::kFloor: return kEach<Fn::kFloor, T>;
    case Fn::kCeil: return kEach<Fn::kCeil, T>;
    case Fn::kNearest: return kEach<Fn::kNearest, T>;
    case Fn::kSqrt: return kEach<Fn::kSqrt, T>;
    case Fn::kAdd: return kEach<Fn::kAdd, T>;
    case Fn::kSub: return kEach<Fn::kSub, T>;
    case Fn::kMul: return kEach<Fn::kMul, T>;
    case Fn::kDiv: return kEach<Fn::kDiv, T>;
    case Fn::kMin: return kEach<Fn::kMin, T>;
    case Fn::kMax: return kEach<Fn::kMax, T>;
    case Fn::kRowSum: return sum_rows<T, false, false>;
    case Fn::kRowMean: return sum_rows<T, false, true>;
    case Fn::kRowMax: return maximum_of_rows<T>;
    default: return nullptr;
  }
}

}  // namespace

StepFunction find_float_step(Fn fn, DType type) {
  if (type != DType::kFloat32) return type == DType::kFloat64 ? step_on<double>(fn) : nullptr;
  switch (fn) {
    case Fn::kExp: return each<float, exponential>;
    case Fn::kErf: return each<float, error_function>;
    case Fn::kTanh: return each<float, hyperbolic_tangent>;
    case Fn::kSigmoid: return each<float, sigmoid>;
    case Fn::kSoftmax: return softmax;
    default: return step_on<float>(fn);
  }
}

StepFunction find_form_step(Form form) {
  switch (form) {
    case Form::kMulAdd: return each<float, multiply_add>;
    case Form::kTriple: return each<float, triple>;
    case Form::kTripleAdd: return each<float, triple_add>;
    case Form::kClamp: return each<float, clamped>;
    case Form::kErfGate: return each<float, erf_gate>;
    case Form::kTanhGate: return each<float, tanh_gate>;
    case Form::kSigmoidGate: return each<float, sigmoid_gate>;
    case Form::kRamp: return each<float, ramp>;
    case Form::kRampGate: return each<float, ramp_gate>;
    case Form::kLeaky: return each<float, leaky>;
    case Form::kChoose: return each<float, choose>;
    case Form::kRowMeanSquare: return sum_rows<float, true, true>;
    default: return nullptr;
  }
}

}  // namespace omnifer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace omnifer::cpu {

HWY_EXPORT(find_float_step);
HWY_EXPORT(find_form_step);
StepFunction float_step(Fn fn, DType type) { return HWY_DYNAMIC_DISPATCH(find_float_step)(fn, type); }
StepFunction form_step(Form form) { return HWY_DYNAMIC_DISPATCH(find_form_step)(form); }

}  // namespace omnifer::cpu
#endif
