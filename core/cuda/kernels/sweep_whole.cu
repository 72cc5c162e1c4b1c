// All of a row map with one fold, in one launch. A tile holds whole rows, and its parts are a cluster. Each of them makes
// the tile's statistics, and so they write the same numbers to the same places.
#include "statistic.cuh"
#include "sweep.cuh"

DEVICE void await_parts() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
#else
  __syncthreads();
#endif
}

KERNEL(kThreads) omnifer_sweep_whole(PARAMS) {
  let_next_start();
  const Share share(p);
  const u32 lanes = p.join_lanes;
  const u64 first_row = u64(share.block * p.columns + share.first_column) / u64(p.run);
  const u32 rows = u32(share.end_column - share.first_column) / u32(p.run);
  await_previous();
  fold_columns<Op>(p, share, [&](i64 line) { return folding::fetch(p, Line{share.block, line}, share.column); });
  __syncwarp();
  await_parts();
  for (u32 first = 0; first < rows; first += kThreads / lanes) {
    const u32 row = first + threadIdx.x / lanes;
    Joiner{p, lanes, first_row + row}.join(row < rows);
  }
  __syncthreads();
  store_lines(p, share, [&](i64 line) { return storing::fetch(p, Line{share.block, line}, share.column); });
}
