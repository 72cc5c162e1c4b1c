// The inner kernels that add up pixels of float or double, for Resample and OverlapAdd. Offsets and strides count
// elements.
#pragma once

#include <cstdint>
#include <span>

#include "cpu/tile.h"

namespace omnifer::cpu {

template <class T>
struct WeightedPixel {
  int64_t offset;
  T weight;
};

// One pixel of the output. Its terms follow those of the point before it.
template <class T>
struct BlendedPoint {
  int64_t offset;
  int32_t terms;
  T start;
  bool resumes;  // it starts from what the output holds, and not from `start`
};

// Points whose channels all have the same terms.
template <class T>
struct Blending {
  std::span<const BlendedPoint<T>> points;
  const WeightedPixel<T>* terms = nullptr;
  bool takes_largest = false;  // or else the sum
  int64_t channels = 0;
  const T* data = nullptr;
  int64_t data_step = 0;  // from one channel to the next
  T* out = nullptr;
  int64_t out_step = 0;
};

template <class T>
void blend(const Blending<T>& blending);

// Evenly spaced pixels of the sums, whose channels lie side by side.
template <class T>
struct PixelRun {
  T* first;
  int64_t stride;
  int64_t pixels;
  int64_t channels;
};

// Sets each pixel to `bias`, or to zeros if that is null.
template <class T>
void start_pixels(const PixelRun<T>& sums, const T* bias);
// Adds pixels that lie `stride` apart, and whose channels lie `step` apart.
template <class T>
void add_pixels(const PixelRun<T>& sums, const T* from, int64_t stride, int64_t step);
// The finish has no residual.
void finish_pixels(const PixelRun<float>& sums, const Finish& finish);

}  // namespace omnifer::cpu
