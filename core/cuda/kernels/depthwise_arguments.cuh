// The arguments of depthwise.cu.
#pragma once
#include "arguments.cuh"

namespace omnifer::cuda {

struct DepthwiseArguments {
  static constexpr Declared kDeclared = {"depthwise_arguments.cuh", "DepthwiseArguments"};

  i64 threads;
  const void* filter;
  i64 pitch;  // of the output's pixels
};

}  // namespace omnifer::cuda
