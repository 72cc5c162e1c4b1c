// The arguments of conv_narrow.cu.
#pragma once
#include "arguments.cuh"

namespace omnifer::cuda {

struct NarrowArguments {
  static constexpr Declared kDeclared = {"conv_narrow_arguments.cuh", "NarrowArguments"};

  const void* weights;
  i64 groups;
  i64 pitch;     // of the output's rows
  i64 sizes[3];  // these two along x, y and z
  i64 before[3];
  i64 tiles;
};

}  // namespace omnifer::cuda
