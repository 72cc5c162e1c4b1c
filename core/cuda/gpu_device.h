// The Device behind cuda::device. Compiled files and tests make others, which use only some of the GPU's means.
#pragma once

#include "cuda/runtime/kernel.h"
#include "runtime/device.h"

namespace omnifer::cuda {

// What the passes ask of a GPU. One that is not there, and is only compiled for, must give the same answers.
class GpuTraits : public Device {
 public:
  bool has_half_arithmetic() const override { return true; }
  bool takes_block_weights() const override { return true; }
  bool has_float8_products() const override { return means().has_float8(); }
  bool takes_seats() const override { return means().has_own_products(); }
  bool overlaps_steps() const override { return true; }

 private:
  virtual const Target& means() const = 0;
};

class GpuDevice : public GpuTraits {
 public:
  // Kernels are chosen for `target`, and compiled for the context's GPU. Without one, for that GPU and its libraries.
  explicit GpuDevice(Context& context, const std::optional<Target>& target = std::nullopt)
      : context_(context), target_(target) {}

  Place place() const override { return context_.place; }
  std::vector<std::unique_ptr<Kernel>> prepare(std::span<const Node* const> nodes, const KernelOptions& options,
                                               Weights& weights) override;
  std::unique_ptr<Stream> open_stream(const KernelOptions& options) override;
  Memory allocate(int64_t bytes) override { return context_.pool.allocate(bytes); }
  Memory allocate_shared(int64_t bytes) override { return context_.pool.allocate_pinned(bytes); }
  void trim() override { context_.pool.trim(); }

 protected:
  virtual std::unique_ptr<GpuKernel> kernel_for(const Node& node, const Target& target, const KernelOptions& options);
  virtual bool can_run(const Join& /*join*/) const { return true; }

 private:
  const Target& means() const override { return target_ ? *target_ : context_.target; }

  Context& context_;
  std::optional<Target> target_;
};

// Needs no GPU.
std::unique_ptr<GpuKernel> make_kernel(const Node& node, const Target& target, const KernelOptions& options);

}  // namespace omnifer::cuda
