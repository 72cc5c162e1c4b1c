// The descriptors of a product's factors.
#include "cuda/products/tensor_maps.h"

#include <algorithm>

namespace omnifer::cuda {
namespace {

MappedTensor left_of(const Product& product, const Call& call, const Extents& extents) {
  const Operand& left = call.inputs[0];
  if (product.has_windows) return MappedTensor::of(left);
  const int64_t stride = extents.m == 1 ? 0 : left.strides[*product.row_axis];
  return MappedTensor::of({left.data, left.dtype, {extents.m, extents.k}, {stride, 1}});
}

std::vector<Corners> corners_of(const Product& product, const Call& call) {
  std::vector<Corners> corners;
  for (int axis = call.inputs[0].rank() - 2; axis-- > 0;) {
    const int64_t stride = product.conv->window.strides[axis];
    const int64_t last_start = (call.outputs[0].shape[axis + 1] - 1) * stride - padding_before(call)[axis];
    corners.push_back({-padding_before(call)[axis], last_start - (call.inputs[0].shape[axis + 1] - 1), stride});
  }
  return corners;
}

}  // namespace

bool suits_tensor_maps(const Value& view) {
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] != 1 && view.strides[axis].upper() <= 0) return false;
  }
  return has_aligned_runs(layout_of(view), 16 / size_of(view.dtype()));
}

bool fits_tensor_map(const Product& product, const Call& call, const Extents& extents) {
  if (std::max({extents.m, extents.n, extents.k}) > INT32_MAX / 2 || !left_of(product, call, extents).fits())
    return false;
  const int64_t most = farthest_reach(call.inputs[0].rank() - 2);
  return !product.has_windows || std::ranges::all_of(corners_of(product, call), [&](const Corners& corners) {
    return std::min(corners.lower, corners.upper) >= -most - 1 && std::max(corners.lower, corners.upper) <= most;
  });
}

TensorMap left_map(const Product& product, const Call& call, const Extents& extents, int depth, int rows) {
  const MappedTensor left = left_of(product, call, extents);
  return product.has_windows ? window_map(left, corners_of(product, call), depth, rows) : box_map(left, {depth, rows});
}

TensorMap weights_map(const Product& product, const Call& call, const Extents& extents, int depth, int columns) {
  const int64_t pitch = product.pitch;
  // Line 32c + 8t + 2b + e arrives as row 32c + 8b + 2t + e: see `shuffled` in kernels/tensor_cores.cuh.
  return box_map({product.dtype,
                  product.right_data(call),
                  {pitch, 2, 4, 4, ceil_div(extents.n, 32)},
                  {pitch, 8 * pitch, 2 * pitch, 32 * pitch}},
                 {depth, 2, 4, 4, columns / 32});
}

}  // namespace omnifer::cuda
