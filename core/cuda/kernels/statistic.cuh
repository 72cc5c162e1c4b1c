// Makes statistic number kNumber from what a sweep folded; of Moments, the mean and then the variance. Included after the
// generated text.
#pragma once

using Folded = Either<kSame<Op, Pool>, Moments<Number>, Number>;

// `lanes` threads join the parts and the columns of a row. Every thread of the block takes part.
struct Joiner {
  P p;
  u32 lanes;
  u64 row;  // counts over the blocks too

  DEVICE void spread(int number, Number value) const {
    Number* statistic = address<Number>(p.statistics + number * p.apart) + row * p.run;
    for (i64 i = threadIdx.x % lanes; i < p.run; i += lanes) statistic[i] = value;
  }

  DEVICE void keep(Number value) const {
    if (kMean) value /= Number(p.lines * p.run);
    spread(kNumber, finish(&value));
  }

  template <class T>
  DEVICE void keep(Moments<T> moments) const {
    const T variance = moments.squares / T(p.lines * p.run);
    spread(kNumber, moments.mean);
    spread(kNumber + 1, finish(&variance));
  }

  DEVICE void join(bool present) const {
    const u64 rows = u64(p.columns) / u64(p.run);  // of a block
    const Folded* partial = address<Folded>(p.partial) + row / rows * p.parts * p.columns + row % rows * p.run;
    Folded value = Op::none<Folded>();
#pragma unroll 4
    for (u64 i = threadIdx.x % lanes; present && i < p.parts * p.run; i += lanes) {
      value = Op::join(value, partial[i / u64(p.run) * p.columns + i % u64(p.run)]);
    }
    value = fold_lanes<Op>(value, lanes);
    if (present) keep(value);
  }
};
