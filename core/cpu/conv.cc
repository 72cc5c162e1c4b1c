// Convolution as a product whose left rows are read in place: a row is an output pixel, and its segments are the taps.
// An input that needs padding or converting is first copied with its border, a few images at a time.
#include <cstring>

#include "cpu/boxes.h"
#include "cpu/kernel.h"
#include "cpu/map.h"
#include "cpu/product.h"
#include "cpu/thin_product.h"
#include "runtime/weights.h"

namespace omnifer::cpu {
namespace {

constexpr int64_t kCopyBytes = 4 << 20;  // of the images that are copied at a time
constexpr int kMaxAxes = 2 * kMaxRank;

// The part of the padded input that the windows cover, by the input's axes.
struct Frame {
  Frame(const Conv& conv, const Call& call) : rank(call.inputs[0].rank()) {
    const Ints& input = call.inputs[0].shape;
    for (int axis = 1; axis + 1 < rank; ++axis) {
      before[axis] = padding_before(call)[axis - 1];
      size[axis] = checked_add(checked_mul(call.outputs[0].shape[axis] - 1, conv.window.strides[axis - 1]),
                               checked_mul(call.inputs[1].shape[axis] - 1, conv.window.dilations[axis - 1]) + 1);
      inside = inside && before[axis] <= 0 && size[axis] - before[axis] <= input[axis];
    }
  }

  int rank;
  int64_t before[kMaxAxes];
  int64_t size[kMaxAxes];
  int64_t strides[kMaxAxes];  // in elements, of the input or of its copy
  bool inside = true;         // no window reaches the padding
};

class ConvKernel final : public CpuKernel {
 public:
  ConvKernel(const Node& node, WordFormat format, bool packs, Weights& weights)
      : CpuKernel(format.has_bytes() ? "integer conv" : "conv",
                  format.size == 8 ? Denormals::kKeep : Denormals::kFlush),
        conv_(node.primitive->as<Conv>()),
        format_(std::move(format)),
        epilogue_(node) {
    if (format_.arithmetic == Arithmetic::kBytes) epilogue_.offer_quantizing(node);
    const Value& filter = node.inputs[1];
    const Dim& channels = filter.shape.back();
    joins_taps_ = conv_.groups == 1 && conv_.window.dilations.back() == 1 && filter.dim(-2) != Dim(1) &&
                  channels.is_constant() && channels.constant() * format_.size <= 256;
    if (!packs) return;
    right_ = right_side(*fixed_sizes(filter.shape));
    const std::string name = cat("filter ", right_.width, ' ', format_.size, ' ', int{format_.shifts_left}, ' ',
                                 conv_.groups, ' ', int{joins_taps_});
    packed_ = weights.packed(filter, name, [&](const Tensor& tensor) {
      Team alone(1);
      RightSide plain = right_;
      find_words(Operand::of(tensor), plain, alone);
      return plain.pack(format_, weights);
    });
    right_.use_packed(format_, packed_);
  }

  bool owns(size_t input) const override { return input == 1 && packed_ != nullptr; }

  void run(const Call& call, Team& team) const override {
    const Operand& input = call.inputs[0];
    const Operand& filter = call.inputs[1];
    RightSide unpacked;
    if (!packed_) {
      unpacked = right_side(filter.shape);
      find_words(filter, unpacked, team);
    }
    const RightSide& right = packed_ ? right_ : unpacked;
    Frame frame(conv_, call);
    // The head of a classifier, or a gate of the channels.
    const bool is_one_row = frame.inside && std::ranges::count(padding_before(call), 0) == frame.rank - 2 &&
                            conv_.groups == 1 && input.count() == right.depth &&
                            call.outputs[0].count() == right.columns;
    if (is_one_row && packed_ && input.dtype == DType::kFloat32 && is_dense(input.shape, input.strides)) {
      return multiply_one_row(input.as<float>(), right, epilogue_, call, team);
    }
    if (!frame.inside && run_in_boxes(call, right, team)) return;
    const Ending ending = epilogue_.bind(call, team);
    const int64_t images = input.shape[0];
    if (frame.inside && can_read_in_place(input, filter)) {
      std::ranges::copy(input.strides, frame.strides);
      LeftSide left = left_side(call, frame, input.data, images, team);
      for (int axis = 1; axis + 1 < frame.rank; ++axis)
        left.data -= frame.before[axis] * input.strides[axis] * format_.size;
      return run_product(format_.multiplier, left, right, ending, team);
    }

    frame.strides[frame.rank - 1] = 1;
    frame.size[frame.rank - 1] = input.shape.back();
    for (int axis = frame.rank - 1; axis > 0; --axis)
      frame.strides[axis - 1] = checked_mul(frame.strides[axis], frame.size[axis]);
    const int64_t image_bytes = checked_mul(frame.strides[0], format_.size);
    const int64_t at_once = even_part(images, std::max<int64_t>(1, kCopyBytes / (image_bytes + 1)));
    // A segment's last word may reach past the last pixel.
    std::byte* copy = team.left.hold(checked_add(checked_mul(at_once, image_bytes), 4));
    for (int64_t first = 0; first < images; first += at_once) {
      const int64_t count = std::min(at_once, images - first);
      copy_framed(input, frame, first, count, copy, team);
      LeftSide left = left_side(call, frame, copy, count, team);
      left.first_output_row = first * (left.rows.count() / count);
      run_product(format_.multiplier, left, right, ending, team);
    }
  }

 private:
  // The filter's axes from this one on make a segment.
  int segment_axis(const Ints& filter) const { return static_cast<int>(filter.size()) - (joins_taps_ ? 2 : 1); }
  int64_t segment_elements(const Ints& filter) const {
    return count_between(filter, segment_axis(filter), static_cast<int>(filter.size()));
  }

  RightSide right_side(const Ints& filter) const {
    const int64_t depth = count_between(filter, 1, segment_axis(filter)) * format_.words(segment_elements(filter));
    return {format_.multiplier, conv_.groups, depth, filter[0] / conv_.groups};
  }

  void find_words(const Operand& filter, RightSide& right, Team& team) const {
    if (format_.size == 8) {
      // The two words of an element have to lie along the right side's rows.
      Strides strides(filter.shape, filter.shape.back());
      for (int64_t& stride : std::span(strides.of_axis, strides.rank)) stride *= filter.shape[0];
      strides.of_axis[0] = 1;
      std::byte* words = team.right.hold(checked_mul(strides.count, 8));
      right.plain = {words, 2 * filter.shape[0], 1};
      return convert_into(format_.convert_right, filter, words, 8, strides, team);
    }
    right.plain = {filter.data, 1, right.depth};
    if (format_.size == 4 && format_.convert_right.is_copy() && is_dense(filter.shape, filter.strides)) return;
    const int64_t elements = segment_elements(filter.shape);
    const int64_t filled = format_.words(elements) * 4 / format_.size;
    Strides strides(filter.shape, filter.shape.back());
    for (int axis = segment_axis(filter.shape) - 1, outer = 1; axis >= 0;
         outer *= static_cast<int>(filter.shape[axis--])) {
      strides.of_axis[axis] = outer * filled;
    }
    const int64_t bytes = checked_mul(filter.shape[0], right.depth * 4);
    std::byte* words = team.right.hold(bytes);
    if (filled > elements) std::memset(words, 0, bytes);
    convert_into(format_.convert_right, filter, words, format_.size, strides, team);
    right.plain.data = words;
  }

  bool can_read_in_place(const Operand& input, const Operand& filter) const {
    const int64_t channels = input.shape.back();
    return format_.convert_left.is_copy() && (input.strides.back() == 1 || channels == 1) &&
           segment_elements(filter.shape) * format_.size % 4 == 0 &&
           (!joins_taps_ || input.strides[input.rank() - 2] == channels);
  }

  LeftSide left_side(const Call& call, const Frame& frame, const std::byte* data, int64_t images, Team& team) const {
    const Ints& filter = call.inputs[1].shape;
    LeftSide left{.data = data,
                  .segment_depth = format_.words(segment_elements(filter)),
                  .group_offset = filter.back() * format_.size};
    left.rows.add(images, frame.strides[0] * format_.size);
    Axes taps;
    for (int axis = 1; axis + 1 < frame.rank; ++axis) {
      const int64_t stride = frame.strides[axis] * format_.size;
      left.rows.add(call.outputs[0].shape[axis], stride * conv_.window.strides[axis - 1]);
      if (axis < segment_axis(filter)) taps.add(filter[axis], stride * conv_.window.dilations[axis - 1]);
    }
    auto* offsets = team.offsets.hold<int64_t>(taps.count());
    taps.list(0, taps.count(), offsets);
    left.segments = {offsets, static_cast<size_t>(taps.count())};
    return left;
  }

  // Where much of the work would fall in the padding, each box of the output is a product of its own, with only the
  // taps that fall inside.
  bool run_in_boxes(const Call& call, const RightSide& right, Team& team) const {
    const Operand& input = call.inputs[0];
    const Operand& output = call.outputs[0];
    const Ints& filter = call.inputs[1].shape;
    if (format_.has_bytes() || joins_taps_ || filter.back() < 32 || !packed_ ||
        !can_read_in_place(input, call.inputs[1]))
      return false;
    const Boxes boxes(conv_.window, call);
    if (!boxes.pay()) return false;
    const int last = input.rank() - 1;
    const int64_t tap_count = count_between(filter, 1, last);
    auto* offsets = team.offsets.hold<int64_t>(2 * tap_count);
    for (int64_t number = 0; number < boxes.count(); ++number) {
      const Boxes::Box box = boxes.at(number);
      const auto part_of = [&](const Operand& operand, View& view) {
        view = View(operand, last);
        view.rows = Axes(operand, 0, 1);
        for (int axis = 1; axis < last; ++axis) {
          view.data += box[axis].first * operand.strides[axis] * view.size;
          view.rows.add(box[axis].count, operand.strides[axis]);
        }
      };
      View target;
      part_of(output, target);
      const std::span<const View> views = team.views_of(call.inputs, last, 2);
      for (size_t i = 2; i < views.size(); ++i) part_of(call.inputs[i], team.views[i]);

      LeftSide left{.data = input.data, .segment_depth = filter.back(), .group_offset = filter.back() * format_.size};
      left.rows.add(input.shape[0], input.strides[0] * format_.size);
      Axes taps, numbers;
      int64_t first_number = 0;
      for (int axis = 1; axis < last; ++axis) {
        const int64_t stride = input.strides[axis] * format_.size;
        left.data += box[axis].first_pixel * stride;
        left.rows.add(box[axis].count, stride * conv_.window.strides[axis - 1]);
        taps.add(box[axis].taps, stride * conv_.window.dilations[axis - 1]);
        numbers.add(box[axis].taps, count_between(filter, axis + 1, last));
        first_number = first_number * filter[axis] + box[axis].first_tap;
      }
      taps.list(0, taps.count(), offsets);
      numbers.list(0, taps.count(), offsets + tap_count);
      for (int64_t& each : std::span(offsets + tap_count, taps.count())) each += first_number;
      left.segments = {offsets, static_cast<size_t>(taps.count())};
      left.segment_numbers = offsets + tap_count;
      run_product(format_.multiplier, left, right, epilogue_.bind_whole(views, target), team);
    }
    return true;
  }

  // A task is some lines of the frame, where a line runs along the last spatial axis.
  void copy_framed(const Operand& input, const Frame& frame, int64_t first_image, int64_t images, std::byte* to,
                   Team& team) const {
    const int last = frame.rank - 2;
    const int size = format_.size;
    const int64_t channels = input.shape.back();
    const int64_t begin = std::clamp<int64_t>(frame.before[last], 0, frame.size[last]);
    const int64_t end = std::clamp(frame.before[last] + input.shape[last], begin, frame.size[last]);
    const int64_t line_bytes = frame.size[last] * channels * size;
    if (line_bytes == 0) return;
    const int64_t lines = images * frame.strides[0] * size / line_bytes;
    const int zero = format_.shifts_left ? 0x80 : 0;
    const int64_t height = std::max<int64_t>(1, kBlockElements / padded(channels));
    const int64_t capacity = height * padded(channels);
    const Routine& convert = format_.convert_left;
    const int threads = team.threads_for(static_cast<double>(lines * line_bytes) / 8);
    team.run(lines, threads, convert.scratch_bytes(capacity), [&](int64_t line, std::byte* scratch) {
      std::byte* out = to + line * line_bytes;
      int64_t offset = (begin - frame.before[last]) * input.strides[last];
      for (int axis = last - 1; axis > 0; line /= frame.size[axis--]) {
        const int64_t at = line % frame.size[axis] - frame.before[axis];
        if (at < 0 || at >= input.shape[axis]) return static_cast<void>(std::memset(out, zero, line_bytes));
        offset += at * input.strides[axis];
      }
      offset += (first_image + line) * input.strides[0];
      std::memset(out, zero, begin * channels * size);
      std::memset(out + end * channels * size, zero, line_bytes - end * channels * size);
      View from(input.data + offset * size_of(input.dtype), size_of(input.dtype), end - begin, input.strides[last]);
      from.step = input.strides.back();
      const View target(out + begin * channels * size, size, end - begin, channels);
      if (convert.is_copy()) return copy_from(from, {0, end - begin, 0, channels}, target.data, channels);
      for (int64_t row = 0; row < end - begin; row += height) {
        convert.run({&from, 1}, target, {row, std::min(height, end - begin - row), 0, channels}, capacity, scratch);
      }
    });
  }

  const Conv& conv_;
  WordFormat format_;
  Epilogue epilogue_;
  bool joins_taps_ = false;  // the taps along the last spatial axis are one segment, since each has few channels
  Memory packed_;
  RightSide right_;
};

}  // namespace

bool is_sparse(const Window& window) {
  double spread = 1;
  for (size_t i = 0; i < window.strides.size(); ++i) {
    spread *= static_cast<double>(std::max(window.strides[i], window.dilations[i]));
  }
  return spread > 1 << 16;
}

KernelPointer make_conv(const Node& node, Weights& weights) {
  const bool packs = is_fixed_weight(node.inputs[1]);
  if (is_float(node.inputs[0].dtype()) != is_float(node.inputs[1].dtype())) return nullptr;
  if (is_sparse(node.primitive->as<Conv>().window) || node.inputs[0].rank() > kMaxAxes) return nullptr;
  return std::make_unique<ConvKernel>(node, WordFormat::of(node.inputs[0].dtype(), node.inputs[1].dtype(), packs),
                                      packs, weights);
}

}  // namespace omnifer::cpu
