// A Stream on a GPU.
#include "cuda/runtime/stream.h"

#include <cstring>
#include <utility>

#include "cuda/runtime/replay.h"

namespace omnifer::cuda {
namespace {

// The driver's own way into ordinary host memory takes long to start, so short copies go through pinned memory.
constexpr int64_t kStagingBytes = 1 << 20;

// Past either, an upload waits so that the host's memory can go.
constexpr size_t kMostUploadsHeld = 1024;
constexpr int64_t kMostUploadBytesHeld = 64 << 20;

// Ordinary host memory, as opposed to that which the driver has pinned or manages.
bool is_pageable(const void* host) {
  unsigned type = 0;
  const CUresult result = driver().cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, device_address(host));
  return result != CUDA_SUCCESS || type == 0;
}

// Unlike a clone, it leaves strings where they are.
Tensor dense_copy(const Tensor& host) {
  Tensor dense = Tensor::over(host.dtype, host.shape, allocate_host(host.bytes()));
  copy_to_dense(host, dense.data());
  return dense;
}

class GpuStream : public Stream {
 public:
  explicit GpuStream(Context& context)
      : other_work_(create_event()), place_{context, context.pool.borrow_queue()}, stream_(place_.queue.stream) {}

  ~GpuStream() override {
    if (in_forked_child()) return;
    const Current current(place_.context.handle);
    if (place_.queue.busy) driver().cuStreamSynchronize(stream_);
    place_.queue.busy = false;
    place_.scratch = nullptr;
    place_.context.pool.return_queue(place_.queue);
  }

  Memory allocate(int64_t bytes) override {
    driver();  // fails in a forked child
    return place_.context.pool.allocate(place_.queue, bytes);
  }

  void copy(const Tensor& from, const Tensor& to) override {
    if (to.count() == 0) return;
    const Current current = begin_work();
    if (from.place == kHost) return upload(from.dense() ? from : dense_copy(from), to);
    if (from.dense()) return copy_dense(from, to);
    if (from.place != own_place()) return upload(fetch_from_other_gpu(from), to);
    const Tensor dense =
        to.place == own_place() ? to : Tensor::over(from.dtype, from.shape, allocate(from.bytes()), own_place());
    Launches launches;
    Launcher(place_, launches).copy(Operand::of(from), dense.data());
    load_awaited({&launches, 1}, place_.context);
    launches.start(stream_, place_.context);
    if (to.place != own_place()) copy_dense(dense, to);
  }

  void run(std::span<Step> steps, std::unique_ptr<Replay>& replay, RunMode mode, Interrupt& interrupt) override {
    const Current current = begin_work();
    if (replay == nullptr) replay = std::make_unique<GpuReplay>(place_);
    static_cast<GpuReplay&>(*replay).run(steps, mode, interrupt);
  }

  void repeat(std::span<Step> steps, std::unique_ptr<Replay>& replay, const Circuit& circuit, int64_t trips,
              Interrupt& interrupt) override {
    const Current current = begin_work();
    static_cast<GpuReplay&>(*replay).repeat(steps, circuit, trips, interrupt);
  }

  void finish() override {
    const Current current(place_.context.handle);
    wait();
    place_.queue.busy = false;
    throw_fault();
  }

  void abandon(std::shared_ptr<void> in_use) override {
    place_.context.pool.release_after(stream_, Memory(std::move(in_use), nullptr));
    is_abandoned_ = true;
  }

  void wait_for(uint64_t stream) override {
    const Current current(place_.context.handle);
    if (driver().cuStreamQuery(as_stream(stream)) == CUDA_SUCCESS) return;
    check(driver().cuEventRecord(other_work_.get(), as_stream(stream)), "waiting for the caller's CUDA stream");
    check(driver().cuStreamWaitEvent(stream_, other_work_.get(), 0), "waiting for the caller's CUDA stream");
  }

  void hand_over_to(uint64_t stream) override {
    const Current current(place_.context.handle);
    check(driver().cuEventRecord(other_work_.get(), stream_), "handing over to the caller's CUDA stream");
    check(driver().cuStreamWaitEvent(as_stream(stream), other_work_.get(), 0),
          "handing over to the caller's CUDA stream");
  }

 private:
  Place own_place() const { return place_.context.place; }

  Current begin_work() {
    if (is_abandoned_) {
      const Current current(place_.context.handle);
      wait();
    }
    place_.queue.busy = true;
    return Current(place_.context.handle);
  }

  void wait() {
    place_.backlog.shorten(stream_);
    check(driver().cuStreamSynchronize(stream_), "waiting for the GPU");
    place_.backlog.clear();
    if (std::exchange(is_abandoned_, false)) *place_.queue.fault = {};
    uploads_.clear();
    upload_bytes_ = 0;
  }

  void throw_fault() {
    if (place_.queue.fault->origin == 0) return;
    const Fault fault = std::exchange(*place_.queue.fault, {});
    try {
      fail_index(fault.index, fault.size);
    } catch (const Error& error) {
      fail(error.code(), place_.origins.at(fault.origin - 1), ": ", error.what());
    }
  }

  // The driver may read the host's memory at any time until the stream has passed the copy.
  void upload(const Tensor& from, const Tensor& to) {
    upload_bytes_ += to.bytes();
    const bool waits =
        !is_pageable(from.data()) || uploads_.size() >= kMostUploadsHeld || upload_bytes_ > kMostUploadBytesHeld;
    if (waits) place_.backlog.shorten(stream_);  // so that a stopped run leaves no copy behind
    uploads_.push_back(from.memory);
    check(driver().cuMemcpyHtoDAsync(device_address(to.data()), from.data(), to.bytes(), stream_),
          "copying to the GPU");
    if (waits) wait();
  }

  void* staging() {
    void*& memory = place_.queue.staging;
    if (memory == nullptr) check(driver().cuMemHostAlloc(&memory, kStagingBytes, 0), "allocating pinned memory");
    return memory;
  }

  void copy_dense(const Tensor& from, const Tensor& to) {
    const Driver& cu = driver();
    const CUdeviceptr source = device_address(from.data());
    if (to.place != kHost) {
      return check(cu.cuMemcpyAsync(device_address(to.data()), source, to.bytes(), stream_), "copying on the GPU");
    }
    if (to.bytes() > kStagingBytes) place_.backlog.shorten(stream_);  // That copy waits inside the driver.
    void* landing = to.bytes() <= kStagingBytes ? staging() : to.data();
    check(cu.cuMemcpyDtoHAsync(landing, source, to.bytes(), stream_), "copying from the GPU");
    wait();
    if (landing != to.data()) std::memcpy(to.data(), landing, to.bytes());
    // The host must not go on with what a failed step left.
    throw_fault();
  }

  // A kernel cannot read another GPU's memory.
  Tensor fetch_from_other_gpu(const Tensor& from) {
    wait();
    Tensor host = Tensor::over(from.dtype, from.shape, allocate_host(from.bytes()));
    open_stream(Context::of(from.place.ordinal))->copy(from, host);
    return host;
  }

  Owned<CUevent> other_work_;
  Workplace place_;
  CUstream stream_;
  std::vector<Memory> uploads_;  // the sources of those since the last wait
  int64_t upload_bytes_ = 0;
  bool is_abandoned_ = false;  // the work in it is a stopped run's
};

}  // namespace

std::unique_ptr<Stream> open_stream(Context& context) {
  const Current current(context.handle);
  return std::make_unique<GpuStream>(context);
}

}  // namespace omnifer::cuda
