// Gathering a normalisation's statistics in the epilogue before it, as neighbours_arguments.cuh lays them out. They are
// those of the stored numbers, which have at most 11 digits, so float32 loses nothing that matters to their variance.
#pragma once
#include "neighbours_arguments.cuh"

// Of one lane's eight columns, in runs of kTallied. The warp's eight lanes that have the same columns join theirs.
struct OctetTally {
  static constexpr int kRun = kTallied > 0 ? kTallied : 8;

  float pairs[8 / kRun][2] = {};

  DEVICE void add(int column, float x) {
    pairs[column / kRun][0] += x;
    pairs[column / kRun][1] += x * x;
  }

  // `slab` counts over all items, and `columns` is those of the whole output.
  DEVICE void save(const Tallies& to, u32 slab, u32 column, u32 end, u32 columns) {
    bool is_own = true;
    // While there are several runs, two lanes each take half of them.
    UNROLL for (int turn = 0; turn < 3; ++turn) {
      const int half = 4 / kRun >> turn;
      const bool is_upper = (threadIdx.x & 4 << turn) != 0;
      UNROLL for (int i = 0; i < 2 * max(half, 1); ++i) {
        float& low = pairs[i / 2][i % 2];
        const float high = pairs[i / 2 + half][i % 2];
        low = (is_upper ? high : low) + __shfl_xor_sync(~0u, is_upper ? low : high, 4 << turn);
      }
      if (is_upper) column += half * kRun;
      is_own = is_own && (half > 0 || !is_upper);
    }
    if (!is_own || column >= end) return;
    const u32 slabs = to.slabs;
    const u64 run = u64(slab / slabs) * (columns / kRun) + column / kRun;
    store(address<float>(to.sums) + ((run * slabs + slab % slabs) * 4 + threadIdx.x / 32 % 4) * 2, pairs[0]);
  }
};
