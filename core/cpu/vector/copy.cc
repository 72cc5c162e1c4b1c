// Copying, filling and transposing planes.
#include "cpu/copy.h"

#include <cstring>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/copy.cc"
#include <hwy/foreach_target.h>
// Only after foreach_target.h:
#include "cpu/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace omnifer::cpu::HWY_NAMESPACE {
namespace {

constexpr Lanes<uint8_t> kBytes;
constexpr int64_t kVectorBytes = kLanes * 4;

// Strides are in bytes here, and no address need be aligned.
struct Copy {
  const std::byte* from;
  int64_t row_stride, step;
  int64_t rows, columns;
  std::byte* to;
  int64_t pitch;
};

template <class T>
HWY_INLINE Vector<T> load_as(const std::byte* from) {
  return hn::BitCast(Lanes<T>(), hn::LoadU(kBytes, reinterpret_cast<const uint8_t*>(from)));
}

template <class V>
HWY_INLINE void store_bytes(V x, std::byte* to) {
  hn::StoreU(hn::BitCast(kBytes, x), kBytes, reinterpret_cast<uint8_t*>(to));
}

// Calls `body(first)` for stretches of kSize that cover [0, count). The last overlaps the one before it.
template <int64_t kSize, class Body>
HWY_INLINE void cover(int64_t count, const Body& body) {
  for (int64_t next = 0; next < count; next += kSize) body(HWY_MIN(next, count - kSize));
}

// Rows of kPart to 2 kPart bytes, as two moves that overlap.
template <int kPart>
HWY_INLINE void copy_short_rows(const Copy& copy, int64_t bytes) {
  for (int64_t row = 0; row < copy.rows; ++row) {
    std::memcpy(copy.to + row * copy.pitch, copy.from + row * copy.row_stride, kPart);
    std::memcpy(copy.to + row * copy.pitch + bytes - kPart, copy.from + row * copy.row_stride + bytes - kPart, kPart);
  }
}

HWY_FLATTEN HWY_NOINLINE void copy_rows(const Copy& given, int64_t bytes) {
  const Copy copy = given;
  if (bytes < 4) return bytes < 2 ? copy_short_rows<1>(copy, bytes) : copy_short_rows<2>(copy, bytes);
  if (bytes < 16) return bytes < 8 ? copy_short_rows<4>(copy, bytes) : copy_short_rows<8>(copy, bytes);
  if (bytes <= 64) return bytes < 32 ? copy_short_rows<16>(copy, bytes) : copy_short_rows<32>(copy, bytes);
  for (int64_t row = 0; row < copy.rows; ++row) {
    const std::byte* from = copy.from + row * copy.row_stride;
    std::byte* to = copy.to + row * copy.pitch;
    // The C library's copy is several times slower on some processors, at some distances between the two.
    cover<64>(bytes, [=](int64_t i) HWY_ATTR {
      OMNIFER_EACH(v, 64 / kVectorBytes)
      store_bytes(load_as<uint8_t>(from + i + v * kVectorBytes), to + i + v * kVectorBytes);
    });
  }
}

// A vector of rows by 16 bytes of columns, of a plane whose rows lie side by side.
template <class T>
HWY_INLINE void transpose_tile(const std::byte* from, int64_t step, std::byte* to, int64_t pitch) {
  constexpr int kSide = 16 / sizeof(T);
  Vector<T> x[kSide], y[kSide];
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) x[i] = load_as<T>(from + i * step);
#pragma GCC unroll 4
  for (int done = 1; done < kSide; done *= 2) {
    OMNIFER_EACH(i, kSide / 2) {
      y[2 * i] = hn::InterleaveLower(Lanes<T>(), x[i], x[i + kSide / 2]);
      y[2 * i + 1] = hn::InterleaveUpper(Lanes<T>(), x[i], x[i + kSide / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) x[i] = y[i];
  }
  // Block j of vector i is row kSide j + i.
  const auto store_block = [&](auto block) HWY_ATTR {
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i, to += pitch) {
      hn::StoreU(hn::ExtractBlock<block()>(hn::BitCast(kBytes, x[i])), hn::Full128<uint8_t>(),
                 reinterpret_cast<uint8_t*>(to));
    }
  };
  [&]<int... kBlocks>(std::integer_sequence<int, kBlocks...>) HWY_ATTR {
    (store_block(std::integral_constant<int, kBlocks>()), ...);
  }(std::make_integer_sequence<int, kVectorBytes / 16>());
}

template <class T>
HWY_FLATTEN HWY_NOINLINE void transpose(const Copy& given) {
  const Copy copy = given;
  constexpr int64_t kSize = sizeof(T);
  constexpr int64_t kSide = 16 / kSize;
  constexpr int64_t kLine = 64 / kSize;
  // Rows that are a multiple of this apart compete for a few places in the cache, so each line is touched only once.
  // So it is in rows that are a page apart, which the processor does not fetch ahead.
  constexpr int64_t kCrowded = 512;
  if (kSize < 4 || copy.rows < kLine || copy.columns < kLine ||
      (copy.step % kCrowded != 0 && copy.pitch % kCrowded != 0 && copy.pitch < 4096)) {
    return cover<kLanesOf<T>>(copy.rows, [=](int64_t row) HWY_ATTR {
      cover<kSide>(copy.columns, [=](int64_t column) HWY_ATTR {
        transpose_tile<T>(copy.from + row * kSize + column * copy.step, copy.step,
                          copy.to + row * copy.pitch + column * kSize, copy.pitch);
      });
    });
  }
  cover<kLine>(copy.rows, [=](int64_t row) HWY_ATTR {
    cover<kLine>(copy.columns, [=](int64_t column) HWY_ATTR {
      alignas(64) std::byte lines[kLine][64];
      for (int64_t j = 0; j < kLine; j += kSide) {
        for (int64_t i = 0; i < kLine; i += kLanesOf<T>) {
          transpose_tile<T>(copy.from + (row + i) * kSize + (column + j) * copy.step, copy.step, lines[i] + j * kSize,
                            64);
        }
      }
      std::byte* to = copy.to + row * copy.pitch + column * kSize;
      for (int64_t i = 0; i < kLine; ++i, to += copy.pitch) {
        OMNIFER_EACH(v, 64 / kVectorBytes) store_bytes(load_as<T>(lines[i] + v * kVectorBytes), to + v * kVectorBytes);
      }
    });
  });
}

// Two to four planes as pixels. With a step of 0 it repeats each element.
template <class T>
HWY_FLATTEN HWY_NOINLINE void interleave(const Copy& given) {
  const Copy copy = given;
  constexpr Lanes<T> kTag;
  cover<kLanesOf<T>>(copy.rows, [=](int64_t row) HWY_ATTR {
    const auto plane = [&](int i) HWY_ATTR { return load_as<T>(copy.from + row * int64_t{sizeof(T)} + i * copy.step); };
    T* to = reinterpret_cast<T*>(copy.to + row * copy.pitch);
    if (copy.columns == 2) return hn::StoreInterleaved2(plane(0), plane(1), kTag, to);
    if (copy.columns == 3) return hn::StoreInterleaved3(plane(0), plane(1), plane(2), kTag, to);
    hn::StoreInterleaved4(plane(0), plane(1), plane(2), plane(3), kTag, to);
  });
}

// Every second, third or fourth element of each row. The last is left out, since nothing may follow it.
template <class T>
HWY_FLATTEN HWY_NOINLINE void thin_out(const Copy& given) {
  const Copy copy = given;
  constexpr Lanes<T> kTag;
  // The rows may be the planes of pixels, which are then read once.
  const int64_t apart = copy.step / int64_t{sizeof(T)};
  const int64_t together = copy.row_stride == sizeof(T) && copy.rows == apart ? apart : 1;
  for (int64_t row = 0; row < copy.rows; row += together) {
    cover<kLanesOf<T>>(copy.columns - 1, [=](int64_t column) HWY_ATTR {
      const T* from = reinterpret_cast<const T*>(copy.from + row * copy.row_stride + column * copy.step);
      std::byte* to = copy.to + row * copy.pitch + column * int64_t{sizeof(T)};
      Vector<T> a, b, c = hn::Zero(kTag), d = c;
      if (apart == 2) hn::LoadInterleaved2(kTag, from, a, b);
      if (apart == 3) hn::LoadInterleaved3(kTag, from, a, b, c);
      if (apart == 4) hn::LoadInterleaved4(kTag, from, a, b, c, d);
      store_bytes(a, to);
      if (together > 1) store_bytes(b, to + copy.pitch);
      if (together > 2) store_bytes(c, to + 2 * copy.pitch);
      if (together > 3) store_bytes(d, to + 3 * copy.pitch);
    });
  }
}

// Rows of two elements that lie side by side, each backwards.
template <class T>
HWY_NOINLINE void swap_pairs(const Copy& given) {
  const Copy copy = given;
  cover<kLanesOf<T>>(2 * copy.rows, [=](int64_t i) HWY_ATTR {
    store_bytes(hn::Reverse2(Lanes<T>(), load_as<T>(copy.from + (i - 1) * int64_t{sizeof(T)})),
                copy.to + i * sizeof(T));
  });
}

// One short row many times over, with no gaps. Each copy doubles what is there.
HWY_NOINLINE void repeat_first_row(const Copy& copy) {
  const int64_t bytes = copy.rows * copy.pitch;
  for (int64_t done = copy.pitch; done < bytes; done *= 2)
    std::memcpy(copy.to + done, copy.to, HWY_MIN(done, bytes - done));
}

template <class T>
HWY_NOINLINE void copy_one_by_one(const Copy& given) {
  const Copy copy = given;
  // The longer way is the inner loop.
  const bool down = copy.columns < 8 && copy.rows > copy.columns;
  const int64_t length = down ? copy.rows : copy.columns;
  const int64_t step = down ? copy.row_stride : copy.step;
  const int64_t pace = down ? copy.pitch : int64_t{sizeof(T)};
  for (int64_t line = 0; line < (down ? copy.columns : copy.rows); ++line) {
    const std::byte* from = copy.from + line * (down ? copy.step : copy.row_stride);
    std::byte* to = copy.to + line * (down ? int64_t{sizeof(T)} : copy.pitch);
#pragma GCC unroll 4
    for (int64_t i = 0; i < length; ++i) std::memcpy(to + i * pace, from + i * step, sizeof(T));
  }
}

template <class T>
HWY_FLATTEN void copy_elements(const Copy& copy) {
  constexpr int64_t kSize = sizeof(T);
  constexpr int64_t kCount = kLanesOf<T>;
  const bool is_aligned = (reinterpret_cast<uintptr_t>(copy.from) | reinterpret_cast<uintptr_t>(copy.to)) % kSize == 0;
  const bool is_tall = copy.row_stride == kSize && copy.rows >= kCount;
  if (is_tall && copy.columns >= 2 && copy.columns <= 4 && copy.pitch == copy.columns * kSize && is_aligned)
    return interleave<T>(copy);
  if (is_tall && copy.columns >= 16 / kSize && (copy.step != 0 || copy.columns < kCount)) return transpose<T>(copy);
  if (copy.columns == 2 && copy.step == -kSize && copy.row_stride == 2 * kSize && copy.pitch == 2 * kSize &&
      copy.rows >= kCount)
    return swap_pairs<T>(copy);
  if (copy.columns <= kCount - (copy.step <= 0 ? 1 : 0)) return copy_one_by_one<T>(copy);
  if (copy.step >= 2 * kSize && copy.step <= 4 * kSize && is_aligned) {
    thin_out<T>(copy);
    const int64_t last = copy.columns - 1;
    return copy_one_by_one<T>(
        {copy.from + last * copy.step, copy.row_stride, 0, copy.rows, 1, copy.to + last * kSize, copy.pitch});
  }
  if (copy.step != 0 && copy.step != -kSize) return copy_one_by_one<T>(copy);
  for (int64_t row = 0; row < copy.rows; ++row) {
    const std::byte* from = copy.from + row * copy.row_stride;
    std::byte* to = copy.to + row * copy.pitch;
    if (copy.step == 0) {
      T element;
      std::memcpy(&element, from, kSize);
      cover<kCount>(copy.columns,
                    [=](int64_t i) HWY_ATTR { store_bytes(hn::Set(Lanes<T>(), element), to + i * kSize); });
    } else {
      cover<kCount>(copy.columns, [=](int64_t i) HWY_ATTR {
        store_bytes(hn::Reverse(Lanes<T>(), load_as<T>(from - (i + kCount - 1) * kSize)), to + i * kSize);
      });
    }
  }
}

}  // namespace

void copy_any_plane(const Plane& from, int size, int64_t rows, int64_t columns, std::byte* to, int64_t pitch) {
  if (rows == 0 || columns == 0) return;
  Copy copy{from.data, from.row_stride * size, from.step * size, rows, columns, to, pitch * size};
  if (columns == 1 && pitch == 1) copy = {from.data, 0, copy.row_stride, 1, rows, to, 0};
  if (from.row_stride == columns * from.step && pitch == columns)
    copy = {from.data, 0, from.step * size, 1, rows * columns, to, 0};
  if (copy.row_stride == 0 && copy.rows >= 64 && pitch == columns && copy.pitch <= 16) {
    copy_any_plane(from, size, 1, columns, to, pitch);
    return repeat_first_row(copy);
  }
  if (copy.step == size || copy.columns == 1) return copy_rows(copy, copy.columns * size);
  if (size < 4) return size == 1 ? copy_elements<uint8_t>(copy) : copy_elements<uint16_t>(copy);
  size == 4 ? copy_elements<uint32_t>(copy) : copy_elements<uint64_t>(copy);
}

void count_in_vectors(uint64_t first, uint64_t step, int64_t count, uint64_t* to) {
  constexpr Lanes<uint64_t> kTag;
  constexpr int kCount = kLanesOf<uint64_t>;
  int64_t i = 0;
  for (; i < HWY_MIN(count, kCount); ++i) to[i] = first + i * step;
  if (count >= 2 * kCount) {
    for (Vector<uint64_t> x = hn::LoadU(kTag, to); i + kCount <= count; i += kCount) {
      x += hn::Set(kTag, kCount * step);
      hn::StoreU(x, kTag, to + i);
    }
  }
  for (; i < count; ++i) to[i] = first + i * step;
}

}  // namespace omnifer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace omnifer::cpu {

HWY_EXPORT(copy_any_plane);
HWY_EXPORT(count_in_vectors);

void copy_plane(const Plane& from, int size, int64_t rows, int64_t columns, std::byte* to, int64_t pitch) {
  HWY_DYNAMIC_DISPATCH(copy_any_plane)(from, size, rows, columns, to, pitch);
}
void count_from(uint64_t first, uint64_t step, int64_t count, uint64_t* to) {
  HWY_DYNAMIC_DISPATCH(count_in_vectors)(first, step, count, to);
}

}  // namespace omnifer::cpu
#endif
