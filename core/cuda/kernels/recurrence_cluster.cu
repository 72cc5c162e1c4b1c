// A recurrent layer's cell on sm_90, for matrices that one multiprocessor cannot hold. A cluster of eight blocks takes
// one row through all steps, with the matrices in registers. A block has kOwnUnits units, and a unit has eight lanes.
// They share out the depth in runs of four, and then all make the unit's updates. Before each phase, lane i sends the
// unit's part of the factor to block i, into one of two buffers in turn.
//
// The generated text defines what it does for recurrence.cu.

constexpr int kFirstGate = kStates + kExtras;
constexpr int kRuns = (kUnits + 31) / 32;  // of a lane

DEVICE u32 arrived(u32 exchange) { return shared_address(shared_memory) + exchange % 2 * 8; }
DEVICE float* factor(u32 exchange) { return reinterpret_cast<float*>(shared_memory + 16) + exchange % 2 * kRuns * 32; }
DEVICE i64 time_of(P p, i64 turn) { return kBackwards ? p.steps - 1 - turn : turn; }

template <int kNumber>
struct Runner {
  using Own = Phase<kNumber>;

  float weights[Own::kGates][4 * kRuns];
  float addends[Own::kGates];

  DEVICE void load_matrix(P p, int unit) {
    UNROLL for (int gate = 0; gate < Own::kGates; ++gate) {
      UNROLL for (int i = 0; i < 4 * kRuns; ++i) {
        const u32 k = i / 4 * 32 + threadIdx.x % 8 * 4 + i % 4;
        weights[gate][i] = read_if(k < kUnits, element(Own::matrix(p), k, gate * kUnits + unit));
      }
    }
  }

  DEVICE void fetch_addends(P p, i64 turn, i64 row, int unit) {
    UNROLL for (int gate = 0; gate < Own::kGates; ++gate) {
      addends[gate] = element_at(Own::addend(p), time_of(p, min(turn, p.steps - 1)), row, gate * kUnits + unit);
    }
  }

  // `terms` starts with the unit's states and extras.
  DEVICE void run(P p, i64 turn, i64 row, int unit, bool is_real, float* terms) {
    const u32 exchange = u32(turn) * kPhases + kNumber;
    const u32 lane = threadIdx.x % 8;
    if (is_real) {
      send(in_block(shared_address(factor(exchange) + unit), lane), in_block(arrived(exchange), lane),
           terms[Own::kFactor]);
    }
    float sums[Own::kGates];
    UNROLL for (int gate = 0; gate < Own::kGates; ++gate) sums[gate] = lane == 0 ? addends[gate] : 0;
    fetch_addends(p, turn + 1, row, unit);
    barrier_wait(arrived(exchange), exchange / 2 % 2);
    if (threadIdx.x == 0) barrier_expect(arrived(exchange), 4 * kUnits);
    UNROLL for (int run = 0; run < kRuns; ++run) {
      const auto four = Pack<float, 4>::load(factor(exchange) + 32 * run + 4 * lane);
      UNROLL for (int i = 0; i < 4 * Own::kGates; ++i) {
        sums[i % Own::kGates] += four[i / Own::kGates] * weights[i % Own::kGates][4 * run + i / Own::kGates];
      }
    }
    UNROLL for (int gate = 0; gate < Own::kGates; ++gate) terms[kFirstGate + gate] = fold_lanes<Add>(sums[gate], 8);
    Own::update(terms);
  }
};

KERNEL(kThreads, 1) omnifer_recurrence_cluster(PARAMS) {
  let_next_start();
  const i64 row = blockIdx.x / 8;
  const int place = blockIdx.x % 8 * kOwnUnits + threadIdx.x / 8;
  const bool is_real = threadIdx.x / 8 < kOwnUnits && place < kUnits;
  const int unit = min(place, kUnits - 1);
  if (threadIdx.x == 0) {
    UNROLL for (int i = 0; i < 2; ++i) barrier_init(arrived(i), 1);
    publish_barriers();
  }
  for (int i = kUnits + threadIdx.x; i < 32 * kRuns; i += kThreads) factor(0)[i] = factor(1)[i] = 0;
  __syncthreads();
  UNROLL for (int i = 0; i < 2 && threadIdx.x == 0; ++i) barrier_expect(arrived(i), 4 * kUnits);
  cluster_arrive();
  if constexpr (!kFixedWeights) await_previous();
  Runner<0> first;
  Runner<kPhases - 1> last;
  first.load_matrix(p, unit);
  if (kPhases > 1) last.load_matrix(p, unit);
  cluster_wait();
  await_previous();
  // Nothing waits for a warp that sends nothing, so it could fall a phase behind.
  if (!__any_sync(~0u, is_real)) return;

  const auto states = out(p);
  const bool stores = is_real && threadIdx.x % 8 == 0;
  float terms[kFirstGate + kMostGates] = {};
  float extras[kExtras + 1] = {};
  fetch_start(p, row, unit, terms);
  if (p.steps > 0) {
    fetch_extras(p, time_of(p, 0), row, unit, extras);
    first.fetch_addends(p, 0, row, unit);
    if (kPhases > 1) last.fetch_addends(p, 0, row, unit);
  }
  for (i64 turn = 0; turn < p.steps; ++turn) {
    UNROLL for (int extra = 0; extra < kExtras; ++extra) terms[kStates + extra] = extras[extra];
    fetch_extras(p, time_of(p, min(turn + 1, p.steps - 1)), row, unit, extras);
    first.run(p, turn, row, unit, is_real, terms);
    if (kPhases > 1) last.run(p, turn, row, unit, is_real, terms);
    if (stores && p.keeps_history != 0)
      history(p).data[(time_of(p, turn) * states.size[1] + row) * kUnits + unit] = terms[0];
  }
  UNROLL for (int state = 0; state < kStates; ++state) {
    if (stores) states.data[(state * states.size[1] + row) * kUnits + unit] = terms[state];
  }
}
