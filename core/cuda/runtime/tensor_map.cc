// The descriptors of sm_90's tensor memory accelerator.
#include "cuda/runtime/tensor_map.h"

#include <algorithm>
#include <bit>

#include "cuda/loader/driver.h"

namespace omnifer::cuda {
namespace {

constexpr int64_t kLargestStride = int64_t{1} << 36;  // in elements

// In the driver's types.
struct Encoded {
  Encoded(const MappedTensor& tensor, int64_t line) {
    const int size = size_of(tensor.dtype);
    type = size == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
           : size == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
           : size == 4 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
                       : CU_TENSOR_MAP_DATA_TYPE_UINT64;
    swizzle = size == 8            ? CU_TENSOR_MAP_SWIZZLE_NONE
              : line * size == 128 ? CU_TENSOR_MAP_SWIZZLE_128B
              : line * size == 64  ? CU_TENSOR_MAP_SWIZZLE_64B
                                   : CU_TENSOR_MAP_SWIZZLE_32B;
    std::ranges::copy(tensor.sizes, sizes);
    std::ranges::transform(tensor.strides, strides, [&](int64_t stride) { return stride * size; });
  }

  CUtensorMapDataType type;
  CUtensorMapSwizzle swizzle;
  uint64_t sizes[5] = {};
  uint64_t strides[4] = {};
  uint32_t steps[5] = {1, 1, 1, 1, 1};
};

}  // namespace

MappedTensor MappedTensor::of(const Operand& operand) {
  MappedTensor tensor{operand.dtype, operand.data, {operand.shape.back()}, {}};
  for (int axis = operand.rank() - 1; axis-- > 0;) {
    tensor.sizes.push_back(operand.shape[axis]);
    // An axis of size 1 may have any stride in a view, but not in a map.
    tensor.strides.push_back(operand.shape[axis] == 1 ? round_up(operand.shape.back(), 16) : operand.strides[axis]);
  }
  return tensor;
}

bool MappedTensor::fits() const {
  return std::ranges::all_of(sizes, [](int64_t size) { return size > 0 && size <= INT32_MAX / 2; }) &&
         std::ranges::all_of(strides, [](int64_t stride) { return stride > 0 && stride < kLargestStride; });
}

TensorMap box_map(const MappedTensor& tensor, const Ints& box) {
  const Encoded encoded(tensor, box[0]);
  uint32_t sides[5] = {};
  std::ranges::copy(box, sides);
  CUtensorMap map{};
  check(driver().cuTensorMapEncodeTiled(&map, encoded.type, box.size(), const_cast<void*>(tensor.data), encoded.sizes,
                                        encoded.strides, sides, encoded.steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                                        encoded.swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                                        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
        "cuTensorMapEncodeTiled");
  return std::bit_cast<TensorMap>(map);
}

TensorMap window_map(const MappedTensor& tensor, const std::vector<Corners>& corners, int channels, int windows) {
  Encoded encoded(tensor, channels);
  int lower[3] = {};
  int upper[3] = {};
  for (size_t axis = 0; axis < corners.size(); ++axis) {
    lower[axis] = static_cast<int>(corners[axis].lower);
    upper[axis] = static_cast<int>(corners[axis].upper);
    encoded.steps[axis + 1] = corners[axis].stride;
  }
  CUtensorMap map{};
  check(driver().cuTensorMapEncodeIm2col(&map, encoded.type, tensor.sizes.size(), const_cast<void*>(tensor.data),
                                         encoded.sizes, encoded.strides, lower, upper, channels, windows, encoded.steps,
                                         CU_TENSOR_MAP_INTERLEAVE_NONE, encoded.swizzle,
                                         CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
        "cuTensorMapEncodeIm2col");
  return std::bit_cast<TensorMap>(map);
}

}  // namespace omnifer::cuda
