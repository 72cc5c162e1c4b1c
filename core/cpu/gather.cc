// Gathering: whole rows where the indices are the same along them, and otherwise single elements.
#include <cstring>

#include "cpu/copy.h"
#include "cpu/kernel.h"

namespace omnifer::cpu {
namespace {

// A constant table this large stays in the model's file, of which a run touches a few rows.
constexpr int64_t kMappedBytes = 1 << 20;
constexpr int64_t kPiece = 256;  // the offsets that are worked out at a time
constexpr int64_t kLongRow = 1 << 14;

template <class T>
void add_indexed(const std::byte* indices, int64_t count, int64_t size, int64_t stride, int64_t* offsets) {
  for (int64_t i = 0; i < count; ++i) {
    const int64_t index = reinterpret_cast<const T*>(indices)[i];
    if (index < -size || index >= size) fail_index(index, size);
    offsets[i] += (index < 0 ? index + size : index) * stride;
  }
}

template <size_t kSize>
void pick(const std::byte* table, const int64_t* offsets, int64_t count, std::byte* to) {
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * kSize, table + offsets[i] * int64_t{kSize}, kSize);
}

class GatherKernel final : public CpuKernel {
 public:
  explicit GatherKernel(const Node& node) : CpuKernel("gather", Denormals::kKeep) {
    const Value& table = node.inputs[0];
    const Constant* constant = table.constant();
    if (constant != nullptr && constant->map && constant->bytes() >= kMappedBytes && table.offset.is_constant()) {
      mapped_ = constant->map();
      mapped_offset_ = table.offset.constant() * size_of(constant->dtype);
    }
  }

  bool owns(size_t input) const override { return input == 0 && mapped_ != nullptr; }

  void run(const Call& call, Team& team) const override {
    const Operand& data = call.inputs[0];
    const Operand& output = call.outputs[0];
    // Rows are the last axes along which no index changes, and which merge in the data.
    int split = output.rank();
    for (; split > 0; --split) {
      const auto changes = [&](const Operand& index) { return index.strides[split - 1] != 0; };
      if (output.shape[split - 1] == 1) continue;
      if (std::any_of(call.inputs.begin() + 1, call.inputs.end(), changes)) break;
      if (!Axes(data, split - 1, output.rank()).is_linear()) break;
    }
    const std::span<const View> views = team.views_of(call.inputs, split);
    const std::byte* table = mapped_ ? mapped_.get() + mapped_offset_ : data.data;
    const int size = size_of(data.dtype);
    const int64_t step = Axes(data, split, output.rank()).stride();
    const int64_t rows = count_between(output.shape, 0, split);
    const int64_t columns = count_between(output.shape, split, output.rank());
    const int64_t height = std::clamp<int64_t>(kLongRow / columns, 1, kPiece);
    const int64_t across = ceil_div(columns, kLongRow);
    const int threads = team.threads_for(static_cast<double>(rows) * (4 + 0.25 * static_cast<double>(columns)));
    team.run(ceil_div(rows, height) * across, threads, 0, [&](int64_t task, std::byte* /*scratch*/) {
      const int64_t row = task / across * height;
      const int64_t count = std::min(height, rows - row);
      const int64_t column = task % across * kLongRow;
      int64_t offsets[kPiece];
      find_offsets(call, views, row, count, offsets);
      std::byte* to = output.data + (row * columns + column) * size;
      if (columns == 1) {
        return (size == 1 ? pick<1> : size == 2 ? pick<2> : size == 4 ? pick<4> : pick<8>)(table, offsets, count, to);
      }
      for (int64_t i = 0; i < count; ++i) {
        copy_plane({table + (offsets[i] + column * step) * size, 0, step}, size, 1,
                   std::min(kLongRow, columns - column), to + i * columns * size, 0);
      }
    });
  }

 private:
  static void find_offsets(const Call& call, std::span<const View> views, int64_t row, int64_t count,
                           int64_t* offsets) {
    const Operand& data = call.inputs[0];
    views[0].rows.list(row, count, offsets);
    for (size_t i = 1; i < call.inputs.size(); ++i) {
      alignas(8) std::byte indices[kPiece * 8];
      copy_from(views[i], {row, count, 0, 1}, indices, 1);
      const size_t axis = call.outputs[0].rank() + i - 1;
      const auto add = views[i].size == 4 ? add_indexed<int32_t> : add_indexed<int64_t>;
      add(indices, count, data.shape[axis], data.strides[axis], offsets);
    }
  }

  Memory mapped_;
  int64_t mapped_offset_ = 0;  // in bytes
};

}  // namespace

KernelPointer make_gather(const Node& node) { return std::make_unique<GatherKernel>(node); }

}  // namespace omnifer::cpu
