// Arithmetic on sizes, which fails rather than overflows.
#include "base/sizes.h"

#include <algorithm>

#include "base/error.h"

namespace omnifer {

void fail_overflow() { fail(Code::kInvalidArgument, "a size does not fit in 64 bits"); }

int64_t count_of(const Ints& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0) fail(Code::kInvalidArgument, "the shape ", shape, " has a negative size");
    count = checked_mul(count, size);
  }
  return count;
}

Ints dense_strides(const Ints& shape) {
  Ints strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride = checked_mul(stride, shape[axis]);
  }
  return strides;
}

bool is_dense(const Ints& shape, const Ints& strides) {
  if (std::find(shape.begin(), shape.end(), 0) != shape.end()) return true;
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != stride) return false;
    stride = checked_mul(stride, shape[axis]);
  }
  return true;
}

}  // namespace omnifer
