// The transforms of Winograd's 3x3 convolution, with vectors across the channels. A tile of m x m output pixels comes
// from (m + 2)^2 "points", each of which is a plain product over the channels.
//
// With Arithmetic::kShorts the input and the filter are bytes widened to int16, a "channel" of theirs is a word of two,
// and the output is int32. It is exact as long as its magnitude is under `exact_limit`.
#pragma once

#include "cpu/tile.h"

namespace omnifer::cpu {

// A tile's pixels. Those outside rows [top, bottom) or columns [left, right) of the tile are zeros, or are not written.
struct Patch {
  float* corner;
  int64_t row_stride;
  int64_t pixel_stride;
  int top, bottom, left, right;
};

// The transforms mix all of a tile's pixels, and rely on those outside an output's window to cancel. In floats they do
// only as far as their rounding errors go. So a tile is transformed only if its energy, the sum of its squares, is
// finite and at most this many times that of each window.
constexpr float kMostTileEnergy = 4096;

// Points lie `stride` apart, and are read and written in whole vectors.
struct Winograd {
  // `taps` is [channels, 9, width] and `points` is [points, channels, width], where `width` is whole vectors.
  void (*filter)(const float* taps, int64_t channels, int64_t width, float* points);
  // Returns whether the tile's energy is certain to suit each window that holds a pixel. That of integers always does.
  bool (*input)(const Patch& patch, int64_t channels, float* points, int64_t stride);
  // The finish has no residual.
  void (*output)(const float* points, int64_t stride, int64_t channels, const float* bias, const Finish& finish,
                 const Patch& patch);
  float (*energy)(const float* pixel, int64_t channels);
};

Winograd winograd(int tile_size, Arithmetic arithmetic);  // 2 or 4; floats or shorts

// The same along one axis, in floats, for 4 outputs and 4 taps.
struct LineWinograd {
  static constexpr int kSide = 4;
  static constexpr int kPoints = 2 * kSide - 1;

  // A tile's pixels. Those outside [begin, end) are zeros, or are not written.
  template <class T>
  struct Pixels {
    T* first;
    int64_t stride;
    int64_t begin, end;
  };
  struct Energy {
    float total;
    float middle;  // no more than that of any output's window of 3 taps
  };

  // Each tap has `words`, which are whole vectors, and follows the one before it.
  void (*filter)(const float* taps, int64_t words, float* points, int64_t stride);
  Energy (*input)(const Pixels<const float>& pixels, int64_t channels, float* points, int64_t stride);
  void (*output)(const float* points, int64_t stride, int64_t channels, const float* bias, const Finish& finish,
                 const Pixels<float>& pixels);
  float (*energy)(const float* pixel, int64_t channels);
};

LineWinograd line_winograd();

// The integer transforms give 4 or 9 * 64 times the output, modulo 2^32.
constexpr int64_t exact_limit(int tile_size) { return int64_t{1} << (tile_size == 2 ? 29 : 25); }

}  // namespace omnifer::cpu
