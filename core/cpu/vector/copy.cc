// Copying, filling and transposing planes.
#include "cpu/copy.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/copy.cc"
#include <hwy/foreach_target.h>
// Only after foreach_target.h:
#include "cpu/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace omnifer::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::Repartition<uint8_t, Floats> kBytes;
constexpr int64_t kVectorBytes = kLanes * 4;

// A row's last vector overlaps the one before it.
void copy_rows(const uint8_t* from, int64_t from_pitch, int64_t rows, int64_t bytes, uint8_t* to, int64_t pitch) {
  for (; rows > 0; --rows, from += from_pitch, to += pitch) {
    if (bytes < kVectorBytes || bytes > 2048) {
      std::memcpy(to, from, bytes);
      continue;
    }
    const int64_t last = bytes - kVectorBytes;
    for (int64_t i = 0; i < last; i += kVectorBytes) hn::StoreU(hn::LoadU(kBytes, from + i), kBytes, to + i);
    hn::StoreU(hn::LoadU(kBytes, from + last), kBytes, to + last);
  }
}

HWY_INLINE F load_unaligned(const std::byte* from) {
  return hn::BitCast(kF, hn::LoadU(kBytes, reinterpret_cast<const uint8_t*>(from)));
}

// Four columns of kLanes rows, from a plane whose rows lie side by side. Strides are in bytes.
HWY_INLINE void transpose_four(const std::byte* from, int64_t step, std::byte* to, int64_t pitch) {
  const hn::Repartition<double, Floats> pairs;
  const F a = load_unaligned(from);
  const F b = load_unaligned(from + step);
  const F c = load_unaligned(from + 2 * step);
  const F d = load_unaligned(from + 3 * step);
  const auto ab_low = hn::BitCast(pairs, hn::InterleaveLower(kF, a, b));
  const auto ab_high = hn::BitCast(pairs, hn::InterleaveUpper(kF, a, b));
  const auto cd_low = hn::BitCast(pairs, hn::InterleaveLower(kF, c, d));
  const auto cd_high = hn::BitCast(pairs, hn::InterleaveUpper(kF, c, d));
  // Block j of vector i is row 4 j + i.
  HWY_ALIGN float blocks[4][kLanes];
  store(hn::BitCast(kF, hn::InterleaveLower(pairs, ab_low, cd_low)), blocks[0]);
  store(hn::BitCast(kF, hn::InterleaveUpper(pairs, ab_low, cd_low)), blocks[1]);
  store(hn::BitCast(kF, hn::InterleaveLower(pairs, ab_high, cd_high)), blocks[2]);
  store(hn::BitCast(kF, hn::InterleaveUpper(pairs, ab_high, cd_high)), blocks[3]);
#pragma GCC unroll 16
  for (int row = 0; row < kLanes; ++row) std::memcpy(to + row * pitch, &blocks[row % 4][row / 4 * 4], 16);
}

// Of 4-byte elements. Where the sizes are not multiples of the tile, the last tiles overlap those before them.
void transpose(const std::byte* from, int64_t step, int64_t rows, int64_t columns, std::byte* to, int64_t pitch) {
  for (int64_t next_row = 0; next_row < rows; next_row += kLanes) {
    const int64_t row = HWY_MIN(next_row, rows - kLanes);
    for (int64_t next_column = 0; next_column < columns; next_column += 4) {
      const int64_t column = HWY_MIN(next_column, columns - 4);
      transpose_four(from + row * 4 + column * step, step, to + row * pitch + column * 4, pitch);
    }
  }
}

// Three planes of 4-byte elements as pixels, which is how most image models begin.
void interleave_three(const std::byte* from, int64_t step, int64_t pixels, std::byte* to) {
  for (int64_t next = 0; next < pixels; next += kLanes) {
    const int64_t at = 4 * HWY_MIN(next, pixels - kLanes);
    hn::StoreInterleaved3(load_unaligned(from + at), load_unaligned(from + at + step),
                          load_unaligned(from + at + 2 * step), kF, reinterpret_cast<float*>(to + 3 * at));
  }
}

template <class T>
void copy_elements(const Plane& given, int64_t rows, int64_t columns, std::byte* to, int64_t pitch) {
  constexpr int64_t kSize = sizeof(T);
  constexpr int64_t kPerVector = kVectorBytes / kSize;
  const Plane from = given;
  if (columns < 8 && rows > columns) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = 0; row < rows; ++row) {
        std::memcpy(to + (row * pitch + column) * kSize,
                    from.data + (row * from.row_stride + column * from.step) * kSize, kSize);
      }
    }
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    const std::byte* source = from.data + row * from.row_stride * kSize;
    std::byte* target = to + row * pitch * kSize;
    int64_t column = 0;
    if (from.step == 0) {
      T element;
      std::memcpy(&element, source, kSize);
      const auto filled = hn::BitCast(kBytes, hn::Set(hn::Repartition<T, Floats>(), element));
      for (; column + kPerVector <= columns; column += kPerVector) {
        hn::StoreU(filled, kBytes, reinterpret_cast<uint8_t*>(target + column * kSize));
      }
    }
    for (; column < columns; ++column) std::memcpy(target + column * kSize, source + column * from.step * kSize, kSize);
  }
}

}  // namespace

void copy_any_plane(const Plane& from, int size, int64_t rows, int64_t columns, std::byte* to, int64_t pitch) {
  if (rows == 0 || columns == 0) return;
  if (from.step == 1 && from.row_stride == columns && pitch == columns) {
    std::memcpy(to, from.data, rows * columns * size);
  } else if (from.step == 1 && columns >= 8) {
    copy_rows(reinterpret_cast<const uint8_t*>(from.data), from.row_stride * size, rows, columns * size,
              reinterpret_cast<uint8_t*>(to), pitch * size);
  } else if (size == 4 && from.row_stride == 1 && from.step != 0 && rows >= kLanes && columns >= 4) {
    transpose(from.data, from.step * 4, rows, columns, to, pitch * 4);
  } else if (size == 4 && from.row_stride == 1 && rows >= kLanes && columns == 3 && pitch == 3) {
    interleave_three(from.data, from.step * 4, rows, to);
  } else {
    const auto copy = size == 1   ? copy_elements<uint8_t>
                      : size == 2 ? copy_elements<uint16_t>
                      : size == 4 ? copy_elements<uint32_t>
                                  : copy_elements<uint64_t>;
    copy(from, rows, columns, to, pitch);
  }
}

}  // namespace omnifer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace omnifer::cpu {

HWY_EXPORT(copy_any_plane);
void copy_plane(const Plane& from, int size, int64_t rows, int64_t columns, std::byte* to, int64_t pitch) {
  HWY_DYNAMIC_DISPATCH(copy_any_plane)(from, size, rows, columns, to, pitch);
}

}  // namespace omnifer::cpu
#endif
