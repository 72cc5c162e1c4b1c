// Moving blocks of elements between strided layouts.
#pragma once

#include "cpu/routine.h"

namespace omnifer::cpu {

// Strides in elements. The data may have any alignment.
struct Plane {
  const std::byte* data;
  int64_t row_stride;
  int64_t step;

  // The plane that starts at this element.
  Plane from(int64_t row, int64_t column, int size) const {
    return {data + (row * row_stride + column * step) * size, row_stride, step};
  }
};

// Writes `rows` rows of `columns` elements of `size` bytes, `pitch` elements apart.
void copy_plane(const Plane& from, int size, int64_t rows, int64_t columns, std::byte* to, int64_t pitch);

inline void copy_from(const View& view, const Region& region, void* to, int64_t pitch) {
  for (int64_t done = 0, rows = 0; done < region.rows; done += rows) {
    rows = view.rows.run(region.row + done, region.rows - done);
    copy_plane({view.at(region.row + done, region.column), view.rows.stride(), view.step}, view.size, rows,
               region.columns, static_cast<std::byte*>(to) + done * pitch * view.size, pitch);
  }
}

// `view` has unit steps, or else it should have them from row to row.
inline void copy_to(const Plane& from, const View& view, const Region& region) {
  for (int64_t done = 0, rows = 0; done < region.rows; done += rows) {
    rows = view.step == 1 || view.rows.stride() == 1 ? view.rows.run(region.row + done, region.rows - done) : 1;
    const std::byte* first = from.data + done * from.row_stride * view.size;
    std::byte* to = view.at(region.row + done, region.column);
    if (view.step == 1) {
      copy_plane({first, from.row_stride, from.step}, view.size, rows, region.columns, to, view.rows.stride());
    } else {
      copy_plane({first, from.step, from.row_stride}, view.size, region.columns, rows, to, view.step);
    }
  }
}

// `to` has unit steps.
inline void copy_between(const View& from, const View& to, const Region& region) {
  for (int64_t row = region.row, rows = 0; row < region.row + region.rows; row += rows) {
    rows = to.rows.run(row, region.row + region.rows - row);
    copy_from(from, {row, rows, region.column, region.columns}, to.at(row, region.column), to.rows.stride());
  }
}

// first, first + step, ..., which may wrap.
void count_from(uint64_t first, uint64_t step, int64_t count, uint64_t* to);

}  // namespace omnifer::cpu
