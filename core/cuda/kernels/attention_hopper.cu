// Attention in 16 bits on sm_90a.
//
// A job is 64 * kGroups queries of one head, and kColumns columns of its values. One thread has the tensor memory
// accelerator fill a ring of kQueryStages with jobs' queries, and two of kStages with kKeys keys and their values. All
// lie in panels of 64 columns. Each warpgroup takes 64 of the queries. It has the tensor cores multiply the next keys
// and the last weights while it makes a tile's weights, and the groups take turns at starting their products.
//
// Lane 4g + t holds the queries g and g + 8 of its warp's 16, its upper and lower half. Its number 4j + 2 * half + e is
// for key or column 8j + 2t + e.
//
// A row that this cannot be trusted with is done again without tensor cores: see `doubts`.
#include "attention_exact.cuh"
#include "attention_scores.cuh"

constexpr int kQueries = 64 * kGroups;
constexpr int kParts = (kValueWidth + kColumns - 1) / kColumns;
constexpr int kDepthPanels = (kDepth + 63) / 64;
constexpr int kValuePanels = (kColumns + 63) / 64;
constexpr int kQueryBytes = kDepthPanels * kQueries * 128;
constexpr int kKeyBytes = kDepthPanels * kKeys * 128;
constexpr int kValueBytes = kValuePanels * kKeys * 128;

// Shared memory: 1024 bytes of barriers, the queries, the keys and the values.
DEVICE Supply key_supply() { return {0}; }
DEVICE Supply value_supply() { return {kStages}; }
DEVICE Supply query_supply() { return {2 * kStages}; }
DEVICE u32 query_address(u32 stage) { return shared_address(shared_memory) + 1024 + stage * kQueryBytes; }
DEVICE u32 key_address(u32 stage) { return query_address(kQueryStages) + stage * kKeyBytes; }
DEVICE u32 value_address(u32 stage) { return key_address(kStages) + stage * kValueBytes; }

struct Job {
  u32 sequence;
  u32 head;
  u32 group;
  int first_column;
  int first_query;
  int last_query;
  Sight sight;
  int begin;  // the keys that it goes through, in at least one tile
  int end;

  // `number` counts parts of heads.
  DEVICE Job(P p, u32 number, u32 tile)
      : sequence(number / kParts / u32(queries(p).size[1])),
        head(number / kParts % u32(queries(p).size[1])),
        group(head / (u32(queries(p).size[1]) / u32(keys(p).size[1]))),
        first_column(number % kParts * kColumns),
        first_query(tile * kQueries),
        last_query(min(first_query + kQueries, int(queries(p).size[2])) - 1),
        sight(p, sequence),
        begin(sight.first(first_query) & -(kPaged ? kKeys : 8)),
        end(sight.end(last_query)) {
    if (kOuterBiased && (may_look_outside(p, first_query) | may_look_outside(p, last_query))) {
      begin = 0;
      end = sight.length;
    }
  }

  // A guess: the keys at both ends of its window are masked, or the outer bias is no mask.
  DEVICE bool may_look_outside(P p, int query) const {
    const int first = sight.first(query);
    const int last = sight.end(query) - 1;
    if (last < first) return true;
    const Bias* row = line(bias(p), sequence, head, query);
    const float inner =
        kBiased ? fmaxf(widen(row[first * bias(p).stride[3]]), widen(row[last * bias(p).stride[3]])) : 0;
    return (inner <= kSwallowing) | (highest_score(outer_bias_at(p, sequence, head, last)) > -2 * kNegligible);
  }
};

template <class Work>
DEVICE void for_each_job(P p, Work work) {
  const u32 tiles = p.query_tiles;
  const u32 in_head = p.is_paired != 0 ? (tiles + 1) / 2 : tiles;
  for (u32 unit = blockIdx.x; unit < u32(p.units); unit += gridDim.x) {
    const u32 early = unit % in_head;
#pragma unroll 1
    for (u32 tile = tiles - 1 - early;; tile = early) {
      work(Job(p, unit / in_head, tile));
      if (p.is_paired == 0 || tile == early) break;
    }
  }
}

template <int kPanels, int kLines>
DEVICE void fetch_lines(const TensorMap& map, Supply supply, Ring& ring, u32 to, int column, int first, u32 head,
                        u32 sequence) {
  const u32 barrier = supply.claim(ring, kPanels * kLines * 128);
  UNROLL for (int panel = 0; panel < kPanels; ++panel) {
    copy_box(to + panel * kLines * 128, map, barrier, column + 64 * panel, first, head, sequence);
  }
  ring.advance();
}

DEVICE void produce(P p) {
  Ring query_ring{kQueryStages};
  Ring key_ring{kStages};
  Ring value_ring{kStages};
  for_each_job(p, [&](const Job& job) {
    const auto page_of = [&](int key) { return kPaged ? u32(*page_entry(p, job.sequence, key)) : job.sequence; };
    const auto fetch_keys = [&](int first) {
      fetch_lines<kDepthPanels, kKeys>(p.keys_map, key_supply(), key_ring, key_address(key_ring.stage), 0,
                                       row_in_page(p, first), job.group, page_of(first));
    };
    fetch_keys(job.begin);
    fetch_lines<kDepthPanels, kQueries>(p.queries_map, query_supply(), query_ring, query_address(query_ring.stage), 0,
                                        job.first_query, job.head, job.sequence);
    for (int first = job.begin;; first += kKeys) {
      const bool is_last = first + kKeys >= job.end;
      if (!is_last) fetch_keys(first + kKeys);
      fetch_lines<kValuePanels, kKeys>(p.values_map, value_supply(), value_ring, value_address(value_ring.stage),
                                       job.first_column, row_in_page(p, first), job.group, page_of(first));
      if (is_last) break;
    }
  });
}

using Scores = float[kKeys / 2];

// A lane's two queries, and their running softmax.
struct Rows {
  // Without a bias the products stay as they are, and are scaled on their way into the power.
  static DEVICE float unit() { return kNaturalScores ? kLog2E : scale() * kLog2E; }
  // `largest` follows the scores only when it lags by this many powers of two, so that the sums seldom need scaling.
  static constexpr float kLag = 8;
  static constexpr int kBiasRows = kBiasVaries ? 2 : 1;

  const Job& job;
  int own_query;  // the warp's first
  float sums[kColumns / 2] = {};
  float largest[2] = {-infinity(), -infinity()};
  float total[2] = {};
  float decay[2];
  Pack<Bias, kBiasWidth> biases[kBiasRows][kKeys / 4 / kBiasWidth];

  DEVICE int query_of(int half) const { return own_query + threadIdx.x % 32 / 4 + 8 * half; }
  DEVICE int clamped(int query) const { return min(query, job.last_query); }
  // Of a lane's number i in a row, counted from its first.
  static constexpr DEVICE int key_of(int i) { return i / 2 * 8 + i % 2; }

  DEVICE void load_biases(P p, int first) {
    if constexpr (kBiased) {
      first += threadIdx.x % 4 * 2;
      const int left = key_count(p) - first;
      UNROLL for (int half = 0; half < kBiasRows; ++half) {
        const Bias* row = line(bias(p), job.sequence, job.head, clamped(query_of(half))) + first * bias(p).stride[3];
        UNROLL for (int i = 0; i < kKeys / 4; i += kBiasWidth) {
          auto& run = biases[half][i / kBiasWidth];
          run = {};
          if (key_of(i) < left) run = run.load(row + key_of(i) * bias(p).stride[3]);
        }
      }
    }
  }
  DEVICE float bias_of(int half, int i) const {
    return kBiased ? widen(biases[half % kBiasRows][i / kBiasWidth][i % kBiasWidth]) : 0;
  }

  DEVICE void make_scores(P p, int first, Scores& scores) const {
    const Sight& sight = job.sight;
    const auto scored = [](float product, float added) { return kNaturalScores ? score_of(product, added) : product; };
    if (first >= sight.first(clamped(own_query + 15)) && first + kKeys <= sight.end(clamped(own_query))) {
      UNROLL for (int i = 0; i < kKeys / 2; ++i) {
        float& score = scores[sum_of(i % 2, i / 2)];
        score = scored(score, bias_of(i % 2, i / 2));
      }
      return;
    }
    first += threadIdx.x % 4 * 2;
    UNROLL for (int half = 0; half < 2; ++half) {
      const int low = sight.first(clamped(query_of(half))) - first;
      const int high = sight.end(clamped(query_of(half))) - first;
      UNROLL for (int i = 0; i < kKeys / 4; ++i) {
        float& score = scores[sum_of(half, i)];
        const bool inside = (!kLimitsBehind || key_of(i) >= low) && key_of(i) < high;
        if constexpr (kOuterBiased) {
          const float outer = outer_bias_at(p, job.sequence, job.head, min(first + key_of(i), key_count(p) - 1));
          score = key_of(i) < sight.length - first ? scored(score, inside ? bias_of(half, i) : outer) : -infinity();
        } else {
          score = inside ? scored(score, bias_of(half, i)) : -infinity();
        }
      }
    }
  }

  // Turns the products into weights, and sets the `decay` of what earlier tiles gave.
  DEVICE void weigh(P p, int first, Scores& scores) {
    make_scores(p, first, scores);
    UNROLL for (int half = 0; half < 2; ++half) {
      float tops[2] = {scores[sum_of(half, 0)], scores[sum_of(half, 1)]};
      UNROLL for (int i = 2; i < kKeys / 4; ++i) tops[i % 2] = fmaxf(tops[i % 2], scores[sum_of(half, i)]);
      const float top = fold_quad<Most>(fmaxf(tops[0], tops[1]));
      const float lag = (top - largest[half]) * unit();
      decay[half] = lag > kLag ? quick::power_of_two(-lag) : 1;
      largest[half] = lag > kLag ? top : largest[half];
    }
    UNROLL for (int half = 0; half < 2; ++half) {
      const float shift = largest[half] == -infinity() ? 0 : largest[half];
      float parts[2] = {total[half] * decay[half], 0};
      UNROLL for (int i = 0; i < kKeys / 4; ++i) {
        float& score = scores[sum_of(half, i)];
        score = quick::power_of_two(kNaturalScores ? (score - shift) * unit() : fmaf(score, unit(), -shift * unit()));
        parts[i % 2] += score;
      }
      total[half] = parts[0] + parts[1];
    }
  }

  DEVICE void scale_sums() {
    if (!__any_sync(~0u, decay[0] != 1 || decay[1] != 1)) return;
    UNROLL for (int i = 0; i < kColumns / 2; ++i) sums[i] *= decay[i / 2 % 2];
  }

  // Whether the row may be wrong: a hidden value that is not finite has met its weight of zero, a huge product has lost
  // its digits to the shift, or keys that the job passed over count after all.
  DEVICE bool doubts(int half, float highest_outer) const {
    float zero = 0;
    UNROLL for (int i = 0; i < kColumns / 4; ++i) zero = fmaf(sums[sum_of(half, i)], 0, zero);
    if (total[half] != total[half]) return false;
    return zero != 0 || (total[half] < 0.5f && largest[half] != -infinity()) ||
           (highest_outer != -infinity() && !(largest[half] > highest_outer + kNegligible));
  }

  DEVICE void store_row(P p, int half) const {
    const float sink = kHasSinks ? sink_of(p, job.head) : -infinity();
    const float top = fmaxf(largest[half], sink);
    const float weight = kHasSinks ? weight_of(largest[half], top) : 1;
    const float all = kHasSinks ? total[half] * weight + weight_of(sink, top) : total[half];
    const float factor = all == 0 && kZeroMaskedRows ? 0 : weight * quick::reciprocal(all);
    const int t = threadIdx.x % 4;
    const int columns = query_of(half) <= job.last_query ? min(kColumns, kValueWidth - job.first_column) : 0;
    Out* row = line(out(p), job.sequence, job.head, query_of(half)) + job.first_column;
    UNROLL for (int column = 0; column < kColumns; column += 32) {
      Pack<u32, 4> words = {};
      UNROLL for (int j = 0; j < 4 && column + 8 * j < kColumns; ++j) {
        const float* from = sums + column / 2 + 4 * j + 2 * half;
        const float pair[2] = {from[0] * factor, from[1] * factor};
        if constexpr (sizeof(Out) == 2) {
          words.word[j] = narrow_pair<Either<sizeof(Out) == 2, Out, f16>>(pair[0], pair[1]);
        } else if constexpr (kSame<Out, e4m3>) {
          words.word[j] = float8_pair(pair[0], pair[1]);
        } else if (column + 8 * j < columns) {
          store(row + column + 8 * j + 2 * t, pair);
        }
      }
      if constexpr (sizeof(Out) == 2) {
        transpose_quad(words.word);
        if (column + 8 * t < columns) words.save(reinterpret_cast<u32*>(row + column + 8 * t));
      } else if constexpr (kSame<Out, e4m3>) {
        transpose_quad(words.word);
        const Pack<u32, 2> eight = {{words.word[0] | words.word[1] << 16, words.word[2] | words.word[3] << 16}};
        if (column + 8 * t < columns) eight.save(reinterpret_cast<u32*>(row + column + 8 * t));
      }
    }
  }

  DEVICE void finish(P p) {
    const bool passed_some = kOuterBiased && (job.begin > 0 || job.end < job.sight.length);
    const float outer = passed_some ? highest_outer_score(p, job.sequence, job.head, job.sight.length) : -infinity();
    u32 doubted[2];
    UNROLL for (int half = 0; half < 2; ++half) {
      total[half] = fold_quad<Add>(total[half]);
      doubted[half] = __ballot_sync(~0u, doubts(half, outer) && query_of(half) <= job.last_query);
      store_row(p, half);
    }
    if ((doubted[0] | doubted[1]) == 0) return;
    __syncwarp();
#pragma unroll 1
    for (int row = 0; row < 16; ++row) {
      if (((row < 8 ? doubted[0] : doubted[1]) >> row % 8 * 4 & 15) == 0) continue;
      attend_by_warp<kColumns>(p, job.sight, job.sequence, job.head, job.group, own_query + row, job.first_column);
    }
  }
};

DEVICE void start_scores(u32 queries, const Ring& ring, Scores& scores) {
  const u64 a = matrix_descriptor(queries);
  const u64 b = matrix_descriptor(key_address(ring.stage));
  begin_products();
  UNROLL for (int step = 0; step < (kDepth + 15) / 16; ++step) {
    // Descriptors count in 16 bytes.
    multiply_keys(scores, a + step / 4 * kQueries * 8 + step % 4 * 2, b + step / 4 * kKeys * 8 + step % 4 * 2,
                  step > 0);
  }
  commit_products();
}

DEVICE void start_sums(const Ring& ring, const u32 (&weights)[kKeys / 16][4], float (&sums)[kColumns / 2]) {
  const u64 b = transposed_descriptor(value_address(ring.stage), kKeys * 128);
  value_supply().await(ring);
  begin_products();
  UNROLL for (int step = 0; step < kKeys / 16; ++step) multiply_values(sums, weights[step], b + step * 128, 1);
  commit_products();
}

DEVICE void give_back(Supply supply, Ring& ring) {
  supply.give_back(ring.stage);
  ring.advance();
}

DEVICE void consume(P p, u32 group) {
  const auto pass_turn = [&] {
    if (kGroups > 1) named_arrive(group + 1 == kGroups ? 1 : group + 2, 256);
  };
  if (group == kGroups - 1) pass_turn();
  Ring query_ring{kQueryStages};
  Ring key_ring{kStages};
  Ring value_ring{kStages};
  for_each_job(p, [&](const Job& job) {
    Rows rows{job, job.first_query + int(threadIdx.x / 32 * 16)};
    const u32 own_queries = query_address(query_ring.stage) + group * 64 * 128;
    Scores scores;
    u32 weights[kKeys / 16][4];
    const auto narrow_weights = [&] {
      UNROLL for (int i = 0; i < kKeys / 4; ++i) {
        weights[i / 4][i % 4] = narrow_pair<Element>(scores[2 * i], scores[2 * i + 1]);
      }
    };
    rows.load_biases(p, job.begin);
    query_supply().await(query_ring);
    key_supply().await(key_ring);
    start_scores(own_queries, key_ring, scores);
    await_products<0>();
    pin(scores);
    give_back(key_supply(), key_ring);
    if (job.begin + kKeys >= job.end) give_back(query_supply(), query_ring);
    rows.weigh(p, job.begin, scores);
    narrow_weights();

#pragma unroll 1
    for (int first = job.begin + kKeys; first < job.end; first += kKeys) {
      rows.load_biases(p, first);
      key_supply().await(key_ring);
      if (kGroups > 1) named_sync(group + 1, 256);
      start_scores(own_queries, key_ring, scores);
      start_sums(value_ring, weights, rows.sums);
      pass_turn();
      await_products<1>();
      pin(scores);
      give_back(key_supply(), key_ring);
      if (first + kKeys >= job.end) give_back(query_supply(), query_ring);
      rows.weigh(p, first, scores);
      pin(scores);
      // This passes at once. Without its loop the assembler would move the next wait ahead of the softmax.
      value_supply().await(value_ring);
      await_products<0>();
      pin(rows.sums);
      give_back(value_supply(), value_ring);
      narrow_weights();
      rows.scale_sums();
    }
    start_sums(value_ring, weights, rows.sums);
    await_products<0>();
    pin(rows.sums);
    give_back(value_supply(), value_ring);
    rows.finish(p);
  });
  if (kGroups > 1 && group == 0) named_sync(1, 256);
}

KERNEL(128 * kGroups + 128, kResidents) omnifer_attention_hopper(PARAMS) {
  constexpr bool kTradesRegisters = kGroups * kResidents > 1;
  let_next_start();
  const u32 group = __shfl_sync(~0u, threadIdx.x / 128, 0);
  const bool producer = threadIdx.x == kGroups * 128;
  if (producer) {
    prefetch_map(p.keys_map);
    prefetch_map(p.queries_map);
    prefetch_map(p.values_map);
  }
  if (threadIdx.x < 2 * kStages + kQueryStages) key_supply().init(threadIdx.x, 4 * kGroups);
  __syncthreads();
  await_previous();
  if (group == kGroups) {
    if constexpr (kTradesRegisters) release_registers<kGroups == 3 ? 32 : 40>();
    if (producer) produce(p);
  } else {
    if constexpr (kTradesRegisters) claim_registers<kRegisters>();
    consume(p, group);
  }
}
