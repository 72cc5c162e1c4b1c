// A GPU's memory and streams.
#include "cuda/runtime/pool.h"

#include <algorithm>
#include <bit>

#include "base/error.h"

namespace omnifer::cuda {
namespace {

constexpr int64_t kLargestKeptBlock = 16 << 20;
constexpr int64_t kMostIdleBytes = 64 << 20;
constexpr unsigned kPortableAndMapped = 3;  // CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP

// Eight sizes for each power of two, so that a tensor that grows a little keeps its block.
int64_t block_size(int64_t bytes) {
  const auto power = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)));
  return round_up(std::max<int64_t>(bytes, 1), bytes > kLargestKeptBlock ? 512 : std::max<int64_t>(power / 8, 512));
}

std::byte* as_pointer(CUdeviceptr address) { return reinterpret_cast<std::byte*>(static_cast<uintptr_t>(address)); }

}  // namespace

MemoryPool::MemoryPool(CUcontext context, CUdevice device) : context_(context) {
  const Current current(context);
  const Driver& cu = driver();
  allocating_ = create_stream();
  releasing_ = create_stream();
  marker_ = create_event();
  int has_pools = 0;
  check(cu.cuDeviceGetAttribute(&has_pools, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, device),
        "cuDeviceGetAttribute");
  if (has_pools == 0) return;
  const CUmemPoolProps properties{
      CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE, device}};
  check(cu.cuMemPoolCreate(&pool_, &properties), "cuMemPoolCreate");
  uint64_t keep_all = UINT64_MAX;
  check(cu.cuMemPoolSetAttribute(pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all), "cuMemPoolSetAttribute");
}

Queue& MemoryPool::borrow_queue() {
  const std::scoped_lock lock(mutex_);
  const auto idle = std::ranges::find(queues_, false, &Queue::lent);
  Queue& queue = idle != queues_.end() ? *idle : queues_.emplace_back();
  if (queue.stream == nullptr) queue.stream = create_stream();
  if (queue.fault_on_gpu == nullptr) {
    void* host = nullptr;
    check(driver().cuMemHostAlloc(&host, sizeof(Fault), kPortableAndMapped), "cuMemHostAlloc");
    queue.fault = static_cast<Fault*>(host);
    CUdeviceptr address = 0;
    check(driver().cuMemHostGetDevicePointer(&address, host, 0), "cuMemHostGetDevicePointer");
    queue.fault_on_gpu = reinterpret_cast<Fault*>(as_pointer(address));
  }
  *queue.fault = {};
  queue.lent = true;
  return queue;
}

void MemoryPool::return_queue(Queue& queue) {
  const std::scoped_lock lock(mutex_);
  queue.lent = false;
  drop_idle_blocks(queue);
}

CUdeviceptr MemoryPool::take(int64_t bytes, CUstream stream) {
  CUdeviceptr address = 0;
  const auto attempt = [&] {
    return pool_ != nullptr ? driver().cuMemAllocFromPoolAsync(&address, bytes, pool_, stream)
                            : driver().cuMemAlloc(&address, bytes);
  };
  CUresult result = attempt();
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    trim();
    result = attempt();
  }
  if (result != CUDA_SUCCESS) fail_call(result, cat("allocating ", bytes, " bytes of GPU memory"));
  return address;
}

void MemoryPool::give_back(CUdeviceptr address, CUstream stream) const {
  if (pool_ != nullptr) {
    driver().cuMemFreeAsync(address, stream);
  } else {
    driver().cuStreamSynchronize(stream);
    driver().cuMemFree(address);
  }
}

Memory MemoryPool::allocate(Queue& queue, int64_t bytes) {
  release_passed();
  const int64_t size = block_size(bytes);
  CUdeviceptr address = 0;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = queue.idle_blocks.lower_bound(size);
        found != queue.idle_blocks.end() && found->first == size) {
      address = found->second;
      queue.idle_blocks.erase(found);
      queue.idle_bytes -= size;
    }
  }
  if (address == 0) {
    const Current current(context_);
    address = take(size, queue.stream);
  }
  return {as_pointer(address), [this, &queue, size](std::byte* data) { release(queue, device_address(data), size); }};
}

void MemoryPool::release(Queue& queue, CUdeviceptr address, int64_t bytes) {
  if (in_forked_child()) return;
  const std::scoped_lock lock(mutex_);
  const bool keep = queue.lent && bytes <= kLargestKeptBlock;
  if (!keep || queue.idle_bytes + bytes > kMostIdleBytes) {
    const Current current(context_);
    if (!keep) return give_back(address, queue.stream);
    drop_idle_blocks(queue);
  }
  queue.idle_blocks.emplace(bytes, address);
  queue.idle_bytes += bytes;
}

void MemoryPool::drop_idle_blocks(Queue& queue) const {
  for (const auto& [size, address] : queue.idle_blocks) give_back(address, queue.stream);
  queue.idle_blocks.clear();
  queue.idle_bytes = 0;
}

Memory MemoryPool::allocate(int64_t bytes) {
  release_passed();
  const Current current(context_);
  Memory memory(as_pointer(take(round_up(std::max<int64_t>(bytes, 1), 512), allocating_)),
                [this](std::byte* data) { release(device_address(data)); });
  check(driver().cuStreamSynchronize(allocating_), "allocating GPU memory");
  return memory;
}

// Any queue may still be using it.
void MemoryPool::release(CUdeviceptr address) {
  if (in_forked_child()) return;
  const Current current(context_);
  const std::scoped_lock lock(mutex_);
  for (const Queue& queue : queues_) {
    if (queue.busy && driver().cuEventRecord(marker_.get(), queue.stream) == CUDA_SUCCESS) {
      driver().cuStreamWaitEvent(releasing_, marker_.get(), 0);
    }
  }
  give_back(address, releasing_);
}

void MemoryPool::hold(Held held) {
  const std::scoped_lock lock(mutex_);
  held_.push_back(std::move(held));
  any_held_ = true;
}

void MemoryPool::release_after(CUstream stream, Memory memory) {
  const Current current(context_);
  Owned<CUevent> passed = create_event();
  // The default stream refuses while another library captures a graph.
  if (driver().cuEventRecord(passed.get(), stream) != CUDA_SUCCESS) return release_after_all(std::move(memory));
  hold({std::move(passed), {std::move(memory)}});
  release_passed();
}

void MemoryPool::release_after_all(Memory memory) {
  {
    const std::scoped_lock lock(mutex_);
    unmarked_.push_back(std::move(memory));
  }
  hold_unmarked();
  release_passed();
}

void MemoryPool::hold_unmarked() {
  const Driver& cu = driver();
  const Current current(context_);
  Held held;
  std::unique_lock lock(mutex_);
  if (unmarked_.empty()) return;
  held.passed = create_event();
  held.memory.swap(unmarked_);
  lock.unlock();
  // Drivers before CUDA 12.5 can only wait. An event that was never recorded counts as passed.
  const CUresult result =
      cu.cuCtxRecordEvent != nullptr ? cu.cuCtxRecordEvent(context_, held.passed.get()) : cu.cuCtxSynchronize();
  if (result == CUDA_SUCCESS) return hold(std::move(held));
  // Both fail while a stream is being captured.
  lock.lock();
  unmarked_.insert(unmarked_.end(), held.memory.begin(), held.memory.end());
}

void MemoryPool::release_passed() {
  if (!any_held_) return;
  const Current current(context_);
  std::vector<Held> passed;  // released once the mutex is free again
  const std::scoped_lock lock(mutex_);
  for (Held& held : held_) {
    if (driver().cuEventQuery(held.passed.get()) != CUDA_ERROR_NOT_READY) passed.push_back(std::move(held));
  }
  std::erase_if(held_, [](const Held& held) { return held.passed == nullptr; });
  any_held_ = !held_.empty();
}

Memory MemoryPool::allocate_pinned(int64_t bytes) {
  const Current current(context_);
  void* host = nullptr;
  check(driver().cuMemHostAlloc(&host, bytes, kPortableAndMapped), "allocating pinned memory");
  return {static_cast<std::byte*>(host), [context = context_](std::byte* data) {
            if (in_forked_child()) return;
            const Current releasing(context);
            driver().cuMemFreeHost(data);
          }};
}

void MemoryPool::trim() {
  hold_unmarked();
  release_passed();
  const Current current(context_);
  std::vector<CUstream> quiet = {releasing_};
  {
    const std::scoped_lock lock(mutex_);
    for (Queue& queue : queues_) {
      drop_idle_blocks(queue);
      if (!queue.busy && queue.stream != nullptr) quiet.push_back(queue.stream);
    }
  }
  // The driver gives back only what it has seen to be free.
  for (CUstream stream : quiet) driver().cuStreamSynchronize(stream);
  if (pool_ != nullptr) check(driver().cuMemPoolTrimTo(pool_, 0), "cuMemPoolTrimTo");
}

}  // namespace omnifer::cuda
