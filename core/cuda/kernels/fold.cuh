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

template <class T>
DEVICE T from_lane_apart(T value, int step) {
  return __shfl_xor_sync(~0u, value, step);
}

// Gives every thread the fold over a row of `lanes` threads: a power of two up to 32, or else the whole block.
// Every thread of the block must call it.
template <class Op, class T>
DEVICE T fold_lanes(T value, int lanes) {
  UNROLL for (int step = 16; step > 0; step /= 2) {
    if (step < lanes) value = Op::join(value, from_lane_apart(value, step));
  }
  if (lanes <= 32) return value;
  __shared__ T of_warp[32];
  const int lane = threadIdx.x % 32;
  __syncthreads();
  if (lane == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  value = lane < lanes / 32 ? of_warp[lane] : Op::template none<T>();
  UNROLL for (int step = 16; step > 0; step /= 2) value = Op::join(value, from_lane_apart(value, step));
  return value;
}

// The block's threads are lines of `lanes`, a power of two, and each has kWidth neighbouring columns. Folds each column
// over the lines, and has one thread call `take(column, fold)`.
template <class Op, int kThreads, class T, int kWidth, class Take>
DEVICE void fold_down(const T (&values)[kWidth], int lanes, Take take) {
  __shared__ T all[kWidth][kThreads + 1];
  UNROLL for (int i = 0; i < kWidth; ++i) all[i][threadIdx.x] = values[i];
  __syncthreads();
  const int columns = lanes * kWidth;
  const int sharers = max(1, min(kThreads / columns, 32));  // of a column
  for (int first = 0; first < columns; first += kThreads / sharers) {
    const int column = min(first + int(threadIdx.x) / sharers, columns - 1);
    T total = Op::template none<T>();
    for (int at = threadIdx.x % sharers * lanes + column / kWidth; at < kThreads; at += sharers * lanes) {
      total = Op::join(total, all[column % kWidth][at]);
    }
    for (int step = sharers / 2; step > 0; step /= 2) total = Op::join(total, from_lane_apart(total, step));
    if (threadIdx.x % sharers == 0 && first + threadIdx.x / sharers < columns) take(column, total);
  }
}
