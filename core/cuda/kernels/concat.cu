// Joins some inputs, one for each y of the grid.

KERNEL(1024) omnifer_concat(PARAMS) {
  let_next_start();
  move_parts(p, blockIdx.y);
}
