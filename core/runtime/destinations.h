// The tensors that a caller gives for outputs, and which of them kernels may write while they still read the inputs.
#pragma once

#include <span>
#include <vector>

#include "runtime/program.h"

namespace omnifer {

// Fails if two of them overlap.
void check_apart(std::span<const Tensor> destinations);

struct Destination {
  const Tensor* tensor = nullptr;
  const Shape* shape = nullptr;  // its output's, which may be known only late in the run
};

// For each of the program's slots, where to write it if the shapes agree. One that
// overlaps an argument is left out, unless it is the very argument that its output updates.
std::vector<Destination> direct_destinations(const Program& program, std::span<const Datum> arguments,
                                             std::span<const Tensor> destinations, Place place);

}  // namespace omnifer
