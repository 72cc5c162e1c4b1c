// The arguments of conv_patches.cu.
#pragma once
#include "hopper_arguments.cuh"

namespace omnifer::cuda {

struct PatchesArguments {
  static constexpr Declared kDeclared = {"conv_patches_arguments.cuh", "PatchesArguments"};

  TensorMap left_map;
  const void* weights;
  i64 channels;  // these two of one group
  i64 n;
  i64 pitch;     // of the output's rows
  i64 sizes[3];  // these two along x, y and z
  i64 before[3];
  i64 sheets;  // the taps along z
  i64 sheet_stride;
  i64 sheet_dilation;
  i64 tiles;
  i64 patch_stages;
  i64 weight_stages;
  Neighbours neighbours;
};

}  // namespace omnifer::cuda
