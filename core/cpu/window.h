// The inner kernels that slide a window over float32 pixels, with vectors across the channels.
#pragma once

#include <algorithm>

#include "base/sizes.h"
#include "cpu/tile.h"

namespace omnifer::cpu {

// The taps [begin, end) of a window whose first tap is at `first`, which lie inside [0, size).
struct TapRange {
  TapRange(int64_t first, int64_t taps, int64_t dilation, int64_t size) : begin(0), end(taps) {
    if (first < 0) begin = std::min(taps, ceil_div(-first, dilation));
    if (first + (taps - 1) * dilation >= size)
      end = std::max(begin, ceil_div(std::max<int64_t>(0, size - first), dilation));
  }
  int64_t count() const { return end - begin; }

  int64_t begin;
  int64_t end;
};

// Some neighbouring pixels of one output row. Strides are in elements.
struct WindowRow {
  const float* input = nullptr;  // pixel 0 of the first input row that the window covers
  int64_t tap_rows = 0;          // those inside the input
  int64_t tap_row_stride = 0;
  int64_t pixel_stride = 0;
  int64_t input_width = 0;
  int64_t first = 0;  // the input column of the first pixel's first tap
  int64_t taps = 0;   // along the row, as the next two
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t channels = 0;
  int64_t pixels = 0;
  float* out = nullptr;
  int64_t out_stride = 0;
};

// `weights` is [tap_rows, taps, channels]. There are kMinDepthwiseChannels or more. The finish has no residual.
void depthwise_row(const WindowRow& row, const float* weights, const float* bias, const Finish& finish);
constexpr int64_t kMinDepthwiseChannels = 16;

// `empty` is the result of a window that holds nothing.
void max_pool_row(const WindowRow& row, float empty);
// A pixel's divisor is `counted_rows` times its taps in the columns [counted_begin, counted_end).
void average_pool_row(const WindowRow& row, int64_t counted_rows, int64_t counted_begin, int64_t counted_end);

}  // namespace omnifer::cpu
