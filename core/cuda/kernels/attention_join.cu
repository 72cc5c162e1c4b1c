// Joins what attention_tiled.cu made of up to 32 parts of the keys. A block takes one query.
#include "attention_scores.cuh"

KERNEL(128) omnifer_attention_join(PARAMS) {
  begin();
  const auto q = queries(p);
  const int width = values(p).size[3];
  const int parts = p.key_parts;
  const int lane = threadIdx.x % 32;
  const float* rows = address<float>(p.partial) + u64(blockIdx.x) * parts * (width + 2);
  const float* own = rows + min(lane, parts - 1) * (width + 2) + width;
  const float own_total = lane < parts ? own[1] : 0;
  const float weight = weight_of(own[0], fold_lanes<Most>(own[0], 32));
  const float total = fold_lanes<Add>(weight * own_total, 32);
  const u32 head = blockIdx.x / u32(q.size[2]);
  Out* to = line(out(p), head / u32(q.size[1]), head % u32(q.size[1]), blockIdx.x % u32(q.size[2]));
  for (int first = 0; first < width; first += blockDim.x) {
    const int column = min(first + threadIdx.x, width - 1);
    float sum = 0;
#pragma unroll 8
    for (int part = 0; part < parts; ++part) sum += __shfl_sync(~0u, weight, part) * rows[part * (width + 2) + column];
    if (first + threadIdx.x < width) to[column] = narrow<Out>(total == 0 && kZeroMaskedRows ? 0 : sum / total);
  }
}
