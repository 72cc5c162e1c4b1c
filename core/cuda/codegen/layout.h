// An operand's view as a kernel's source sees it, and what its symbolic sizes prove about it.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace omnifer::cuda {

// An operand is named by its input's number, or by one of these.
constexpr int kOutput = -1;
constexpr int kSecondOutput = -2;
constexpr int kThirdOutput = -3;
constexpr int kNoOperand = -1000;  // memory of the kernel's own, which is always aligned

// A size or a stride, and an expression in CUDA C++ that gives it.
struct Number {
  Dim value;
  std::string text;

  static Number of(int64_t fixed) { return {fixed, cat(fixed, "ll")}; }
};

struct Axis {
  Number size;
  Number stride;
};

struct Layout {
  DType dtype = DType::kUndefined;
  int operand = kNoOperand;
  std::string data;  // an expression for the address, as an integer
  Dim offset;
  std::vector<Axis> axes;  // at least one
  bool is_index = false;
  bool is_weight = false;

  int rank() const { return static_cast<int>(axes.size()); }
};

// With no texts: for questions alone.
Layout layout_of(const Value& value);

// Joins those of the axes [begin, end) that follow on in memory, and drops those of size 1. At least one stays.
Layout merged(Layout layout, int begin, int end);
// All axes but the last.
inline Layout merged_rows(const Layout& layout) {
  return layout.rank() > 1 ? merged(layout, 0, layout.rank() - 1) : layout;
}

bool is_multiple(const Dim& size, int64_t factor);
// The largest power of two up to `most` that divides the size for certain.
int widest_run(const Dim& size, int most);
// Whether runs of `width` elements along the last axis are contiguous and aligned, given an aligned buffer.
bool has_aligned_runs(const Layout& layout, int width);

// The type's name in kernels/types.cuh, and that of a compute type's values.
const char* element_name(DType dtype);
const char* value_name(DType dtype);
// The unsigned type of the same size, for kernels that only move bytes.
DType bits_type(DType dtype);

}  // namespace omnifer::cuda
