// The arguments of scatters.cu.
#pragma once
#include "fault.cuh"

namespace omnifer::cuda {

struct ScattersArguments {
  static constexpr Declared kDeclared = {"scatters_arguments.cuh", "ScattersArguments"};
  static constexpr int kMostParts = 5;

  i64 counts[kMostParts];  // the elements of each
  i64 origins[kMostParts];
  Fault* fault;
};

}  // namespace omnifer::cuda
