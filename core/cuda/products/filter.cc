// A convolution's constant filter and its window.
#include "cuda/products/filter.h"

#include <algorithm>
#include <cstring>

namespace omnifer::cuda {

std::optional<Filter> Filter::of(const Product& product) {
  const Shape& shape = product.node.inputs[1].shape;
  if (!product.has_windows || !product.on_tensor_cores || product.pitch == 0 || shape.size() > 5) return std::nullopt;
  Filter filter{.groups = product.conv->groups,
                .channels = shape.back().constant(),
                .columns = product.columns.constant(),
                .is_line = product.node.outputs[0].shape.end()[-3] == 1};
  for (int axis = 0; axis + 2 < std::ssize(shape); ++axis) {
    filter.taps[axis] = shape.end()[-2 - axis].constant();
    filter.strides[axis] = product.conv->window.strides.end()[-1 - axis];
    filter.dilations[axis] = product.conv->window.dilations.end()[-1 - axis];
    if (std::max({filter.taps[axis], filter.strides[axis], filter.dilations[axis]}) > 1 << 12) return std::nullopt;
  }
  return filter;
}

void Filter::write(GpuFunction& function, int axes) const {
  for (int axis = 0; axis < axes; ++axis) {
    function.constant(cat("kTaps", "XYZ"[axis]), taps[axis]);
    function.constant(cat("kStride", "XYZ"[axis]), strides[axis]);
    function.constant(cat("kDilation", "XYZ"[axis]), dilations[axis]);
  }
}

bool read_geometry(const Call& call, int64_t (&sizes)[3], int64_t (&before)[3]) {
  const Operand& output = call.outputs[0];
  int64_t largest = std::max(output.count() / output.shape.back(), std::ranges::max(call.inputs[0].shape));
  for (int axis = 0; axis < 3; ++axis) {
    const bool is_there = axis + 2 < output.rank();
    sizes[axis] = is_there ? output.shape.end()[-2 - axis] : 1;
    before[axis] = is_there ? padding_before(call).end()[-1 - axis] : 0;
    largest = std::max(largest, std::abs(before[axis]));
  }
  return largest <= INT32_MAX / 4;
}

Tensor dense_filter(const Tensor& filter) {
  Tensor dense = Tensor::allocate(filter.dtype, filter.shape);
  copy_to_dense(filter, dense.data());
  if (filter.dtype != DType::kFloat32) return dense;
  constexpr uint32_t kExponent = 0x7F800000;
  for (uint32_t& bits : std::span(reinterpret_cast<uint32_t*>(dense.data()), dense.count())) {
    if ((bits & kExponent) != kExponent) bits = (bits + 0x1000) & ~uint32_t{0x1FFF};
  }
  return dense;
}

}  // namespace omnifer::cuda
