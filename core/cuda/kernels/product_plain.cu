// A product or a convolution of any types, without tensor cores. A block computes 64 by 64 sums in steps of 16 through
// shared memory, and a thread 4 by 4 of them, 16 apart. Each step is loaded while the one before it is summed.
#include "factors.cuh"

constexpr int kSide = 64;
constexpr int kStep = 16;

template <class Factor>
struct Loader {
  Part lines[4];
  Sum values[4];

  DEVICE Loader(P p, Index batch, Index first, Index count) {
    UNROLL for (int i = 0; i < 4; ++i) lines[i] =
        Factor::line(p, batch, min(first + threadIdx.x / kStep + 16 * i, count - 1));
  }
  DEVICE void load(P p, Index first) {
    const Index k = first + threadIdx.x % kStep;
    const Part step = Factor::step(p, k);
    UNROLL for (int i = 0; i < 4; ++i) {
      const bool present = k < p.k && Factor::holds(p, lines[i], step);
      values[i] = present ? Sum(widen(Factor::data(p)[lines[i].offset + step.offset])) : Sum(0);
    }
  }
  DEVICE void share(Sum (&to)[kStep][kSide + 1]) const {
    UNROLL for (int i = 0; i < 4; ++i) to[threadIdx.x % kStep][threadIdx.x / kStep + 16 * i] = values[i];
  }
};

KERNEL(256) omnifer_product_plain(PARAMS) {
  begin();
  const Tile<kSide, kSide> tile(p);
  Loader<LeftFactor> left_loader(p, tile.batch, tile.row, p.m);
  Loader<RightFactor> right_loader(p, tile.batch, tile.column, p.n);
  __shared__ Sum lefts[kStep][kSide + 1];
  __shared__ Sum rights[kStep][kSide + 1];
  const int x = threadIdx.x % 16;
  const int y = threadIdx.x / 16;
  Sum sums[16] = {};
  if (p.k > 0) {
    left_loader.load(p, 0);
    right_loader.load(p, 0);
  }
  for (Index first = 0; first < p.k; first += kStep) {
    left_loader.share(lefts);
    right_loader.share(rights);
    __syncthreads();
    left_loader.load(p, first + kStep);
    right_loader.load(p, first + kStep);
#pragma unroll 4
    for (int k = 0; k < kStep; ++k) {
      UNROLL for (int i = 0; i < 16; ++i) {
        sums[i] = fn::add(sums[i], fn::mul(lefts[k][y + i / 4 * 16], rights[k][x + i % 4 * 16]));
      }
    }
    __syncthreads();
  }
  UNROLL for (int i = 0; i < 16; ++i) {
    Index row = tile.row + y + i / 4 * 16;
    Index column = tile.column + x + i % 4 * 16;
    if (row >= p.m || column >= p.n) continue;
    row += tile.first_row(p);
    column += tile.first_column(p);
    out(p).data[row * p.output_pitch + column] = narrow<Out>(result(fetch(p, row, column), 0, sums[i]));
  }
}
