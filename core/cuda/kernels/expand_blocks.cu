// Expands weights in blocks to the lines that the other products read. A warp takes one chunk of one tile.
#include "blocks.cuh"

KERNEL(256) omnifer_expand_blocks(PARAMS) {
  let_next_start();
  const u64 warp = global_thread() / 32;
  const u32 tile = warp / u32(p.weight.chunks);
  const u32 chunk = warp % u32(p.weight.chunks);
  Fields fields;
  fields.load(p.weight, {p.weight, u32(p.first_tile) + min(tile, u32(p.tiles) - 1)}, chunk);
  await_previous();
  if (tile >= p.tiles) return;
  UNROLL for (int step = 0; step < kChunkSteps; ++step) {
    const u32 k = ((chunk * kChunkSteps + step) * 4 + threadIdx.x % 4) * kRun;
    if (k >= p.weight.k) break;
    UNROLL for (int half = 0; half < 2; ++half) {
      float values[kRun];
      UNROLL for (int i = 0; i < kRun; ++i) values[i] = fields.centred(step, half, i) * fields.scale(step, half);
      store(address<Element>(p.lines) + (tile * 16 + half * 8 + threadIdx.x % 32 / 4) * p.weight.k + k, values);
    }
  }
}
