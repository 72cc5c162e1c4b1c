// Attention on tensor cores, with a running softmax. A warp takes 16 queries of one head, and 32 keys at a time. The
// four warps of a block have different queries, or (kSplit is 4, for when there are few queries) different keys, and
// then join their sums at the end. Keys and values are double-buffered in shared memory, in `shuffled` order, so that a
// lane's mask elements are neighbours.

using Element = decltype(queries(*static_cast<Params*>(nullptr)))::Type;
constexpr int kQueries = 64 / kSplit;
constexpr int kKeys = kSplit == 1 ? 64 : 128;  // in a stage
constexpr int kChunk = 16 / sizeof(Element);
constexpr int kDepthSteps = (kDepth + 2 * kChunk - 1) / (2 * kChunk);  // of 32 bytes
constexpr int kValueBlocks = (kValueWidth + 15) / 16 * 2;              // of 8 columns
constexpr int kStageBytes = kKeys * (kKeyPitch + kValuePitch);
// Scores count in powers of two, unless a huge number in a mask could overflow on the way.
constexpr float kScoreUnit = kMasked ? 1.44269504f : 1;

// Where a 16-byte chunk of a line lies. Lines are 64 bytes or a multiple of 128, and their chunks are permuted so that
// the matrix loads meet no bank twice.
template <int kPitch>
DEVICE u32 chunk_offset(u32 line, u32 chunk) {
  return line * kPitch + (chunk ^ (kPitch == 64 ? line / 2 % 4 : line % 8)) * 16;
}

// kLines lines from `first` on, with zeros beyond the view's ends. If kWhole, chunks are aligned runs in memory.
template <int kLines, int kPitch, int kColumns, bool kWhole, bool kShuffle, class V>
DEVICE void load_lines(char* to, const V& view, u32 item, u32 head, int first) {
  constexpr int kChunks = kPitch / 16;
  const Element* lines = view.data + item * view.stride[0] + head * view.stride[1];
  constexpr int kRounds = (kLines * kChunks + 127) / 128;
#pragma unroll(kWhole ? kRounds : 1)
  for (int i = 0; i < kRounds; ++i) {
    const int line = (threadIdx.x + 128 * i) / kChunks;
    if (kLines * kChunks % 128 != 0 && line >= kLines) break;
    const int column = (threadIdx.x + 128 * i) % kChunks * kChunk;
    const int source = first + (kShuffle ? shuffled(line) : line);
    const bool present = source < int(view.size[2]) && column < kColumns;
    const Element* from = lines + (present ? source * view.stride[2] + column * view.stride[3] : 0);
    Element* chunk = reinterpret_cast<Element*>(to + chunk_offset<kPitch>(line, column / kChunk));
    if constexpr (kWhole) {
      copy_async(shared_address(chunk), from, present);
    } else {
      UNROLL for (int e = 0; e < kChunk; ++e) chunk[e] =
          read_if(present && column + e < kColumns, from + e * view.stride[3]);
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
    UNROLL for (int i = 0; i < 8; ++i) pack.set(i, read_if(key + i < count, row + (key + i) * stride));
  }
  return pack;
}

DEVICE void add_values(float (&sums)[kValueBlocks][4], const float (&weights)[16], const char* values) {
  const int lane = threadIdx.x % 32;
  if constexpr (kSame<Element, float>) {
    // A lane's weights for keys 2t and 2t + 1 stand in the product's places t and t + 4.
    UNROLL for (int step = 0; step < 4; ++step) {
      u32 a[4];
      UNROLL for (int i = 0; i < 4; ++i) a[i] = to_tf32(__float_as_uint(weights[4 * step + i % 2 * 2 + i / 2]));
      UNROLL for (int block = 0; block < kValueBlocks; ++block) {
        u32 b[2];
        UNROLL for (int i = 0; i < 2; ++i) {
          const char* chunk =
              values + 8 * step * kValuePitch + chunk_offset<kValuePitch>(lane % 4 * 2 + i, 2 * block + lane / 16);
          b[i] = to_tf32(reinterpret_cast<const u32*>(chunk)[lane / 4 % 4]);
        }
        multiply_add<Element>(sums[block], a, b[0], b[1]);
      }
    }
  } else {
    UNROLL for (int step = 0; step < 2; ++step) {
      u32 a[4];
      UNROLL for (int i = 0; i < 4; ++i) a[i] =
          narrow_pair<Element>(weights[8 * step + 2 * i], weights[8 * step + 2 * i + 1]);
      UNROLL for (int block = 0; block < kValueBlocks; block += 2) {
        u32 b[4];
        load_matrices_transposed(b, shared_address(values) + 16 * step * kValuePitch +
                                        chunk_offset<kValuePitch>(lane % 16, block + lane / 16));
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

// A warp's running softmax. The two of each are for a lane's upper and lower row.
struct Running {
  float sums[kValueBlocks][4] = {};
  float largest[2] = {-infinity(), -infinity()};
  float total[2] = {};

  // Takes in 32 keys, of which the first `count` exist.
  template <class Masks>
  DEVICE void add(u32 query_lines, const char* key_lines, const char* value_lines, const Masks& masks, int count) {
    const int lane = threadIdx.x % 32;
    float scores[16] = {};
    UNROLL for (int step = 0; step < kDepthSteps; ++step) {
      u32 a[4];
      load_matrices<Element>(a, query_lines + chunk_offset<kKeyPitch>(lane % 16, 2 * step + lane / 16));
      UNROLL for (int pair = 0; pair < 2; ++pair) {
        u32 b[4];
        const u32 offset = chunk_offset<kKeyPitch>(lane / 16 * 8 + lane % 8, 2 * step + lane / 8 % 2);
        load_matrices<Element>(b, shared_address(key_lines) + pair * 16 * kKeyPitch + offset);
        multiply_add<Element>(scores + 8 * pair, a, b[0], b[1]);
        multiply_add<Element>(scores + 8 * pair + 4, a, b[2], b[3]);
      }
    }
    UNROLL for (int i = 0; i < 16; ++i) {
      float& score = scores[sum_of(i / 8, i % 8)];
      score = kMasked ? fmaf(score, scale(), widen(masks[i / 8][i % 8])) : score * (scale() * 1.44269504f);
    }
    if (count < 32) {
      UNROLL for (int i = 0; i < 16; ++i) {
        if (lane % 4 * 8 + i % 8 >= count) scores[sum_of(i / 8, i % 8)] = -infinity();
      }
    }
    UNROLL for (int half = 0; half < 2; ++half) {
      float top = largest[half];
      UNROLL for (int i = 0; i < 8; ++i) top = fmaxf(top, scores[sum_of(half, i)]);
      top = fold_quad<Most>(top);
      const float decay = weight_of(largest[half], top);
      largest[half] = top;
      total[half] *= decay;
      UNROLL for (int i = 0; i < 8; ++i) total[half] += scores[sum_of(half, i)] =
          weight_of(scores[sum_of(half, i)], top);
      UNROLL for (int i = 0; i < 2 * kValueBlocks; ++i) sums[i / 2][2 * half + i % 2] *= decay;
    }
    add_values(sums, scores, value_lines);
  }

  static DEVICE float weight_of(float score, float top) {
    return quick::power_of_two((score - (top == -infinity() ? 0 : top)) * kScoreUnit);
  }
};

// Joins the warps' sums through `rows` in shared memory, from where a thread also stores kWidth neighbours at once.
DEVICE void finish(P p, const Running& running, float* rows, Out* lines, int query_count) {
  constexpr int kLargest = kValueBlocks * 8;  // a row's place for it, and the total's after that
  constexpr int kPitch = kLargest + 8;
  constexpr int kRuns = kValueWidth / kWidth;
  const int lane = threadIdx.x % 32;
  UNROLL for (int half = 0; half < 2; ++half) {
    float* row = rows + (threadIdx.x / 32 * 16 + lane / 4 + 8 * half) * kPitch + lane % 4 * 2;
    UNROLL for (int block = 0; block < kValueBlocks; ++block) {
      const float pair[2] = {running.sums[block][2 * half], running.sums[block][2 * half + 1]};
      store(row + block * 8, pair);
    }
    const float pair[2] = {running.largest[half], fold_quad<Add>(running.total[half])};
    store(row + kLargest, pair);
  }
  __syncthreads();
#pragma unroll 2
  for (int i = threadIdx.x; i < min(kQueries, query_count) * kRuns; i += 128) {
    const float* row = rows + i / kRuns * kPitch;
    float top = -infinity();
    UNROLL for (int part = 0; part < kSplit; ++part) top = fmaxf(top, row[part * 16 * kPitch + kLargest]);
    float total = 0;
    float results[kWidth] = {};
    UNROLL for (int part = 0; part < kSplit; ++part, row += 16 * kPitch) {
      const float weight = kSplit == 1 ? 1 : Running::weight_of(row[kLargest], top);
      const auto run = Pack<float, kWidth>::load(row + i % kRuns * kWidth);
      total += weight * row[kLargest + 1];
      UNROLL for (int e = 0; e < kWidth; ++e) results[e] += weight * run[e];
    }
    const bool zeros = total == 0 && (kZeroMaskedRows || keys(p).size[2] == 0);
    UNROLL for (int e = 0; e < kWidth; ++e) results[e] = zeros ? 0 : results[e] * quick::reciprocal(total);
    store(lines + i / kRuns * out(p).stride[2] + i % kRuns * kWidth, results);
  }
}

KERNEL(128) omnifer_attention_tiled(PARAMS) {
  let_next_start();
  const auto q = queries(p);
  const auto bias = mask(p);
  const auto to = out(p);
  using Mask = decltype(bias)::Type;
  const int query_count = q.size[2];
  const int key_count = keys(p).size[2];
  const u32 tiles = (query_count + kQueries - 1) / kQueries;
  const u32 head = blockIdx.x / tiles % u32(q.size[1]);
  const u32 item = blockIdx.x / tiles / u32(q.size[1]);
  const u32 group = head / (u32(q.size[1]) / u32(keys(p).size[1]));
  const int lane = threadIdx.x % 32;
  const int first_query = blockIdx.x % tiles * kQueries;
  const int own_query = threadIdx.x / 32 / kSplit * 16;
  const int own_key = threadIdx.x / 32 % kSplit * 32;
  char* const stages = shared_memory + kQueries * kKeyPitch;
  const auto load_stage = [&](int first) {
    if (first < key_count) {
      char* stage = stages + first / kKeys % 2 * kStageBytes;
      load_lines<kKeys, kKeyPitch, kDepth, kKeysWhole, true>(stage, keys(p), item, group, first);
      load_lines<kKeys, kValuePitch, kValueWidth, kValuesWhole, true>(stage + kKeys * kKeyPitch, values(p), item, group,
                                                                      first);
    }
    commit_copies();
  };
  const Mask* mask_rows[2];
  UNROLL for (int half = 0; half < 2; ++half) {
    const int query = min(first_query + own_query + lane / 4 + 8 * half, query_count - 1);
    mask_rows[half] = bias.data + item * bias.stride[0] + head * bias.stride[1] + query * bias.stride[2];
  }
  const bool mask_whole = bias.stride[3] == 1 && key_count % 8 == 0 &&
                          (reinterpret_cast<u64>(mask_rows[0]) | reinterpret_cast<u64>(mask_rows[1])) % 16 == 0;
  await_previous();
  load_lines<kQueries, kKeyPitch, kDepth, kQueriesWhole, false>(shared_memory, q, item, head, first_query);
  load_stage(0);

  constexpr int kTurns = kKeys / kSplit / 32;
  Running running;
  for (int first = 0; first < key_count; first += kKeys) {
    Pack<Mask, 8> masks[kTurns][2] = {};
    if constexpr (kMasked) {
      UNROLL for (int i = 0; i < 2 * kTurns; ++i) {
        const int key = first + own_key + i / 2 * 32 + lane % 4 * 8;
        masks[i / 2][i % 2] = load_mask(mask_rows[i % 2], bias.stride[3], key, key_count, mask_whole);
      }
    }
    load_stage(first + kKeys);
    await_copies<1>();
    __syncthreads();
    const char* stage = stages + first / kKeys % 2 * kStageBytes;
    UNROLL for (int turn = 0; turn < kTurns; ++turn) {
      const int key = own_key + turn * 32;
      if (first_query + own_query >= query_count || first + key >= key_count) break;
      running.add(shared_address(shared_memory) + own_query * kKeyPitch, stage + key * kKeyPitch,
                  stage + kKeys * kKeyPitch + key * kValuePitch, masks[turn], key_count - first - key);
    }
    __syncthreads();
  }
  await_copies<0>();
  Out* lines = to.data + item * to.stride[0] + head * to.stride[1] + first_query * to.stride[2];
  finish(p, running, reinterpret_cast<float*>(stages), lines, query_count - first_query);
}
