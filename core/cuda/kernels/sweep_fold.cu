// The sweep that gathers a statistic. It starts at the end, which the kernel before it left in the L2 cache, and so
// leaves the start there for the next sweep.
#include "sweep.cuh"

KERNEL(kThreads) omnifer_sweep_fold(PARAMS) {
  let_next_start();
  const Share share(p);
  await_previous();
  fold_columns<Op>(p, share, [&](i64 line) {
    return folding::fetch(p, Line{share.block, p.lines - 1 - line}, share.column);
  });
}
