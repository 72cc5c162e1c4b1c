// The step between two sweeps.
#include "statistic.cuh"

KERNEL(kThreads) omnifer_sweep_join(PARAMS) {
  let_next_start();
  const Joiner joiner{p, u32(p.join_lanes), global_thread() / u32(p.join_lanes)};
  const bool present = joiner.row * p.run < p.blocks * p.columns;
  await_previous();
  joiner.join(present);
}
