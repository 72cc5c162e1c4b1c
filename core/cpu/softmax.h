// The inner kernels of attention, other than its two products.
#pragma once

#include <cstdint>

namespace omnifer::cpu {

// A softmax under way over one row's keys.
struct RunningSoftmax {
  float top;    // the highest score so far
  float total;  // of exp(score - top)
};

// Some rows of scores for the next keys. The rows of `scores` and `sums` are padded.
struct ScoreRows {
  float* scores = nullptr;
  int64_t score_stride = 0;
  int64_t rows = 0;
  int64_t keys = 0;
  float scale = 1;
  const float* mask = nullptr;
  int64_t mask_stride = 0;
  RunningSoftmax* running = nullptr;
  float* sums = nullptr;  // the weighted values so far, or null for the first keys
  int64_t sum_stride = 0;
};

// Turns scores into exp(score * scale + mask - top), and brings what earlier keys gave to the new top.
void weigh_scores(const ScoreRows& rows);

// to = sums / total, for `count` elements.
void divide_row(const float* sums, float total, int64_t count, float* to);

// Keys or values that are read in place.
struct Rows {
  const float* data = nullptr;
  int64_t stride = 0;
  int64_t count = 0;
  int64_t width = 0;
};

// The products of one query with the keys. It fetches the values meanwhile.
void dot_keys(const float* query, const Rows& keys, const Rows& values, float* scores);
// Adds the values times their weights to a padded row of sums.
void add_weighted(const float* weights, const Rows& values, float* sums);

}  // namespace omnifer::cpu
