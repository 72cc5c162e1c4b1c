// What a kernel is given for one run: addresses and true sizes.
#pragma once

#include <string>
#include <vector>

#include "base/tensor.h"

namespace omnifer {

struct Primitive;

struct Operand {
  std::byte* data = nullptr;  // element zero, aligned only to its type; null for an index and for what the kernel owns
  DType dtype = DType::kUndefined;
  Ints shape;
  Ints strides;  // in elements
  // A view of the index buffer has no memory: each element is `origin` plus its own offset.
  bool is_index = false;
  int64_t origin = 0;

  static Operand of(const Tensor& tensor) { return {tensor.data(), tensor.dtype, tensor.shape, tensor.strides}; }
  int rank() const { return static_cast<int>(shape.size()); }
  int64_t count() const { return count_of(shape); }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

// No kernel is called if its outputs are empty.
struct Call {
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  Ints sizes;               // the values of the primitive's `symbolic_fields`
  bool has_rivals = false;  // other calls are likely to be under way on the device at the same time
};

// Runs a kernel's primitive on the host.
using Evaluator = void (*)(const Primitive& primitive, const Call& call);

// The error for a gather's or scatter's index that is outside [-size, size).
[[noreturn]] void fail_index(int64_t index, int64_t size);

// Multiplications and additions, for profiles.
double flops_of(const Primitive& primitive, const Call& call);

}  // namespace omnifer
