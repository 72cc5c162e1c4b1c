// Exact sums from Arithmetic::kClippedBytes. Only a pair of left bytes whose sum is large can saturate. Such pairs are
// rare after a ReLU, and what each of them lost is then added back. Where they are common, both sides are widened.
#pragma once

#include <span>

#include "cpu/tile.h"

namespace omnifer::cpu {

// A word of a strip's left side that has such a pair.
struct Risk {
  int32_t row;
  int32_t k;  // the panel's row
  int32_t word;
};

// Mending one risk costs about as much as widening this many words does.
constexpr int64_t kWordsPerRisk = 24;
// Room for the risks of a left side, whose rows have `depth` words in all.
constexpr int64_t most_risks(int64_t rows, int64_t depth) { return (rows + 8) * depth / kWordsPerRisk + depth + 1; }

struct Saturation {
  // The largest magnitude among the signed bytes of `count` words, which are whole vectors.
  int (*largest)(const float* words, int64_t count);
  // Lists the words with a pair whose sum is over `limit`, and gives their number; or -1 if they are common.
  int64_t (*find)(const Strip& strip, int limit, Risk* risks);
  // After the strip has run.
  void (*mend)(const Strip& strip, std::span<const Risk> risks);
  // For Arithmetic::kShorts, at twice the depth: first each word's even bytes, and then its odd ones. The left side's
  // two halves are written apart, and in whole vectors, so each needs room for one more.
  void (*widen_left)(const Strip& strip, float* even, float* odd);
  void (*widen_panel)(const Strip& strip, float* to);
};

Saturation saturation();

}  // namespace omnifer::cpu
