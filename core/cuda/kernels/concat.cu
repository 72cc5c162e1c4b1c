// Joins a few inputs, one for each y of the grid.

KERNEL(256) omnifer_concat(PARAMS) {
  begin();
  move_parts(p, blockIdx.y);
}
