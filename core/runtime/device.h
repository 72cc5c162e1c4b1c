// What the runtime needs of a device: kernels for the primitives, memory, and streams that run steps in order.
#pragma once

#include <memory>
#include <span>

#include "graph/graph.h"
#include "runtime/circuit.h"

namespace omnifer {

class Interrupt;
class Weights;

enum class Precision : uint8_t { kModel, kStrict, kFloat16, kBfloat16, kFloat8 };

// What the session's options ask of the kernels.
struct KernelOptions {
  Precision precision = Precision::kModel;  // kStrict: no TF32 and no Winograd
  int threads = 0;                          // 0 is all
};

// A node made ready for one device. It is shared by concurrent runs, and serves every size that the node's shapes
// allow.
class Kernel {
 public:
  virtual ~Kernel() = default;
  // Whether the kernel took this constant input for itself when it was prepared (to pack it, say). The runtime places
  // every other constant on the device.
  virtual bool owns(size_t /*input*/) const { return false; }
  // How many of the steps after its own it may carry out at the same time, and so out of their order.
  virtual int followers() const { return 0; }
  // For profiles: which implementation this is.
  virtual std::string name() const = 0;
};

struct Step {
  const Node* node = nullptr;
  const Kernel* kernel = nullptr;
  Call call;
  bool empty = false;   // its outputs are empty or already in place, so it is left out
  bool changed = true;  // an address or a size in `call` differs from the last time that these steps ran
  double seconds = 0;   // set by a timed run
  // Bit i says that it must wait for the step i + 1 places before it. Running all steps in order is always right.
  uint64_t follows = 1;
};

// What a stream keeps between runs of one list of steps, such as their recording. It is destroyed before the stream.
class Replay {
 public:
  virtual ~Replay() = default;
};

enum class RunMode : uint8_t {
  kNormal,  // never searches or compiles
  kWarmUp,  // may time candidates. Inputs hold real data, and a step may be repeated.
  kTimed,   // fills in each step's `seconds`
};

// Work in order, used by one run at a time, though not always from the same thread. Anything may return before it is
// done.
class Stream {
 public:
  virtual ~Stream() = default;

  // Aligned to 64 bytes or more. It may be released while work on this stream still uses it, and on any thread after
  // the stream or the device object is gone.
  virtual Memory allocate(int64_t bytes) = 0;
  // `to` is dense, with `from`'s type and shape. At least one is on this device. `from` may have any strides; if it is
  // on the host it may be released on return, but not changed before `finish`. A copy to the host is complete on
  // return.
  virtual void copy(const Tensor& from, const Tensor& to) = 0;
  // Runs the steps, calling `interrupt.poll()` where it can. Steps may share memory at different times. `replay` starts
  // as null and belongs to this list. An error's message starts with the step's `node->origin`.
  virtual void run(std::span<Step> steps, std::unique_ptr<Replay>& replay, RunMode mode, Interrupt& interrupt) = 0;
  // For steps that have just made a loop's trip: makes up to so many more, and then stacks the last one's results.
  virtual void repeat(std::span<Step> steps, std::unique_ptr<Replay>& replay, const Circuit& circuit, int64_t trips,
                      Interrupt& interrupt);
  // Waits for all work, and throws what its kernels found, such as an index out of range. The stream stays usable.
  // A long wait, here or in a copy, calls `poll_interrupt`.
  virtual void finish() = 0;
  // Called between runs, when it may let go of what it keeps for the next one.
  virtual void end_run() {}
  // In place of `finish`, for a run that was stopped: holds on to `in_use` for as long as its work goes on.
  virtual void abandon(std::shared_ptr<void> /*in_use*/) {}  // NOLINT(performance-unnecessary-value-param)
  // Runs a host call's tasks on the device's host threads and returns true, or returns false if it has none.
  virtual bool share_tasks(int64_t /*tasks*/, const std::function<void(int64_t)>& /*body*/, Interrupt& /*interrupt*/) {
    return false;
  }
  // Later work waits for what is now in another library's stream, given by its handle.
  virtual void wait_for(uint64_t /*stream*/) {}
  // The other way round.
  virtual void hand_over_to(uint64_t /*stream*/) {}
};

// One for each CPU or GPU of the process. Thread-safe.
class Device {
 public:
  virtual ~Device() = default;

  virtual Place place() const = 0;
  // Whether products are worth running on float16 and bfloat16. If not, such models are widened to float32.
  virtual bool has_half_arithmetic() const = 0;
  // Whether a MatMul can multiply by a BlockWeight without expanding it.
  virtual bool takes_block_weights() const { return false; }
  // Whether a Conv can have an 8-bit input and a float32 filter.
  virtual bool convolves_bytes() const { return false; }
  // Whether a MatMul is faster in float8 (E4M3) than in float16.
  virtual bool has_float8_products() const { return false; }
  // Whether one wide product for Q, K and V is worth joining their weights.
  virtual bool gains_from_merged_products() const { return true; }
  // Whether it can write to a Seat. The host's device takes rows for a map, concat or convolution, and planes for a
  // convolution or pool. Any other takes rows for those, and for a gather, matrix product or row map down columns.
  virtual bool takes_seats() const { return false; }
  // Whether its streams gain from knowing which steps can run side by side.
  virtual bool overlaps_steps() const { return false; }
  // A kernel for each node, in order; all at once, so that the device can compile and pack in parallel. Nodes outlive
  // their kernels. Sizes that are constant in a node may be relied on.
  virtual std::vector<std::unique_ptr<Kernel>> prepare(std::span<const Node* const> nodes, const KernelOptions& options,
                                                       Weights& weights) = 0;
  virtual std::unique_ptr<Stream> open_stream(const KernelOptions& options) = 0;
  // Memory for weights and for users' tensors, which every stream may use at once. Its release must not disturb work
  // that is under way.
  virtual Memory allocate(int64_t bytes) = 0;
  // Memory at one address for the host and for its kernels, which may reach it slowly. No work may use it at its
  // release.
  virtual Memory allocate_shared(int64_t bytes) { return allocate(bytes); }
  // Gives idle memory back to the system.
  virtual void trim() {}
};

// Runs the plain kernels of reference/ on the calling thread.
Device& reference_device();

}  // namespace omnifer
