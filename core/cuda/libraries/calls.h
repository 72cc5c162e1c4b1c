// Products through cuBLASLt and convolutions through cuDNN. Each loads its library on first need.
#pragma once

#include "cuda/runtime/launch.h"

namespace omnifer::cuda {

// What both libraries can do to the sums: add a bias along the last axis, add a dense residual, and clamp at zero.
// These have the output's type, and are aligned to 16 bytes.
struct LibraryEpilogue {
  const std::byte* bias = nullptr;
  const std::byte* residual = nullptr;
  bool relu = false;
};

// A factor as lines along the summed axis, which has k elements. One of `line` and `step` is 1.
struct Factor {
  const std::byte* data;
  int64_t line;  // strides, in elements
  int64_t step;
  int64_t batch = 0;
};

struct MatrixProduct {
  DType dtype;
  DType output_dtype;  // the same, or its compute type
  bool tf32 = false;
  int64_t batches = 1;
  int64_t m;
  int64_t n;
  int64_t k;
  Factor left;
  Factor right;
  LibraryEpilogue epilogue;
  std::byte* output;  // dense
};

// Adds the call of cuBLASLt's algorithm number `choice`, best guess first. False if there is no such algorithm.
bool launch_cublas(const MatrixProduct& product, int choice, Launcher& launcher);

// In two dimensions, channels-last, on dense float32 or float16 tensors that are aligned to 16 bytes.
struct Convolution {
  DType dtype;
  bool tf32 = false;
  Ints input_shape;
  Ints filter_shape;
  Ints output_shape;
  Window window;
  Ints padding;  // on both sides
  const std::byte* input;
  const std::byte* filter;
  LibraryEpilogue epilogue;  // a bias, unless it is empty
  std::byte* output;
};

// Adds the call. False if cuDNN turns it down.
bool launch_cudnn(const Convolution& convolution, Launcher& launcher);

// Owns a handle of either library, which `create` makes and `destroy` ends.
template <class Handle, class Status, class... Parameters, class... Arguments>
auto create_handle(Status (*destroy)(Handle), const char* what, Status (*create)(Handle*, Parameters...),
                   Arguments... arguments) {
  Handle handle = nullptr;
  check(create(&handle, arguments...), what);
  return std::shared_ptr<std::remove_pointer_t<Handle>>(handle, destroy);
}

}  // namespace omnifer::cuda
