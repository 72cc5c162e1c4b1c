// The owners of the driver's handles.
#pragma once

#include <memory>
#include <type_traits>

#include "cuda/loader/driver.h"
#include "cuda/loader/loader.h"

namespace omnifer::cuda {

// Results are ignored: at the process's exit the driver may be gone already.
struct HandleDestroyer {
  void operator()(CUevent event) const { destroy(&Driver::cuEventDestroy, event); }
  void operator()(CUgraph graph) const { destroy(&Driver::cuGraphDestroy, graph); }
  void operator()(CUgraphExec executable) const { destroy(&Driver::cuGraphExecDestroy, executable); }

 private:
  template <class Function, class Handle>
  static void destroy(Function function, Handle handle) {
    if (!in_forked_child()) (driver().*function)(handle);
  }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, HandleDestroyer>;

// In the current context.
inline Owned<CUevent> create_event(CUevent_flags flags = CU_EVENT_DISABLE_TIMING) {
  CUevent event = nullptr;
  check(driver().cuEventCreate(&event, flags), "cuEventCreate");
  return Owned<CUevent>(event);
}

// Streams last as long as the process, since memory is returned on them.
inline CUstream create_stream() {
  CUstream stream = nullptr;
  check(driver().cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "cuStreamCreate");
  return stream;
}

inline CUstream as_stream(uint64_t handle) { return reinterpret_cast<CUstream>(static_cast<uintptr_t>(handle)); }
inline CUdeviceptr device_address(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// Makes a context current on this thread, and puts the caller's back afterwards.
class Current {
 public:
  explicit Current(CUcontext context) : pushed_(driver().cuCtxPushCurrent(context) == CUDA_SUCCESS) {}
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() {
    CUcontext context = nullptr;
    if (pushed_) driver().cuCtxPopCurrent(&context);
  }

 private:
  bool pushed_;  // if not, the next call reports what is wrong
};

}  // namespace omnifer::cuda
