// The arguments of select.cu.
#pragma once
#include "arguments.cuh"

namespace omnifer::cuda {

struct SelectArguments {
  static constexpr Declared kDeclared = {"select_arguments.cuh", "SelectArguments"};

  i64 rows;
  i64 keep;          // of each row
  const void* from;  // null in the first launch, which reads the input
  i64 length;        // of a row there
  i64 merged;        // the length of the sorted runs in `from`, or 0 if the launch sorts tiles
  void* to;          // null in the last launch, which writes the outputs
  i64 to_length;
  i64 spacing;  // of the runs that the launch writes
  i64 ranks;    // whether it is the last, and counts
};

}  // namespace omnifer::cuda
