// The sliding window of a convolution or a pooling.
#pragma once
#include "common.cuh"

#define WINDOWS

template <int kSpatial>
struct Sliding {
  i64 taps[kSpatial];
  i64 strides[kSpatial];
  i64 dilations[kSpatial];
  i64 before[kSpatial];
  i64 after[kSpatial];

  // Sets where the window of an output pixel starts in the input, and returns the pixel's item of the batch.
  template <class V, class Index, class Coordinate>
  DEVICE Index place(const V& output, Index pixel, Coordinate (&origin)[kSpatial]) const {
    UNROLL for (int axis = kSpatial - 1; axis >= 0; --axis) {
      const Index size = output.size[axis + 1];
      origin[axis] = Coordinate(pixel % size) * Coordinate(strides[axis]) - Coordinate(before[axis]);
      pixel /= size;
    }
    return pixel;
  }

  // Sets how far a tap, in row-major order, lies from the window's start.
  template <class Index, class Coordinate>
  DEVICE void shift(Index tap, Coordinate (&shift)[kSpatial]) const {
    UNROLL for (int axis = kSpatial - 1; axis >= 0; --axis) {
      shift[axis] = Coordinate(axis == 0 ? tap : tap % Index(taps[axis])) * Coordinate(dilations[axis]);
      if (axis > 0) tap /= Index(taps[axis]);
    }
  }
};
