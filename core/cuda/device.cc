// The GPU device.
#include "cuda/device.h"

#include <algorithm>
#include <future>
#include <thread>

#include "base/immortal.h"
#include "base/log.h"
#include "cuda/gpu_device.h"
#include "cuda/joins/joins.h"
#include "cuda/loader/nvrtc.h"
#include "cuda/primitives/primitives.h"
#include "cuda/runtime/stream.h"
#include "runtime/weights.h"

namespace omnifer::cuda {
namespace {

// Each holds a weight or two in host memory.
constexpr unsigned kMostPackers = 8;

struct Devices {
  std::mutex mutex;
  std::map<int, GpuDevice> by_ordinal;
};

// A large constant that a kernel reads as it is.
struct Table {
  GpuKernel* reader;
  std::shared_ptr<const Constant> constant;
};

std::vector<Table> tables_of(const std::vector<std::unique_ptr<GpuKernel>>& kernels) {
  constexpr int64_t kLeastBytes = 1 << 20;
  std::vector<Table> tables;
  for (const auto& kernel : kernels) {
    for (size_t i = 0; i < kernel->node().inputs.size(); ++i) {
      const Value& input = kernel->node().inputs[i];
      if (kernel->owns(i) || input.constant() == nullptr || input.constant()->bytes() < kLeastBytes) continue;
      const auto is_same = [&](const Table& table) { return *table.constant == *input.constant(); };
      if (std::ranges::none_of(tables, is_same)) tables.push_back({kernel.get(), input.node->constant});
    }
  }
  return tables;
}

}  // namespace

std::unique_ptr<GpuKernel> make_kernel(const Node& node, const Target& target, const KernelOptions& options) {
  const Setting setting{target, node.primitive->tolerates_tf32, options.precision == Precision::kStrict};
  return make_kernel(node, setting);
}

std::unique_ptr<GpuKernel> GpuDevice::kernel_for(const Node& node, const Target& target, const KernelOptions& options) {
  return make_kernel(node, target, options);
}

std::vector<std::unique_ptr<Kernel>> GpuDevice::prepare(std::span<const Node* const> nodes,
                                                        const KernelOptions& options, Weights& weights) {
  std::vector<std::unique_ptr<GpuKernel>> kernels;
  // Where sizes choose among a kernel's functions, the first run knows better which are worth compiling.
  std::vector<const GpuFunction*> certain;
  std::vector<const GpuFunction*> possible;
  size_t with_weights = 0;
  const Target target = target_ ? *target_ : context_.target_with_libraries();
  const auto note = [&](const Functions& functions) {
    const std::vector<const GpuFunction*> own = functions.usual_functions();
    std::ranges::copy(own, std::back_inserter(own.size() == 1 ? certain : possible));
  };
  for (const Node* node : nodes) {
    const GpuKernel& kernel = *kernels.emplace_back(kernel_for(*node, target, options));
    for (const Library library : kernel.libraries()) load_in_background(library);
    note(kernel);
    if (kernel.owns(1)) ++with_weights;
  }
  find_joins(kernels);
  for (const auto& kernel : kernels) {
    if (kernel->joined != nullptr && !can_run(*kernel->joined)) kernel->joined = nullptr;
    if (kernel->joined != nullptr) note(*kernel->joined);
  }

  // Weights are packed while the functions compile. A future's destructor waits, so nothing here is used too late.
  const std::vector<Table> tables = tables_of(kernels);
  std::vector<Memory> uploaded(tables.size());
  std::atomic<size_t> next_table{0};
  std::atomic<size_t> next{0};
  const auto pack = [&] {
    for (size_t i = next_table++; i < tables.size(); i = next_table++)
      uploaded[i] = weights.resident(tables[i].constant);
    for (size_t i = next++; i < kernels.size(); i = next++) kernels[i]->join_session(weights);
  };
  std::vector<std::future<void>> packers(
      std::min<size_t>({with_weights + tables.size(), std::thread::hardware_concurrency(), kMostPackers}));
  for (std::future<void>& packer : packers) packer = std::async(std::launch::async | std::launch::deferred, pack);
  certain = context_.load_ready(certain);
  if (context_.load_ready(possible).empty() || certain.empty()) {
    context_.load(certain);
  } else {
    // The first run will compile too, and a round takes as long as its slowest function. Without NVRTC, fail now.
    nvrtc();
    context_.postpone(certain);
  }
  pack();
  for (std::future<void>& packer : packers) packer.get();
  for (const auto& kernel : kernels) {
    if (kernel->joined != nullptr) kernel->joined->pack(weights);
  }
  for (size_t i = 0; i < tables.size(); ++i) tables[i].reader->hold(std::move(uploaded[i]));
  log_message(LogLevel::kDebug, "prepared ", kernels.size(), " kernels");
  return {std::make_move_iterator(kernels.begin()), std::make_move_iterator(kernels.end())};
}

std::unique_ptr<Stream> GpuDevice::open_stream(const KernelOptions&) { return cuda::open_stream(context_); }

Device& device(int ordinal) {
  Context& context = Context::of(ordinal);
  Devices& devices = immortal<Devices>();
  const std::scoped_lock lock(devices.mutex);
  return devices.by_ordinal.try_emplace(ordinal, context).first->second;
}

}  // namespace omnifer::cuda
