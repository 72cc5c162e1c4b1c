// The inner kernels that slide a window over pixels, with vectors across the channels.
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
  const void* input = nullptr;  // pixel 0 of the first input row that the window covers
  int64_t tap_rows = 0;         // those inside the input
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

struct Depthwise {
  WindowRow row;         // with kMinDepthwiseChannels or more
  const float* weights;  // [tap_rows, taps, channels]
  const float* bias;
  Finish finish;   // with no residual. Only an input of bytes may be quantised again.
  DType input;     // float32, uint8 or int8
  int zero_point;  // of bytes
};
void depthwise_row(const Depthwise& depthwise);
constexpr int64_t kMinDepthwiseChannels = 16;

// A line of this many pixels is worth pooling where it lies, in an input that has its channels first.
constexpr int64_t kLongLine = 32;

// Pools read float32. `empty` is the result of a window that holds nothing.
void max_pool_row(const WindowRow& row, float empty);
// A pixel's divisor is `counted_rows` times its taps in the columns [counted_begin, counted_end).
void average_pool_row(const WindowRow& row, int64_t counted_rows, int64_t counted_begin, int64_t counted_end);

}  // namespace omnifer::cpu
