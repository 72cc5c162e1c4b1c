// From the graph that lowering leaves to the one that a device runs.
#pragma once

#include "graph/graph.h"

namespace omnifer::passes {

struct Options {
  bool fuse = true;
  DType narrow = DType::kUndefined;  // float16 or bfloat16: what float32 products are to run in
  bool widen = false;                // whether float16 and bfloat16 are to run as float32
  bool merge = true;                 // whether products of one left side become one
  bool block_weights = false;        // whether quantised weights may become BlockWeights
};

// Afterwards no kernel reads a kSizes node, and nothing is left that the outputs do not need.
void optimize(Graph& graph, const Options& options);

}  // namespace omnifer::passes
