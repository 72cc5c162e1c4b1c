// The GPU device, and what sharing tensors with other CUDA libraries takes.
#pragma once

#include "runtime/device.h"

namespace omnifer::cuda {

// Fails, with the cause and the cure, if the GPU cannot be used.
Device& device(int ordinal);

// The stream that DLPack producers are given. Streams are CUstream handles, where 0 is the default one.
uint64_t intake_stream(int ordinal);

// Lets go of `memory` once `stream` has done the work that it holds now. It neither blocks nor throws.
void release_after(int ordinal, uint64_t stream, Memory memory);

}  // namespace omnifer::cuda
