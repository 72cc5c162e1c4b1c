// From the graph that lowering leaves to the one that a device runs.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace omnifer::passes {

struct Options {
  bool fuse = true;
  DType narrow = DType::kUndefined;  // float16 or bfloat16: what float32 products are to run in
  bool widen = false;                // whether float16 and bfloat16 are to run as float32
  bool merge = true;                 // whether products of one left side become one
  bool block_weights = false;        // whether quantised weights may become BlockWeights
  bool byte_inputs = false;          // whether a depthwise convolution may read bytes as floats
  bool winograd = false;             // whether it pays to copy an input so that Winograd's method applies
  bool trailing_sweeps = false;      // whether statistics over several last axes make a row map
  bool costly_steps = false;         // whether a step, or a load from places apart, costs more than some arithmetic
  bool seats = false;                // whether nodes may get Seats
  bool few_seats = false;            // whether they are the ones that the host's device takes
  bool float8 = false;               // whether products that a model has in float8 stay so
  bool narrow_to_float8 = false;     // whether large hidden layers are to run so too
  bool tf32 = false;                 // whether a network's hidden layers may be marked as tolerating TF32
  bool classical = false;            // whether the model is known to be no such network
};

// Arithmetic that has the form of a fusion, but fails one of its conditions.
struct NearMiss {
  std::string origin;  // of its last node
  std::string explanation;
};

// Afterwards no kernel reads a kSizes node, and nothing is left that the outputs do not need.
std::vector<NearMiss> optimize(Graph& graph, const Options& options);

}  // namespace omnifer::passes
