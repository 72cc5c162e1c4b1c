// The GPU device.
#pragma once

#include "runtime/device.h"

namespace omnifer::cuda {

// Fails, with the cause and the cure, if the driver cannot run the GPU.
Device& device(int ordinal);

// Where that GPU's tensors lie.
Place gpu_place(int ordinal);

}  // namespace omnifer::cuda
