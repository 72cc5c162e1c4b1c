// A GPU's memory and streams. Both outlive every session, so memory may be released at any time and on any thread.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <vector>

#include "base/tensor.h"
#include "cuda/kernels/fault.cuh"
#include "cuda/runtime/handles.h"

namespace omnifer::cuda {

// A CUDA stream with what belongs to it, lent to one Stream at a time.
struct Queue {
  CUstream stream = nullptr;
  CUstream capture_stream = nullptr;  // never holds work
  Fault* fault = nullptr;
  Fault* fault_on_gpu = nullptr;       // the same, as kernels address it
  void* staging = nullptr;             // pinned memory for copies to the host, made on first need
  std::atomic<bool> busy{false};       // it may hold unfinished work
  std::shared_ptr<void> cudnn_handle;  // made on first need

  // Under the pool's mutex. Small blocks are reused without the driver, so that addresses repeat from run to run.
  bool lent = false;
  std::multimap<int64_t, CUdeviceptr> idle_blocks;
  int64_t idle_bytes = 0;
};

// Thread-safe. The context must be current for borrowing and returning queues.
class MemoryPool {
 public:
  MemoryPool(CUcontext context, CUdevice device);

  Queue& borrow_queue();
  void return_queue(Queue& queue);

  // For work on that queue, and after its end for any other.
  Memory allocate(Queue& queue, int64_t bytes);
  // For work on any queue at once.
  Memory allocate(int64_t bytes);
  // On the host, where kernels reach it at the same address.
  Memory allocate_pinned(int64_t bytes);
  // Each lets go of `memory` once the work that is now queued is done: that of one stream, or of all in the context.
  void release_after(CUstream stream, Memory memory);
  void release_after_all(Memory memory);
  void trim();

 private:
  struct Held {
    Owned<CUevent> passed;
    std::vector<Memory> memory;
  };

  CUdeviceptr take(int64_t bytes, CUstream stream);
  void give_back(CUdeviceptr address, CUstream stream) const;
  void release(Queue& queue, CUdeviceptr address, int64_t bytes);
  void release(CUdeviceptr address);
  void drop_idle_blocks(Queue& queue) const;
  void hold(Held held);
  void hold_unmarked();
  void release_passed();

  CUcontext context_;
  CUmemoryPool pool_ = nullptr;  // null on a GPU without pools
  CUstream allocating_ = nullptr;
  CUstream releasing_ = nullptr;
  Owned<CUevent> marker_;
  std::mutex mutex_;
  std::deque<Queue> queues_;
  std::vector<Held> held_;
  std::vector<Memory> unmarked_;  // from release_after_all, while no event could be recorded for it
  std::atomic<bool> any_held_{false};
};

}  // namespace omnifer::cuda
