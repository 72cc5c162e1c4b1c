// Holds every entry of core/cuda/loader/api against NVIDIA's own headers. It passes if it compiles.
#include <cuda.h>
#include <cudaTypedefs.h>
#include <nvrtc.h>

#include <cstddef>
#include <string_view>
#include <type_traits>

#include "cuda/loader/driver.h"
#include "cuda/loader/nvrtc.h"

static_assert(CUDA_VERSION / 1000 == EXPECTED_CUDA_MAJOR);

#define OMF_LIST "cuda/loader/api/driver.inc"
#include "check.inc"
#define OMF_LIST "cuda/loader/api/nvrtc.inc"
#include "check.inc"

// These headers come only in wheels of hundreds of megabytes.
#ifdef WITH_LARGE_LIBRARIES
#include <cublasLt.h>
#include <cudnn.h>

#include "cuda/loader/cublas_lt.h"
#include "cuda/loader/cudnn.h"

#define OMF_LIST "cuda/loader/api/cublas_lt.inc"
#include "check.inc"
#define OMF_LIST "cuda/loader/api/cudnn.inc"
#include "check.inc"
#endif
