// From a product to a weight, as the attention kernels on tensor cores do it. Four neighbouring lanes share a query.
#pragma once
#include "attention.cuh"

using Bias = decltype(bias(*static_cast<Params*>(nullptr)))::Type;

// Scores count in powers of two where that is free. A huge bias could overflow on the way.
constexpr float kLog2E = 1.44269504f;
constexpr bool kNaturalScores = kBiased || kOuterBiased || kCapped || kHasSinks;
constexpr float kSwallowing = -1e30f;  // as in graph/attention.h
constexpr float kNegligible = 200;     // a score this far below the highest has the weight zero

template <class Op>
DEVICE float fold_quad(float x) {
  x = Op::join(x, __shfl_xor_sync(~0u, x, 1));
  return Op::join(x, __shfl_xor_sync(~0u, x, 2));
}

DEVICE float score_of(float product, float bias) {
  if (!kNaturalScores) return product * (scale() * kLog2E);
  const float scaled = kCapped ? soft_cap() * quick::tanh(product * (scale() / soft_cap())) : product * scale();
  return kBiased || kOuterBiased ? biased(scaled, bias) : scaled;
}

DEVICE float weight_of(float score, float top) {
  return quick::power_of_two((score - (top == -infinity() ? 0 : top)) * (kNaturalScores ? kLog2E : 1));
}

// No key that has this bias gets a higher score.
DEVICE float highest_score(float bias) {
  return bias == -infinity() ? fill() : bias <= kSwallowing ? bias / 2 : infinity();
}

// The same for all of a head's keys under the outer bias. A whole warp calls it.
DEVICE float highest_outer_score(P p, u32 sequence, u32 head, int length) {
  float highest = -infinity();
  const int count = outer_bias(p).stride[2] == 0 ? 1 : length;
  for (int key = threadIdx.x % 32; key < count; key += 32) {
    highest = fmaxf(highest, highest_score(outer_bias_at(p, sequence, head, key)));
  }
  return fold_lanes<Most>(highest, 32);
}
