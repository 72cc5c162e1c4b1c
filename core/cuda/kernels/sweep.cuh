// The sweeps of a row map along other axes than the last. Included after the generated text.
//
// A thread keeps to kWidth neighbouring columns. `p.lanes` threads lie side by side over a tile of columns, and a thread
// block's others take other lines. `p.parts` neighbouring thread blocks share out the lines of one tile.
#pragma once

struct Share {
  u32 block;
  u32 part;
  i64 first_column;  // of the tile
  i64 end_column;
  i64 column;
  i64 first;  // line
  i64 step;

  explicit DEVICE Share(P p) : part(blockIdx.x % u32(p.parts)) {
    const u32 tiles = (p.columns + p.tile - 1) / p.tile;
    const u32 strip = blockIdx.x / u32(p.parts);
    const u32 down = kThreads / u32(p.lanes);
    block = strip / tiles;
    first_column = strip % tiles * p.tile;
    end_column = min(first_column + p.tile, p.columns);
    column = first_column + threadIdx.x % u32(p.lanes) * kWidth;
    first = column < end_column ? part * down + threadIdx.x / u32(p.lanes) : p.lines;
    step = p.parts * down;
  }
};

// Calls `visit(line, values)` for each of the thread's lines. The formula is that in the namespace of what `fetch` gives.
template <class Fetch, class Visit>
DEVICE void each_line(P p, const Share& share, Fetch fetch, Visit visit) {
  if (share.first >= p.lines) return;
  using Inputs = decltype(fetch(0));
  const Inputs common = fetch(share.first);
  for (i64 line = share.first; line < p.lines; line += kRepeats * share.step) {
    Inputs inputs[kRepeats];
    UNROLL for (int r = 0; r < kRepeats; ++r) {
      inputs[r] = fetch(min(line + r * share.step, p.lines - 1));
      take_common(inputs[r], common);
    }
    UNROLL for (int r = 0; r < kRepeats; ++r) {
      if (line + r * share.step >= p.lines) break;
      decltype(result(common, 0, 0)) values[kWidth];
      UNROLL for (int i = 0; i < kWidth; ++i) values[i] = result(inputs[r], i, 0);
      visit(line + r * share.step, values);
    }
  }
}

// Folds the formula down each column into `p.partial`, as its Moments if `Op` is Pool.
template <class Op, class Fetch>
DEVICE void fold_columns(P p, const Share& share, Fetch fetch) {
  using Term = decltype(result(fetch(0), 0, 0));
  using Folded = Either<kSame<Op, Pool>, Moments<Term>, Term>;
  Folded folded[kWidth];
  if constexpr (kSame<Op, Pool>) {
    Tally<Term> tallies[kWidth];
    Term count = 0;
    each_line(p, share, fetch, [&](i64 line, const Term(&values)[kWidth]) {
      UNROLL for (int i = 0; i < kWidth; ++i) {
        if (line == share.first) tallies[i].first = values[i];
        tallies[i].add(values[i]);
      }
      ++count;
    });
    UNROLL for (int i = 0; i < kWidth; ++i) folded[i] = tallies[i].moments(count);
  } else {
    UNROLL for (int i = 0; i < kWidth; ++i) folded[i] = Op::template none<Folded>();
    each_line(p, share, fetch, [&](i64, const Term(&values)[kWidth]) {
      UNROLL for (int i = 0; i < kWidth; ++i) folded[i] = Op::join(folded[i], values[i]);
    });
  }
  Folded* partial = address<Folded>(p.partial) + (share.block * p.parts + share.part) * p.columns + share.first_column;
  fold_down<Op, kThreads>(folded, p.lanes, [&](int place, Folded total) {
    if (share.first_column + place < share.end_column) partial[place] = total;
  });
}

template <class Fetch>
DEVICE void store_lines(P p, const Share& share, Fetch fetch) {
  using Stored = decltype(result(fetch(0), 0, 0));
  each_line(p, share, fetch, [&](i64 line, const Stored(&values)[kWidth]) {
    store(element(out(p), Line{share.block, line}, share.column), values);
  });
}
