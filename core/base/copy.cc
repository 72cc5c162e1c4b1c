// Moving a host tensor's elements: from strides to row-major, and to and from packed bits.
#include <algorithm>
#include <cstring>

#include "base/poll.h"
#include "base/string_store.h"
#include "base/tensor.h"

namespace omnifer {
namespace {

struct Axis {
  int64_t size;
  int64_t from;  // strides in bytes
  int64_t to;
};

// Square tiles keep a transposition's reads and writes in cache.
template <size_t kSize>
void copy_plane(const std::byte* from, std::byte* to, Axis rows, Axis columns) {
  constexpr int64_t kTile = 32;
  for (int64_t row0 = 0; row0 < rows.size; row0 += kTile) {
    for (int64_t column0 = 0; column0 < columns.size; column0 += kTile) {
      count_work(kTile * kTile);
      const int64_t column_end = std::min(column0 + kTile, columns.size);
      for (int64_t row = row0; row < std::min(row0 + kTile, rows.size); ++row) {
        for (int64_t column = column0; column < column_end; ++column) {
          std::memcpy(to + row * rows.to + column * columns.to, from + row * rows.from + column * columns.from, kSize);
        }
      }
    }
  }
}

void copy_bytes(const std::byte* from, std::byte* to, int64_t bytes) {
  constexpr int64_t kAtOnce = 1 << 25;  // enough for memcpy to pass the cache by
  for (int64_t done = 0; done < bytes; done += kAtOnce) {
    const int64_t more = std::min(kAtOnce, bytes - done);
    std::memcpy(to + done, from + done, more);
    count_work(more / 4 + 8);
  }
}

void copy_axes(const std::byte* from, std::byte* to, const Axis* axes, size_t rank, int size) {
  if (rank == 1 && axes[0].from == size) {
    copy_bytes(from, to, axes[0].size * size);
  } else if (rank == 1 || (rank == 2 && axes[1].from != size)) {
    const auto plane = size == 1   ? copy_plane<1>
                       : size == 2 ? copy_plane<2>
                       : size == 4 ? copy_plane<4>
                                   : copy_plane<8>;
    plane(from, to, rank == 2 ? axes[0] : Axis{1, 0, 0}, axes[rank - 1]);
  } else {
    for (int64_t i = 0; i < axes[0].size; ++i) {
      copy_axes(from + i * axes[0].from, to + i * axes[0].to, axes + 1, rank - 1, size);
    }
  }
}

}  // namespace

void copy_to_dense(const Tensor& from, std::byte* to) {
  if (from.count() == 0) return;
  const int size = size_of(from.dtype);
  const Ints dense = dense_strides(from.shape);
  std::vector<Axis> axes;
  for (int i = 0; i < from.rank(); ++i) {
    const Axis axis{from.shape[i], from.strides[i] * size, dense[i] * size};
    if (axis.size == 1) continue;
    if (!axes.empty() && axes.back().from == axis.from * axis.size) {
      axes.back() = {axes.back().size * axis.size, axis.from, axis.to};
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.empty()) axes.push_back({1, size, size});
  copy_axes(from.data(), to, axes.data(), axes.size(), size);
}

int64_t packed_bytes(DType dtype, int64_t count) { return ceil_div(checked_mul(count, bits_of(dtype)), 8); }

void pack_bits(const Tensor& dense, std::byte* packed) {
  const int bits = bits_of(dense.dtype);
  const int64_t count = dense.count();
  if (is_boxed(dense.dtype)) {
    for (int64_t i = 0; i < count; ++i) std::memcpy(packed + i * bits / 8, dense.data<Box>()[i].text->data(), bits / 8);
    return;
  }
  std::memset(packed, 0, packed_bytes(dense.dtype, count));
  for (int64_t i = 0; i < count; ++i) {
    const int field = (dense.data<uint8_t>()[i] & ((1 << bits) - 1)) << (i * bits % 8);
    packed[i * bits / 8] |= static_cast<std::byte>(field);
    if (field > 0xFF) packed[i * bits / 8 + 1] = static_cast<std::byte>(field >> 8);
  }
}

void unpack_bits(const std::byte* packed, const Tensor& dense) {
  const int bits = bits_of(dense.dtype);
  const int64_t count = dense.count();
  if (is_boxed(dense.dtype)) {
    for (int64_t i = 0; i < count; ++i) std::memcpy(dense.data<Box>()[i].text->data(), packed + i * bits / 8, bits / 8);
    return;
  }
  const int sign = is_signed(dense.dtype) ? 1 << (bits - 1) : 0;
  auto* out = dense.data<uint8_t>();
  int64_t i = 0;
  // Eight at a time for the type of most large weights.
  for (; dense.dtype == DType::kUint4 && i + 8 <= count; i += 8) {
    uint64_t x = 0;
    std::memcpy(&x, packed + i / 2, 4);
    x = (x | x << 16) & 0x0000FFFF0000FFFF;
    x = (x | x << 8) & 0x00FF00FF00FF00FF;
    x = (x | x << 4) & 0x0F0F0F0F0F0F0F0F;
    std::memcpy(out + i, &x, 8);
  }
  for (; i < count; ++i) {
    const int first = static_cast<int>(packed[i * bits >> 3]);
    const int last = static_cast<int>(packed[(i * bits + bits - 1) >> 3]);
    const int field = (first | last << 8) >> (i * bits & 7) & ((1 << bits) - 1);
    out[i] = static_cast<uint8_t>((field ^ sign) - sign);
  }
}

}  // namespace omnifer
