// The interpreter's float32 steps.
#include <algorithm>
#include <cmath>

#include "cpu/block.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/float_steps.cc"
#include <hwy/foreach_target.h>
// Only after foreach_target.h:
#include <hwy/contrib/math/math-inl.h>

#include "cpu/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace omnifer::cpu::HWY_NAMESPACE {
namespace {

struct Arguments {
  F a, b, c;
  F k0, k1, k2;
};

// What a function does not use is never loaded.
template <F (*kFunction)(const Arguments&)>
void each(const Block& given) {
  const Block block = given;
  const float* k = block.data->constants;
  Arguments x{zeros(), zeros(), zeros(), splat(k[0]), splat(k[1]), splat(k[2])};
  const int64_t columns = padded(block.columns);
  for (int64_t row = 0; row < block.rows; ++row) {
    float* out = block.out.at<float>(row, 0);
    for (int64_t column = 0; column < columns; column += kLanes) {
      x.a = load(block.a.at<float>(row, column));
      x.b = load(block.b.at<float>(row, column));
      x.c = load(block.c.at<float>(row, column));
      store(kFunction(x), out + column);
    }
  }
}

HWY_INLINE F negate(const Arguments& x) { return hn::Neg(x.a); }
HWY_INLINE F absolute(const Arguments& x) { return hn::Abs(x.a); }
HWY_INLINE F round_down(const Arguments& x) { return hn::CopySign(hn::Floor(x.a), x.a); }
HWY_INLINE F round_up(const Arguments& x) { return hn::CopySign(hn::Ceil(x.a), x.a); }
HWY_INLINE F nearest(const Arguments& x) { return hn::CopySign(hn::Round(x.a), x.a); }
HWY_INLINE F root(const Arguments& x) { return hn::Sqrt(x.a); }
HWY_INLINE F exponential(const Arguments& x) { return exp_of(x.a); }
HWY_INLINE F error_function(const Arguments& x) { return erf_of(x.a); }
HWY_INLINE F hyperbolic_tangent(const Arguments& x) { return tanh_of(x.a); }
HWY_INLINE F sigmoid(const Arguments& x) { return sigmoid_of(x.a); }
HWY_INLINE F add(const Arguments& x) { return x.a + x.b; }
HWY_INLINE F subtract(const Arguments& x) { return x.a - x.b; }
HWY_INLINE F multiply(const Arguments& x) { return x.a * x.b; }
HWY_INLINE F divide(const Arguments& x) { return x.a / x.b; }
HWY_INLINE F minimum(const Arguments& x) { return smaller(x.a, x.b); }
HWY_INLINE F maximum(const Arguments& x) { return larger(x.a, x.b); }
HWY_INLINE F clamped(const Arguments& x) { return clamp(x.a, x.k0, x.k1); }
HWY_INLINE F sigmoid_gate(const Arguments& x) { return x.k0 * x.a * sigmoid_of(x.k1 * x.a); }

HWY_INLINE F erf_gate(const Arguments& x) {
  const F scaled = x.k0 * x.a;
  return hn::MulAdd(scaled, erf_of(x.k1 * x.a), scaled);
}

HWY_INLINE F tanh_gate(const Arguments& x) {
  const F scaled = x.k0 * x.a;
  return hn::MulAdd(scaled, tanh_of(x.a * hn::MulAdd(x.a * x.a, x.k2, x.k1)), scaled);
}

HWY_INLINE F multiply_add(const Arguments& x) { return rounded_product(x.a, x.b) + x.c; }

HWY_NOINLINE F lane_by_lane(F x, float (*function)(float)) {
  float lanes[kLanes];
  store(x, lanes);
  for (float& lane : lanes) lane = function(lane);
  return load(lanes);
}

// Highway's functions serve the lanes in their domain, and the C library the others. A lane's result never depends on
// its neighbours, which may be arbitrary.
HWY_INLINE F where_valid(hn::Mask<Floats> valid, F result, F x, float (*function)(float)) {
  return hn::AllTrue(kF, valid) ? result : hn::IfThenElse(valid, result, lane_by_lane(x, function));
}

HWY_INLINE F logarithm(const Arguments& x) {
  return where_valid(hn::And(hn::Gt(x.a, splat(1e-37F)), hn::Lt(x.a, splat(1e38F))), hn::Log(kF, x.a), x.a, ::logf);
}
HWY_INLINE F sine(const Arguments& x) {
  return where_valid(hn::Lt(hn::Abs(x.a), splat(8192)), hn::Sin(kF, x.a), x.a, ::sinf);
}
HWY_INLINE F cosine(const Arguments& x) {
  return where_valid(hn::Lt(hn::Abs(x.a), splat(8192)), hn::Cos(kF, x.a), x.a, ::cosf);
}

template <F (*kCombine)(F, F), bool kSquare>
HWY_INLINE F fold_row(const Register& a, int64_t row, int64_t begin, int64_t end, F identity) {
  F parts[4] = {identity, identity, identity, identity};
  for (; begin + 4 * kLanes <= end; begin += 4 * kLanes) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      const F x = load(a.at<float>(row, begin + i * kLanes));
      parts[i] = kCombine(parts[i], kSquare ? x * x : x);
    }
  }
  for (; begin < end; begin += kLanes) {
    const F x = load(a.at<float>(row, begin));
    const auto inside = hn::FirstN(kF, HWY_MIN(end - begin, kLanes));
    parts[0] = kCombine(parts[0], hn::IfThenElse(inside, kSquare ? x * x : x, identity));
  }
  return kCombine(kCombine(parts[0], parts[1]), kCombine(parts[2], parts[3]));
}

// In pieces whose sums are added in float64, so that a long row loses no precision.
template <bool kSquare>
HWY_INLINE double row_sum(const Register& a, int64_t row, int64_t columns) {
  constexpr int64_t kPiece = 256 * kLanes;
  double sum = 0;
  for (int64_t begin = 0; begin < columns; begin += kPiece) {
    sum += hn::ReduceSum(kF, fold_row<plus, kSquare>(a, row, begin, std::min(begin + kPiece, columns), zeros()));
  }
  return sum;
}

HWY_INLINE float row_maximum(const Register& a, int64_t row, int64_t columns) {
  const F lanes = fold_row<larger, false>(a, row, 0, columns, splat(-kInfinity));
  return hn::AllFalse(kF, hn::IsNaN(lanes)) ? hn::ReduceMax(kF, lanes) : std::numeric_limits<float>::quiet_NaN();
}

HWY_INLINE void fill_chunk(const Register& out, int64_t row, float value) {
  for (int i = 0; i < kChunk; i += kLanes) store(splat(value), out.at<float>(row, 0) + i);
}

template <bool kSquare, bool kMean>
void sum_rows(const Block& block) {
  const double divisor = kMean ? static_cast<double>(block.columns) : 1;
  for (int64_t row = 0; row < block.rows; ++row) {
    fill_chunk(block.out, row, static_cast<float>(row_sum<kSquare>(block.a, row, block.columns) / divisor));
  }
}

void maximum_of_rows(const Block& block) {
  for (int64_t row = 0; row < block.rows; ++row) fill_chunk(block.out, row, row_maximum(block.a, row, block.columns));
}

void softmax(const Block& given) {
  const Block block = given;
  for (int64_t row = 0; row < block.rows; ++row) {
    const F top = splat(row_maximum(block.a, row, block.columns));
    float* out = block.out.at<float>(row, 0);
    for (int64_t i = 0; i < block.columns; i += kLanes) {
      store(exp_of_negative(load(block.a.at<float>(row, i)) - top), out + i);
    }
    const F scale = splat(static_cast<float>(1 / row_sum<false>(block.out, row, block.columns)));
    for (int64_t i = 0; i < block.columns; i += kLanes) store(load(out + i) * scale, out + i);
  }
}

}  // namespace

StepFunction find_float_step(Fn fn) {
  switch (fn) {
    case Fn::kNeg: return each<negate>;
    case Fn::kAbs: return each<absolute>;
    case Fn::kFloor: return each<round_down>;
    case Fn::kCeil: return each<round_up>;
    case Fn::kNearest: return each<nearest>;
    case Fn::kSqrt: return each<root>;
    case Fn::kExp: return each<exponential>;
    case Fn::kLog: return each<logarithm>;
    case Fn::kErf: return each<error_function>;
    case Fn::kTanh: return each<hyperbolic_tangent>;
    case Fn::kSigmoid: return each<sigmoid>;
    case Fn::kSin: return each<sine>;
    case Fn::kCos: return each<cosine>;
    case Fn::kRowSum: return sum_rows<false, false>;
    case Fn::kRowMean: return sum_rows<false, true>;
    case Fn::kRowMax: return maximum_of_rows;
    case Fn::kSoftmax: return softmax;
    case Fn::kAdd: return each<add>;
    case Fn::kSub: return each<subtract>;
    case Fn::kMul: return each<multiply>;
    case Fn::kDiv: return each<divide>;
    case Fn::kMin: return each<minimum>;
    case Fn::kMax: return each<maximum>;
    default: return nullptr;
  }
}

StepFunction find_form_step(Form form) {
  switch (form) {
    case Form::kMulAdd: return each<multiply_add>;
    case Form::kClamp: return each<clamped>;
    case Form::kErfGate: return each<erf_gate>;
    case Form::kTanhGate: return each<tanh_gate>;
    case Form::kSigmoidGate: return each<sigmoid_gate>;
    case Form::kRowMeanSquare: return sum_rows<true, true>;
    default: return nullptr;
  }
}

}  // namespace omnifer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace omnifer::cpu {

HWY_EXPORT(find_float_step);
HWY_EXPORT(find_form_step);
StepFunction float_step(Fn fn) { return HWY_DYNAMIC_DISPATCH(find_float_step)(fn); }
StepFunction form_step(Form form) { return HWY_DYNAMIC_DISPATCH(find_form_step)(form); }

}  // namespace omnifer::cpu
#endif
