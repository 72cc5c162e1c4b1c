// The register-blocked kernel under every product, convolution and attention.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "base/dtype.h"

namespace omnifer::cpu {

// The kernel takes its operands in words of 4 bytes, which it types as floats whatever they hold.
enum class Arithmetic : uint8_t {
  kFloats,
  kShorts,  // a word is two int16, and sums are int32
  kBytes,   // a word is four bytes, int8 on the right and kLeftByte on the left, and sums are int32
  // The same, but each pair of products saturates in int16. saturation.h makes up for that.
  kClippedBytes,
  kInts,
  // In these two an element takes two words. A strip's depth still counts elements, and all else counts words.
  kDoubles,
  kLongs,
};

#ifdef __aarch64__
constexpr DType kLeftByte = DType::kInt8;
#else
constexpr DType kLeftByte = DType::kUint8;
#endif

constexpr int words_in_sum(Arithmetic arithmetic) { return arithmetic >= Arithmetic::kDoubles ? 2 : 1; }

constexpr int kTileRows = 6;
constexpr int kMaxPanelWidth = 64;

// Makes a sum the byte nearest((sum * scale + offset) / divisor) + zero, cut to the byte's range. All are finite.
struct Quantizing {
  std::vector<float> scales, offsets;  // for each column, and a vector more
  float divisor = 1;
  float zero = 0;
  float lowest = 0;  // of a byte
};

// What is done to sums while they are still in registers. The first part is for floats.
struct Finish {
  const float* residual = nullptr;  // added first
  int64_t residual_stride = 0;
  bool clamps = false;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  // For Arithmetic::kBytes. The output is then bytes, and its stride counts them.
  const Quantizing* quantizing = nullptr;
  int64_t column = 0;  // the first, among all of the output's
};

// Memory that will be needed next, and is fetched into the cache at an even pace meanwhile. It may be any address.
struct Ahead {
  const void* data = nullptr;
  int64_t bytes = 0;
};

// Some rows of the left side times one panel of the right side. A left row is read in place, as `segments` runs of
// `depth` words: run s of row r starts row_offsets[r] + segment_offsets[s] bytes after `left`. The panel has one row
// for each of those words. Its rows, and those of `start`, are read in whole vectors.
struct Strip {
  const std::byte* left = nullptr;
  const int64_t* row_offsets = nullptr;
  int64_t rows = 0;
  const int64_t* segment_offsets = nullptr;
  int64_t segments = 1;
  int64_t depth = 0;
  const float* panel = nullptr;
  int64_t panel_stride = 0;
  int columns = 0;
  const float* start = nullptr;  // what the sums start from, if not zero
  int64_t start_stride = 0;
  Finish finish;
  float* out = nullptr;
  int64_t out_stride = 0;
  Ahead ahead[2];

  void fetch_meanwhile(const float* words, int64_t count) {
    ahead[0] = {words, 2 * count};
    ahead[1] = {words + count / 2, 2 * count};
  }
};

struct Multiplier {
  void (*run)(const Strip&) = nullptr;  // null if this processor lacks the arithmetic
  int lanes = 0;
  int widest = 0;  // a panel's most columns
  int span = 1;    // the words of a sum
};

Multiplier multiplier(Arithmetic arithmetic);

}  // namespace omnifer::cpu
