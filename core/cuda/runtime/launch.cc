// The launches that carry out a step.
#include "cuda/runtime/launch.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/immortal.h"
#include "base/log.h"
#include "cuda/runtime/tensor_map.h"
#include "runtime/weights.h"

namespace omnifer::cuda {
namespace {

static_assert(CopyArguments::kMostAxes == 2 * kMaxRank + 1);

struct ContextFunctions {
  std::mutex mutex;
  std::map<const Context*, CommonFunctions> by_context;
};

}  // namespace

const CommonFunctions& common_functions(const Context& context) {
  ContextFunctions& functions = immortal<ContextFunctions>();
  const std::scoped_lock lock(functions.mutex);
  return functions.by_context[&context];
}

Grid Grid::for_threads(int64_t count, const Target& target, int most_threads) {
  int threads = most_threads;
  while (threads > 64 && count < int64_t{threads} * target.multiprocessors) threads /= 2;
  return {ceil_div(count, threads), threads};
}

void Launch::start(CUstream stream, const Context& context) const {
  if (library) return library(stream);
  CUlaunchAttribute attributes[2] = {};
  unsigned count = 0;
  if (context.target.capability >= 90)
    attributes[count++] = {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {1}};
  const auto narrow = [](int64_t size) { return static_cast<unsigned>(size); };
  if (grid.cluster > 1) attributes[count++] = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {narrow(grid.cluster), 1, 1}};
  const CUlaunchConfig config{narrow(grid.blocks),
                              narrow(grid.blocks_y),
                              1,
                              narrow(grid.threads),
                              1,
                              1,
                              narrow(grid.shared_bytes),
                              stream,
                              attributes,
                              count};
  void* argument = const_cast<int64_t*>(parameters.data());
  check(driver().cuLaunchKernelEx(&config, function, &argument, nullptr), "launching a kernel");
}

void Launch::capture(Queue& queue) {
  if (!library || captured != nullptr) return;
  if (queue.capture_stream == nullptr) queue.capture_stream = create_stream();
  check(driver().cuStreamBeginCapture(queue.capture_stream, CU_STREAM_CAPTURE_MODE_RELAXED), "cuStreamBeginCapture");
  bool whole = true;
  try {
    library(queue.capture_stream);
  } catch (const std::exception& error) {
    log_message(LogLevel::kDebug, "a library call stays outside the CUDA graph: ", error.what());
    whole = false;
  }
  CUgraph graph = nullptr;
  whole = driver().cuStreamEndCapture(queue.capture_stream, &graph) == CUDA_SUCCESS && whole;
  Owned<CUgraph> owned(graph);
  if (!whole) return;
  static std::atomic<uint64_t> last_id{0};
  captured = std::move(owned);
  capture_id = ++last_id;
}

void load_awaited(std::span<Launches> planned, Context& context) {
  std::set<const GpuFunction*> awaited;
  for (const Launches& launches : planned) {
    for (const Launch& launch : launches.list) {
      if (launch.awaited != nullptr) awaited.insert(launch.awaited);
    }
  }
  if (awaited.empty()) return;
  context.load(std::vector(awaited.begin(), awaited.end()));
  for (Launches& launches : planned) {
    for (Launch& launch : launches.list) {
      if (launch.awaited != nullptr) launch.function = std::exchange(launch.awaited, nullptr)->handle;
    }
  }
}

void Launcher::add(const GpuFunction& function, const Grid& grid, Ints parameters) {
  if (grid.blocks > INT32_MAX || grid.blocks_y > UINT16_MAX)
    fail(Code::kUnsupported, "a tensor is too large for the GPU");
  Launch& launch = launches_.list.emplace_back(Launch{function.handle, grid, std::move(parameters)});
  if (launch.function == nullptr) launch.awaited = &function;
}

void Launcher::repeat(size_t begin, size_t end) {
  for (size_t i = begin; i < end; ++i) {
    const Launch& earlier = launches_.list[i];
    launches_.list.push_back(
        {earlier.function, earlier.grid, earlier.parameters, earlier.library, {}, 0, earlier.awaited});
  }
}

void Launcher::call_library(std::function<void(CUstream)> library) {
  launches_.list.push_back({.library = std::move(library)});
}

void Launcher::copy(const Operand& from, std::byte* to) {
  // In bytes at first, with an element's own bytes as the last axis.
  Ints sizes;
  Ints strides;
  const int element = size_of(from.dtype);
  for (int axis = 0; axis <= from.rank(); ++axis) {
    const int64_t size = axis < from.rank() ? from.shape[axis] : element;
    const int64_t stride = axis < from.rank() ? from.strides[axis] * element : 1;
    if (size == 1 && axis < from.rank()) continue;
    if (sizes.empty() || strides.back() != stride * size) {
      sizes.push_back(1);
      strides.push_back(0);
    }
    sizes.back() *= size;
    strides.back() = stride;
  }
  if (sizes.size() > CopyArguments::kMostAxes)
    fail(Code::kUnsupported, "cannot copy a GPU tensor with ", from.rank(), " axes");
  int64_t bits = 16 | word_of(from.data) | word_of(to) | sizes.back();
  for (size_t axis = 0; axis + 1 < sizes.size(); ++axis) bits |= strides[axis];
  const int64_t unit = bits & -bits;
  sizes.back() /= unit;
  for (size_t axis = 0; axis + 1 < sizes.size(); ++axis) strides[axis] /= unit;

  const int64_t count = count_of(sizes);
  CopyArguments arguments{.from = from.data, .to = to, .unit = unit, .count = count, .rank = std::ssize(sizes)};
  std::ranges::copy(sizes, arguments.sizes);
  std::ranges::copy(strides, arguments.strides);
  launch(common_functions(context()).copy, {}, Grid::for_threads(count, target()), arguments);
}

int64_t Launcher::share_of_shared() const {
  return place_.shared_before == kOverHalfOfShared ? kHalfOfShared - 1024 : kOverHalfOfShared;
}

std::byte* Launcher::scratch(int64_t bytes) {
  bytes = round_up(std::max<int64_t>(bytes, 1), 256);
  if (scratch_used_ + bytes > place_.scratch_bytes) {
    const int64_t size = std::max(checked_add(scratch_used_, bytes), place_.scratch_bytes / 2 * 3);
    place_.scratch = weights_ != nullptr ? weights_->allocate(size) : place_.context.pool.allocate(place_.queue, size);
    place_.scratch_bytes = size;
  }
  launches_.scratch.push_back(place_.scratch);
  scratch_used_ += bytes;
  return place_.scratch.get() + scratch_used_ - bytes;
}

int64_t Launcher::fault_origin(const Node& node) {
  const auto [entry, is_new] = place_.origin_numbers.try_emplace(node.origin, std::ssize(place_.origins) + 1);
  if (is_new) place_.origins.push_back(node.origin);
  return entry->second;
}

}  // namespace omnifer::cuda
