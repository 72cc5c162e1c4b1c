// The descriptors through which sm_90's tensor memory accelerator reads a tensor. Axes are listed innermost first.
#pragma once

#include "cuda/kernels/hopper_arguments.cuh"
#include "graph/call.h"

namespace omnifer::cuda {

// Of a multiprocessor's 228 KiB of shared memory, so that a second block or the next kernel fits beside it.
constexpr int kHalfOfShared = 113 * 1024;
constexpr int kOverHalfOfShared = kHalfOfShared + 1024;  // two such blocks do not fit
// What the kernels that use these descriptors keep for barriers, at the start of shared memory.
constexpr int kBarrierBytes = 1024;

struct MappedTensor {
  DType dtype;  // float32 is rounded to TF32 on the way
  const void* data;
  Ints sizes;
  Ints strides;  // in elements, of all axes but the first

  // Its last axis is contiguous.
  static MappedTensor of(const Operand& operand);
  // Whether it is within a descriptor's limits, given that it is aligned.
  bool fits() const;
};

// For boxes of that size, whose lines are 32, 64 or 128 bytes long and arrive swizzled to suit. Elements of 8 bytes
// stand for packed data, which arrives as it lies, in lines of any multiple of 16 bytes.
TensorMap box_map(const MappedTensor& tensor, const Ints& box);

// The windows over one spatial axis start from `lower` up to its last element plus `upper`.
struct Corners {
  int64_t lower;
  int64_t upper;
  int64_t stride;
};
// For one tap of that many windows.
TensorMap window_map(const MappedTensor& tensor, const std::vector<Corners>& corners, int channels, int windows);

}  // namespace omnifer::cuda
