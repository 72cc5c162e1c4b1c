// The launches that carry out a step, and how a kernel lists them.
#pragma once

#include <functional>
#include <unordered_map>

#include "cuda/kernels/circuit_arguments.cuh"
#include "cuda/kernels/copy_arguments.cuh"
#include "cuda/runtime/backlog.h"
#include "cuda/runtime/context.h"
#include "runtime/device.h"

namespace omnifer::cuda {

struct Grid {
  int64_t blocks = 1;
  int64_t threads = 1;
  int64_t blocks_y = 1;
  int64_t shared_bytes = 0;
  int64_t cluster = 1;  // blocks along x

  // A thread for each of `count` items, in blocks that are small where that fills more of the GPU.
  static Grid for_threads(int64_t count, const Target& target, int most_threads = 256);
  friend bool operator==(const Grid& a, const Grid& b) = default;
};

// One of Omnifer's functions with its parameters, or else a call of a library.
struct Launch {
  CUfunction function = nullptr;
  Grid grid;
  Ints parameters;

  std::function<void(CUstream)> library;
  Owned<CUgraph> captured;  // the library's work, once a warm-up has captured it
  uint64_t capture_id = 0;
  const GpuFunction* awaited = nullptr;  // what `function` is to be the handle of, until that is loaded

  void start(CUstream stream, const Context& context) const;
  // On the queue's capture stream. A call that cannot be captured stays as it is.
  void capture(Queue& queue);
};

struct Launches {
  std::vector<Launch> list;
  std::vector<Memory> scratch;  // what their parameters point into

  void start(CUstream stream, const Context& context) const {
    for (const Launch& launch : list) launch.start(stream, context);
  }
};

// Compiles, side by side, the functions that the launches await.
void load_awaited(std::span<Launches> planned, Context& context);

// What the steps of one stream share.
struct Workplace {
  Context& context;
  Queue& queue;
  Memory scratch;  // every step starts at its beginning
  int64_t scratch_bytes = 0;
  std::vector<std::string> origins;  // a Fault's origin counts these from 1
  std::unordered_map<std::string, int64_t> origin_numbers;
  Backlog backlog;
  int64_t shared_before = 0;  // of the last launch before the step that is being planned
};

// The context is current while one is used.
class Launcher {
 public:
  // Scratch memory counts against the limit of the session that has `weights`, if there is one.
  Launcher(Workplace& place, Launches& launches, Weights* weights = nullptr)
      : place_(place), launches_(launches), weights_(weights) {}

  Context& context() const { return place_.context; }
  const Target& target() const { return place_.context.target; }
  Queue& queue() const { return place_.queue; }

  template <class Arguments>
  void launch(const TypedFunction<Arguments>& function, const Call& call, const Grid& grid,
              const std::type_identity_t<Arguments>& arguments) {
    if (grid.blocks > 0) add(function, grid, function.parameters(call, arguments));
  }
  // False once a library has failed the kernel that is being planned.
  bool may_call_libraries = true;
  void call_library(std::function<void(CUstream)> library);
  // How many launches are listed so far, and listing those in [begin, end) once more.
  size_t count() const { return launches_.list.size(); }
  void repeat(size_t begin, size_t end);
  // Writes any view of device memory to `to` in row-major order.
  void copy(const Operand& from, std::byte* to);

  // The shared memory for a kernel that has one block on each multiprocessor, and fills it with weights while the
  // kernel before it runs. Such kernels take just over and just under half in turn. So two of them fit side by side,
  // but never two blocks of one, which would leave another multiprocessor idle. After a small kernel it is over half:
  // there is no room beside that one's blocks, and a block that had to wait would join one of its own.
  int64_t share_of_shared() const;

  // Memory for this step alone, aligned to 256 bytes.
  std::byte* scratch(int64_t bytes);
  Fault* fault_address() const { return place_.queue.fault_on_gpu; }
  int64_t fault_origin(const Node& node);

 private:
  void add(const GpuFunction& function, const Grid& grid, Ints parameters);

  Workplace& place_;
  Launches& launches_;
  Weights* weights_;
  int64_t scratch_used_ = 0;
};

// The functions that belong to no node.
struct CommonFunctions {
  std::array<const GpuFunction*, 2> all() const { return {&copy, &circuit}; }

  TypedFunction<CopyArguments> copy{nullptr, "copy"};
  TypedFunction<CircuitArguments> circuit{nullptr, "circuit"};
};
const CommonFunctions& common_functions(const Context& context);

}  // namespace omnifer::cuda
