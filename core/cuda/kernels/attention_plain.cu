// Attention in float32 for any sizes. A block takes one query and up to
// kLanes * kWidth columns of the values (the grid's y numbers these), and goes through the keys with a running softmax.
// In each round every thread scores one key; then kLanes threads at a time add up a share of the values.

template <class V>
DEVICE auto* line(const V& view, u32 item, u32 head, i64 position) {
  return view.data + item * view.stride[0] + head * view.stride[1] + position * view.stride[2];
}

KERNEL(kMostThreads) omnifer_attention_plain(PARAMS) {
  begin();
  const auto q = queries(p);
  const auto k = keys(p);
  const auto v = values(p);
  const auto bias = mask(p);
  const auto to = out(p);
  const u32 query = blockIdx.x % u32(q.size[2]);
  const u32 head = blockIdx.x / u32(q.size[2]) % u32(q.size[1]);
  const u32 item = blockIdx.x / u32(q.size[2]) / u32(q.size[1]);
  const u32 group = head / (u32(q.size[1]) / u32(k.size[1]));
  const int threads = blockDim.x;
  const int shares = threads / kLanes;
  const int share = threadIdx.x / kLanes;
  const i64 column = (blockIdx.y * kLanes + threadIdx.x % kLanes) * kWidth;
  const i64 read_column = min(column, v.size[3] - kWidth) * v.stride[3];

  __shared__ float weights[kMostThreads];
  float sums[kWidth] = {};
  float largest = -infinity();
  float total = 0;
  for (i64 first = 0; first < k.size[2]; first += threads) {
    const int count = min(i64(threads), k.size[2] - first);
    // The first values are under way while the scores are computed.
    constexpr int kEarly = kLanes < 8 ? kLanes : 8;
    ValueRun early[kEarly];
    UNROLL for (int j = 0; j < kEarly; ++j) {
      early[j] =
          ValueRun::load(line(v, item, group, first + min(share + j * shares, count - 1)) + read_column, v.stride[3]);
    }
    float score = -infinity();
    if (threadIdx.x < count) {
      const i64 key = first + threadIdx.x;
      const float masking = kMasked ? widen(line(bias, item, head, query)[key * bias.stride[3]]) : 0;
      float dot = 0;
#pragma unroll 8
      for (i64 d = 0; d < q.size[3]; d += kDepthWidth) {
        const auto a = QueryRun::load(line(q, item, head, query) + d * q.stride[3], q.stride[3]);
        const auto b = KeyRun::load(line(k, item, group, key) + d * k.stride[3], k.stride[3]);
        UNROLL for (int i = 0; i < kDepthWidth; ++i) dot += widen(a[i]) * widen(b[i]);
      }
      score = dot * scale() + masking;
    }
    const float top = fmaxf(largest, fold_lanes<Most>(score, threads));
    const float shift = top == -infinity() ? 0 : top;
    const float decay = expf(largest - shift);
    const float weight = expf(score - shift);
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
    for (int key = share + kEarly * shares; key < count; key += shares) {
      add(ValueRun::load(line(v, item, group, first + key) + read_column, v.stride[3]), key);
    }
    __syncthreads();
  }

  __shared__ float of_warp[kMostThreads / 32][kLanes * kWidth];
  UNROLL for (int i = 0; i < kWidth; ++i) {
    UNROLL for (int step = 16; step >= kLanes; step /= 2) sums[i] += __shfl_xor_sync(~0u, sums[i], step);
    if (threadIdx.x % 32 < kLanes) of_warp[threadIdx.x / 32][threadIdx.x % 32 * kWidth + i] = sums[i];
  }
  total = fold_lanes<Add>(total, threads);
  __syncthreads();
  const bool zeros = total == 0 && (kZeroMaskedRows || k.size[2] == 0);
  for (int i = threadIdx.x; i < kLanes * kWidth; i += threads) {
    float sum = 0;
    for (int warp = 0; warp < threads / 32; ++warp) sum += of_warp[warp][i];
    const i64 at = i64(blockIdx.y) * kLanes * kWidth + i;
    if (at < v.size[3]) line(to, item, head, query)[at] = narrow<Out>(zeros ? 0 : sum / total);
  }
}
