// The two factors of a matrix product or a convolution, each read as lines along the summed axis. There are `batches`
// products of m by k by n. A convolution's batches are its groups, its left lines are windows, and its k runs over taps
// and then channels. Included after the generated text, which gives kSpatial (0 for a matrix product) and Index.
#pragma once

using Left = decltype(left(*static_cast<Params*>(nullptr)));
using Right = decltype(right(*static_cast<Params*>(nullptr)));
using Coordinate = Either<sizeof(Index) == 4, int, i64>;
constexpr int kCoordinates = kSpatial > 0 ? kSpatial : 1;

// An element is named by its line and by its step along the line. Their offsets and their coordinates add up.
struct Part {
  i64 offset;
  Coordinate at[kCoordinates];
};

struct LeftFactor {
  using Type = Left::Type;

  static DEVICE const Type* data(P p) { return left(p).data; }

  static DEVICE Part line(P p, Index batch, Index row) {
    const Left from = left(p);
    Part part = {};
#ifndef WINDOWS
    part.offset = offset_of<0, Left::kRank - 1>(from, batch * Index(p.m) + row);
#else
    part.offset = window_of(p).place(out(p), row, part.at) * from.stride[0];
    part.offset += batch * group_channels(p) * from.stride[kSpatial + 1];
    UNROLL for (int axis = 0; axis < kSpatial; ++axis) part.offset += part.at[axis] * from.stride[axis + 1];
#endif
    return part;
  }

  static DEVICE Part step(P p, Index k) {
    const Left from = left(p);
    Part part = {};
#ifdef WINDOWS
    window_of(p).shift(k / Index(group_channels(p)), part.at);
    k %= Index(group_channels(p));
#endif
    part.offset = k * from.stride[Left::kRank - 1];
    UNROLL for (int axis = 0; axis < kSpatial; ++axis) part.offset += part.at[axis] * from.stride[axis + 1];
    return part;
  }

  // False for padding.
  static DEVICE bool holds(P p, const Part& line, const Part& step) {
    bool inside = true;
    UNROLL for (int axis = 0; axis < kSpatial; ++axis) {
      inside &= Index(line.at[axis] + step.at[axis]) < Index(left(p).size[axis + 1]);
    }
    return inside;
  }
};

// Its first kRightLineAxes axes number the lines of all batches.
struct RightFactor {
  using Type = Right::Type;

  static DEVICE const Type* data(P p) { return right(p).data; }
  static DEVICE Part line(P p, Index batch, Index column) {
    return {offset_of<0, kRightLineAxes>(right(p), batch * Index(p.n) + column)};
  }
  static DEVICE Part step(P p, Index k) { return {offset_of<kRightLineAxes, Right::kRank>(right(p), k)}; }
  static DEVICE bool holds(P, const Part&, const Part&) { return true; }
};

// Where a block's tile lies. Columns change fastest along the grid, then rows, then batches.
template <int kRows, int kColumns>
struct Tile {
  Index batch;
  Index row;
  Index column;

  explicit DEVICE Tile(P p) {
    const u32 across = (p.n + kColumns - 1) / kColumns;
    const u32 down = (p.m + kRows - 1) / kRows;
    column = Index(blockIdx.x % across) * kColumns;
    row = Index(blockIdx.x / across % down) * kRows;
    batch = blockIdx.x / across / down;
  }
  // The output's row and column at which this batch starts.
  DEVICE Index first_row(P p) const { return kSpatial == 0 ? batch * Index(p.m) : 0; }
  DEVICE Index first_column(P p) const { return kSpatial == 0 ? 0 : batch * Index(p.n); }
};
