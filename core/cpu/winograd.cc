// 3x3 convolution by Winograd's method. The filter is packed as [panel, point, channel, column], and a block of
// transformed tiles lies as [point, tile, channel].
//
// With many tiles a task takes a block through all three stages while it is in the cache. With few, the threads first
// transform them all and then share the panels, so that the filter is read once.
#include "cpu/winograd.h"

#include "cpu/kernel.h"
#include "cpu/map.h"
#include "cpu/product.h"
#include "runtime/weights.h"

namespace omnifer::cpu {
namespace {

constexpr int64_t kMinChannels = 16;    // with fewer, the transforms cost more than they save
constexpr int64_t kMaxChannels = 2048;  // so that a point's panel fits the cache
constexpr int64_t kBlockWords = 1 << 16;
constexpr int64_t kSharedWords = 1 << 19;

// An odd number of cache lines, so that the points fall into different sets.
int64_t point_stride(int64_t words) { return words | kChunk; }

class WinogradKernel final : public CpuKernel {
 public:
  WinogradKernel(const Node& node, int size, Weights& weights)
      : CpuKernel(size == 2 ? "winograd 2x2" : "winograd 4x4", Denormals::kFlush),
        size_(size),
        points_((size + 2) * (size + 2)),
        channels_(node.inputs[1].shape[3].constant()),
        transforms_(winograd(size)),
        filter_(multiplier_, 1, points_ * channels_, node.inputs[1].shape[0].constant()),
        widen_(Program::conversion(DType::kFloat32, DType::kFloat32)),
        epilogue_(node, Epilogue::Residual::kInProgram) {
    packed_ = weights.packed(node.inputs[1], cat(name(), ' ', filter_.width),
                             [&](const Tensor& filter) { return pack(filter, weights); });
    filter_.packed = reinterpret_cast<const float*>(packed_.get());
  }

  bool owns(size_t input) const override { return input == 1; }

  void run(const Call& call, Team& team) const override {
    const Ints& shape = call.outputs[0].shape;
    const Images images{call, float_operand(widen_, call.inputs[0], team.left, team), epilogue_.bind(call, team),
                        ceil_div(shape[1], size_), ceil_div(shape[2], size_)};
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
  };
  struct Scratch : ScratchPlan {
    Scratch(const WinogradKernel& kernel, const Ending& ending, int64_t tiles)
        : stride(point_stride(tiles * padded(kernel.filter_.width))),
          offsets(add<int64_t>(tiles)),
          products(add<float>(kernel.points_ * stride)),
          pixels(add<float>(kernel.size_ * kernel.size_ * kMaxPanelWidth)),
          rest(add<std::byte>(ending.scratch_bytes())) {}
    int64_t stride;
    Part<int64_t> offsets;
    Part<float> products, pixels;
    Part<std::byte> rest;
  };

  Memory pack(const Tensor& filter, Weights& weights) const {
    const Ints& strides = filter.strides;
    const Tensor planes =
        filter.view({filter_.columns, channels_, 3, 3}, {strides[0], strides[3], strides[1], strides[2]}).contiguous();
    Memory memory = weights.allocate(checked_mul(filter_.packed_words(), 4));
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
    team.run(ceil_div(tiles, block), threads, plan.bytes(), [&](int64_t task, std::byte* scratch) {
      const Tiles own{task * block, std::min(block, tiles - task * block), points.in(scratch), stride};
      transform_inputs(images, own);
      for (int64_t panel = 0; panel < filter_.panels(); ++panel) finish_panel(images, own, panel, plan, scratch);
    });
  }

  void run_shared(const Images& images, int64_t first, int64_t count, int threads, Team& team) const {
    const int64_t stride = point_stride(count * padded(channels_));
    auto* points = team.right.hold<float>(points_ * stride);
    const auto part = [&](int64_t begin, int64_t most) {
      return Tiles{first + begin, std::min(most, count - begin), points + begin * padded(channels_), stride};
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
    const int64_t* strides = images.input.strides;
    const auto within = [](int64_t at) { return static_cast<int>(std::clamp<int64_t>(at, 0, 6)); };
    for (int64_t i = 0; i < tiles.count; ++i) {
      const Corner corner = corner_of(images, tiles.first + i);
      const int64_t y = corner.y - images.call.sizes[0];
      const int64_t x = corner.x - images.call.sizes[1];
      const float* data = images.input.data + corner.image * strides[0] + y * strides[1] + x * strides[2];
      const Patch patch{const_cast<float*>(data), strides[1], strides[2],          within(-y),
                        within(shape[1] - y),     within(-x), within(shape[2] - x)};
      transforms_.input(patch, channels_, tiles.points + i * padded(channels_), tiles.stride);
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
                .columns = static_cast<int>(round_up(columns, multiplier_.lanes)),
                .out_stride = padded(filter_.width)};
    for (int64_t point = 0; point < points_; ++point) {
      const int64_t number = panel * points_ + point;
      strip.left = reinterpret_cast<const std::byte*>(tiles.points + point * tiles.stride);
      strip.panel = filter_.packed + number * words;
      strip.fetch_meanwhile((number + 1) * words == filter_.packed_words() ? filter_.packed : strip.panel + words,
                            words);
      strip.out = plan.products.in(scratch) + point * plan.stride;
      multiplier_.run(strip);
    }

    const Ints& shape = images.call.outputs[0].shape;
    const Ending& ending = images.ending;
    const float* bias = ending.bias == nullptr ? nullptr : ending.bias + column;
    for (int64_t i = 0; i < tiles.count; ++i) {
      const Corner corner = corner_of(images, tiles.first + i);
      const int64_t pixel = (corner.image * shape[1] + corner.y) * shape[2] + corner.x;
      const auto height = static_cast<int>(std::min(size_, shape[1] - corner.y));
      const auto width = static_cast<int>(std::min(size_, shape[2] - corner.x));
      const Patch patch =
          ending.rest == nullptr
              ? Patch{ending.output_at(pixel, column), shape[2] * shape[3], shape[3], 0, height, 0, width}
              : Patch{plan.pixels.in(scratch), size_ * kMaxPanelWidth, kMaxPanelWidth, 0, height, 0, width};
      transforms_.output(plan.products.in(scratch) + i * strip.out_stride, plan.stride, columns, bias, ending.finish,
                         patch);
      for (int y = 0; ending.rest != nullptr && y < height; ++y) {
        ending.run_rest({pixel + y * shape[2], width, column, columns}, patch.corner + y * patch.row_stride,
                        kMaxPanelWidth, plan.rest.in(scratch));
      }
    }
  }

  int64_t size_;  // of a tile's side
  int64_t points_;
  int64_t channels_;
  Multiplier multiplier_ = multiplier(Arithmetic::kFloats);
  Winograd transforms_;
  RightSide filter_;
  Program widen_;
  Epilogue epilogue_;
  Memory packed_;
};

// 0 for none. The transformed filter is 4 or 16/9 times as large, which pays only if enough tiles share its reading.
int choose_tile_size(const Shape& output, int64_t filter_elements) {
  const Dim pixels = output[1] * output[2];
  if (output[1] == Dim(1) || output[2] == Dim(1)) return 0;
  if (!pixels.is_constant()) return filter_elements <= 9 * 192 * 192 ? 4 : 2;
  return pixels.constant() >= 400 ? 4 : pixels.constant() >= 100 ? 2 : 0;
}

}  // namespace

KernelPointer make_winograd(const Node& node, Weights& weights) {
  const auto& conv = node.primitive->as<Conv>();
  const Value& filter = node.inputs[1];
  if (conv.groups != 1 || conv.window.strides != Ints{1, 1} || conv.window.dilations != Ints{1, 1}) return nullptr;
  if (filter.dtype() != DType::kFloat32 || !is_fixed_weight(filter)) return nullptr;
  const Ints shape = *fixed_sizes(filter.shape);
  if (shape[1] != 3 || shape[2] != 3 || std::min(shape[0], shape[3]) < kMinChannels || shape[3] > kMaxChannels)
    return nullptr;
  const int size = choose_tile_size(node.outputs[0].shape, count_of(shape));
  return size == 0 ? nullptr : std::make_unique<WinogradKernel>(node, size, weights);
}

}  // namespace omnifer::cpu
