// Reductions, and folding one value over the threads of a row.
#pragma once
#include "common.cuh"

struct Add {
  template <class T>
  static DEVICE T none() {
    return 0;
  }
  template <class T>
  static DEVICE T join(T a, T b) {
    return fn::add(a, b);
  }
};
struct Multiply {
  template <class T>
  static DEVICE T none() {
    return 1;
  }
  template <class T>
  static DEVICE T join(T a, T b) {
    return fn::mul(a, b);
  }
};
struct Least {
  template <class T>
  static DEVICE T none() {
    return highest<T>();
  }
  template <class T>
  static DEVICE T join(T a, T b) {
    return fn::least(a, b);
  }
};
struct Most {
  template <class T>
  static DEVICE T none() {
    return lowest<T>();
  }
  template <class T>
  static DEVICE T join(T a, T b) {
    return fn::most(a, b);
  }
};

// Whether `a` is strictly more extreme than `b`. NaN is the most extreme at both ends.
template <class Op, class T>
DEVICE bool beats(T a, T b) {
  return ((a != a) & (b == b)) | (kSame<Op, Least> ? a < b : a > b);
}

// What sums of T are carried in: a mean of small integers must not wrap.
template <class T>
using Total = Either<kIsFloat<T>, T, Either<kIsSigned<T>, i64, u64>>;

// Gives every thread the fold over a row of `lanes` threads: a power of two up to 32, or else the whole block.
// Every thread of the block must call it.
template <class Op, class T>
DEVICE T fold_lanes(T value, int lanes) {
  UNROLL for (int step = 16; step > 0; step /= 2) {
    if (step < lanes) value = Op::join(value, __shfl_xor_sync(~0u, value, step));
  }
  if (lanes <= 32) return value;
  __shared__ T of_warp[32];
  const int lane = threadIdx.x % 32;
  __syncthreads();
  if (lane == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  value = lane < lanes / 32 ? of_warp[lane] : Op::template none<T>();
  UNROLL for (int step = 16; step > 0; step /= 2) value = Op::join(value, __shfl_xor_sync(~0u, value, step));
  return value;
}
