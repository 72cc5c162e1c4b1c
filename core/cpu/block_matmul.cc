// MatMul by a weight that stays quantised. A few rows multiply its fields directly. For more, each slice of a panel is
// expanded to floats in the cache. Activations stay float32 either way.
#include <cstring>

#include "cpu/kernel.h"
#include "cpu/map.h"
#include "cpu/product.h"
#include "graph/block_weight.h"
#include "runtime/weights.h"

namespace omnifer::cpu {
namespace {

constexpr int64_t kFewRows = 3;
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
  convert_into(Program::cast(tensor.dtype, DType::kFloat32), Operand::of(tensor), floats.data(), 4, floats.strides,
               alone);
  return floats;
}

class BlockMatMulKernel final : public CpuKernel {
 public:
  BlockMatMulKernel(const Node& node, const BlockWeight& weight, Weights& weights)
      : CpuKernel("block matmul", Denormals::kFlush),
        format_(*WordFormat::of(DType::kFloat32, DType::kFloat32, true)),
        epilogue_(node),
        right_(format_.multiplier, 1, node.inputs[1].shape[0].constant(), node.inputs[1].shape[1].constant()) {
    BlockLayout& layout = right_.layout;
    layout.bits = bits_of(weight.dtype) <= 4 ? 4 : 8;
    layout.size = kLongestBlock;
    while (weight.block_size % layout.size != 0) layout.size -= 8;
    const int lift = is_signed(weight.dtype) ? 1 << (layout.bits - 1) : 0;
    layout.has_zeros = weight.zeros != nullptr;
    layout.zero = static_cast<float>(weight.zero + lift);
    right_.width = format_.multiplier.widest;
    right_.block_kernels = block_kernels(layout.bits);
    packed_ = weights.find_or_make(cat(node.inputs[1].constant()->id, " blocks ", right_.width),
                                   [&] { return pack(weight, lift, weights); });
    right_.blocks = reinterpret_cast<const float*>(packed_.get());
  }

  bool owns(size_t input) const override { return input == 1; }

  void run(const Call& call, Team& team) const override {
    const LeftSide left = left_matrix(format_, call.inputs[0], team);
    const Ending ending = epilogue_.bind(call, team);
    if (left.rows.count() > kFewRows) return run_product(format_.multiplier, left, right_, ending, team);
    run_thin(left, ending, team);
  }

 private:
  Memory pack(const BlockWeight& weight, int lift, Weights& weights) const {
    const BlockLayout& layout = right_.layout;
    const Tensor values = weight.values().contiguous();
    const Tensor scales = as_floats(weight.scales());
    const Tensor zeros = layout.has_zeros ? as_floats(weight.zeros()) : Tensor{};
    const int64_t width = right_.width;
    const int64_t panel_words = right_.block_offset(width, 0);
    Memory memory = weights.allocate(checked_mul(right_.panels(), panel_words * 4));
    auto* words = reinterpret_cast<float*>(memory.get());
    std::fill_n(words + (right_.panels() - 1) * panel_words, panel_words, 0.F);
    const std::byte* from = values.data();
    const int64_t parts = weight.block_size / layout.size;
    for (int64_t column = 0, block = 0; column < right_.columns; ++column) {
      float* to = words + column / width * panel_words + column % width;
      for (; block < (column + 1) * scales.shape[1]; ++block) {
        for (int64_t part = 0; part < parts; ++part, to += layout.has_zeros ? 2 * width : width) {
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

  void run_thin(const LeftSide& left, const Ending& ending, Team& team) const {
    const BlockKernels& kernels = right_.block_kernels;
    const int64_t rows = left.rows.count();
    const int64_t blocks = right_.depth / right_.layout.size;
    const int64_t pitch = right_.depth + blocks;
    auto* prepared = team.middle.hold<float>(rows * pitch);
    team.run(rows, 1, 0, [&](int64_t row, std::byte* /*scratch*/) {
      const auto* elements = reinterpret_cast<const float*>(left.data + left.rows.offset(row));
      kernels.prepare_row(right_.layout, elements, blocks, prepared + row * pitch);
    });
    const int threads = team.threads_for(static_cast<double>(right_.depth * right_.columns) / 8);
    team.run(right_.panels(), threads, ending.scratch_bytes(), [&](int64_t panel, std::byte* scratch) {
      const int64_t column = panel * right_.width;
      const int64_t columns = std::min(right_.width, right_.columns - column);
      float sums[kFewRows][kMaxPanelWidth] = {};
      for (int64_t row = 0; row < rows; ++row) {
        if (ending.bias != nullptr) std::copy_n(ending.bias + column, columns, sums[row]);
        kernels.add_row(right_.layout, prepared + row * pitch, right_.blocks + right_.block_offset(column, 0), blocks,
                        sums[row]);
      }
      // A strip of no depth only finishes the sums that it starts from.
      const int64_t offsets[kFewRows] = {};
      format_.multiplier.run({.row_offsets = offsets,
                              .rows = rows,
                              .segments = 0,
                              .columns = static_cast<int>(columns),
                              .start = sums[0],
                              .start_stride = kMaxPanelWidth,
                              .finish = ending.finish_at(0, column),
                              .out = ending.rest == nullptr ? ending.output_at(0, column) : sums[0],
                              .out_stride = ending.rest == nullptr ? ending.output.rows.stride() : kMaxPanelWidth});
      if (ending.rest != nullptr) ending.run_rest({0, rows, column, columns}, sums[0], kMaxPanelWidth, scratch);
    });
  }

  WordFormat format_;
  Epilogue epilogue_;
  RightSide right_;
  Memory packed_;
};

}  // namespace

KernelPointer make_block_matmul(const Node& node, Weights& weights) {
  const BlockWeight* weight = BlockWeight::under(node.inputs[1]);
  if (weight == nullptr || weight->expanded != DType::kFloat32) return nullptr;
  return std::make_unique<BlockMatMulKernel>(node, *weight, weights);
}

}  // namespace omnifer::cpu
