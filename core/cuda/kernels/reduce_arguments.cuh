// The arguments of reduce.cu and reduce_columns.cu.
#pragma once
#include "arguments.cuh"

namespace omnifer::cuda {

struct ReduceArguments {
  static constexpr Declared kDeclared = {"reduce_arguments.cuh", "ReduceArguments"};

  i64 outputs;
  i64 length;  // of each reduction
  i64 lanes;
  i64 parts;
  void* partial;  // `parts` results for each output, if there are several
  i64 joining;    // 1 in the launch that joins those
};

}  // namespace omnifer::cuda
