// A mean and a variance in one pass.
#pragma once
#include "fold.cuh"

template <class T>
struct alignas(4 * sizeof(T)) Moments {
  T count;
  T mean;
  T squares;  // of the distances from the mean, summed
};

template <class T>
DEVICE Moments<T> from_lane_apart(Moments<T> x, int step) {
  return {from_lane_apart(x.count, step), from_lane_apart(x.mean, step), from_lane_apart(x.squares, step)};
}

// An operation as those of fold.cuh are.
struct Pool {
  template <class T>
  static DEVICE T none() {
    return {};
  }
  template <class T>
  static DEVICE Moments<T> join(Moments<T> a, Moments<T> b) {
    const T count = a.count + b.count;
    const T share = b.count == 0 ? 0 : a.count == 0 ? 1 : __fdividef(b.count, count);
    const T gap = b.mean - a.mean;
    const T shift = gap * share;
    return {count, a.mean + shift, a.squares + b.squares + shift * (gap * a.count)};
  }
};

// Gathers one thread's numbers, as distances from the first. So the two sums cannot be far larger than their
// difference.
template <class T>
struct Tally {
  T first;
  T sum = 0;
  T squares = 0;

  DEVICE void add(T x) {
    sum += x - first;
    squares += (x - first) * (x - first);
  }
  DEVICE Moments<T> moments(T count) const {
    if (count == 0) return {};
    const T shift = __fdividef(sum, count);
    return {count, first + shift, fn::most(squares - sum * shift, T(0))};
  }
};
