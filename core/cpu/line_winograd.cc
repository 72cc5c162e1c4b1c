// Convolution along one axis by Winograd's method, F(4, 4): 7 products for 4 outputs and 4 taps.
//
// The pixels that are a multiple of the dilation apart make a strand. A longer filter is cut into parts of 4 taps. Part
// j of tile t reads the points of tile t + j, so the input is transformed once, and the parts add up in the products.
// A task is some tiles of some strands of one line, and some panels of one group. The filter is packed as
// [group, panel, point, part, channel, column], and a task's points lie as [point, strand, tile, channel].
#include <cmath>
#include <cstring>
#include <mutex>

#include "cpu/kernel.h"
#include "cpu/map.h"
#include "cpu/product.h"
#include "cpu/window.h"
#include "cpu/winograd_direct.h"
#include "runtime/weights.h"

namespace omnifer::cpu {
namespace {

constexpr int64_t kLeastChannels = 16;  // of a group, on both sides
constexpr int64_t kMostDepth = 2048;    // so that a point's panel fits the cache
constexpr int64_t kLeastPixels = 64;    // of a line. Fewer would not pay for reading a filter that is twice as large.
constexpr int64_t kBlockWords = 1 << 17;
constexpr int64_t kStrands = 8;  // of a task, unless they are short
constexpr int64_t kSide = LineWinograd::kSide;
constexpr int64_t kPoints = LineWinograd::kPoints;

int64_t parts_of(int64_t taps) { return ceil_div(taps, kSide); }

// Whether a line has enough pixels, and fills its strands' tiles well enough.
bool pays(int64_t pixels, int64_t dilation) {
  return pixels >= kLeastPixels && round_up(pixels, kSide * dilation) - pixels <= pixels / 4;
}

// How one call is cut.
struct Blocks {
  int64_t strands, tiles, panels;  // of a task, where the tiles are those of each strand
  int64_t point_stride, product_stride;
  ScratchPlan plan;
  ScratchPlan::Part<float> points, products, pixels;
  ScratchPlan::Part<LineWinograd::Energy> energies;
  ScratchPlan::Part<int64_t> offsets;
  ScratchPlan::Part<std::byte> rest;
};

class LineWinogradKernel final : public CpuKernel {
 public:
  LineWinogradKernel(const Node& node, Weights& weights)
      : CpuKernel("winograd 4", Denormals::kFlush),
        node_(node),
        weights_(weights),
        dilation_(node.primitive->as<Conv>().window.dilations[1]),
        taps_(node.inputs[1].shape[2].constant()),
        parts_(parts_of(taps_)),
        channels_(node.inputs[1].shape[3].constant()),
        epilogue_(node, Epilogue::Residual::kInProgram) {
    const int64_t groups = node.primitive->as<Conv>().groups;
    filter_ = {multiplier_, groups, kPoints * parts_ * channels_, node.inputs[1].shape[0].constant() / groups};
    packed_ = weights.packed(node.inputs[1], cat(name(), ' ', filter_.width, ' ', groups),
                             [&](const Tensor& filter) { return pack(filter.contiguous()); });
    filter_.packed = reinterpret_cast<const float*>(packed_.get());
    for (int64_t part = 0; part < parts_; ++part) segments_.push_back(part * padded(channels_) * 4);
  }

  bool owns(size_t input) const override { return input == 1; }

  void run(const Call& call, Team& team) const override {
    const bool has_outliers = filter_.packed[filter_.packed_words()] != 0;
    if (has_outliers || !pays(call.outputs[0].shape[2], dilation_) || !run_tiles(call, team)) direct().run(call, team);
  }

 private:
  struct Task {
    const Call& call;
    const Ending& ending;
    const Blocks& blocks;
    std::byte* scratch;
    const float* line;  // of the input, at the group's first channel
    int64_t pixel_stride;
    int64_t output_line, group;
    int64_t first;  // the output pixel
    int64_t strands, tiles;
  };

  // One word follows the panels, which says whether the filter has outliers.
  Memory pack(const Tensor& filter) const {
    Memory memory = weights_.allocate(checked_mul(filter_.packed_words() + 1, 4));
    auto* to = reinterpret_cast<float*>(memory.get());
    to[filter_.packed_words()] = has_outliers(filter) ? 1 : 0;
    const int64_t tap_words = channels_ * filter_.width;
    std::vector<float> taps(parts_ * kSide * tap_words);
    const Plane plane{filter.data(), 1, taps_ * channels_};
    for (int64_t group = 0; group < filter_.groups; ++group) {
      for (int64_t first = 0; first < filter_.columns; first += filter_.width, to += filter_.depth * filter_.width) {
        pack_panel(plane.from(0, group * filter_.columns + first, 4), taps_ * channels_,
                   std::min(filter_.width, filter_.columns - first), taps.data(), filter_.width);
        for (int64_t part = 0; part < parts_; ++part)
          transforms_.filter(&taps[part * kSide * tap_words], tap_words, to + part * tap_words, parts_ * tap_words);
      }
    }
    return memory;
  }

  // Packed only when a call first needs it.
  const CpuKernel& direct() const {
    const std::scoped_lock lock(mutex_);
    if (direct_ == nullptr) direct_ = make_conv(node_, weights_);
    return *direct_;
  }

  Blocks blocks_for(int64_t lines, int64_t tiles, const Ending& ending, int threads) const {
    const int64_t fitting = std::clamp<int64_t>(kBlockWords / (kPoints * padded(channels_)), 24, 48);
    Blocks blocks{.strands = even_part(dilation_, std::max(kStrands, fitting / tiles)), .panels = filter_.panels()};
    const int64_t others = lines * filter_.groups * ceil_div(dilation_, blocks.strands);
    const int64_t count = ceil_div(tiles, std::max(fitting / blocks.strands, 4 * (parts_ - 1)));
    blocks.tiles = ceil_div(tiles, others == 1 && count > 1 ? round_up(count, threads) : count);
    if (threads > 1) blocks.panels = ceil_div(blocks.panels, ceil_div(2 * threads, others * count));
    const int64_t rows = blocks.strands * blocks.tiles;
    // An odd number of cache lines, so that the points fall into different sets.
    blocks.point_stride = blocks.strands * (blocks.tiles + parts_ - 1) * padded(channels_) | kChunk;
    blocks.product_stride = rows * padded(filter_.width) | kChunk;
    blocks.points = blocks.plan.add<float>(kPoints * blocks.point_stride);
    blocks.products = blocks.plan.add<float>(kPoints * blocks.product_stride);
    blocks.pixels = blocks.plan.add<float>(ending.rest == nullptr ? 0 : kSide * blocks.product_stride);
    blocks.energies = blocks.plan.add<LineWinograd::Energy>(blocks.tiles + parts_);
    blocks.offsets = blocks.plan.add<int64_t>(rows);
    blocks.rest = blocks.plan.add<std::byte>(ending.scratch_bytes());
    return blocks;
  }

  // Returns false if the transforms would spoil a tile, and the output is then not complete.
  bool run_tiles(const Call& call, Team& team) const {
    const Ints& shape = call.outputs[0].shape;
    const FloatOperand input = float_operand(copy_, call.inputs[0], team.left, team);
    const Ending ending = epilogue_.bind(call, team);
    const int64_t lines = shape[0] * shape[1];
    const int64_t tiles = ceil_div(shape[2], kSide * dilation_);
    const int threads = team.threads_for(static_cast<double>(lines * tiles * dilation_) *
                                         static_cast<double>(filter_.packed_words()) / 32);
    const Blocks blocks = blocks_for(lines, tiles, ending, threads);
    const int64_t counts[] = {ceil_div(filter_.panels(), blocks.panels), ceil_div(dilation_, blocks.strands),
                              ceil_div(tiles, blocks.tiles), lines, filter_.groups};
    std::atomic<bool> is_spoilt = false;
    const int64_t tasks = counts[0] * counts[1] * counts[2] * counts[3] * counts[4];
    team.run(tasks, threads, blocks.plan.bytes(), [&](int64_t number, std::byte* scratch) {
      if (is_spoilt.load(std::memory_order_relaxed)) return;
      int64_t at[std::size(counts)];
      for (size_t i = 0; i < std::size(counts); number /= counts[i++]) at[i] = number % counts[i];
      const int64_t panel = at[0] * blocks.panels, strand = at[1] * blocks.strands, tile = at[2] * blocks.tiles;
      const float* line = input.data + at[3] / shape[1] * input.strides[0] + at[3] % shape[1] * input.strides[1];
      const Task task{call,
                      ending,
                      blocks,
                      scratch,
                      line + at[4] * channels_,
                      input.strides[2],
                      at[3],
                      at[4],
                      strand + tile * kSide * dilation_,
                      std::min(blocks.strands, dilation_ - strand),
                      std::min(blocks.tiles, tiles - tile)};
      if (!transform_inputs(task)) return is_spoilt.store(true);
      for (int64_t i = panel; i < std::min(panel + blocks.panels, filter_.panels()); ++i) {
        multiply(task, i);
        transform_outputs(task, i * filter_.width);
      }
    });
    return !is_spoilt;
  }

  bool transform_inputs(const Task& task) const {
    const int64_t width = task.call.inputs[0].shape[2];
    LineWinograd::Energy* energies = task.blocks.energies.in(task.scratch);
    float* points = task.blocks.points.in(task.scratch);
    int64_t* offsets = task.blocks.offsets.in(task.scratch);
    for (int64_t strand = 0, row = 0; strand < task.strands; ++strand) {
      const int64_t start = task.first + strand - padding_before(task.call)[1];
      for (int64_t tile = 0; tile < task.tiles + parts_ - 1; ++tile, ++row) {
        const int64_t x = start + tile * kSide * dilation_;
        const TapRange inside(x, kPoints, dilation_, width);
        energies[tile] = transforms_.input(
            {task.line + x * task.pixel_stride, dilation_ * task.pixel_stride, inside.begin, inside.end}, channels_,
            points + row * padded(channels_), task.blocks.point_stride);
        if (tile < task.tiles) *offsets++ = row * padded(channels_) * 4;
      }
      for (int64_t tile = 0; tile < task.tiles; ++tile) {
        float total = 0;
        for (int64_t part = 0; part < parts_; ++part) total += energies[tile + part].total;
        if (!std::isfinite(total)) return false;
        if (total > kMostTileEnergy * energies[tile].middle &&
            has_faint_window(task, task.first + strand + tile * kSide * dilation_, total))
          return false;
      }
    }
    return true;
  }

  // Of the tile that starts at this output pixel. A window of zeros is taken as one of ones, as in two dimensions.
  bool has_faint_window(const Task& task, int64_t pixel, float total) const {
    for (int64_t i = 0; i < kSide && pixel < task.call.outputs[0].shape[2]; ++i, pixel += dilation_) {
      const int64_t x = pixel - padding_before(task.call)[1];
      const TapRange inside(x, taps_, dilation_, task.call.inputs[0].shape[2]);
      float window = 0;
      for (int64_t tap = inside.begin; tap < inside.end; ++tap)
        window += transforms_.energy(task.line + (x + tap * dilation_) * task.pixel_stride, channels_);
      if (total > kMostTileEnergy * (window == 0 ? static_cast<float>(taps_ * channels_) : window)) return true;
    }
    return false;
  }

  void multiply(const Task& task, int64_t panel) const {
    const int64_t words = parts_ * channels_ * filter_.width;
    const int64_t columns = std::min(filter_.width, filter_.columns - panel * filter_.width);
    const bool is_one_run = channels_ == padded(channels_);
    Strip strip{.row_offsets = task.blocks.offsets.in(task.scratch),
                .rows = task.strands * task.tiles,
                .segment_offsets = segments_.data(),
                .segments = is_one_run ? 1 : parts_,
                .depth = is_one_run ? parts_ * channels_ : channels_,
                .panel_stride = filter_.width,
                .columns = static_cast<int>(round_up(columns, multiplier_.lanes)),
                .out_stride = padded(filter_.width)};
    for (int64_t point = 0; point < kPoints; ++point) {
      const int64_t number = (task.group * filter_.panels() + panel) * kPoints + point;
      strip.left =
          reinterpret_cast<const std::byte*>(task.blocks.points.in(task.scratch) + point * task.blocks.point_stride);
      strip.panel = filter_.packed + number * words;
      strip.fetch_meanwhile((number + 1) * words == filter_.packed_words() ? filter_.packed : strip.panel + words,
                            words);
      strip.out = task.blocks.products.in(task.scratch) + point * task.blocks.product_stride;
      multiplier_.run(strip);
    }
    count_work(kPoints * strip.rows * words / 16);
  }

  void transform_outputs(const Task& task, int64_t first_column) const {
    const Ending& ending = task.ending;
    const int64_t width = task.call.outputs[0].shape[2];
    const int64_t columns = std::min(filter_.width, filter_.columns - first_column);
    const int64_t column = task.group * filter_.columns + first_column;
    const int64_t row = task.output_line * width + task.first;
    const int64_t pitch = padded(filter_.width);
    // What waits for the interpreter lies as the output does, less the strands of other tasks.
    const bool waits = ending.rest != nullptr;
    float* pixels = waits ? task.blocks.pixels.in(task.scratch) : ending.output_at(row, column);
    const int64_t pixel_stride = waits ? pitch : task.call.outputs[0].strides[2];
    const int64_t step = (waits ? task.strands : dilation_) * pixel_stride;
    const float* products = task.blocks.products.in(task.scratch);
    for (int64_t strand = 0; strand < task.strands; ++strand) {
      for (int64_t tile = 0; tile < task.tiles; ++tile, products += pitch) {
        const TapRange inside(task.first + strand + tile * kSide * dilation_, kSide, dilation_, width);
        transforms_.output(products, task.blocks.product_stride, columns,
                           ending.bias == nullptr ? nullptr : ending.bias + column, ending.finish,
                           {pixels + strand * pixel_stride + tile * kSide * step, step, 0, inside.end});
      }
    }
    const int64_t together = task.strands == dilation_ ? kSide * task.tiles : 1;
    for (int64_t i = 0; waits && i < kSide * task.tiles; i += together) {
      const int64_t count = std::min(together * task.strands, width - task.first - i * dilation_);
      ending.run_rest({row + i * dilation_, count, column, columns}, pixels + i * step, pitch,
                      task.blocks.rest.in(task.scratch));
    }
  }

  const Node& node_;
  Weights& weights_;
  int64_t dilation_, taps_, parts_;
  int64_t channels_;  // of a group's input
  Epilogue epilogue_;
  Multiplier multiplier_ = multiplier(Arithmetic::kFloats);
  LineWinograd transforms_ = line_winograd();
  Routine copy_ = Routine::conversion(DType::kFloat32, DType::kFloat32);
  RightSide filter_;
  Ints segments_;
  Memory packed_;
  mutable std::mutex mutex_;
  mutable KernelPointer direct_;
};

}  // namespace

KernelPointer make_line_winograd(const Node& node, Precision precision, Weights& weights) {
  const auto& conv = node.primitive->as<Conv>();
  const Value& input = node.inputs[0];
  const Value& filter = node.inputs[1];
  const Shape& output = node.outputs[0].shape;
  if (input.dtype() != DType::kFloat32 || precision == Precision::kStrict || !is_fixed_weight(filter)) return nullptr;
  if (conv.window.strides != Ints{1, 1} || conv.before[0] != 0 || output[1] != input.shape[1]) return nullptr;
  const Ints shape = *fixed_sizes(filter.shape);
  const bool suits = shape[1] == 1 && shape[2] >= 3 && std::min(shape[0] / conv.groups, shape[3]) >= kLeastChannels &&
                     parts_of(shape[2]) * shape[3] <= kMostDepth && !is_sparse(conv.window) &&
                     (!output[2].is_constant() || pays(output[2].constant(), conv.window.dilations[1]));
  return suits ? std::make_unique<LineWinogradKernel>(node, weights) : nullptr;
}

}  // namespace omnifer::cpu
