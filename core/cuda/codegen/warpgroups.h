// The warpgroup products of sm_90a, whose operand lists are as long as a tile is wide and so are generated.
#pragma once

#include "cuda/codegen/function.h"

namespace omnifer::cuda {

// 64 rows by `columns`, and 32 bytes deep. Float32 stands for TF32.
struct GroupProduct {
  DType left;
  DType right;
  int columns;
  // The left factor is four registers of each thread.
  bool is_from_registers = false;
  // Of halves in shared memory: whether the factor's lines run across the depth.
  bool is_left_turned = false;
  bool is_right_turned = false;
};

// Defines `name(sums, a, b, keep)`, which adds to the sums if `keep`, and else sets them.
void write_group_product(GpuFunction& function, std::string_view name, const GroupProduct& product);

}  // namespace omnifer::cuda
