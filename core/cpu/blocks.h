// The inner kernels for weights of 4 or 8 bits with a scale for each block.
#pragma once

#include <cstdint>

namespace omnifer::cpu {

// A panel is as wide as the widest of a float product, and is its blocks one after another. A block is rows of 4-byte
// words, one for each column: first those whose unsigned fields are the column's next values, lowest first; then the
// scales; then the zero points, if they differ.
struct BlockLayout {
  int bits = 4;
  int64_t size = 0;  // values in a column of a block: a multiple of 8
  bool has_zeros = false;
  float zero = 0;

  int64_t value_rows() const { return size * bits / 32; }
  int64_t rows() const { return value_rows() + (has_zeros ? 2 : 1); }
};

struct BlockKernels {
  // Writes the blocks as a float panel.
  void (*expand)(const BlockLayout& layout, const float* panel, int64_t blocks, float* to);
  // Writes a left row as `add_row` reads it, in `layout.size + 1` floats a block.
  void (*prepare_row)(const BlockLayout& layout, const float* row, int64_t blocks, float* to);
  // Adds the row times the panel to `sums`.
  void (*add_row)(const BlockLayout& layout, const float* prepared, const float* panel, int64_t blocks, float* sums);
};

BlockKernels block_kernels(int bits);

}  // namespace omnifer::cpu
