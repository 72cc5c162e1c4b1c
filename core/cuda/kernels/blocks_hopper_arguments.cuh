// The arguments of product_blocks_hopper.cu.
#pragma once
#include "hopper_arguments.cuh"

namespace omnifer::cuda {

struct BlocksHopperArguments {
  static constexpr Declared kDeclared = {"blocks_hopper_arguments.cuh", "BlocksHopperArguments"};

  TensorMap left_map;
  TensorMap fields_map;  // these two have a line for each tile
  TensorMap scales_map;
  i64 m;
  i64 n;
  i64 slices;  // of the depth
  i64 stages;
  i64 split;
  i64 padding[3];  // to a map's alignment
};

}  // namespace omnifer::cuda
