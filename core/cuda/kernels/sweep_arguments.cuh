// The arguments of sweep.cu and sweep_join.cu, in the words of graph/sweeps.h.
#pragma once
#include "arguments.cuh"

namespace omnifer::cuda {

struct SweepArguments {
  static constexpr Declared kDeclared = {"sweep_arguments.cuh", "SweepArguments"};

  i64 blocks;
  i64 lines;
  i64 columns;
  i64 run;
  i64 parts;       // into which a block's lines are cut
  i64 lanes;       // the threads that lie side by side on a line, or in the join those of a row: a power of two
  i64 statistics;  // the address of all of them, each `apart` bytes after the last
  i64 apart;
  void* partial;  // [blocks, parts, columns]
};

}  // namespace omnifer::cuda
