// Arithmetic on sizes, which fails rather than overflows.
#pragma once

#include <cstdint>
#include <vector>

namespace omnifer {

using Ints = std::vector<int64_t>;

// The most axes that a model's tensor may have. A primitive's operand may have twice as many.
constexpr int kMaxRank = 16;

[[noreturn]] void fail_overflow();

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail_overflow();
  return sum;
}

inline int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail_overflow();
  return product;
}

// For a >= 0 and b > 0.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }
inline int64_t round_up(int64_t a, int64_t b) { return checked_mul(ceil_div(a, b), b); }

// Fails on a negative size.
int64_t count_of(const Ints& shape);
Ints dense_strides(const Ints& shape);
// Whether the strides are row-major, leaving aside axes of size 1. Anything empty is dense.
bool is_dense(const Ints& shape, const Ints& strides);

}  // namespace omnifer
