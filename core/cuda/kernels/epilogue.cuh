// The epilogue of the tensor-core products, on eight neighbouring columns of a row. Included after the generated text,
// which also gives the type `Sum`, and kTallied.
#pragma once
#include "tallies.cuh"

struct Octet {
  Inputs runs[8 / kWidth];

  // Columns from `end` on are neither read nor written.
  DEVICE void load(P p, u32 row, u32 column, u32 end) {
    UNROLL for (int run = 0; run < 8 / kWidth; ++run) runs[run] =
        fetch(p, row, min(column + run * kWidth, end - kWidth));
  }

  DEVICE void take_common(const Octet& other) {
    UNROLL for (int run = 0; run < 8 / kWidth; ++run)::take_common(runs[run], other.runs[run]);
  }

  DEVICE void finish(Out* output_row, u32 column, u32 end, const Sum (&sums)[8], OctetTally* tally = nullptr) const {
    UNROLL for (int run = 0; run < 8 / kWidth; ++run) {
      Result values[kWidth];
      UNROLL for (int i = 0; i < kWidth; ++i) values[i] = result(runs[run], i, sums[run * kWidth + i]);
      const Pack<Out, kWidth> stored = narrowed<Out>(values);
      if (column + run * kWidth >= end) continue;
      stored.save(output_row + column + run * kWidth);
      UNROLL for (int i = 0; kTallied > 0 && i < kWidth; ++i) tally->add(run * kWidth + i, widen(stored[i]));
    }
  }
};

// The upper or the lower row's neighbours, of the 16 sums that four products side by side give a lane.
DEVICE void take_octet(const Sum* sums, int half, Sum (&eight)[8]) {
  UNROLL for (int i = 0; i < 8; ++i) eight[i] = sums[sum_of(half, i)];
}

// A thread's part of a tile: kUnits units of two rows by eight columns, in kBlocks blocks of rows. It is made before
// the sums, and starts on loading up to kBytes of their inputs. `Places` gives `column(unit)`, the `end()` of the
// columns, whether the output `holds(unit, half)`, and a valid `row(unit, half)` even if it does not. For tallies it
// also has `tallies()`, the number of its `slab()`, and whether it `has_slab()`.
template <int kUnits, int kBlocks, int kBytes, class Places>
struct Epilogue {
  static constexpr int kFitting = kBytes / (kVaryingBytes > 0 ? 16 / kWidth * kVaryingBytes : 1);
  static constexpr int kAhead = kFitting < 1 ? 1 : kFitting < kUnits ? kFitting : kUnits;

  const Places places;
  Octet octets[kAhead][2];
  // What all rows have in common, such as a bias, is near in the cache, so it need not be loaded as far ahead.
  Octet common[2];

  DEVICE Epilogue(P p, const Places& of_tile) : places(of_tile) {
    UNROLL for (int turn = 0; turn < kAhead; ++turn) load(p, turn);
    UNROLL for (int turn = 0; turn < 2 && turn < kUnits; ++turn) load_common(p, turn);
  }

  // Tallies go down the columns.
  static constexpr DEVICE int unit_at(int turn) {
    return kTallied > 0 ? turn % kBlocks * (kUnits / kBlocks) + turn / kBlocks : turn;
  }

  DEVICE void load(P p, int turn) {
    UNROLL for (int half = 0; half < 2; ++half) {
      octets[turn % kAhead][half].load(p, places.row(unit_at(turn), half), places.column(unit_at(turn)), places.end());
    }
  }
  DEVICE void load_common(P p, int turn) { common[turn % 2].load(p, 0, places.column(unit_at(turn)), places.end()); }

  // `sums_of(unit, half, eight)` returns false for an octet that is not this thread's to finish.
  template <class SumsOf>
  DEVICE void finish(P p, u32 pitch, SumsOf sums_of) {
    OctetTally tally;
    UNROLL for (int turn = 0; turn < kUnits; ++turn) {
      const int unit = unit_at(turn);
      UNROLL for (int half = 0; half < 2; ++half) {
        Sum eight[8];
        if (!sums_of(unit, half, eight)) continue;
        Octet& octet = octets[turn % kAhead][half];
        octet.take_common(common[turn % 2]);
        octet.finish(out(p).data + u64(places.row(unit, half)) * pitch, places.column(unit),
                     places.holds(unit, half) ? places.end() : 0, eight, &tally);
      }
      if (turn + kAhead < kUnits) load(p, turn + kAhead);
      if (turn + 2 < kUnits) load_common(p, turn + 2);
      if (kTallied > 0 && turn % kBlocks == kBlocks - 1) {
        tally.save(places.tallies(), places.slab(), places.column(unit), places.has_slab() ? places.end() : 0, pitch);
        tally = {};
      }
    }
  }
};
