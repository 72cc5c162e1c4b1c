// The CUDA driver, as api/driver.inc declares it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace omnifer::cuda {

#define OMF_LIST "cuda/loader/api/driver.inc"
#include "cuda/loader/api/types.inc"

struct Driver {
#include "cuda/loader/api/functions.inc"
};
#undef OMF_LIST

// Loads and initialises the driver on first need. Throws with the cause and the cure, also in a forked child.
const Driver& driver();

// Throws Code::kOutOfMemory or Code::kDevice. `what` names the call or the work that failed.
[[noreturn]] void fail_call(CUresult result, std::string_view what);

inline void check(CUresult result, std::string_view what) {
  if (result != CUDA_SUCCESS) fail_call(result, what);
}

}  // namespace omnifer::cuda
