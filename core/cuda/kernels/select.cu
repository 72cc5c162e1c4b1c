// The k most extreme of each row, as the least of its (key, position) pairs. A launch does one of three things. It
// sorts tiles of 2 * blockDim.x entries in shared memory with a bitonic network, or it doubles the sorted runs, by
// having every entry find its rank in the neighbouring run. Either way only the first k of each run are passed on. Or,
// for a few short rows, a warp counts the entries that come before its own.

struct alignas(16) Entry {
  u64 key;
  i64 position;

  DEVICE bool operator<(const Entry& other) const {
    return (key < other.key) | ((key == other.key) & (position < other.position));
  }
};

// An unsigned number in the order of the values, with NaN last and both zeros alike.
template <class T>
DEVICE u64 key_of(T x) {
  using Bits = Unsigned<sizeof(T) == 8 ? 8 : 4>;
  constexpr Bits kTop = Bits(1) << (8 * sizeof(Bits) - 1);
  if constexpr (kIsFloat<T>) {
    const Bits bits = x == 0 ? 0 : bit_cast<Bits>(x);
    return x != x ? ~Bits(0) : (bits & kTop) != 0 ? ~bits : bits | kTop;
  } else {
    return kIsSigned<T> ? Bits(x) ^ kTop : Bits(x);
  }
}

DEVICE Entry input_at(P p, u64 row, i64 at) {
  return {key_of(widen(*element(in(p), row, at))) ^ (kLargest ? ~0ull : 0), at};
}
DEVICE Entry passed_on_at(P p, u64 row, i64 at) { return address<Entry>(p.from)[row * p.length + at]; }

DEVICE Entry entry_at(P p, u64 row, i64 at) {
  if (at >= p.length) return {~0ull, highest<i64>()};
  return p.from != nullptr ? passed_on_at(p, row, at) : input_at(p, row, at);
}

DEVICE void place(P p, u64 row, i64 run, i64 rank, Entry entry) {
  if (rank >= p.keep) return;
  if (p.to != nullptr) {
    address<Entry>(p.to)[row * p.to_length + run * p.spacing + rank] = entry;
  } else {
    out(p).data[row * p.keep + rank] = narrow<Out>(widen(*element(in(p), row, entry.position)));
    positions(p).data[row * p.keep + rank] = entry.position;
  }
}

DEVICE void sort_tile(P p) {
  __shared__ Entry entries[kLargestTile];
  const int tile = 2 * blockDim.x;
  const u64 tiles = (p.length + tile - 1) / tile;
  const u64 row = blockIdx.x / tiles;
  const i64 run = blockIdx.x % tiles;
  for (int i = threadIdx.x; i < tile; i += blockDim.x) entries[i] = entry_at(p, row, run * tile + i);
  // Orders neighbouring runs of `size`, which lie `apart`, up and down in turn. Each must be bitonic.
  const auto order_runs = [&](int size, int apart) {
    const int start = threadIdx.x / (size / 2) * apart;
    const int number = threadIdx.x & (size / 2 - 1);
    for (int step = size / 2; step > 0; step /= 2) {
      // A warp's pairs lie within 64 entries of its own.
      size <= 64 && step < size / 2 ? __syncwarp() : __syncthreads();
      if (start >= tile) continue;
      const int low = start + 2 * number - (number & (step - 1));
      const Entry a = entries[low];
      const Entry b = entries[low + step];
      if ((b < a) == ((start & apart) == 0)) {
        entries[low] = b;
        entries[low + step] = a;
      }
    }
  };
  int size = 2;
  for (order_runs(2, 2); size < min(p.keep, i64(tile)); order_runs(size, size)) size *= 2;
  // Runs that are long enough are paired off, and only the lesser half of each pair goes on.
  for (int apart = size; apart < tile; apart *= 2) {
    __syncthreads();
    if (const int at = threadIdx.x / size * 2 * apart + (threadIdx.x & (size - 1)); at < tile) {
      if (entries[at + apart] < entries[at]) entries[at] = entries[at + apart];
    }
    order_runs(size, 2 * apart);
  }
  __syncthreads();
  for (int i = threadIdx.x; i < size && run * tile + i < p.length; i += blockDim.x) place(p, row, run, i, entries[i]);
}

DEVICE void merge(P p) {
  const u64 row = global_thread() / p.length;
  const i64 at = global_thread() % p.length;
  const i64 own = at & -p.merged;
  if (row >= p.rows || at - own >= p.keep) return;
  const Entry* entries = address<Entry>(p.from) + row * p.length;
  const Entry entry = entries[at];
  const i64 other = own ^ p.merged;
  i64 low = other;
  for (i64 high = min(other + min(p.merged, p.keep), p.length); low < high;) {
    const i64 middle = (low + high) / 2;
    if (entries[middle] < entry) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  place(p, row, at / p.spacing, (at - own) + (low - other), entry);
}

template <auto kEntryAt>
DEVICE void rank(P p) {
  constexpr int kUnderWay = 8;  // loads, with no branch between them
  const int length = p.length;
  const u32 row = u32(global_thread() / 32) / length;
  if (row >= p.rows) return;
  const Entry own = kEntryAt(p, row, u32(global_thread() / 32) % length);
  int before = 0;
#pragma unroll 1
  for (int first = threadIdx.x % 32; first < length; first += 32 * kUnderWay) {
    Entry others[kUnderWay];
    UNROLL for (int i = 0; i < kUnderWay; ++i) others[i] = kEntryAt(p, row, min(first + 32 * i, length - 1));
    UNROLL for (int i = 0; i < kUnderWay; ++i) before += (first + 32 * i < length) & (others[i] < own);
  }
  before = fold_lanes<Add>(before, 32);
  if (threadIdx.x % 32 == 0) place(p, row, 0, before, own);
}

KERNEL(kLargestTile / 2, 2) omnifer_select(PARAMS) {
  begin();
  if (p.ranks != 0) {
    p.from != nullptr ? rank<passed_on_at>(p) : rank<input_at>(p);
  } else if (p.merged == 0) {
    sort_tile(p);
  } else {
    merge(p);
  }
}
