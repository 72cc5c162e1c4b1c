// One part of a concatenation: a thread moves a run of kWidth elements.
#pragma once
#include "common.cuh"

// `part_row` and `output_row` count the elements from the joined axis on. `to` is the part's place in the first row.
template <class Run, int kWidth, class V, class T>
DEVICE void move_part(const V& from, T* to, u64 outer, u64 part_row, u64 output_row) {
  const u64 at = global_thread() * kWidth;
  if (at >= outer * part_row) return await_previous();
  const u64 columns = from.size[V::kRank - 1];
  const T* source = element(from, at / columns, at % columns);
  to += at / part_row * output_row + at % part_row;
  // What was written long ago, as a key-value cache was, has left the L2 cache.
  prefetch(source);
  await_previous();
  const Run run = Run::load(source, from.stride[V::kRank - 1]);
  T values[kWidth];
  UNROLL for (int i = 0; i < kWidth; ++i) values[i] = run[i];
  store(to, values);
}
