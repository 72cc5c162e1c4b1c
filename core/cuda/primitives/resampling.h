// What the kernel of a Resample shares with the join that computes its taps.
#pragma once

#include "cuda/kernels/resample_arguments.cuh"
#include "cuda/primitives/primitives.h"

namespace omnifer::cuda {

// The most taps of an axis that a thread can hold.
constexpr int64_t kMostHeldTaps = 4;

// For the function's node. `makers` is empty, or has for each input the namespace that computes it, or else "". Such a
// namespace defines `out(p)`, and `result_at(p, offset)` for an element of that. Returns the width of a thread's run.
int write_resample(GpuFunction& function, std::span<const std::string> makers = {});

}  // namespace omnifer::cuda
