// Making a compiled file, which takes NVRTC but no GPU.
#pragma once

#include "runtime/compiled.h"

namespace omnifer::cuda {

// For a list such as "sm_80,sm_90", or for this machine's GPUs if it is empty.
std::unique_ptr<Compilation> begin_compilation(std::string_view gpu_list);

}  // namespace omnifer::cuda
