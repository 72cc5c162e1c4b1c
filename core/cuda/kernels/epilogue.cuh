// The epilogue of the tensor-core products, on eight neighbouring columns of a row. Included after the generated text.
#pragma once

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

  template <class Sum>
  DEVICE void finish(Out* output_row, u32 column, u32 end, const Sum (&sums)[8]) const {
    UNROLL for (int run = 0; run < 8 / kWidth; ++run) {
      Result values[kWidth];
      UNROLL for (int i = 0; i < kWidth; ++i) values[i] = result(runs[run], i, sums[run * kWidth + i]);
      if (column + run * kWidth < end) store(output_row + column + run * kWidth, values);
    }
  }
};
