// Timing a kernel's candidates in a warm-up.
#pragma once

#include "cuda/runtime/kernel.h"

namespace omnifer::cuda {

// Has the kernel remember its fastest candidate for this call, which is timed unless the disk cache knows it. The
// call's outputs are overwritten.
void tune(const GpuKernel& kernel, const Call& call, Workplace& place);

}  // namespace omnifer::cuda
