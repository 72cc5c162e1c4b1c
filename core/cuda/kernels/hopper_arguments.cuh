// The arguments of product_hopper.cu.
#pragma once
#include "neighbours_arguments.cuh"

namespace omnifer::cuda {

// What the tensor memory accelerator knows of a tensor: the driver's CUtensorMap.
struct alignas(64) TensorMap {
  u64 opaque[16];
};

// Of a convolution in two or three dimensions, along x, y and z.
struct HopperWindows {
  i64 channels;
  i64 taps[3];
  i64 sizes[3];  // of the output
  i64 strides[3];
  i64 dilations[3];
  i64 before[3];  // padding
};

struct HopperArguments {
  static constexpr Declared kDeclared = {"hopper_arguments.cuh", "HopperArguments"};

  TensorMap left_map;
  TensorMap weights_map;
  i64 m;
  i64 n;
  i64 pitch;   // of the output's rows
  i64 slices;  // of the depth
  i64 stages;
  i64 split;
  i64 split_inverse;  // 65536 / split, rounded up
  i64 is_paired;
  i64 tiles;       // or pairs of them
  i64 tile_step;   // from one of a block's tiles to its next
  i64 down;        // the tiles in a column
  i64 band;        // those of them in one band
  i64 band_tiles;  // all in a band
  i64 ahead;       // the slices beyond the ring's whose weights are sent for at the start
  HopperWindows windows;
  Tallies tallies;
};

}  // namespace omnifer::cuda
