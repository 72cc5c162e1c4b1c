// The arguments of attention_hopper.cu.
#pragma once
#include "hopper_arguments.cuh"

namespace omnifer::cuda {

struct HopperAttentionArguments {
  static constexpr Declared kDeclared = {"attention_hopper_arguments.cuh", "HopperAttentionArguments"};

  TensorMap queries_map;
  TensorMap keys_map;
  TensorMap values_map;
  i64 query_tiles;  // of one head
  i64 is_paired;    // whether a unit is a late tile and an early one, which together have a causal head's mean work
  i64 units;        // of work, which are dealt round the grid
  i64 unused[5];    // in place of padding, up to the maps' alignment
};

}  // namespace omnifer::cuda
