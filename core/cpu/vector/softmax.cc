// The inner kernels of attention, other than its two products.
#include "cpu/softmax.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/softmax.cc"
#include <hwy/foreach_target.h>
// Only after foreach_target.h:
#include "cpu/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace omnifer::cpu::HWY_NAMESPACE {
namespace {

// Scales and masks in place, with -inf in the last vector's spare lanes, and gives the maximum. That need not notice a
// NaN, which reaches the total anyway.
template <bool kMasked>
HWY_INLINE float mask_row(float* scores, const float* mask, int64_t keys, F scale) {
  F top = splat(-kInfinity);
  int64_t i = 0;
  for (; i + kLanes <= keys; i += kLanes) {
    const F x = kMasked ? hn::MulAdd(load(scores + i), scale, load(mask + i)) : load(scores + i) * scale;
    store(x, scores + i);
    top = hn::Max(top, x);
  }
  if (i < keys) {
    const F sum = hn::MulAdd(load(scores + i), scale, kMasked ? load_some(mask + i, keys - i) : zeros());
    const F x = hn::IfThenElse(hn::FirstN(kF, keys - i), sum, splat(-kInfinity));
    store(x, scores + i);
    top = hn::Max(top, x);
  }
  return hn::ReduceMax(kF, top);
}

}  // namespace

// In two passes over all rows, so that one row's reduction does not hold up the next.
void run_weigh_scores(const ScoreRows& given) {
  const ScoreRows in = given;
  for (int64_t row = 0; row < in.rows; ++row) {
    float* scores = in.scores + row * in.score_stride;
    RunningSoftmax& running = in.running[row];
    const float top = in.mask == nullptr
                          ? mask_row<false>(scores, nullptr, in.keys, splat(in.scale))
                          : mask_row<true>(scores, in.mask + row * in.mask_stride, in.keys, splat(in.scale));
    if (in.sums == nullptr) {
      running = {top, 0};
    } else if (top > running.top) {
      const F fade = exp_of_negative(splat(running.top - top));
      running = {top, running.total * hn::GetLane(fade)};
      float* sums = in.sums + row * in.sum_stride;
      for (int64_t i = 0; i < in.sum_stride; i += kLanes) store(load(sums + i) * fade, sums + i);
    }
  }
  for (int64_t row = 0; row < in.rows; ++row) {
    float* scores = in.scores + row * in.score_stride;
    RunningSoftmax& running = in.running[row];
    const F top = splat(running.top == -kInfinity ? 0 : running.top);
    F total = zeros();
    for (int64_t i = 0; i < in.keys; i += kLanes) {
      const F weight = exp_of_negative(load(scores + i) - top);
      store(weight, scores + i);
      total += weight;
    }
    running.total += hn::ReduceSum(kF, total);
  }
}

void run_divide_row(const float* sums, float total, int64_t count, float* to) {
  const F scale = splat(1 / total);
  for (int64_t i = 0; i < count; i += kLanes) store_some(load(sums + i) * scale, to + i, count - i);
}

void run_dot_keys(const float* query, const float* keys, int64_t stride, int64_t count, int64_t depth, float* scores) {
  for (int64_t key = 0; key < count; ++key, keys += stride) {
    F sum = zeros();
    int64_t i = 0;
    for (; i + kLanes <= depth; i += kLanes) sum = hn::MulAdd(load(query + i), load(keys + i), sum);
    if (i < depth) sum = hn::MulAdd(load_some(query + i, depth - i), load_some(keys + i, depth - i), sum);
    scores[key] = hn::ReduceSum(kF, sum);
  }
}

}  // namespace omnifer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace omnifer::cpu {

HWY_EXPORT(run_weigh_scores);
HWY_EXPORT(run_divide_row);
HWY_EXPORT(run_dot_keys);

void weigh_scores(const ScoreRows& rows) { HWY_DYNAMIC_DISPATCH(run_weigh_scores)(rows); }
void divide_row(const float* sums, float total, int64_t count, float* to) {
  HWY_DYNAMIC_DISPATCH(run_divide_row)(sums, total, count, to);
}
void dot_keys(const float* query, const float* keys, int64_t stride, int64_t count, int64_t depth, float* scores) {
  HWY_DYNAMIC_DISPATCH(run_dot_keys)(query, keys, stride, count, depth, scores);
}

}  // namespace omnifer::cpu
#endif
