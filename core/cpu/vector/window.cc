// Depthwise convolution and pooling along one output row.
#include "cpu/window.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/window.cc"
#include <hwy/foreach_target.h>
// Only after foreach_target.h:
#include "cpu/vector/requantize-inl.h"

HWY_BEFORE_NAMESPACE();
namespace omnifer::cpu::HWY_NAMESPACE {
namespace {

// The pixels that are summed side by side, each in a register.
constexpr int kPixels = 7;

template <class T>
struct Widening {
  explicit Widening(const Depthwise& /*depthwise*/) {}
  HWY_INLINE F operator()(const float* from) const { return load(from); }
};

// A byte of either sign becomes the last digits of 2^23, with no conversion.
template <>
struct Widening<uint8_t> {
  explicit Widening(const Depthwise& depthwise)
      : bits(splat(0x1p23F + (depthwise.input == DType::kInt8 ? 128.F : 0.F))),
        zero(bits + splat(static_cast<float>(depthwise.zero_point))) {}
  HWY_INLINE F operator()(const uint8_t* from) const {
    return hn::Xor(hn::BitCast(kF, load_integers(from)), bits) - zero;
  }

  F bits, zero;
};

// With kTaps known, each input vector is loaded once for all the pixels that use it. kTaps is 0 for any window.
// Only an edge has to check its columns.
template <class T, int kTaps, int kStride, bool kEdge>
HWY_NOINLINE void depthwise_pixels(const Depthwise& given, int64_t pixel) {
  const WindowRow row = given.row;
  const Widening<T> widened(given);
  const F low = splat(given.finish.low);
  const F high = splat(given.finish.high);
  const int64_t first = row.first + pixel * row.stride;
  const auto width = static_cast<uint64_t>(row.input_width);
  for (int64_t next = 0; next < row.channels; next += kLanes) {
    const int64_t channel = HWY_MIN(next, row.channels - kLanes);  // the last vector overlaps the one before it
    const F start = given.bias == nullptr ? zeros() : load(given.bias + channel);
    F sums[kPixels] = {start, start, start, start, start, start, start};
    const float* weights = given.weights + channel;
    for (int64_t tap_row = 0; tap_row < row.tap_rows; ++tap_row, weights += row.taps * row.channels) {
      const T* input =
          static_cast<const T*>(row.input) + tap_row * row.tap_row_stride + first * row.pixel_stride + channel;
      if constexpr (kTaps == 0) {
        for (int64_t tap = 0; tap < row.taps; ++tap) {
          const F weight = load(weights + tap * row.channels);
#pragma GCC unroll 8
          for (int p = 0; p < kPixels; ++p) {
            const int64_t column = p * row.stride + tap * row.dilation;
            if (static_cast<uint64_t>(first + column) >= width) continue;
            sums[p] = hn::MulAdd(widened(input + column * row.pixel_stride), weight, sums[p]);
          }
        }
      } else {
        F weight[kTaps];
#pragma GCC unroll 8
        for (int tap = 0; tap < kTaps; ++tap) weight[tap] = load(weights + tap * row.channels);
#pragma GCC unroll 32
        for (int column = 0; column < (kPixels - 1) * kStride + kTaps; ++column, advance(input, row.pixel_stride)) {
          if (kEdge && static_cast<uint64_t>(first + column) >= width) continue;
          const F x = widened(input);
#pragma GCC unroll 8
          for (int p = 0; p < kPixels; ++p) {
            const int tap = column - p * kStride;
            if (tap >= 0 && tap < kTaps) sums[p] = hn::MulAdd(x, weight[tap], sums[p]);
          }
        }
      }
    }
    if (sizeof(T) == 1 && given.finish.quantizing != nullptr) {
      const Requantizer requantizer(*given.finish.quantizing, channel);
      std::byte* out = reinterpret_cast<std::byte*>(row.out) + pixel * row.out_stride + channel;
      OMNIFER_EACH(p, kPixels) {
        if (kEdge && pixel + p >= row.pixels) continue;
        const F sum = given.finish.clamps ? clamp(sums[p], low, high) : sums[p];
        requantizer.store<true>(sum, out + p * row.out_stride, kLanes);
      }
      continue;
    }
    float* out = row.out + pixel * row.out_stride + channel;
#pragma GCC unroll 8
    for (int p = 0; p < kPixels; ++p, out += row.out_stride) {
      if (!kEdge || pixel + p < row.pixels) store(clamp(sums[p], low, high), out);
    }
  }
}

template <class T, int kTaps, int kStride>
void depthwise_with(const Depthwise& depthwise) {
  const WindowRow& row = depthwise.row;
  for (int64_t pixel = 0; pixel < row.pixels; pixel += kPixels) {
    const int64_t first = row.first + pixel * kStride;
    const bool inside = kTaps > 0 && first >= 0 && first + (kPixels - 1) * kStride + kTaps <= row.input_width &&
                        pixel + kPixels <= row.pixels;
    inside ? depthwise_pixels<T, kTaps, kStride, kTaps == 0>(depthwise, pixel)
           : depthwise_pixels<T, kTaps, kStride, true>(depthwise, pixel);
  }
}

// Folds one pixel's window, kVectors vectors of channels at a time, and multiplies by `scale`.
template <F (*kCombine)(F, F), int kVectors>
HWY_INLINE void pool_channels(const WindowRow& row, const float* input, int64_t taps, float identity, float scale,
                              int64_t count, float* out) {
  F folded[kVectors];
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) folded[v] = splat(identity);
  for (int64_t tap_row = 0; tap_row < row.tap_rows; ++tap_row) {
    const float* from = input + tap_row * row.tap_row_stride;
    for (int64_t tap = 0; tap < taps; ++tap, from += row.dilation * row.pixel_stride) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) folded[v] = kCombine(folded[v], load_some(from + v * kLanes, count));
    }
  }
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) store_some(folded[v] * splat(scale), out + v * kLanes, count);
}

template <F (*kCombine)(F, F)>
HWY_INLINE void pool_pixel(const WindowRow& row, int64_t pixel, const TapRange& taps, float identity, float scale) {
  const float* input = static_cast<const float*>(row.input) +
                       (row.first + pixel * row.stride + taps.begin * row.dilation) * row.pixel_stride;
  float* out = row.out + pixel * row.out_stride;
  int64_t c = 0;
  for (; c + 4 * kLanes <= row.channels; c += 4 * kLanes) {
    pool_channels<kCombine, 4>(row, input + c, taps.count(), identity, scale, kLanes, out + c);
  }
  for (; c < row.channels; c += kLanes) {
    pool_channels<kCombine, 1>(row, input + c, taps.count(), identity, scale, row.channels - c, out + c);
  }
}

template <class T>
void depthwise_of(const Depthwise& depthwise) {
  const WindowRow& row = depthwise.row;
  if (row.dilation == 1 && row.stride == 1) {
    if (row.taps == 3) return depthwise_with<T, 3, 1>(depthwise);
    if (row.taps == 5) return depthwise_with<T, 5, 1>(depthwise);
    if constexpr (std::is_same_v<T, float>) {
      if (row.taps == 7) return depthwise_with<T, 7, 1>(depthwise);
    }
  } else if (row.dilation == 1 && row.stride == 2) {
    if (row.taps == 3) return depthwise_with<T, 3, 2>(depthwise);
    if (row.taps == 5) return depthwise_with<T, 5, 2>(depthwise);
  }
  depthwise_with<T, 0, 0>(depthwise);
}

}  // namespace

void run_depthwise(const Depthwise& depthwise) {
  depthwise.input == DType::kFloat32 ? depthwise_of<float>(depthwise) : depthwise_of<uint8_t>(depthwise);
}

void run_max_pool(const WindowRow& given, float empty) {
  const WindowRow row = given;
  for (int64_t pixel = 0; pixel < row.pixels; ++pixel) {
    const TapRange taps(row.first + pixel * row.stride, row.taps, row.dilation, row.input_width);
    pool_pixel<larger>(row, pixel, taps, taps.count() * row.tap_rows > 0 ? -kInfinity : empty, 1);
  }
}

void run_average_pool(const WindowRow& given, int64_t counted_rows, int64_t counted_begin, int64_t counted_end) {
  const WindowRow row = given;
  for (int64_t pixel = 0; pixel < row.pixels; ++pixel) {
    const int64_t first = row.first + pixel * row.stride;
    const TapRange counted(first - counted_begin, row.taps, row.dilation, counted_end - counted_begin);
    const float scale = 1 / static_cast<float>(HWY_MAX(1, counted_rows * counted.count()));
    pool_pixel<plus>(row, pixel, TapRange(first, row.taps, row.dilation, row.input_width), 0, scale);
  }
}

}  // namespace omnifer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace omnifer::cpu {

HWY_EXPORT(run_depthwise);
HWY_EXPORT(run_max_pool);
HWY_EXPORT(run_average_pool);

void depthwise_row(const Depthwise& depthwise) { HWY_DYNAMIC_DISPATCH(run_depthwise)(depthwise); }
void max_pool_row(const WindowRow& row, float empty) { HWY_DYNAMIC_DISPATCH(run_max_pool)(row, empty); }
void average_pool_row(const WindowRow& row, int64_t counted_rows, int64_t counted_begin, int64_t counted_end) {
  HWY_DYNAMIC_DISPATCH(run_average_pool)(row, counted_rows, counted_begin, counted_end);
}

}  // namespace omnifer::cpu
#endif
