// A convolution's constant filter and its window, always with three spatial axes, for the methods that work on patches.
#pragma once

#include "cuda/products/product.h"

namespace omnifer::cuda {

struct Filter {
  enum Axis : uint8_t { kX, kY, kZ };

  // Null unless the product is a convolution on tensor cores that has such a filter.
  static std::optional<Filter> of(const Product& product);

  // The pixels under that many neighbouring windows.
  int64_t span(Axis axis, int64_t windows) const {
    return (windows - 1) * strides[axis] + (taps[axis] - 1) * dilations[axis] + 1;
  }
  // Defines kTapsX, kStrideX and kDilationX, and so on for that many axes.
  void write(GpuFunction& function, int axes) const;

  int64_t groups;
  int64_t channels;  // these two of one group
  int64_t columns;
  int64_t taps[3] = {1, 1, 1};
  int64_t strides[3] = {1, 1, 1};
  int64_t dilations[3] = {1, 1, 1};
  bool is_line;  // the output is one pixel high
};

// The output's sizes and the padding, along x, y and z. False if they are beyond what 32 bits can count.
bool read_geometry(const Call& call, int64_t (&sizes)[3], int64_t (&before)[3]);

// The filter as [outputs, taps, channels] in row-major order, with float32 rounded to TF32.
Tensor dense_filter(const Tensor& filter);

}  // namespace omnifer::cuda
