// Attention in float32 or float64 for any sizes. A block takes one query and up to kLanes * kWidth columns of the
// values (the grid's y numbers these), and goes through the keys that it sees with a running softmax. In each round
// every thread scores one key; then kLanes threads at a time add up a share of the values.
#include "attention_exact.cuh"

KERNEL(kMostThreads) omnifer_attention_plain(PARAMS) {
  begin();
  const auto q = queries(p);
  const auto v = values(p);
  const u32 query = blockIdx.x % u32(q.size[2]);
  const u32 head = blockIdx.x / u32(q.size[2]) % u32(q.size[1]);
  const u32 sequence = blockIdx.x / u32(q.size[2]) / u32(q.size[1]);
  const u32 group = head / (u32(q.size[1]) / u32(v.size[1]));
  const int threads = blockDim.x;
  const int shares = threads / kLanes;
  const int share = threadIdx.x / kLanes;
  const i64 column = (blockIdx.y * kLanes + threadIdx.x % kLanes) * kWidth;
  const i64 read_column = min(column, v.size[3] - kWidth) * v.stride[3];
  const auto load_value = [&](int key) {
    return ValueRun::load(key_line(p, v, sequence, group, key) + read_column, v.stride[3]);
  };
  const Sight sight(p, sequence);

  __shared__ Real weights[kMostThreads];
  Real sums[kWidth] = {};
  Real largest = kHasSinks ? sink_of(p, head) : -infinity();
  Real total = threadIdx.x == 0 && largest != -infinity() ? exp(largest - largest) : 0;
  const int end = kOuterBiased ? sight.length : sight.end(query);
  for (int first = kOuterBiased ? 0 : sight.first(query); first < end; first += threads) {
    const int count = min(threads, end - first);
    // The first values are under way while the scores are computed.
    constexpr int kEarly = kLanes < 8 ? kLanes : 8;
    ValueRun early[kEarly];
    UNROLL for (int j = 0; j < kEarly; ++j) early[j] = load_value(first + min(share + j * shares, count - 1));
    const Real score =
        threadIdx.x < count ? exact_score(p, sight, sequence, head, group, query, first + threadIdx.x) : -infinity();
    const Real top = fmax(largest, fold_lanes<Most>(score, threads));
    const Real shift = top == -infinity() ? 0 : top;
    const Real decay = exp(largest - shift);
    const Real weight = exp(score - shift);
    largest = top;
    total = total * decay + weight;
    weights[threadIdx.x] = weight;
    __syncthreads();
    UNROLL for (int i = 0; i < kWidth; ++i) sums[i] *= decay;
    const auto add = [&](const ValueRun& run, int key) {
      UNROLL for (int i = 0; i < kWidth; ++i) sums[i] += weights[key] * widen(run[i]);
    };
    UNROLL for (int j = 0; j < kEarly; ++j) {
      if (share + j * shares < count) add(early[j], share + j * shares);
    }
#pragma unroll 4
    for (int key = share + kEarly * shares; key < count; key += shares) add(load_value(first + key), key);
    __syncthreads();
  }

  __shared__ Real of_warp[kMostThreads / 32][kLanes * kWidth];
  UNROLL for (int i = 0; i < kWidth; ++i) {
    UNROLL for (int step = 16; step >= kLanes; step /= 2) sums[i] += __shfl_xor_sync(~0u, sums[i], step);
    if (threadIdx.x % 32 < kLanes) of_warp[threadIdx.x / 32][threadIdx.x % 32 * kWidth + i] = sums[i];
  }
  total = fold_lanes<Add>(total, threads);
  __syncthreads();
  const bool zeros = total == 0 && (kZeroMaskedRows || key_count(p) == 0);
  for (int i = threadIdx.x; i < kLanes * kWidth; i += threads) {
    Real sum = 0;
    for (int warp = 0; warp < threads / 32; ++warp) sum += of_warp[warp][i];
    const i64 at = i64(blockIdx.y) * kLanes * kWidth + i;
    if (at < v.size[3]) line(out(p), sequence, head, query)[at] = narrow<Out>(zeros ? Real(0) : sum / total);
  }
}
