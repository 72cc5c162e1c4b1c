// Attention on tensor cores, with a running softmax. A block takes 64 queries of one head, 16 for each warp, and goes
// through the keys and values 64 at a time, double-buffered in shared memory. Lines there are padded by 16 bytes
// against bank conflicts. Keys and values lie in `shuffled` order, so that a lane's mask elements are neighbours.

using Element = decltype(queries(*static_cast<Params*>(nullptr)))::Type;
constexpr int kChunk = 16 / sizeof(Element);
constexpr int kDepthSteps = (kDepth + 2 * kChunk - 1) / (2 * kChunk);  // of 32 bytes
constexpr int kValueBlocks = (kValueWidth + 15) / 16 * 2;              // of 8 columns
constexpr int kKeyPitch = kDepthSteps * 32 + 16;
constexpr int kValuePitch = kValueBlocks * 8 * sizeof(Element) + 16;
constexpr int kStageBytes = 64 * (kKeyPitch + kValuePitch);

// 64 lines from `first` on, with zeros beyond the view's ends. If kWhole, chunks are aligned runs in memory.
template <int kPitch, int kColumns, bool kWhole, bool kShuffle, class V>
DEVICE void load_lines(char* to, const V& view, u32 item, u32 head, int first) {
  constexpr int kChunks = kPitch / 16 - 1;
  const Element* lines = view.data + item * view.stride[0] + head * view.stride[1];
#pragma unroll(kWhole ? kChunks / 2 : 1)
  for (int i = 0; i < kChunks / 2; ++i) {
    const int line = (threadIdx.x + 128 * i) / kChunks;
    const int column = (threadIdx.x + 128 * i) % kChunks * kChunk;
    const int source = first + (kShuffle ? shuffled(line) : line);
    const bool present = source < int(view.size[2]) && column < kColumns;
    const Element* from = lines + (present ? source * view.stride[2] + column * view.stride[3] : 0);
    Element* chunk = reinterpret_cast<Element*>(to + line * kPitch) + column;
    if constexpr (kWhole) {
      copy_async(shared_address(chunk), from, present);
    } else {
      UNROLL for (int e = 0; e < kChunk; ++e) chunk[e] =
          present && column + e < kColumns ? from[e * view.stride[3]] : Element();
    }
  }
}

// The mask of one query at eight neighbouring keys; zeros beyond the last key.
template <class T>
DEVICE Pack<T, 8> load_mask(const T* row, i64 stride, int key, int count, bool whole) {
  Pack<T, 8> pack = {};
  if (whole) {
    if (key < count) pack = Pack<T, 8>::load(row + key);
  } else {
    UNROLL for (int i = 0; i < 8; ++i) pack.set(i, key + i < count ? row[(key + i) * stride] : T());
  }
  return pack;
}

DEVICE void add_values(float (&sums)[kValueBlocks][4], const float (&weights)[32], const char* values) {
  const int lane = threadIdx.x % 32;
  if constexpr (kSame<Element, float>) {
    // A lane's weights for keys 2t and 2t + 1 stand in the product's places t and t + 4.
    UNROLL for (int step = 0; step < 8; ++step) {
      u32 a[4];
      UNROLL for (int i = 0; i < 4; ++i) a[i] = to_tf32(__float_as_uint(weights[4 * step + i % 2 * 2 + i / 2]));
      const u32* pair = reinterpret_cast<const u32*>(values + (8 * step + lane % 4 * 2) * kValuePitch) + lane / 4;
      UNROLL for (int block = 0; block < kValueBlocks; ++block) {
        multiply_add<Element>(sums[block], a, to_tf32(pair[8 * block]), to_tf32(pair[8 * block + kValuePitch / 4]));
      }
    }
  } else {
    UNROLL for (int step = 0; step < 4; ++step) {
      u32 a[4];
      UNROLL for (int i = 0; i < 4; ++i) a[i] =
          narrow_pair<Element>(weights[8 * step + 2 * i], weights[8 * step + 2 * i + 1]);
      UNROLL for (int block = 0; block < kValueBlocks; block += 2) {
        u32 b[4];
        load_matrices_transposed(
            b, shared_address(values) + (16 * step + lane % 16) * kValuePitch + (block + lane / 16) * 16);
        multiply_add<Element>(sums[block], a, b[0], b[1]);
        multiply_add<Element>(sums[block + 1], a, b[2], b[3]);
      }
    }
  }
}

template <class Op>
DEVICE float fold_quad(float x) {
  x = Op::join(x, __shfl_xor_sync(~0u, x, 1));
  return Op::join(x, __shfl_xor_sync(~0u, x, 2));
}

KERNEL(128) omnifer_attention_tiled(PARAMS) {
  let_next_start();
  const auto q = queries(p);
  const auto bias = mask(p);
  const auto to = out(p);
  using Mask = decltype(bias)::Type;
  const int query_count = q.size[2];
  const int key_count = keys(p).size[2];
  const u32 tiles = (query_count + 63) / 64;
  const u32 head = blockIdx.x / tiles % u32(q.size[1]);
  const u32 item = blockIdx.x / tiles / u32(q.size[1]);
  const u32 group = head / (u32(q.size[1]) / u32(keys(p).size[1]));
  const int lane = threadIdx.x % 32;
  const int warp = threadIdx.x / 32;
  const int first_query = blockIdx.x % tiles * 64 + warp * 16;
  char* const stages = shared_memory + 64 * kKeyPitch;
  const auto load_stage = [&](int first) {
    if (first < key_count) {
      char* stage = stages + first / 64 % 2 * kStageBytes;
      load_lines<kKeyPitch, kDepth, kKeysWhole, true>(stage, keys(p), item, group, first);
      load_lines<kValuePitch, kValueWidth, kValuesWhole, true>(stage + 64 * kKeyPitch, values(p), item, group, first);
    }
    commit_copies();
  };
  const Mask* mask_rows[2];
  UNROLL for (int half = 0; half < 2; ++half) {
    const int query = min(first_query + lane / 4 + 8 * half, query_count - 1);
    mask_rows[half] = bias.data + item * bias.stride[0] + head * bias.stride[1] + query * bias.stride[2];
  }
  const bool mask_whole = bias.stride[3] == 1 && key_count % 8 == 0 &&
                          (reinterpret_cast<u64>(mask_rows[0]) | reinterpret_cast<u64>(mask_rows[1])) % 16 == 0;
  await_previous();
  load_lines<kKeyPitch, kDepth, kQueriesWhole, false>(shared_memory, q, item, head, blockIdx.x % tiles * 64);
  load_stage(0);

  float sums[kValueBlocks][4] = {};
  float largest[2] = {-infinity(), -infinity()};
  float total[2] = {};
  for (int first = 0; first < key_count; first += 64) {
    load_stage(first + 64);
    Pack<Mask, 8> masks[2][2] = {};
    if constexpr (kMasked) {
      UNROLL for (int i = 0; i < 4; ++i) {
        masks[i / 2][i % 2] =
            load_mask(mask_rows[i % 2], bias.stride[3], first + i / 2 * 32 + lane % 4 * 8, key_count, mask_whole);
      }
    }
    await_copies<1>();
    __syncthreads();
    if (first_query < query_count) {
      const char* stage = stages + first / 64 % 2 * kStageBytes;
      float scores[32] = {};
      UNROLL for (int step = 0; step < kDepthSteps; ++step) {
        u32 a[4];
        load_matrices<Element>(
            a, shared_address(shared_memory) + (warp * 16 + lane % 16) * kKeyPitch + step * 32 + lane / 16 * 16);
        UNROLL for (int pair = 0; pair < 4; ++pair) {
          u32 b[4];
          const int line = pair * 16 + lane / 16 * 8 + lane % 8;
          load_matrices<Element>(b, shared_address(stage) + line * kKeyPitch + step * 32 + lane / 8 % 2 * 16);
          multiply_add<Element>(scores + 8 * pair, a, b[0], b[1]);
          multiply_add<Element>(scores + 8 * pair + 4, a, b[2], b[3]);
        }
      }

      UNROLL for (int half = 0; half < 2; ++half) {
        float top = largest[half];
        UNROLL for (int i = 0; i < 16; ++i) {
          float& score = scores[i / 8 * 16 + sum_of(half, i % 8)];
          score = kMasked ? fmaf(score, scale(), widen(masks[i / 8][half][i % 8])) : score * scale();
          if (i / 8 * 32 + i % 8 >= key_count - first - lane % 4 * 8) score = -infinity();
          top = fmaxf(top, score);
        }
        top = fold_quad<Most>(top);
        const float shift = top == -infinity() ? 0 : top;
        const float decay = quick::exp(largest[half] - shift);
        largest[half] = top;
        total[half] *= decay;
        UNROLL for (int i = 0; i < 16; ++i) {
          float& score = scores[i / 8 * 16 + sum_of(half, i % 8)];
          score = quick::exp(score - shift);
          total[half] += score;
        }
        UNROLL for (int i = 0; i < 2 * kValueBlocks; ++i) sums[i / 2][2 * half + i % 2] *= decay;
      }
      add_values(sums, scores, stage + 64 * kKeyPitch);
    }
    __syncthreads();
  }
  await_copies<0>();

  // Through the stages' memory, so that a lane stores kWidth neighbours.
  constexpr int kPitch = kValueBlocks * 8 + 8;
  float* const rows = reinterpret_cast<float*>(stages) + warp * 16 * kPitch;
  UNROLL for (int half = 0; half < 2; ++half) {
    const float sum = fold_quad<Add>(total[half]);
    const bool zeros = sum == 0 && (kZeroMaskedRows || key_count == 0);
    const float factor = quick::reciprocal(sum);
    UNROLL for (int block = 0; block < kValueBlocks; ++block) {
      const float pair[2] = {zeros ? 0 : sums[block][2 * half] * factor,
                             zeros ? 0 : sums[block][2 * half + 1] * factor};
      store(rows + (lane / 4 + 8 * half) * kPitch + block * 8 + lane % 4 * 2, pair);
    }
  }
  __syncwarp();
  constexpr int kRuns = kValueWidth / kWidth;
#pragma unroll 4
  for (int i = lane; i < 16 * kRuns; i += 32) {
    const auto run = Pack<float, kWidth>::load(rows + i / kRuns * kPitch + i % kRuns * kWidth);
    float results[kWidth];
    UNROLL for (int e = 0; e < kWidth; ++e) results[e] = run[e];
    const int query = first_query + i / kRuns;
    Out* line = to.data + item * to.stride[0] + head * to.stride[1] + query * to.stride[2];
    if (query < query_count) store(line + i % kRuns * kWidth, results);
  }
}
