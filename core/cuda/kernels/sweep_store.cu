// The sweep that computes the result.
#include "sweep.cuh"

KERNEL(kThreads) omnifer_sweep_store(PARAMS) {
  let_next_start();
  const Share share(p);
  await_previous();
  store_lines(p, share, [&](i64 line) { return storing::fetch(p, Line{share.block, line}, share.column); });
}
