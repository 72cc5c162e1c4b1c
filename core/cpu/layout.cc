// Strided operands as matrices.
#include "cpu/layout.h"

#include "base/error.h"

namespace omnifer::cpu {

Axes::Axes(const Operand& operand, int begin, int end) {
  for (int axis = begin; axis < end; ++axis) add(operand.shape[axis], operand.strides[axis]);
}

void Axes::add(int64_t size, int64_t stride) {
  if (size == 1) return;
  if (rank_ > 0 && axes_[rank_ - 1].stride == stride * size) {
    axes_[rank_ - 1] = {axes_[rank_ - 1].size * size, stride};
    return;
  }
  if (rank_ == std::ssize(axes_)) fail(Code::kUnsupported, "an operand has more than ", rank_, " axes");
  axes_[rank_++] = {size, stride};
}

int64_t Axes::count() const {
  int64_t count = 1;
  for (int i = 0; i < rank_; ++i) count *= axes_[i].size;
  return count;
}

int64_t Axes::nested_offset(int64_t position) const {
  int64_t offset = 0;
  for (int i = rank_ - 1; i > 0; --i) {
    offset += position % axes_[i].size * axes_[i].stride;
    position /= axes_[i].size;
  }
  return offset + position * axes_[0].stride;
}

void Axes::list(int64_t first, int64_t count, int64_t* offsets) const {
  const int64_t apart = stride();
  for (int64_t done = 0; done < count;) {
    const int64_t end = done + run(first + done, count - done);
    for (int64_t at = offset(first + done); done < end; at += apart) offsets[done++] = at;
  }
}

View::View(const Operand& operand, int split)
    : data(operand.data),
      size(size_of(operand.dtype)),
      step(1),
      rows(operand, 0, split),
      is_index(operand.is_index),
      origin(operand.origin) {
  for (int axis = split; axis < operand.rank(); ++axis) {
    if (operand.shape[axis] != 1) step = operand.strides[axis];
  }
}

View::View(void* start, int element_size, int64_t row_count, int64_t row_stride)
    : data(static_cast<std::byte*>(start)), size(element_size), step(1) {
  rows.add(row_count, row_stride);
}

int first_merged_axis(const Operand& operand) {
  int64_t count = 1;
  int64_t step = 0;
  for (int axis = operand.rank() - 1; axis >= 0; --axis) {
    if (operand.shape[axis] == 1) continue;
    if (count == 1) step = operand.strides[axis];
    if (operand.strides[axis] != step * count) return axis + 1;
    count *= operand.shape[axis];
  }
  return 0;
}

int64_t count_between(const Ints& shape, int begin, int end) {
  int64_t count = 1;
  for (int axis = begin; axis < end; ++axis) count *= shape[axis];
  return count;
}

}  // namespace omnifer::cpu
