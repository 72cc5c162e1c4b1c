// Strided operands as matrices: some axes make the rows, and the rest make the columns.
#pragma once

#include <algorithm>
#include <span>

#include "graph/call.h"

namespace omnifer::cpu {

// Several axes, counted through as one in row-major order. Those that can be are merged.
class Axes {
 public:
  Axes() {}  // NOLINT(modernize-use-equals-default): leaves the array uninitialised
  // The operand's axes [begin, end).
  Axes(const Operand& operand, int begin, int end);

  // Appends a faster axis.
  void add(int64_t size, int64_t stride);

  int64_t count() const;
  bool is_linear() const { return rank_ <= 1; }
  int64_t stride() const { return rank_ == 0 ? 0 : axes_[rank_ - 1].stride; }  // of the fastest axis
  int64_t offset(int64_t position) const { return is_linear() ? position * stride() : nested_offset(position); }
  // How many positions from this one on lie `stride()` apart, up to `limit`.
  int64_t run(int64_t position, int64_t limit) const {
    return is_linear() ? limit : std::min(limit, axes_[rank_ - 1].size - position % axes_[rank_ - 1].size);
  }
  // The offsets of `count` positions from `first` on.
  void list(int64_t first, int64_t count, int64_t* offsets) const;

 private:
  struct Axis {
    int64_t size;
    int64_t stride;
  };
  int64_t nested_offset(int64_t position) const;

  int rank_ = 0;
  Axis axes_[2 * kMaxRank + 2];
};

// Its element (r, c) lies rows.offset(r) + c * step elements after `data`.
struct View {
  View() = default;
  // The axes from `split` on are the columns, and must merge into one.
  View(const Operand& operand, int split);
  // A matrix with unit steps.
  View(void* start, int element_size, int64_t row_count, int64_t row_stride);

  std::byte* at(int64_t row, int64_t column) const { return data + (rows.offset(row) + column * step) * size; }

  std::byte* data = nullptr;
  int size = 0;  // of an element, in bytes
  int64_t step = 0;
  Axes rows;
  bool is_index = false;  // as in Operand
  int64_t origin = 0;
};

// The lowest split from which on the operand's axes merge into one.
int first_merged_axis(const Operand& operand);

// The product of the sizes [begin, end).
int64_t count_between(const Ints& shape, int begin, int end);

// The size of the equal parts, each a multiple of `unit` and about `limit` at most, into which `count` is cut.
inline int64_t even_part(int64_t count, int64_t limit, int64_t unit = 1) {
  return std::max(unit, ceil_div(ceil_div(count, std::max<int64_t>(1, ceil_div(count, limit))), unit) * unit);
}

}  // namespace omnifer::cpu
