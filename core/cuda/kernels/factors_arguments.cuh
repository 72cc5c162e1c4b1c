// The arguments of the kernels that read factors.cuh.
#pragma once
#include "arguments.cuh"

namespace omnifer::cuda {

struct FactorsArguments {
  static constexpr Declared kDeclared = {"factors_arguments.cuh", "FactorsArguments"};

  i64 batches;
  i64 m;
  i64 n;
  i64 k;
  const void* weights;  // if they are packed
  i64 pitch;            // between their lines, in elements
  i64 output_pitch;
};

}  // namespace omnifer::cuda
