// The arguments of product_stream.cu.
#pragma once
#include "hopper_arguments.cuh"

namespace omnifer::cuda {

struct StreamedWeight {
  const void* fields;  // these two of a weight in blocks
  const void* scales;
  i64 n;
  i64 first_block;  // which has the first tiles
};

struct StreamArguments {
  static constexpr Declared kDeclared = {"stream_arguments.cuh", "StreamArguments"};
  static constexpr int kMostProducts = 3;

  TensorMap lines[kMostProducts];  // of plain weights: [panels of 64, columns, 64]
  struct {
    i64 k;
    i64 chunks;  // these two as in blocks_arguments.cuh
    i64 blocks;
  } weight;
  StreamedWeight products[kMostProducts];
  i64 m;
  i64 stages;
  i64 row_bytes;   // of the left factor in shared memory
  i64 padding[6];  // to a map's alignment
};

}  // namespace omnifer::cuda
