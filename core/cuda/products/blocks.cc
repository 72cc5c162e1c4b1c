// Packing a weight in blocks, and expanding it for a run: kernels/expand_blocks.cu.
#include "cuda/products/blocks.h"

#include <bit>
#include <cmath>

#include "runtime/weights.h"

namespace omnifer::cuda {

PackedBlocks::PackedBlocks(Functions& kernel, const BlockWeight& weight)
    : kernel_(kernel),
      weight_(weight),
      element_(weight.expanded),
      columns_(kernel.node().inputs[1].shape[1].constant()),
      depth_(kernel.node().inputs[1].shape[0].constant()),
      bits_(bits_of(weight.dtype())),
      run_(widest_run(weight.block_size(), 32) / 4),
      lift_(is_signed(weight.dtype()) ? 1 << (bits_ - 1) : 0),
      has_zeros_(weight.zeros || weight.zero != std::floor(weight.zero) || std::abs(weight.zero + lift_ - 128) > 128),
      // Rounding a scale is no worse than rounding the weights, unless it is a small part of them and so may be
      // subnormal.
      scale_type_(bits_ < 8 ? element_ : DType::kFloat32) {
  auto& expander = kernel.add_function<ExpandArguments>("expand_blocks", GpuFunction::Sizes::kFree);
  write_format(expander);
  expander_ = &expander;
}

int PackedBlocks::chunk_registers() const {
  const int scalings = weight_.block_size() / (4 * run_) % chunk_steps() == 0 ? 1 : chunk_steps();
  return 4 + scalings * size_of(scale_type_) / (has_zeros_ ? 1 : 2);
}

void PackedBlocks::write_format(GpuFunction& function) const {
  function.alias("Element", element_name(element_));
  function.alias("Scale", element_name(scale_type_));
  function.constant("kBits", bits_);
  function.constant("kRun", run_);
  function.constant("kBlockSteps", weight_.block_size() / (4 * run_));
  function.constant("kZero", has_zeros_ ? lift_ : static_cast<int>(weight_.zero) + lift_);
  function.flag("kHasZeros", has_zeros_);
  function.flag("kHasLevels", weight_.levels.has_value());
  std::string levels;
  for (const double level : weight_.levels ? weight_.levels->load().to_doubles() : std::vector<double>{0})
    levels += cat(std::bit_cast<uint32_t>(static_cast<float>(level)), ", ");
  function.line("__device__ const u32 kLevels[] = {", levels, "};");
  function.flag("kIsRagged", depth_ % chunk_depth() != 0);
}

bool PackedBlocks::has_format_of(const PackedBlocks& other) const {
  return expander_->identity() == other.expander_->identity();
}

int64_t PackedBlocks::bytes_of(int64_t count) const {
  return count * 512 + ceil_div(count * chunk_depth(), weight_.block_size()) * scaling_bytes();
}

bool PackedBlocks::has_whole_blocks_in(int64_t count) const {
  return count * chunk_depth() % weight_.block_size() == 0 || weight_.block_size() % (count * chunk_depth()) == 0 ||
         blocks() == 1;
}

WeightInBlocks PackedBlocks::arguments() const {
  return {.k = depth_,
          .chunks = chunks(),
          .blocks = blocks(),
          .fields = packed_.get(),
          .scales = packed_.get() + field_bytes()};
}

std::pair<TensorMap, TensorMap> PackedBlocks::maps(int count, int depth) const {
  const auto map = [&](const void* lines, int64_t line_bytes, int64_t box_bytes) {
    return box_map({DType::kUint64, lines, {line_bytes / 8, tiles()}, {line_bytes / 8}}, {box_bytes / 8, count});
  };
  return {map(arguments().fields, chunks() * 512, int64_t{512} * depth / chunk_depth()),
          map(arguments().scales, blocks() * scaling_bytes(), ceil_div(depth, weight_.block_size()) * scaling_bytes())};
}

void PackedBlocks::expand(int64_t first, int64_t count, std::byte* lines, Launcher& launcher) const {
  const int64_t tiles = round_up(count, 32) / 16;
  launcher.launch(*expander_, {}, {ceil_div(tiles * chunks(), 8), 256},
                  {.weight = arguments(), .first_tile = first / 16, .tiles = tiles, .lines = lines});
}

void PackedBlocks::pack(Weights& weights) {
  packed_ = weights.find_or_make(kernel_.node().inputs[1].node->constant, "cuda blocks", [&] {
    const int64_t scales = tiles() * blocks() * scaling_count();
    const Tensor all = Tensor::zeros(DType::kUint8, {field_bytes() + scales * size_of(scale_type_)});
    pack_fields(all.data<uint32_t>());
    pack_scales(Tensor::over(scale_type_, {scales}, all.view({}, {}, field_bytes()).memory));
    return weights.upload(all);
  });
}

void PackedBlocks::pack_fields(uint32_t* words) const {
  // Where each pair of a column's share of a chunk goes, for either half.
  struct Spot {
    int word;
    int shift;
  };
  const int pairs = 2 * run_ * chunk_steps();
  std::vector<Spot> spots;
  for (int half = 0; half < 2; ++half) {
    for (int k = 0; k < 2 * pairs; k += 2) {
      const int bit = k % run_ / 2 * (128 / run_) + (k / (4 * run_) * 2 + half) * bits_;
      spots.push_back({k / run_ % 4 * 4 + bit / 16, bit % 16});
    }
  }
  const Tensor values = weight_.values.load().contiguous();
  const auto* from = values.data<uint8_t>();
  const uint32_t mask = 0x10001 * ((1U << bits_) - 1);
  const uint32_t flip = 0x10001 * lift_;
  for (int64_t column = 0; column < columns_; ++column) {
    const Spot* spot = &spots[column / 8 % 2 * pairs];
    uint32_t* to = words + column / 16 * chunks() * 128 + column % 8 * 16;
    const int64_t swizzle = column % 8 / 2 * 4;  // see `seat_of`
    for (int64_t left = depth_ / 2; left > 0; left -= pairs, to += 128) {
      for (int64_t i = 0, count = std::min<int64_t>(left, pairs); i < count; ++i, from += 2) {
        to[spot[i].word ^ swizzle] |= (((from[0] | uint32_t{from[1]} << 16) ^ flip) & mask) << spot[i].shift;
      }
    }
  }
}

void PackedBlocks::pack_scales(const Tensor& to) const {
  const std::vector<double> scales = weight_.scales.load().to_doubles();
  const std::vector<double> zeros = weight_.zeros ? weight_.zeros->load().to_doubles() : std::vector<double>();
  for (int64_t column = 0, i = 0; column < columns_; ++column) {
    for (int64_t block = 0, count = blocks(); block < count; ++block, ++i) {
      const int64_t at = ((column / 16 * count + block) * 8 + column % 8) * (has_zeros_ ? 4 : 2) + column / 8 % 2;
      to.set_double(at, scales[i]);
      if (has_zeros_) to.set_double(at + 2, zeros.empty() ? weight_.zero : zeros[i]);
    }
  }
}

}  // namespace omnifer::cuda
