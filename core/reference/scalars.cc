// Loading and storing scalars.
#include "reference/scalars.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "base/narrow_float.h"

namespace omnifer::reference {
namespace {

template <class T>
T element_at(const std::byte* data, int64_t offset) {
  T element;
  std::memcpy(&element, data + offset * static_cast<int64_t>(sizeof(T)), sizeof(T));
  return element;
}

template <class T>
void load_as(const std::byte* data, int64_t stride, Span to) {
  for (int64_t i = 0; i < std::ssize(to); ++i) {
    if constexpr (std::is_floating_point_v<T>) {
      to[i].real = element_at<T>(data, i * stride);
    } else {
      to[i].integer = element_at<T>(data, i * stride);
    }
  }
}

void load_narrow_floats(DType dtype, const std::byte* data, int64_t stride, Span to) {
  const bool two_bytes = size_of(dtype) == 2;
  for (int64_t i = 0; i < std::ssize(to); ++i) {
    const uint16_t bits = two_bytes ? element_at<uint16_t>(data, i * stride) : element_at<uint8_t>(data, i * stride);
    to[i].real = decode_float(dtype, bits);
  }
}

void load_strided(DType dtype, const std::byte* data, int64_t stride, Span to) {
  switch (compute_type(dtype)) {
    case DType::kFloat64: return load_as<double>(data, stride, to);
    case DType::kFloat32:
      return dtype == DType::kFloat32 ? load_as<float>(data, stride, to) : load_narrow_floats(dtype, data, stride, to);
    case DType::kBool: load_as<uint8_t>(data, stride, to); return fit(dtype, to);
    case DType::kUint8: return load_as<uint8_t>(data, stride, to);
    case DType::kInt8: return load_as<int8_t>(data, stride, to);
    case DType::kUint16: return load_as<uint16_t>(data, stride, to);
    case DType::kInt16: return load_as<int16_t>(data, stride, to);
    case DType::kUint32: return load_as<uint32_t>(data, stride, to);
    case DType::kInt32: return load_as<int32_t>(data, stride, to);
    default: return load_as<int64_t>(data, stride, to);
  }
}

template <class T, class Convert>
void store_as(std::byte* data, ConstSpan from, Convert convert) {
  for (size_t i = 0; i < from.size(); ++i) {
    const auto element = static_cast<T>(convert(from[i]));
    std::memcpy(data + i * sizeof(T), &element, sizeof(T));
  }
}

}  // namespace

void fit(DType type, Span scalars) {
  if (type == DType::kFloat32) {
    for (Scalar& scalar : scalars) scalar.real = static_cast<float>(scalar.real);
  } else if (type == DType::kBool) {
    for (Scalar& scalar : scalars) scalar.integer = scalar.integer != 0 ? 1 : 0;
  } else if (is_integer(type) && bits_of(type) < 64) {
    const int64_t mask = (int64_t{1} << bits_of(type)) - 1;
    const int64_t sign = is_signed(type) ? mask / 2 + 1 : 0;
    for (Scalar& scalar : scalars) scalar.integer = ((scalar.integer & mask) ^ sign) - sign;
  }
}

Reader::Reader(const Operand& operand)
    : data_(operand.data), dtype_(operand.dtype), is_index_(operand.is_index), offset_(is_index_ ? operand.origin : 0) {
  for (int i = 0; i < operand.rank(); ++i) {
    const Axis axis{operand.shape[i], static_cast<uint64_t>(operand.strides[i]), 0};
    if (axis.size == 1) continue;
    if (!axes_.empty() && axes_.back().stride == axis.stride * axis.size) {
      axes_.back() = {checked_mul(axes_.back().size, axis.size), axis.stride, 0};
    } else {
      axes_.push_back(axis);
    }
  }
  if (axes_.empty()) axes_.push_back({1, 0, 0});
}

Reader Reader::of_offsets(Ints shape, Ints strides) {
  return Reader({.dtype = DType::kInt64, .shape = std::move(shape), .strides = std::move(strides), .is_index = true});
}

void Reader::read(Span to) {
  Axis& last = axes_.back();
  while (!to.empty()) {
    const Span run = to.first(std::min<int64_t>({std::ssize(to), last.size - last.at, kLongestRun}));
    count_work(8 + 4 * std::ssize(run));
    if (is_index_) {
      for (size_t i = 0; i < run.size(); ++i) run[i].integer = static_cast<int64_t>(offset_ + i * last.stride);
    } else {
      const std::byte* first = data_ + static_cast<int64_t>(offset_) * size_of(dtype_);
      load_strided(dtype_, first, static_cast<int64_t>(last.stride), run);
    }
    to = to.subspan(run.size());
    int64_t steps = std::ssize(run);
    for (auto axis = axes_.rbegin(); axis != axes_.rend(); ++axis, steps = 1) {
      axis->at += steps;
      offset_ += steps * axis->stride;
      if (axis->at < axis->size) break;
      offset_ -= axis->size * axis->stride;
      axis->at = 0;
    }
  }
}

Scalars read_all(const Operand& operand) {
  Scalars scalars = large_vector<Scalar>(operand.count());
  Reader(operand).read(scalars);
  return scalars;
}

void load(const Operand& operand, int64_t offset, Span to) {
  load_strided(operand.dtype, operand.data + offset * size_of(operand.dtype), 1, to);
}

void store(const Operand& operand, int64_t offset, ConstSpan from) {
  for (; std::ssize(from) > kLongestRun; from = from.subspan(kLongestRun), offset += kLongestRun) {
    store(operand, offset, from.first(kLongestRun));
  }
  count_work(8 + 4 * std::ssize(from));
  const DType dtype = operand.dtype;
  const int size = size_of(dtype);
  std::byte* data = operand.data + offset * size;
  const auto real = [](Scalar scalar) { return scalar.real; };
  const auto integer = [](Scalar scalar) { return scalar.integer; };
  const auto encoded = [dtype](Scalar scalar) { return encode_float(dtype, static_cast<float>(scalar.real)); };
  const auto fitted = [dtype](Scalar scalar) {
    fit(dtype, {&scalar, 1});
    return scalar.integer;
  };
  if (dtype == DType::kFloat64) return store_as<double>(data, from, real);
  if (dtype == DType::kFloat32) return store_as<float>(data, from, real);
  if (is_float(dtype)) {
    return size == 2 ? store_as<uint16_t>(data, from, encoded) : store_as<uint8_t>(data, from, encoded);
  }
  if (size == 8) return store_as<uint64_t>(data, from, integer);
  if (size == 4) return store_as<uint32_t>(data, from, integer);
  if (size == 2) return store_as<uint16_t>(data, from, integer);
  if (is_byte(dtype)) return store_as<uint8_t>(data, from, integer);
  store_as<uint8_t>(data, from, fitted);
}

Tensor borrow(const Operand& operand) {
  return {operand.dtype, operand.shape, operand.strides, Memory(Memory(), operand.data)};
}

bool advance(Ints& position, const Ints& shape) {
  for (size_t axis = position.size(); axis-- > 0;) {
    if (++position[axis] < shape[axis]) return true;
    position[axis] = 0;
  }
  return false;
}

}  // namespace omnifer::reference
