// How far a view reaches in memory.
#pragma once

#include <utility>

#include "graph/call.h"

namespace omnifer::cuda {

// The lowest and the highest offset from element zero, in elements.
inline std::pair<int64_t, int64_t> reach_of(const Operand& view) {
  int64_t lowest = 0;
  int64_t highest = 0;
  for (int axis = 0; axis < view.rank(); ++axis) {
    (view.strides[axis] < 0 ? lowest : highest) += view.strides[axis] * (view.shape[axis] - 1);
  }
  return {lowest, highest};
}

}  // namespace omnifer::cuda
