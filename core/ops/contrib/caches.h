// GroupQueryAttention's special caches: those that hold only a window, and those that are quantised.
#pragma once

#include "ops/op.h"

namespace omnifer::ops {

// A cache of `capacity` rows, whose oldest go in bulk once it is full, so that `window` of them always stay.
struct WindowedCache {
  // How many of a sequence's first `lengths` tokens have gone.
  Value evicted(const Value& lengths) const;
  // The cache after a step. `staged` has the rows from before it and then the new ones, and `shift`, [batch, 1], of
  // them go.
  Value kept(const Value& staged, const Value& shift) const;

  Dim capacity;
  int64_t window = 0;
};

// How keys or values are stored. Without a scale they are as they come.
struct CacheCoding {
  // For the cache that is the input `past`, with the attribute `kind` and the input `scale`. `rows` are the new ones.
  static CacheCoding of(Op& op, int past, const char* kind, int scale, const Value& rows);

  Value encode(const Value& rows) const;
  Value decode(const Value& cache) const;

  Value scale;  // broadcasts to [batch, heads, length, size]
  DType stored = DType::kUndefined;
  DType real = DType::kUndefined;
  bool has_nibbles = false;  // two to a byte, the first in its low half, each 8 above its value
};

}  // namespace omnifer::ops
