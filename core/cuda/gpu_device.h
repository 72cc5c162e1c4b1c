// The Device behind cuda::device. Tests make others, which use only an older GPU's means.
#pragma once

#include "cuda/runtime/context.h"
#include "runtime/device.h"

namespace omnifer::cuda {

class GpuDevice : public Device {
 public:
  // Kernels are chosen for `target`, and compiled for the context's GPU.
  GpuDevice(Context& context, const Target& target) : context_(context), target_(target) {}

  Place place() const override { return context_.place; }
  bool has_half_arithmetic() const override { return true; }
  bool takes_block_weights() const override { return true; }
  bool takes_seats() const override { return target_.has_own_products(); }
  bool overlaps_steps() const override { return true; }
  std::vector<std::unique_ptr<Kernel>> prepare(std::span<const Node* const> nodes, const KernelOptions& options,
                                               Weights& weights) override;
  std::unique_ptr<Stream> open_stream(const KernelOptions& options) override;
  Memory allocate(int64_t bytes) override { return context_.pool.allocate(bytes); }
  void trim() override { context_.pool.trim(); }

 private:
  Context& context_;
  Target target_;
};

}  // namespace omnifer::cuda
