// 3x3 convolution by Winograd's method. The filter is packed as [panel, point, channel, column], and a block of
// transformed tiles lies as [point, tile, channel].
//
// With many tiles a task takes a block through all three stages while it is in the cache. With few, the threads first
// transform them all and then share the panels, so that the filter is read once.
//
// A tile that the transforms would spoil keeps its pixels in place of its points, and is convolved directly.
#include "cpu/winograd.h"

#include <cstring>

#include "cpu/kernel.h"
#include "cpu/map.h"
#include "cpu/product.h"
#include "cpu/winograd_direct.h"
#include "graph/fold.h"
#include "runtime/weights.h"

namespace omnifer::cpu {
namespace {

constexpr int64_t kMinChannels = 16;    // with fewer, the transforms cost more than they save
constexpr int64_t kMaxChannels = 2048;  // so that a point's panel fits the cache
constexpr int64_t kBlockWords = 1 << 16;
constexpr int64_t kSharedWords = 1 << 19;

// An odd number of cache lines, so that the points fall into different sets.
int64_t point_stride(int64_t words) { return words | kChunk; }

constexpr const char* kNames[2][2] = {{"winograd 2x2", "winograd 4x4"},
                                      {"integer winograd 2x2", "integer winograd 4x4"}};

class WinogradKernel final : public CpuKernel {
 public:
  WinogradKernel(const Node& node, WordFormat format, int size, Weights& weights)
      : CpuKernel(kNames[format.size != 4][size != 2], Denormals::kFlush),
        format_(std::move(format)),
        size_(size),
        points_((size + 2) * (size + 2)),
        channels_(format_.words(node.inputs[1].shape[3].constant())),
        transforms_(winograd(size, format_.arithmetic)),
        filter_(format_.multiplier, 1, points_ * channels_, node.inputs[1].shape[0].constant()),
        epilogue_(node, Epilogue::Residual::kInProgram),
        direct_(node.inputs[1], format_.multiplier, size, weights) {
    packed_ = weights.packed(node.inputs[1], cat(name(), ' ', filter_.width),
                             [&](const Tensor& filter) { return pack(filter, weights); });
    filter_.packed = reinterpret_cast<const float*>(packed_.get());
    filter_has_outliers_ = filter_.packed[filter_.packed_words()] != 0;
  }

  bool owns(size_t input) const override { return input == 1; }

  void run(const Call& call, Team& team) const override {
    const Ints& shape = call.outputs[0].shape;
    const Images images{call, words_of(call.inputs[0], team), epilogue_.bind(call, team), ceil_div(shape[1], size_),
                        ceil_div(shape[2], size_)};
    const int64_t tiles = shape[0] * images.down * images.across;
    const int threads = team.threads_for(static_cast<double>(tiles) * static_cast<double>(filter_.packed_words()) / 32);
    const int64_t tile_words = points_ * padded(channels_);
    const int64_t block = std::clamp<int64_t>(kBlockWords / tile_words / kTileRows, 3, 8) * kTileRows;
    if (tiles >= 2 * block * threads) {
      run_blocks(images, tiles, ceil_div(tiles, round_up(ceil_div(tiles, block), threads)), threads, team);
      return;
    }
    const int64_t at_once = even_part(tiles, std::max(3 * block, kSharedWords / tile_words));
    for (int64_t first = 0; first < tiles; first += at_once) {
      run_shared(images, first, std::min(at_once, tiles - first), threads, team);
    }
  }

 private:
  struct Images {
    const Call& call;
    FloatOperand input;
    Ending ending;
    int64_t down, across;  // tiles in an image
  };
  struct Tiles {
    int64_t first, count;
    float* points;
    int64_t stride;
    bool* is_direct;  // for each tile
  };
  struct Scratch : ScratchPlan {
    Scratch(const WinogradKernel& kernel, const Ending& ending, int64_t tiles)
        : stride(point_stride(tiles * padded(kernel.filter_.width))),
          offsets(add<int64_t>(tiles)),
          products(add<float>(kernel.points_ * stride)),
          pixels(add<float>(ending.rest == nullptr ? 0 : kernel.size_ * kernel.size_ * stride)),
          rest(add<std::byte>(ending.scratch_bytes())) {}
    int64_t stride;
    Part<int64_t> offsets;
    Part<float> products, pixels;
    Part<std::byte> rest;
  };

  bool has_floats() const { return format_.arithmetic == Arithmetic::kFloats; }
  float* points_of(const Tiles& tiles, int64_t i) const { return tiles.points + i * padded(channels_); }

  // Where an odd number of channels leaves half a word unwritten, the filter has a zero.
  FloatOperand words_of(const Operand& input, Team& team) const {
    if (format_.size == 4) return float_operand(format_.convert_left, input, team.left, team);
    const Strides dense(input.shape, 2 * channels_);
    auto* words = team.left.hold<float>(dense.count / 2);
    convert_into(format_.convert_left, input, reinterpret_cast<std::byte*>(words), 2, dense, team);
    return {words, {dense.of_axis[0] / 2, dense.of_axis[1] / 2, dense.of_axis[2] / 2}};
  }

  Tensor words_of(const Tensor& filter) const {
    if (format_.size == 4) return filter;
    Tensor words = Tensor::allocate(DType::kFloat32, {filter_.columns, 3, 3, channels_});
    std::memset(words.data(), 0, words.bytes());
    Team alone(1);
    convert_into(format_.convert_right, Operand::of(filter), words.data(), 2, Strides(filter.shape, 2 * channels_),
                 alone);
    return words;
  }

  // One word follows the panels, which says whether the filter has outliers.
  Memory pack(const Tensor& given, Weights& weights) const {
    const Tensor filter = words_of(given);
    const Ints& strides = filter.strides;
    const Tensor planes =
        filter.view({filter_.columns, channels_, 3, 3}, {strides[0], strides[3], strides[1], strides[2]}).contiguous();
    Memory memory = weights.allocate(checked_mul(filter_.packed_words() + 1, 4));
    reinterpret_cast<float*>(memory.get())[filter_.packed_words()] = has_floats() && has_outliers(planes) ? 1 : 0;
    const int64_t depth = 9 * channels_;
    const Plane plane{planes.data(), 1, depth};
    Buffer buffer;
    auto* taps = buffer.hold<float>(depth * filter_.width);
    for (int64_t first = 0; first < filter_.columns; first += filter_.width) {
      pack_panel(plane.from(0, first, 4), depth, std::min(filter_.width, filter_.columns - first), taps, filter_.width);
      transforms_.filter(taps, channels_, filter_.width,
                         reinterpret_cast<float*>(memory.get()) + first * filter_.depth);
    }
    return memory;
  }

  void run_blocks(const Images& images, int64_t tiles, int64_t block, int threads, Team& team) const {
    Scratch plan(*this, images.ending, block);
    const int64_t stride = point_stride(block * padded(channels_));
    const auto points = plan.add<float>(points_ * stride);
    const auto marks = plan.add<bool>(block);
    team.run(ceil_div(tiles, block), threads, plan.bytes(), [&](int64_t task, std::byte* scratch) {
      const Tiles own{task * block, std::min(block, tiles - task * block), points.in(scratch), stride,
                      marks.in(scratch)};
      transform_inputs(images, own);
      for (int64_t panel = 0; panel < filter_.panels(); ++panel) finish_panel(images, own, panel, plan, scratch);
    });
  }

  void run_shared(const Images& images, int64_t first, int64_t count, int threads, Team& team) const {
    const int64_t stride = point_stride(count * padded(channels_));
    auto* points = team.right.hold<float>(points_ * stride);
    auto* marks = team.middle.hold<bool>(count);
    const auto part = [&](int64_t begin, int64_t most) {
      return Tiles{first + begin, std::min(most, count - begin), points + begin * padded(channels_), stride,
                   marks + begin};
    };
    team.run(count, threads, 0, [&](int64_t tile, std::byte* /*scratch*/) { transform_inputs(images, part(tile, 1)); });
    const int64_t panels = filter_.panels();
    const int64_t block = ceil_div(count, std::max(ceil_div(count, 9 * kTileRows), ceil_div(threads, panels)));
    const Scratch plan(*this, images.ending, block);
    team.run(ceil_div(count, block) * panels, threads, plan.bytes(), [&](int64_t task, std::byte* scratch) {
      finish_panel(images, part(task / panels * block, block), task % panels, plan, scratch);
    });
  }

  struct Corner {
    int64_t image, y, x;  // in the output
  };
  Corner corner_of(const Images& images, int64_t tile) const {
    const int64_t row = tile / images.across;
    return {row / images.down, row % images.down * size_, tile % images.across * size_};
  }

  void transform_inputs(const Images& images, const Tiles& tiles) const {
    const Ints& shape = images.call.inputs[0].shape;
    const Ints& output = images.call.outputs[0].shape;
    const int64_t* strides = images.input.strides;
    const auto within = [](int64_t at) { return static_cast<int>(std::clamp<int64_t>(at, 0, 6)); };
    for (int64_t i = 0; i < tiles.count; ++i) {
      const Corner corner = corner_of(images, tiles.first + i);
      const int64_t y = corner.y - padding_before(images.call)[0];
      const int64_t x = corner.x - padding_before(images.call)[1];
      const float* data = images.input.data + corner.image * strides[0] + y * strides[1] + x * strides[2];
      const Patch patch{const_cast<float*>(data), strides[1], strides[2],          within(-y),
                        within(shape[1] - y),     within(-x), within(shape[2] - x)};
      const bool is_even = transforms_.input(patch, channels_, points_of(tiles, i), tiles.stride);
      const int64_t rows = std::min(size_, output[1] - corner.y);
      const int64_t columns = std::min(size_, output[2] - corner.x);
      const bool windows_hold_pixels =
          patch.top < 3 && patch.left < 3 && patch.bottom >= rows && patch.right >= columns;
      const bool is_certain = !has_floats() || (is_even && windows_hold_pixels);
      tiles.is_direct[i] = filter_has_outliers_ || (!is_certain && direct_.is_needed(patch, rows, columns));
      if (tiles.is_direct[i]) direct_.keep_pixels(patch, points_of(tiles, i), tiles.stride);
    }
  }

  void finish_panel(const Images& images, const Tiles& tiles, int64_t panel, const Scratch& plan,
                    std::byte* scratch) const {
    const int64_t column = panel * filter_.width;
    const int64_t columns = std::min(filter_.width, filter_.columns - column);
    const int64_t words = channels_ * filter_.width;
    int64_t* offsets = plan.offsets.in(scratch);
    for (int64_t i = 0; i < tiles.count; ++i) offsets[i] = i * padded(channels_) * 4;
    Strip strip{.row_offsets = offsets,
                .rows = tiles.count,
                .segment_offsets = kWholeRow,
                .depth = channels_,
                .panel_stride = filter_.width,
                .columns = static_cast<int>(round_up(columns, format_.multiplier.lanes)),
                .out_stride = padded(filter_.width)};
    for (int64_t point = 0; point < points_; ++point) {
      const int64_t number = panel * points_ + point;
      strip.left = reinterpret_cast<const std::byte*>(tiles.points + point * tiles.stride);
      strip.panel = filter_.packed + number * words;
      strip.fetch_meanwhile((number + 1) * words == filter_.packed_words() ? filter_.packed : strip.panel + words,
                            words);
      strip.out = plan.products.in(scratch) + point * plan.stride;
      format_.multiplier.run(strip);
    }
    count_work(points_ * tiles.count * words / 16);
    transform_outputs(images, tiles, column, columns, plan, scratch);
  }

  void transform_outputs(const Images& images, const Tiles& tiles, int64_t column, int64_t columns, const Scratch& plan,
                         std::byte* scratch) const {
    const Ints& shape = images.call.outputs[0].shape;
    const Ints& strides = images.call.outputs[0].strides;
    const Ending& ending = images.ending;
    const float* bias = ending.bias == nullptr ? nullptr : ending.bias + column;
    const int64_t pitch = padded(filter_.width);
    // The tiles that lie side by side go to the interpreter together.
    for (int64_t i = 0, count = 0; i < tiles.count; i += count) {
      const Corner corner = corner_of(images, tiles.first + i);
      const int64_t pixel = (corner.image * shape[1] + corner.y) * shape[2] + corner.x;
      const int64_t width = std::min((tiles.count - i) * size_, shape[2] - corner.x);
      count = ceil_div(width, size_);
      Patch patch = ending.rest == nullptr ? Patch{ending.output_at(pixel, column), strides[1], strides[2]}
                                           : Patch{plan.pixels.in(scratch), width * pitch, pitch};
      patch.bottom = static_cast<int>(std::min(size_, shape[1] - corner.y));
      for (int64_t tile = 0; tile < count; ++tile, patch.corner += size_ * patch.pixel_stride) {
        patch.right = static_cast<int>(std::min(size_, width - tile * size_));
        if (tiles.is_direct[i + tile]) {
          direct_.convolve(points_of(tiles, i + tile), tiles.stride, column, bias, ending.finish, patch);
        } else {
          transforms_.output(plan.products.in(scratch) + (i + tile) * pitch, plan.stride, columns, bias, ending.finish,
                             patch);
        }
      }
      const int64_t together = width == shape[2] ? patch.bottom : 1;
      for (int64_t y = 0; ending.rest != nullptr && y < patch.bottom; y += together) {
        ending.run_rest({pixel + y * shape[2], together * width, column, columns},
                        plan.pixels.in(scratch) + y * patch.row_stride, pitch, plan.rest.in(scratch));
      }
    }
  }

  WordFormat format_;
  int64_t size_;  // of a tile's side
  int64_t points_;
  int64_t channels_;  // of the input, in words
  Winograd transforms_;
  RightSide filter_;
  Epilogue epilogue_;
  DirectTiles direct_;
  Memory packed_;
  bool filter_has_outliers_ = false;
};

// 0 for none. The transformed filter is 4 or 16/9 times as large, which pays only if enough tiles share its reading.
int choose_tile_size(const Shape& output, int64_t filter_elements, bool integers) {
  const Dim pixels = output[1] * output[2];
  if (output[1] == Dim(1) || output[2] == Dim(1)) return 0;
  if (!pixels.is_constant()) return filter_elements <= 9 * 192 * 192 ? 4 : 2;
  return pixels.constant() >= (integers ? 150 : 400) ? 4 : pixels.constant() >= 100 ? 2 : 0;
}

// Whether no bytes at all can give an output that tiles of this size would get wrong.
bool is_exact(const Value& filter, int size) {
  const int64_t most = exact_limit(size) / 255;  // for the sum of an output channel's magnitudes
  const int64_t terms = 9 * filter.shape[3].constant();
  if (terms * 255 < most) return true;
  const Tensor bytes = view_of(filter.constant()->load(), filter).contiguous();
  const int lowest = is_signed(bytes.dtype) ? 128 : 0;
  for (const auto* taps = bytes.data<uint8_t>(); taps < bytes.data<uint8_t>() + bytes.count(); taps += terms) {
    int64_t sum = 0;
    for (int64_t i = 0; i < terms; ++i) sum += std::abs((taps[i] ^ lowest) - lowest);
    if (sum >= most) return false;
  }
  return true;
}

}  // namespace

KernelPointer make_winograd(const Node& node, Precision precision, Weights& weights) {
  const auto& conv = node.primitive->as<Conv>();
  const Value& filter = node.inputs[1];
  if (conv.groups != 1 || conv.window.strides != Ints{1, 1} || conv.window.dilations != Ints{1, 1}) return nullptr;
  WordFormat format = WordFormat::of(node.inputs[0].dtype(), filter.dtype(), true);
  const bool integers = format.has_bytes() && format.arithmetic != Arithmetic::kBytes;
  if (integers) format = WordFormat::widened(node.inputs[0].dtype(), filter.dtype());
  const bool floats = filter.dtype() == DType::kFloat32 && precision != Precision::kStrict;
  if (!(integers || floats) || !is_fixed_weight(filter)) return nullptr;
  const Ints shape = *fixed_sizes(filter.shape);
  if (shape[1] != 3 || shape[2] != 3 || std::min(shape[0], shape[3]) < kMinChannels || shape[3] > kMaxChannels)
    return nullptr;
  int size = choose_tile_size(node.outputs[0].shape, count_of(shape), integers);
  while (integers && size > 0 && !is_exact(filter, size)) size -= 2;
  return size == 0 ? nullptr : std::make_unique<WinogradKernel>(node, std::move(format), size, weights);
}

}  // namespace omnifer::cpu
