// The inner kernels for weights of 4 or 8 bits with a scale for each block.
#pragma once

#include <cstdint>

namespace omnifer::cpu {

// A panel is as wide as the widest of a float product. Its blocks are numbered down the depth, after those of the
// panels before it. A block is rows of 4-byte words, one for each column: first those whose unsigned fields are the
// column's next values, lowest first; then the scales; then the zero points, if they differ.
//
// Blocks are dealt in turn to 4 streams, since a core with short vectors reads several runs of memory faster than it
// reads one. With AVX-512 one stream is faster.
struct BlockLayout {
  float* words = nullptr;
  int64_t block_words = 0;
  int64_t stream_words = 0;
  int stream_bits = 0;  // there are 2 to this power
  int bits = 4;
  int64_t size = 0;  // values in a column of a block: a multiple of 8
  bool has_zeros = false;
  float zero = 0;
  const float* levels = nullptr;  // what each field of 4 bits stands for, unless that is its own number

  int64_t streams() const { return int64_t{1} << stream_bits; }
  int64_t value_rows() const { return size * bits / 32; }
  int64_t rows() const { return value_rows() + (has_zeros ? 2 : 1); }
  float* block(uint64_t number) const {
    return words + (number & (streams() - 1)) * stream_words + (number >> stream_bits) * block_words;
  }
};

// A left side that is rounded to bytes has a scale for each stretch of this many values.
constexpr int64_t kStretch = 32;
// Its bytes, its scale and its sum.
constexpr int64_t kStretchWords = kStretch / 4 + 2;

struct BlockKernels {
  // Writes the blocks from number `first` on as a float panel.
  void (*expand)(const BlockLayout& layout, int64_t first, int64_t blocks, float* to);
  // Writes a left row as `add_rows` reads it: `layout.size + 1` words a block, or kStretchWords a stretch.
  void (*prepare_row)(const BlockLayout& layout, const float* row, int64_t blocks, float* to);
  // Adds such rows, which follow one another, times those blocks to `sums`, whose rows are kMaxPanelWidth apart.
  void (*add_rows)(const BlockLayout& layout, const float* prepared, int64_t rows, int64_t first, int64_t blocks,
                   float* sums);
};

// Only weights of 4 bits without levels, in blocks of whole stretches, can have the left side rounded.
BlockKernels block_kernels(const BlockLayout& layout, bool rounds_left);

}  // namespace omnifer::cpu
