// What the kernel of a scatter shares with kernels/scatters.cu.
#pragma once

#include "cuda/primitives/primitives.h"

namespace omnifer::cuda {

// Whether the scatter assigns aligned runs of that many elements, which share their indices.
bool assigns_runs(const Node& scatter, int width);

// For the function's node: defines the views `updates` and `target`, and locate(p, row, column, offset). `origin` is an
// expression for the number that names the node in a fault.
void write_scatter(GpuFunction& function, int width, std::string_view origin);

}  // namespace omnifer::cuda
