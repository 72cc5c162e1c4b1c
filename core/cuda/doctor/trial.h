// The doctor's proof that a GPU works: it computes with each library, and checks the answer.
#pragma once

#include "cuda/loader/loader.h"

namespace omnifer::cuda {

// A kernel for NVRTC, a matrix product for cuBLASLt, a convolution for cuDNN. Throws if it fails or is wrong.
void run_trial(const Gpu& gpu, Library library);

// With the driver alone: a copy to the GPU and back.
void run_copy_trial(const Gpu& gpu);

}  // namespace omnifer::cuda
