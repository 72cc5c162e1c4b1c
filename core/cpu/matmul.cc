// MatMul, with a right side that is packed once if it is a weight, and otherwise as it is needed.
#include <cstring>

#include "cpu/kernel.h"
#include "cpu/map.h"
#include "cpu/product.h"
#include "cpu/thin_product.h"
#include "runtime/weights.h"

namespace omnifer::cpu {
namespace {

// Sets `right.plain`. A narrower type is converted, with the depth as its last axis so that it fills words.
void find_words(const WordFormat& format, const Operand& b, RightSide& right, Team& team) {
  const int rank = b.rank();
  if (format.size == 4 && format.convert_right.is_copy()) {
    right.plain = {b.data, b.strides[rank - 2], b.strides[rank - 1]};
    right.batches = Axes(b, 0, rank - 2);
    return;
  }
  if (format.size == 8) {
    const Strides dense(b.shape, b.shape.back());
    const bool in_place = b.strides.back() == 1;
    std::byte* data = in_place ? b.data : team.right.hold(checked_mul(dense.count, 8));
    if (!in_place) convert_into(format.convert_right, b, data, 8, dense, team);
    const int64_t* strides = in_place ? b.strides.data() : dense.of_axis;
    right.plain = {data, 2 * strides[rank - 2], 1};
    for (int axis = 0; axis + 2 < rank; ++axis) right.batches.add(b.shape[axis], 2 * strides[axis]);
    return;
  }
  View from(b.data, size_of(b.dtype), 1, 0);
  from.rows = Axes(b, 0, rank - 2);
  right.batches.add(from.rows.count(), right.columns * right.depth);
  from.rows.add(right.columns, b.strides[rank - 1]);
  from.step = b.strides[rank - 2];
  const int64_t rows = from.rows.count();
  const int64_t pitch = right.depth * 4 / format.size;
  auto* words = team.right.hold<float>(checked_mul(rows, right.depth));
  if (pitch > b.shape[rank - 2]) std::memset(words, 0, rows * right.depth * 4);
  run_routine(format.convert_right, {&from, 1}, View(words, format.size, rows, pitch), rows, b.shape[rank - 2], team);
  right.plain = {reinterpret_cast<std::byte*>(words), 1, right.depth};
}

class MatMulKernel final : public CpuKernel {
 public:
  MatMulKernel(const Node& node, WordFormat format, bool packs, Weights& weights)
      : CpuKernel(format.has_bytes() ? "integer matmul" : "matmul",
                  format.size == 8 ? Denormals::kKeep : Denormals::kFlush),
        format_(std::move(format)),
        epilogue_(node) {
    if (format_.arithmetic == Arithmetic::kBytes) epilogue_.offer_quantizing(node);
    if (!packs) return;
    const Value& weight = node.inputs[1];
    right_ = RightSide(format_.multiplier, 1, format_.words(weight.shape[0].constant()), weight.shape[1].constant());
    const std::string name = cat("panels ", right_.width, ' ', format_.size, ' ', int{format_.shifts_left});
    packed_ = weights.packed(weight, name, [&](const Tensor& tensor) {
      Team alone(1);
      RightSide plain = right_;
      find_words(format_, Operand::of(tensor), plain, alone);
      return plain.pack(format_, weights);
    });
    right_.use_packed(format_, packed_);
  }

  bool owns(size_t input) const override { return input == 1 && packed_ != nullptr; }

  void run(const Call& call, Team& team) const override {
    if (const Operand& a = call.inputs[0]; a.dtype == DType::kFloat32) {
      if (!packed_ && multiply_if_thin(epilogue_, call, team)) return;
      const bool is_one_row = call.outputs[0].count() == right_.columns && a.strides.back() == 1;
      if (packed_ && is_one_row) return multiply_one_row(a.as<float>(), right_, epilogue_, call, team);
    }
    const LeftSide left = left_matrix(format_, call.inputs[0], team);
    const Ending ending = epilogue_.bind(call, team);
    if (packed_) return run_product(format_.multiplier, left, right_, ending, team);
    RightSide right(format_.multiplier, 1, left.segment_depth, call.inputs[1].shape.back());
    find_words(format_, call.inputs[1], right, team);
    // Batches that share their right side are more rows of one product.
    if (right.batches.is_linear() && right.batches.stride() == 0) right.batches = Axes();
    run_product(format_.multiplier, left, right, ending, team);
  }

 private:
  WordFormat format_;
  Epilogue epilogue_;
  Memory packed_;
  RightSide right_;
};

}  // namespace

KernelPointer make_matmul(const Node& node, Weights& weights) {
  const Value& right = node.inputs[1];
  // A panel would be all but empty.
  const bool is_column = right.dtype() == DType::kFloat32 && right.dim(-1) == Dim(1) && right.dim(-2).lower() >= kChunk;
  const bool packs = right.rank() == 2 && is_fixed_weight(right) && !is_column;
  return std::make_unique<MatMulKernel>(node, WordFormat::of(node.inputs[0].dtype(), right.dtype(), packs), packs,
                                        weights);
}

}  // namespace omnifer::cpu
