// One row times a matrix. Each kernel reads several streams at once, into enough sums to keep the multipliers busy.
#include "cpu/row_product.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/row_product.cc"
#include <hwy/foreach_target.h>
// Only after foreach_target.h:
#include "cpu/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace omnifer::cpu::HWY_NAMESPACE {
namespace {

template <int kRows, class T>
HWY_INLINE void add_rows(const RowProductOf<T>& product, int64_t k) {
  Vector<T> factors[kRows];
  OMNIFER_EACH(r, kRows) factors[r] = hn::Set(Lanes<T>(), product.row[k + r]);
  const T* matrix = product.matrix + k * product.stride;
  const auto add = [&](int64_t column, int64_t count) HWY_ATTR {
    Vector<T> sum = k == 0 ? hn::Zero(Lanes<T>()) : load_some(product.out + column, count);
    OMNIFER_EACH(r, kRows) sum = hn::MulAdd(factors[r], load_some(matrix + r * product.stride + column, count), sum);
    store_some(sum, product.out + column, count);
  };
  int64_t column = 0;
  for (; column + kLanesOf<T> <= product.columns; column += kLanesOf<T>) add(column, kLanesOf<T>);
  if (column < product.columns) add(column, product.columns - column);
}

template <int kColumns, class T>
HWY_INLINE void dot_columns(const RowProductOf<T>& product, int64_t column) {
  Vector<T> sums[kColumns];
  OMNIFER_EACH(c, kColumns) sums[c] = hn::Zero(Lanes<T>());
  const T* matrix = product.matrix + column * product.stride;
  const auto add = [&](int64_t k, int64_t count) HWY_ATTR {
    const Vector<T> x = load_some(product.row + k, count);
    OMNIFER_EACH(c, kColumns) sums[c] = hn::MulAdd(x, load_some(matrix + c * product.stride + k, count), sums[c]);
  };
  int64_t k = 0;
  for (; k + kLanesOf<T> <= product.depth; k += kLanesOf<T>) add(k, kLanesOf<T>);
  if (k < product.depth) add(k, product.depth - k);
  OMNIFER_EACH(c, kColumns) product.out[column + c] = hn::ReduceSum(Lanes<T>(), sums[c]);
}

template <int kVectors>
HWY_INLINE void multiply_vectors(const RowProduct& product, const float* addend, int64_t column) {
  const float* from[kVectors];
  F sums[kVectors];
  const float* panel = product.matrix + column / product.stride * product.stride * product.depth;
  int64_t within = column % product.stride;
  OMNIFER_EACH(v, kVectors) {
    from[v] = panel + within;
    sums[v] = zeros();
    within += kLanes;
    if (within == product.stride) panel += std::exchange(within, 0) * product.depth;
  }
  for (int64_t k = 0, at = 0; k < product.depth; ++k, at += product.stride) {
    const F x = splat(product.row[k]);
    OMNIFER_EACH(v, kVectors) sums[v] = hn::MulAdd(x, load(from[v] + at), sums[v]);
  }
  OMNIFER_EACH(v, kVectors) {
    const int64_t at = column + v * kLanes;
    store(addend == nullptr ? sums[v] : sums[v] + load_some(addend + at, product.columns - at), product.out + at);
  }
}

}  // namespace

template <class T>
void run_by_rows(const RowProductOf<T>& given) {
  const RowProductOf<T> product = given;
  int64_t k = 0;
  for (; k + 4 <= product.depth; k += 4) add_rows<4>(product, k);
  for (; k < product.depth; ++k) add_rows<1>(product, k);
}

template <class T>
void run_by_columns(const RowProductOf<T>& given) {
  const RowProductOf<T> product = given;
  int64_t column = 0;
  for (; column + 4 <= product.columns; column += 4) dot_columns<4>(product, column);
  for (; column < product.columns; ++column) dot_columns<1>(product, column);
}

void run_by_panels(const RowProduct& given, const float* addend) {
  const RowProduct product = given;
  int64_t column = 0;
  for (; column + 7 * kLanes < product.columns; column += 8 * kLanes) multiply_vectors<8>(product, addend, column);
  for (; column + kLanes < product.columns; column += 2 * kLanes) multiply_vectors<2>(product, addend, column);
  if (column < product.columns) multiply_vectors<1>(product, addend, column);
}

}  // namespace omnifer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace omnifer::cpu {

template <class T>
void multiply_by_rows(const RowProductOf<T>& product) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(run_by_rows<T>)(product);
}
template void multiply_by_rows(const RowProductOf<float>&);
template void multiply_by_rows(const RowProductOf<double>&);

template <class T>
void multiply_by_columns(const RowProductOf<T>& product) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(run_by_columns<T>)(product);
}
template void multiply_by_columns(const RowProductOf<float>&);
template void multiply_by_columns(const RowProductOf<double>&);

HWY_EXPORT(run_by_panels);
void multiply_by_panels(const RowProduct& product, const float* addend) {
  HWY_DYNAMIC_DISPATCH(run_by_panels)(product, addend);
}

}  // namespace omnifer::cpu
#endif
