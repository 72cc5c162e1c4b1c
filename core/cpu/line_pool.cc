// Pooling of any type, rank and layout, an axis at a time. A task is a piece of one line of the output, along the last
// spatial axis. The input's lines under the window are folded into one, and then that is folded with shifts of itself.
//
// A line holds its pixels side by side, or if the input lies channels first, one stretch of pixels for each channel.
#include <limits>

#include "base/narrow_float.h"
#include "cpu/copy.h"
#include "cpu/fold.h"
#include "cpu/kernel.h"
#include "cpu/map.h"
#include "cpu/window.h"

namespace omnifer::cpu {
namespace {

constexpr int64_t kLineBytes = 1 << 15;
constexpr int64_t kLongestReach = 1 << 12;

template <class T>
class LinePoolKernel final : public CpuKernel {
 public:
  LinePoolKernel(const Node& node, DType type, const Folder& folder)
      : CpuKernel("line pool", Denormals::kKeep),
        pool_(node.primitive->as<Pool>()),
        last_(static_cast<int>(pool_.taps.size())),
        averages_(pool_.pooling != Pooling::kMax),
        folder_(folder),
        widen_(Routine::cast(node.inputs[0].dtype(), type)),
        narrow_(Routine::conversion(type, node.outputs[0].dtype)) {
    if constexpr (std::is_floating_point_v<T>) {
      neutral_ = averages_ ? 0 : -std::numeric_limits<T>::infinity();
      empty_ = averages_ ? 0 : static_cast<T>(-largest_float(node.outputs[0].dtype));
    }
  }

  void run(const Call& call, Team& team) const override {
    const Ints& shape = call.outputs[0].shape;
    const Source source = source_of(call.inputs[0], team);
    const int64_t channels = shape.back();
    const int64_t reach = (pool_.taps.back() - 1) * pool_.window.dilations.back() + 1;
    const int64_t stride = pool_.window.strides.back();
    // A plane's stretch should be long, so it is the channels that are cut.
    const int64_t room = kLineBytes / sizeof(T);
    const int64_t depth = source.is_planar ? even_part(channels, kChunk) : channels;
    const int64_t width = even_part(shape[last_], std::max(ceil_div(reach, stride), room / (depth * stride)));
    const int64_t floats = checked_mul((width - 1) * stride + reach, depth);
    ScratchPlan plan;
    const auto line = plan.add<T>(floats);
    const auto folded = plan.add<T>(floats);
    const auto rest = plan.add<std::byte>(narrow_.scratch_bytes(padded(width * depth)));
    const int64_t across = ceil_div(shape[last_], width);
    const int64_t blocks = ceil_div(channels, depth);
    const int64_t lines = count_between(shape, 0, last_);
    const int threads = team.threads_for(static_cast<double>(call.inputs[0].count() + call.outputs[0].count()) / 2);
    team.run(lines * across * blocks, threads, plan.bytes(), [&](int64_t task, std::byte* scratch) {
      const int64_t x = task % across * width;
      const int64_t channel = task / (across * lines) * depth;
      Piece piece{call,
                  source,
                  task / across % lines,
                  x,
                  std::min(width, shape[last_] - x),
                  channel,
                  std::min(depth, channels - channel)};
      piece.first = x * stride - padding_before(call).back();
      piece.span = (piece.pixels - 1) * stride + reach;
      piece.line = line.in(scratch);
      const int64_t counted = fold_lines(piece);
      finish(piece, counted, folded.in(scratch), rest.in(scratch));
    });
  }

 private:
  struct Source {
    const T* data;
    int64_t strides[2 * kMaxRank + 2];
    bool is_planar;
  };

  struct Piece {
    const Call& call;
    const Source& source;
    int64_t number;  // of the output's line
    int64_t x, pixels;
    int64_t channel, channels;
    int64_t first, span;  // of the input's pixels under it, with the padding
    T* line;
  };

  Source source_of(const Operand& input, Team& team) const {
    const int64_t channels = input.shape.back();
    const bool is_planar =
        input.strides[last_] == 1 && channels > 1 && (channels < 8 || input.shape[last_] >= kLongLine);
    const bool has_pixels = input.strides[last_] == channels && (channels == 1 || input.strides.back() == 1);
    Source source{input.as<T>(), {}, is_planar};
    std::ranges::copy(input.strides, source.strides);
    if (widen_.is_copy() && ((is_planar && narrow_.is_copy()) || has_pixels)) return source;
    const Strides dense(input.shape, channels);
    T* copy = team.left.hold<T>(dense.count);
    convert_into(widen_, input, reinterpret_cast<std::byte*>(copy), sizeof(T), dense, team);
    source = {copy, {}, false};
    std::copy_n(dense.of_axis, dense.rank, source.strides);
    return source;
  }

  static const std::byte* bytes(const T* data) { return reinterpret_cast<const std::byte*>(data); }

  // Fills the piece's line. Returns how many of the input's lines count towards an average.
  int64_t fold_lines(Piece& piece) const {
    const Call& call = piece.call;
    const int64_t* strides = piece.source.strides;
    const T* start = piece.source.data + piece.channel * strides[last_ + 1];
    int64_t counts[kMaxRank];
    int64_t counted = 1;
    int64_t number = piece.number;
    for (int axis = last_ - 1; axis > 0; number /= call.outputs[0].shape[axis--]) {
      const int64_t before = padding_before(call)[axis - 1];
      const int64_t dilation = pool_.window.dilations[axis - 1];
      const int64_t first = number % call.outputs[0].shape[axis] * pool_.window.strides[axis - 1] - before;
      const int64_t size = call.inputs[0].shape[axis];
      const TapRange inside(first, pool_.taps[axis - 1], dilation, size);
      counts[axis] = inside.count();
      if (inside.count() > 0) start += (first + inside.begin * dilation) * strides[axis];
      const TapRange declared(first + before, pool_.taps[axis - 1], dilation,
                              before + size + padding_after(call)[axis - 1]);
      counted *= (pool_.pooling == Pooling::kAveragePadded ? declared : inside).count();
    }
    Axes lines;
    for (int axis = 1; axis < last_; ++axis) lines.add(counts[axis], strides[axis] * pool_.window.dilations[axis - 1]);

    const TapRange inside(piece.first, piece.span, 1, call.inputs[0].shape[last_]);
    const int64_t together = piece.source.is_planar ? 1 : piece.channels;
    const auto fill = [&](int64_t begin, int64_t end) {
      copy_plane({bytes(&neutral_), 0, 0}, sizeof(T), piece.channels / together, (end - begin) * together,
                 reinterpret_cast<std::byte*>(piece.line + begin * together), piece.span * together);
    };
    fill(0, inside.begin);
    fill(lines.count() == 0 ? inside.begin : inside.end, piece.span);
    if (inside.count() == 0) return counted;
    start += number * strides[0] + (piece.first + inside.begin) * strides[last_];
    const int64_t to_next_line = strides[last_ - 1] * pool_.window.strides[last_ - 2];
    for (int64_t done = 0, count = 0; done < lines.count(); done += count) {
      count = lines.run(done, lines.count() - done);
      const T* from = start + lines.offset(done);
      T* to = piece.line + inside.begin * together;
      for (int64_t c = 0; c < piece.channels; c += together, from += strides[last_ + 1], to += piece.span) {
        // The processor would not see that each plane is read in order.
        for (int64_t line = 0; piece.source.is_planar && line < std::min<int64_t>(count, 3); ++line) {
          const T* next = from + (count - 1 - line) * lines.stride() + to_next_line;
          for (int64_t i = 0; i < std::min<int64_t>(inside.count(), 128); i += 64 / sizeof(T))
            __builtin_prefetch(next + i);
        }
        const int64_t skipped = done == 0 ? 1 : 0;
        folder_.down(
            {bytes(from + skipped * lines.stride()), lines.stride(), count - skipped, inside.count() * together},
            done == 0 ? from : to, to);
      }
      count_work(count * piece.span * piece.channels / 8);
    }
    return counted;
  }

  void finish(const Piece& piece, int64_t counted, T* folded, std::byte* scratch) const {
    const int64_t stride = pool_.window.strides.back();
    const int64_t together = piece.source.is_planar ? 1 : piece.channels;
    const int64_t shift = pool_.window.dilations.back() * together;
    const int64_t shifts = pool_.taps.back() - 1;
    for (int64_t done = 0, all = piece.span * piece.channels - shifts * shift; done < all; done += kLongestReach) {
      const int64_t count = std::min(kLongestReach, all - done);
      folder_.down({bytes(piece.line + done + shift), shift, shifts, count}, piece.line + done, folded + done);
      count_work(shifts * count / 8);
    }
    if (piece.call.outputs[0].strides.back() != 1) return write_planes(piece, counted, folded);
    Plane pixels{bytes(folded), stride * piece.channels, 1};
    if (piece.source.is_planar) {
      copy_plane({bytes(folded), piece.span, stride}, sizeof(T), piece.channels, piece.pixels,
                 reinterpret_cast<std::byte*>(piece.line), piece.pixels);
      pixels = {bytes(piece.line), 1, piece.pixels};
    }

    const Operand& output = piece.call.outputs[0];
    const int64_t pitch = output.shape.back();
    const int size = size_of(output.dtype);
    std::byte* out = output.data + ((piece.number * output.shape[last_] + piece.x) * pitch + piece.channel) * size;
    T* results = narrow_.is_copy() ? reinterpret_cast<T*>(out) : piece.line;
    copy_plane(pixels, sizeof(T), piece.pixels, piece.channels, reinterpret_cast<std::byte*>(results), pitch);
    if constexpr (std::is_floating_point_v<T>) divide(piece, counted, results, pitch, 1);
    if (narrow_.is_copy()) return;
    const View from(results, sizeof(T), 1, 0);
    narrow_.run({&from, 1}, View(out, size, 1, 0), {0, 1, 0, piece.pixels * piece.channels},
                padded(piece.pixels * piece.channels), scratch);
  }

  // For an output that has its channels first, and the type of the sums.
  void write_planes(const Piece& piece, int64_t counted, const T* folded) const {
    const Operand& output = piece.call.outputs[0];
    const int64_t stride = pool_.window.strides.back();
    const int64_t plane = output.strides.back();
    T* out = output.as<T>() + Axes(output, 0, last_).offset(piece.number) + piece.x + piece.channel * plane;
    const Plane from = piece.source.is_planar ? Plane{bytes(folded), piece.span, stride}
                                              : Plane{bytes(folded), 1, stride * piece.channels};
    copy_plane(from, sizeof(T), piece.channels, piece.pixels, reinterpret_cast<std::byte*>(out), plane);
    if constexpr (std::is_floating_point_v<T>) divide(piece, counted, out, 1, plane);
  }

  // Turns sums into averages, and gives a window that holds nothing its value.
  void divide(const Piece& piece, int64_t counted, T* results, int64_t pitch, int64_t step) const {
    const Call& call = piece.call;
    const bool pads = pool_.pooling == Pooling::kAveragePadded;
    const int64_t before = pads ? padding_before(call).back() : 0;
    const int64_t size = call.inputs[0].shape[last_] + (pads ? before + padding_after(call).back() : 0);
    const int64_t stride = pool_.window.strides.back();
    const int64_t reach = piece.span - (piece.pixels - 1) * stride;
    for (int64_t x = 0, run = 0; x < piece.pixels; x += run) {
      const int64_t first = piece.first + before + x * stride;
      const bool is_whole = first >= 0 && first + reach <= size;
      run = is_whole ? std::min(piece.pixels - x, (size - reach - first) / stride + 1) : 1;
      const int64_t terms = counted * TapRange(first, pool_.taps.back(), pool_.window.dilations.back(), size).count();
      if (!averages_ && terms > 0) continue;
      if (step != 1) {
        for (int64_t c = 0; c < piece.channels; ++c) scale(results + c * step + x, run, terms);
        continue;
      }
      const int64_t joined = pitch == piece.channels ? run : 1;
      for (int64_t i = x; i < x + run; i += joined) scale(results + i * pitch, joined * piece.channels, terms);
    }
  }

  void scale(T* values, int64_t count, int64_t terms) const {
    if (terms == 0) return static_cast<void>(std::fill_n(values, count, empty_));
    constexpr int kGroup = 8;  // a fixed count, which the compiler turns into vectors
    const T share = 1 / static_cast<T>(terms);
    for (; count >= kGroup; count -= kGroup, values += kGroup) {
      for (int i = 0; i < kGroup; ++i) values[i] *= share;
    }
    for (int64_t i = 0; i < count; ++i) values[i] *= share;
  }

  const Pool& pool_;
  int last_;  // the input's last spatial axis
  bool averages_;
  Folder folder_;
  Routine widen_, narrow_;
  T neutral_ = std::numeric_limits<T>::lowest();
  T empty_ = std::numeric_limits<T>::lowest();
};

}  // namespace

KernelPointer make_line_pooling(const Node& node) {
  const auto& pool = node.primitive->as<Pool>();
  const DType type = compute_type(node.inputs[0].dtype());
  const Folder found = folder(pool.pooling == Pooling::kMax ? Reduction::kMax : Reduction::kSum, type);
  // A line holds the gaps between the taps too.
  const int64_t gaps = (pool.taps.back() - 1) * (pool.window.dilations.back() - 1) + pool.window.strides.back();
  if (gaps > kLongestReach || pool.taps.back() > kLongestReach) return nullptr;
  if (type == DType::kFloat32) return std::make_unique<LinePoolKernel<float>>(node, type, found);
  if (type == DType::kFloat64) return std::make_unique<LinePoolKernel<double>>(node, type, found);
  if (type == DType::kUint8) return std::make_unique<LinePoolKernel<uint8_t>>(node, type, found);
  return type == DType::kInt8 ? std::make_unique<LinePoolKernel<int8_t>>(node, type, found) : nullptr;
}

}  // namespace omnifer::cpu
