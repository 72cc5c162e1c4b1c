// The CPU's kernels, and how each is made. A maker gives null for what it leaves to the reference.
#pragma once

#include <memory>

#include "cpu/team.h"
#include "runtime/device.h"

namespace omnifer::cpu {

class CpuKernel : public Kernel {
 public:
  // Sums of products flush denormals, which would slow them many times over. The rest keep them.
  CpuKernel(const char* name, Denormals denormals) : name_(name), denormals_(denormals) {}

  virtual void run(const Call& call, Team& team) const = 0;
  std::string name() const override { return name_; }
  Denormals denormals() const { return denormals_; }

 private:
  const char* name_;
  Denormals denormals_;
};

using KernelPointer = std::unique_ptr<CpuKernel>;

KernelPointer make_map(const Node& node);  // also for row maps
KernelPointer make_sweeps(const Node& node);
KernelPointer make_scan(const Node& node);
KernelPointer make_concat(const Node& node);
KernelPointer make_reduce(const Node& node);
KernelPointer make_select(const Node& node);
KernelPointer make_locate(const Node& node);
KernelPointer make_fft(const Node& node);
KernelPointer make_recurrence(const Node& node, Weights& weights);
KernelPointer make_linear_recurrence(const Node& node);
KernelPointer make_grouped_matmul(const Node& node, Weights& weights);
KernelPointer make_gather(const Node& node);
KernelPointer make_scatter(const Node& node);
KernelPointer make_overlap_add(const Node& node);
KernelPointer make_resample(const Node& node);
KernelPointer make_pooling(const Node& node);
KernelPointer make_line_pooling(const Node& node);
KernelPointer make_place_pooling(const Node& node);
KernelPointer make_attention(const Node& node);
KernelPointer make_wide_attention(const Node& node);
KernelPointer make_matmul(const Node& node, Weights& weights);
KernelPointer make_block_matmul(const Node& node, Precision precision, Weights& weights);
KernelPointer make_conv(const Node& node, Weights& weights);
KernelPointer make_winograd(const Node& node, Precision precision, Weights& weights);
KernelPointer make_line_winograd(const Node& node, Precision precision, Weights& weights);
KernelPointer make_planar_conv(const Node& node, Weights& weights);
KernelPointer make_depthwise(const Node& node, Weights& weights);

// Whether the window's steps are so long that a copy with its border could be far larger than the tensors.
bool is_sparse(const Window& window);

// For a node of constants that was too much work to fold, a kernel that runs `kernel` only once. Otherwise that itself.
KernelPointer once_if_constant(KernelPointer kernel, const Node& node, Weights& weights);

}  // namespace omnifer::cpu
