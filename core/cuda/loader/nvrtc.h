// NVRTC, as api/nvrtc.inc declares it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace omnifer::cuda {

#define OMF_LIST "cuda/loader/api/nvrtc.inc"
#include "cuda/loader/api/types.inc"

struct Nvrtc {
#include "cuda/loader/api/functions.inc"
};
#undef OMF_LIST

// Loads NVRTC on first need, with or without a driver. Throws with the cause and the cure.
const Nvrtc& nvrtc();

// Throws Code::kOutOfMemory or Code::kDevice. `what` names the call or the work that failed.
[[noreturn]] void fail_call(nvrtcResult result, std::string_view what);

inline void check(nvrtcResult result, std::string_view what) {
  if (result != NVRTC_SUCCESS) fail_call(result, what);
}

}  // namespace omnifer::cuda
