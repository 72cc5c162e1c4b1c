// The inner kernels for one row times a matrix, whose speed is that of reading the matrix.
#pragma once

#include <cstdint>

namespace omnifer::cpu {

template <class T>
struct RowProductOf {
  const T* row;
  int64_t depth;
  const T* matrix;
  int64_t stride;  // from one of its rows to the next, or from one column to the next if it lies by columns
  int64_t columns;
  T* out;
};
using RowProduct = RowProductOf<float>;

// For float and double.
template <class T>
void multiply_by_rows(const RowProductOf<T>& product);
template <class T>
void multiply_by_columns(const RowProductOf<T>& product);
// The matrix is packed in panels that are `stride` wide. `out` takes whole vectors, and `addend` is added last, or
// null.
void multiply_by_panels(const RowProduct& product, const float* addend);

}  // namespace omnifer::cpu
