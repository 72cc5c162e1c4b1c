// The checked indices of gathers and scatters.
#pragma once
#include "common.cuh"

// In host memory, as runtime/launch.h declares it. The first fault stays.
struct Fault {
  u64 origin;
  i64 index;
  i64 size;
};

// Moves `offset` along one axis, or else reports the index and returns false.
DEVICE bool add_index(i64 fault_address, i64 origin, i64 index, i64 size, i64 stride, i64& offset) {
  if (index >= -size && index < size) {
    offset += (index < 0 ? index + size : index) * stride;
    return true;
  }
  Fault* fault = address<Fault>(fault_address);
  if (atomicCAS(&fault->origin, 0ull, u64(origin)) == 0) {
    fault->index = index;
    fault->size = size;
  }
  return false;
}
