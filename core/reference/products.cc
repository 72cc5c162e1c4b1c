// MatMul and Conv as dot products, and Pool, which shares Conv's windows.
#include <algorithm>
#include <cmath>

#include "base/narrow_float.h"
#include "reference/functions.h"
#include "reference/kernels.h"

namespace omnifer::reference {
namespace {

Scalar dot(bool real, const Scalar* a, const Scalar* b, int64_t count) {
  count_work(count + 4);
  if (!real) {
    uint64_t sum = 0;
    for (int64_t i = 0; i < count; ++i) sum += static_cast<uint64_t>(a[i].integer) * b[i].integer;
    return {.integer = static_cast<int64_t>(sum)};
  }
  // Four sums, so that each addition need not wait for the last.
  double sums[4] = {};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    sums[0] += a[i].real * b[i].real;
    sums[1] += a[i + 1].real * b[i + 1].real;
    sums[2] += a[i + 2].real * b[i + 2].real;
    sums[3] += a[i + 3].real * b[i + 3].real;
  }
  for (; i < count; ++i) sums[0] += a[i].real * b[i].real;
  return {.real = sums[0] + sums[1] + sums[2] + sums[3]};
}

Operand with_last_axes_swapped(Operand matrix) {
  std::swap(matrix.shape.end()[-1], matrix.shape.end()[-2]);
  std::swap(matrix.strides.end()[-1], matrix.strides.end()[-2]);
  return matrix;
}

Ints spatial_sizes(const Ints& shape) { return {shape.begin() + 1, shape.end() - 1}; }

// Where one window's taps fall, in row-major order of the taps.
class Taps {
 public:
  static constexpr int64_t kPadding = -1;
  static constexpr int64_t kBeyond = -2;  // past the padding after an axis

  // `padding` has an amount before each axis, and may go on with one after each.
  Taps(const Window& window, Ints taps, Ints input, const Ints& padding)
      : window_(window),
        taps_(std::move(taps)),
        input_(std::move(input)),
        padding_(padding),
        pixels_(count_of(taps_)) {}

  // For each tap of the window at `position`: its row-major pixel of the input, or one of the two above.
  const Ints& at(const Ints& position) {
    const size_t rank = input_.size();
    Ints tap(rank);
    for (int64_t& pixel : pixels_) {
      pixel = 0;
      for (size_t axis = 0; axis < rank; ++axis) {
        const int64_t x = position[axis] * window_.strides[axis] + tap[axis] * window_.dilations[axis] - padding_[axis];
        if (padding_.size() > rank && x >= input_[axis] + padding_[rank + axis]) {
          pixel = kBeyond;
        } else if (x < 0 || x >= input_[axis]) {
          pixel = std::min(pixel, kPadding);
        } else if (pixel >= 0) {
          pixel = pixel * input_[axis] + x;
        }
      }
      advance(tap, taps_);
      count_work(16);
    }
    return pixels_;
  }

 private:
  const Window& window_;
  Ints taps_;
  Ints input_;
  const Ints& padding_;
  Ints pixels_;
};

// `inside` holds the elements at `pixels`, and `padded` counts them together with the taps on padding.
Scalar pool_window(Pooling pooling, DType from, DType to, ConstSpan inside, const Ints& pixels, int64_t padded) {
  const bool average = pooling == Pooling::kAverage || pooling == Pooling::kAveragePadded;
  const Scalar zero = is_float(from) ? Scalar{.real = 0} : Scalar{.integer = 0};
  Reducer reducer(average ? Reduction::kMean : pooling == Pooling::kMax ? Reduction::kMax : Reduction::kArgMax, from);
  reducer.add(inside);
  if (pooling == Pooling::kArgMax) return {.integer = inside.empty() ? -1 : pixels[reducer.result().integer]};
  if (inside.empty() && is_float(from)) return {.real = average ? 0 : -largest_float(to)};
  if (pooling == Pooling::kAveragePadded) {
    for (int64_t i = std::ssize(inside); i < padded; ++i) reducer.add({&zero, 1});
  }
  return reducer.result();
}

}  // namespace

void run_matmul(const Primitive& matmul, const Call& call) {
  const Operand& output = call.outputs[0];
  const bool real = is_float(call.inputs[0].dtype);
  const int64_t m = output.shape.end()[-2];
  const int64_t n = output.shape.back();
  const int64_t k = call.inputs[0].shape.back();
  // The right side is read a column at a time, so that a large weight is never held in scalars.
  Reader left(call.inputs[0]);
  Reader right(with_last_axes_swapped(call.inputs[1]));
  Interpreter epilogue(matmul.expr, call, n);
  constexpr int64_t kMostRows = 256;  // that share one reading of the right side
  const int64_t height = std::min(m, kMostRows);
  Scalars rows = large_vector<Scalar>(checked_mul(height, k));
  Scalars column = large_vector<Scalar>(k);
  Scalars sums = large_vector<Scalar>(height * n);
  for (int64_t batches = output.count() / (m * n); batches > 0; --batches) {
    const Reader first_column = right;
    for (int64_t done = 0; done < m; done += height) {
      const int64_t count = std::min(height, m - done);
      left.read(Span(rows).first(count * k));
      right = first_column;
      for (int64_t j = 0; j < n; ++j) {
        right.read(column);
        for (int64_t i = 0; i < count; ++i) sums[i * n + j] = dot(real, rows.data() + i * k, column.data(), k);
      }
      for (int64_t i = 0; i < count; ++i) epilogue.step(n, ConstSpan(sums).subspan(i * n, n));
    }
  }
}

void run_conv(const Conv& conv, const Call& call) {
  const Operand& input = call.inputs[0];
  const Operand& output = call.outputs[0];
  const bool real = is_float(call.inputs[1].dtype);
  const int64_t channels = input.shape.back();
  const int64_t group_channels = channels / conv.groups;
  const int64_t filters = output.shape.back();
  const int64_t group_filters = filters / conv.groups;
  const Ints positions = spatial_sizes(output.shape);
  const Scalars filter = read_all(call.inputs[1]);
  const Scalar zero = real ? Scalar{.real = 0} : Scalar{.integer = 0};

  Taps taps(conv.window, spatial_sizes(call.inputs[1].shape), spatial_sizes(input.shape), call.sizes);
  Reader reader(input);
  Interpreter epilogue(conv.expr, call, filters);
  Scalars image = large_vector<Scalar>(input.count() / input.shape[0]);
  Scalars patch(filter.size() / filters);  // [taps..., C / groups], as a filter is
  Scalars sums(filters);
  Ints position(positions.size());
  for (int64_t item = 0; item < input.shape[0]; ++item) {
    reader.read(image);
    if (real && !is_float(input.dtype)) {
      for (Scalar& x : image) x = {.real = static_cast<double>(x.integer - conv.zero_point)};
    }
    do {
      const Ints& pixels = taps.at(position);
      for (int64_t group = 0; group < conv.groups; ++group) {
        Scalar* to = patch.data();
        for (const int64_t pixel : pixels) {
          to = pixel < 0 ? std::fill_n(to, group_channels, zero)
                         : std::copy_n(image.data() + pixel * channels + group * group_channels, group_channels, to);
        }
        for (int64_t o = group * group_filters; o < (group + 1) * group_filters; ++o) {
          sums[o] = dot(real, patch.data(), filter.data() + o * patch.size(), std::ssize(patch));
        }
      }
      epilogue.step(filters, sums);
    } while (advance(position, positions));
  }
}

void run_pool(const Pool& pool, const Call& call) {
  const Operand& input = call.inputs[0];
  const Operand& output = call.outputs[0];
  const int64_t channels = input.shape.back();
  const Ints positions = spatial_sizes(output.shape);

  Taps taps(pool.window, pool.taps, spatial_sizes(input.shape), call.sizes);
  Reader reader(input);
  Scalars image = large_vector<Scalar>(input.count() / input.shape[0]);
  Scalars inside;
  Scalars results(channels);
  Ints position(positions.size());
  int64_t done = 0;
  for (int64_t item = 0; item < input.shape[0]; ++item) {
    reader.read(image);
    do {
      Ints pixels = taps.at(position);
      std::erase(pixels, Taps::kBeyond);
      const int64_t padded = std::ssize(pixels);
      std::erase(pixels, Taps::kPadding);
      inside.resize(pixels.size());
      for (int64_t c = 0; c < channels; ++c) {
        for (size_t i = 0; i < pixels.size(); ++i) inside[i] = image[pixels[i] * channels + c];
        results[c] = pool_window(pool.pooling, input.dtype, output.dtype, inside, pixels, padded);
      }
      store(output, done, results);
      done += channels;
    } while (advance(position, positions));
  }
}

}  // namespace omnifer::reference
