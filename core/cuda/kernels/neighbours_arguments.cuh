// What a convolution or a product does in place of the steps beside it.
#pragma once
#include "fault.cuh"

namespace omnifer::cuda {

// Place i of the left factor along this axis is place table[i] / repeat of the source.
struct PixelAxis {
  i64 size;
  const void* table;  // of i64. Without one, table[i] is i.
  i64 table_stride;
  i64 extent;  // that of which the table's numbers are indices
  i64 repeat;
  i64 stride;  // of the source
};

// A picture that was padded or enlarged by repeating its pixels, read where they came from.
struct Pixels {
  const void* source;
  i64 item_stride;
  PixelAxis axes[3];  // x, y and z
  Fault* fault;
  i64 origin;
};

// For a normalisation: floats [items, runs of columns, slabs, 4 warps, 2], the sum of the results and of their squares.
struct Tallies {
  void* sums;
  i64 slabs;
};

struct Neighbours {
  Pixels pixels;
  Tallies tallies;
};

}  // namespace omnifer::cuda
