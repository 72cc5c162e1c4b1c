// MatMul by a weight that stays quantised. A few rows multiply its fields directly. For more, each slice of a panel is
// expanded to floats in the cache. A left side that may be rounded to bytes multiplies the fields however many rows it
// has.
#include <cstring>

#include "cpu/kernel.h"
#include "cpu/map.h"
#include "cpu/product.h"
#include "graph/block_weight.h"
#include "runtime/weights.h"

namespace omnifer::cpu {
namespace {

constexpr int64_t kFewRows = 3;
constexpr int64_t kTaskRows = 32;
constexpr int64_t kTasksPerThread = 8;
constexpr int64_t kLongestBlock = 128;

// Eight values of a byte each, as words of unsigned fields. `flip` makes a signed one unsigned.
void pack_eight(const std::byte* values, int bits, uint64_t flip, float* to, int64_t width) {
  uint64_t x = 0;
  std::memcpy(&x, values, 8);
  x ^= flip * 0x0101010101010101;
  if (bits == 4) {
    x &= 0x0F0F0F0F0F0F0F0F;
    x = (x | x >> 4) & 0x00FF00FF00FF00FF;
    x = (x | x >> 8) & 0x0000FFFF0000FFFF;
    x |= x >> 16;
  }
  const uint32_t words[2] = {static_cast<uint32_t>(x), static_cast<uint32_t>(x >> 32)};
  std::memcpy(to, &words[0], 4);
  if (bits == 8) std::memcpy(to + width, &words[1], 4);
}

Tensor as_floats(const Tensor& tensor) {
  Tensor floats = Tensor::allocate(DType::kFloat32, tensor.shape);
  Team alone(1);
  convert_into(Routine::cast(tensor.dtype, DType::kFloat32), Operand::of(tensor), floats.data(), 4, floats.strides,
               alone);
  return floats;
}

class BlockMatMulKernel final : public CpuKernel {
 public:
  BlockMatMulKernel(const Node& node, const BlockWeight& weight, bool rounds_left, Weights& weights)
      : CpuKernel(rounds_left ? "integer block matmul" : "block matmul", Denormals::kFlush),
        rounds_left_(rounds_left),
        format_(WordFormat::of(DType::kFloat32, DType::kFloat32, true)),
        epilogue_(node),
        right_(format_.multiplier, 1, node.inputs[1].shape[0].constant(), node.inputs[1].shape[1].constant()) {
    BlockLayout& layout = right_.layout;
    layout.bits = bits_of(weight.dtype()) <= 4 ? 4 : 8;
    layout.size = kLongestBlock;
    while (weight.block_size() % layout.size != 0) layout.size -= rounds_left ? kStretch : 8;
    const int lift = is_signed(weight.dtype()) ? 1 << (layout.bits - 1) : 0;
    layout.has_zeros = weight.zeros.has_value();
    layout.zero = static_cast<float>(weight.zero + lift);
    if (weight.levels) {
      levels_ = as_floats(weight.levels->load());
      layout.levels = levels_.data<float>();
    }
    right_.width = format_.multiplier.widest;
    layout.stream_bits = right_.width == kMaxPanelWidth ? 0 : 2;
    layout.block_words = layout.rows() * right_.width;
    const int64_t blocks = checked_mul(right_.panels(), right_.depth / layout.size);
    layout.stream_words = checked_mul(ceil_div(blocks, layout.streams()), layout.block_words);
    right_.block_kernels = block_kernels(layout, rounds_left);
    packed_ = weights.find_or_make(node.inputs[1].node->constant, cat("blocks ", right_.width, ' ', layout.size),
                                   [&] { return pack(weight, lift, weights); });
    layout.words = reinterpret_cast<float*>(packed_.get());
  }

  bool owns(size_t input) const override { return input == 1; }

  void run(const Call& call, Team& team) const override {
    const LeftSide left = left_matrix(format_, call.inputs[0], team);
    const Ending ending = epilogue_.bind(call, team);
    if (left.rows.count() > kFewRows && !rounds_left_)
      return run_product(format_.multiplier, left, right_, ending, team);
    run_direct(left, ending, team);
  }

 private:
  Memory pack(const BlockWeight& weight, int lift, Weights& weights) const {
    BlockLayout layout = right_.layout;
    const Tensor values = weight.values.load().contiguous();
    const Tensor scales = as_floats(weight.scales.load());
    const Tensor zeros = layout.has_zeros ? as_floats(weight.zeros->load()) : Tensor{};
    const int64_t width = right_.width;
    Memory memory = weights.allocate(checked_mul(layout.stream_words, 4 * layout.streams()));
    layout.words = reinterpret_cast<float*>(memory.get());
    for (int64_t k = 0; k < right_.depth; k += layout.size) {
      std::fill_n(layout.block(right_.block_number(right_.columns - 1, k)), layout.block_words, 0.F);
    }
    const std::byte* from = values.data();
    const int64_t parts = weight.block_size() / layout.size;
    for (int64_t column = 0, block = 0; column < right_.columns; ++column) {
      count_work(right_.depth);
      const int64_t lane = column % width;
      for (int64_t number = right_.block_number(column, 0); block < (column + 1) * scales.shape[1]; ++block) {
        for (int64_t part = 0; part < parts; ++part) {
          float* to = layout.block(number++) + lane;
          for (int64_t k = 0; k < layout.size; k += 8, from += 8, to += layout.bits / 4 * width) {
            pack_eight(from, layout.bits, lift, to, width);
          }
          to[0] = scales.data<float>()[block];
          if (layout.has_zeros) to[width] = zeros.data<float>()[block] + static_cast<float>(lift);
        }
      }
    }
    return memory;
  }

  void run_direct(const LeftSide& left, const Ending& ending, Team& team) const {
    const int64_t rows = left.rows.count();
    const int64_t blocks = right_.depth / right_.layout.size;
    const int64_t pitch = rounds_left_ ? right_.depth / kStretch * kStretchWords : right_.depth + blocks;
    auto* prepared = team.middle.hold<float>(checked_mul(rows, pitch));
    team.run(rows, team.threads_for(static_cast<double>(rows * right_.depth)), 0, [&](int64_t row, std::byte*) {
      const auto* elements = reinterpret_cast<const float*>(left.data + left.rows.offset(row));
      right_.block_kernels.prepare_row(right_.layout, elements, blocks, prepared + row * pitch);
    });
    // One row takes as long as reading the weight does.
    const int threads =
        team.threads_for(static_cast<double>(right_.depth * right_.columns) * static_cast<double>(rows + 3) / 32);
    const int64_t height = even_part(rows, kTaskRows, 4);
    const int64_t down = ceil_div(rows, height);
    const int64_t panels = down * right_.panels() / (kTasksPerThread * threads);
    const int64_t width = std::clamp<int64_t>(panels * right_.width, right_.width, kMaxPanelWidth);
    team.run(ceil_div(right_.columns, width) * down, threads, ending.scratch_bytes(),
             [&](int64_t task, std::byte* scratch) {
               const int64_t row = task % down * height;
               const int64_t column = task / down * width;
               const Region region{row, std::min(height, rows - row), column, std::min(width, right_.columns - column)};
               multiply(prepared + row * pitch, region, ending, scratch);
             });
  }

  void multiply(const float* prepared, const Region& region, const Ending& ending, std::byte* scratch) const {
    alignas(64) float sums[kTaskRows][kMaxPanelWidth];
    for (int64_t row = 0; row < region.rows; ++row) {
      std::fill_n(sums[row], kMaxPanelWidth, 0.F);
      if (ending.bias != nullptr) std::copy_n(ending.bias + region.column, region.columns, sums[row]);
    }
    static constexpr int64_t kNowhere[kTaskRows] = {};
    for (int64_t done = 0; done < region.columns; done += right_.width) {
      const int64_t column = region.column + done;
      float* own = sums[0] + done;
      count_work(region.rows * right_.depth * right_.width / 16);
      right_.block_kernels.add_rows(right_.layout, prepared, region.rows, right_.block_number(column, 0),
                                    right_.depth / right_.layout.size, own);
      // A strip of no depth only finishes the sums that it starts from.
      format_.multiplier.run({.row_offsets = kNowhere,
                              .rows = region.rows,
                              .segment_offsets = kWholeRow,
                              .segments = 0,
                              .columns = static_cast<int>(std::min(right_.width, region.columns - done)),
                              .start = own,
                              .start_stride = kMaxPanelWidth,
                              .finish = ending.finish_at(region.row, column),
                              .out = ending.rest == nullptr ? ending.output_at(region.row, column) : own,
                              .out_stride = ending.rest == nullptr ? ending.output.rows.stride() : kMaxPanelWidth});
    }
    if (ending.rest != nullptr) ending.run_rest(region, sums[0], kMaxPanelWidth, scratch);
  }

  bool rounds_left_;
  WordFormat format_;
  Epilogue epilogue_;
  RightSide right_;
  Tensor levels_;
  Memory packed_;
};

}  // namespace

KernelPointer make_block_matmul(const Node& node, Precision precision, Weights& weights) {
  const BlockWeight* weight = BlockWeight::under(node.inputs[1]);
  if (weight == nullptr || weight->expanded != DType::kFloat32) return nullptr;
  const bool rounds_left = node.primitive->as<MatMul>().tolerates_bytes && precision != Precision::kStrict &&
                           bits_of(weight->dtype()) <= 4 && !weight->levels && weight->block_size() % kStretch == 0;
  return std::make_unique<BlockMatMulKernel>(node, *weight, rounds_left, weights);
}

}  // namespace omnifer::cpu
