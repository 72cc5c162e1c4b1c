// Fills the tables of functions from opened libraries.
#pragma once

#include <string>

#include "cuda/loader/cublas_lt.h"
#include "cuda/loader/cudnn.h"
#include "cuda/loader/driver.h"
#include "cuda/loader/nvrtc.h"

namespace omnifer::cuda {

// Each binds all that it can, and returns the first needed symbol that the library lacks, or "".
std::string bind(void* library, Driver& table);
std::string bind(void* library, Nvrtc& table);
std::string bind(void* library, CublasLt& table);
std::string bind(void* library, Cudnn& table);

// "CUDA_ERROR_NO_DEVICE (no CUDA-capable device is detected)"
std::string describe(const Driver& table, CUresult result);

}  // namespace omnifer::cuda
