// A depthwise convolution in two dimensions. A thread takes kWidth channels of kPixels neighbours in an output row, so
// that each input is loaded once for all the windows that hold it. The filter is packed as [taps, channels].

KERNEL(128) omnifer_depthwise(PARAMS) {
  let_next_start();
  const auto from = left(p);
  const auto to = out(p);
  const Window window = window_of(p);
  using Element = decltype(from)::Type;
  const int height = from.size[1];
  const int width = from.size[2];
  const u32 channels = to.size[3];
  const u32 output_width = to.size[2];
  const u32 strips = (output_width + kPixels - 1) / kPixels;

  const u32 thread = min(blockIdx.x * blockDim.x + threadIdx.x, u32(p.threads - 1));
  const u32 channel = thread % (channels / kWidth) * kWidth;
  const u32 strip = thread / (channels / kWidth);
  const u32 line = strip / strips;
  const u32 first_x = strip % strips * kPixels;
  const int top = int(line % u32(to.size[1])) * kStrideY - int(window.before[0]);
  const int start = int(first_x) * kStrideX - int(window.before[1]);
  const Element* image = from.data + line / u32(to.size[1]) * from.stride[0] + channel * from.stride[3];
  const Element* filter = address<Element>(p.filter) + channel;

  // A small filter is fetched while the kernel before this one still runs.
  constexpr bool kSmall = kTapsY * kTapsX <= (kPixels == 1 ? 25 : 9);
  Pack<Element, kWidth> weights[kSmall ? kTapsY : 1][kTapsX];
  const auto load_weights = [&](int y) {
    UNROLL for (int x = 0; x < kTapsX; ++x) {
      weights[kSmall ? y : 0][x] = Pack<Element, kWidth>::load(filter + (y * kTapsX + x) * channels);
    }
  };
  if constexpr (kSmall) {
    UNROLL for (int y = 0; y < kTapsY; ++y) load_weights(y);
  }
  if (strip == 0) prefetch_weights(p, 0u, channel);
  await_previous();

  constexpr int kSpan = (kPixels - 1) * kStrideX + (kTapsX - 1) * kDilationX + 1;
  float sums[kPixels][kWidth] = {};
#pragma unroll(kSmall ? kTapsY : 1)
  for (int tap_y = 0; tap_y < kTapsY; ++tap_y) {
    const int y = top + tap_y * kDilationY;
    const Element* row = image + y * from.stride[1] + start * from.stride[2];
    if constexpr (!kSmall) load_weights(tap_y);
    Run runs[kSpan];
    UNROLL for (int x = 0; x < kSpan; ++x) {
      runs[x] = {};
      if (u32(y) < height && u32(start + x) < width) runs[x] = Run::load(row + x * from.stride[2], from.stride[3]);
    }
    UNROLL for (int tap_x = 0; tap_x < kTapsX; ++tap_x) {
      UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
        const Run& run = runs[pixel * kStrideX + tap_x * kDilationX];
        UNROLL for (int i = 0; i < kWidth; ++i) {
          sums[pixel][i] += widen(run[i]) * widen(weights[kSmall ? tap_y : 0][tap_x][i]);
        }
      }
    }
  }

  Inputs inputs[kPixels];
  UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
    inputs[pixel] = fetch(p, line * output_width + min(first_x + pixel, output_width - 1), channel);
  }
  if (blockIdx.x * blockDim.x + threadIdx.x != thread) return;
  UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
    Result values[kWidth];
    UNROLL for (int i = 0; i < kWidth; ++i) values[i] = result(inputs[pixel], i, sums[pixel][i]);
    if (first_x + pixel < output_width)
      store(to.data + u64(line * output_width + first_x + pixel) * p.pitch + channel, values);
  }
}
