// The methods that can compute an Attention, and what they share.
#pragma once

#include "cuda/primitives/primitives.h"
#include "graph/attention.h"

namespace omnifer::cuda {

class AttentionMethod {
 public:
  virtual ~AttentionMethod() = default;

  virtual const char* name() const = 0;
  // Its variants that can carry out the call, the best first.
  virtual std::vector<int> variants(const Call& call) const = 0;
  // Whether a later method is likely to be faster.
  virtual bool yields(const Call& /*call*/) const { return false; }
  // Whether it takes every call.
  virtual bool is_complete() const { return true; }
  virtual void launch(int variant, const Call& call, Launcher& launcher) const = 0;
};

// Each adds its functions to the kernel, and is null where it does not apply.
std::unique_ptr<AttentionMethod> make_hopper_attention(GpuKernel& kernel, const Target& target);
std::unique_ptr<AttentionMethod> make_tiled_attention(GpuKernel& kernel, const Target& target);
std::unique_ptr<AttentionMethod> make_plain_attention(GpuKernel& kernel, const Target& target);

// The widest heads that tensor cores take.
constexpr int64_t kWidestHead = 512;

// Whether its keys lie in pages that hold whole tiles of up to 128.
bool has_long_pages(const Node& node);

// Defines what kernels/attention.cuh needs, for stores of that many elements.
void write_attention(GpuFunction& function, int store_width);
// And what kernels/attention_exact.cuh does.
void write_exact_scores(GpuFunction& function);

}  // namespace omnifer::cuda
