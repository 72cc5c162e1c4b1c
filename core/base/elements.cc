// Reading and writing a host tensor's elements one by one, whatever their type.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "base/allowance.h"
#include "base/error.h"
#include "base/narrow_float.h"
#include "base/string_store.h"
#include "base/tensor.h"

namespace omnifer {
namespace {

int64_t truncate(double value) {
  if (std::isnan(value)) return 0;
  if (value >= 0x1p63) return std::numeric_limits<int64_t>::max();
  return value <= -0x1p63 ? std::numeric_limits<int64_t>::min() : static_cast<int64_t>(value);
}

[[noreturn]] void fail_opaque(DType dtype) {
  fail(Code::kInvalidArgument,
       dtype == DType::kString ? "expected numbers, got strings" : cat("expected real numbers, got ", dtype));
}

Tensor allocate_for(DType dtype, Ints shape, size_t count) {
  if (count_of(shape) != static_cast<int64_t>(count)) fail(Code::kInternal, count, " values do not fill ", shape);
  return Tensor::allocate(dtype, std::move(shape));
}

}  // namespace

double Tensor::double_at(int64_t index) const {
  if (dtype == DType::kFloat32) return data<float>()[index];
  if (dtype == DType::kFloat64) return data<double>()[index];
  if (dtype == DType::kUint64) return static_cast<double>(data<uint64_t>()[index]);
  if (!is_float(dtype)) return static_cast<double>(int_at(index));
  return decode_float(dtype, size_of(dtype) == 2 ? data<uint16_t>()[index] : data<uint8_t>()[index]);
}

int64_t Tensor::int_at(int64_t index) const {
  switch (compute_type(dtype)) {
    case DType::kBool: return data<uint8_t>()[index] != 0 ? 1 : 0;
    case DType::kUint8: return data<uint8_t>()[index];
    case DType::kInt8: return data<int8_t>()[index];
    case DType::kUint16: return data<uint16_t>()[index];
    case DType::kInt16: return data<int16_t>()[index];
    case DType::kUint32: return data<uint32_t>()[index];
    case DType::kInt32: return data<int32_t>()[index];
    case DType::kFloat32:
    case DType::kFloat64: return truncate(double_at(index));
    default:
      if (is_opaque(dtype)) fail_opaque(dtype);
      return data<int64_t>()[index];
  }
}

const std::string& Tensor::string_at(int64_t index) const {
  if (dtype != DType::kString) fail(Code::kInvalidArgument, "expected strings, got ", dtype);
  return *data<Box>()[index].text;
}

void Tensor::set_double(int64_t index, double value) const {
  if (dtype == DType::kFloat32) {
    data<float>()[index] = static_cast<float>(value);
  } else if (dtype == DType::kFloat64) {
    data<double>()[index] = value;
  } else if (dtype == DType::kComplex64) {
    data<std::array<float, 2>>()[index] = {static_cast<float>(value), 0};
  } else if (dtype == DType::kComplex128) {
    const std::array<double, 2> parts = {value, 0};
    set_string(index, std::string(reinterpret_cast<const char*>(parts.data()), sizeof(parts)));
  } else if (!is_float(dtype)) {
    set_int(index, dtype == DType::kBool ? static_cast<int64_t>(value != 0) : truncate(value));
  } else if (size_of(dtype) == 2) {
    data<uint16_t>()[index] = encode_float(dtype, static_cast<float>(value));
  } else {
    data<uint8_t>()[index] = static_cast<uint8_t>(encode_float(dtype, static_cast<float>(value)));
  }
}

void Tensor::set_int(int64_t index, int64_t value) const {
  if (dtype == DType::kString) fail_opaque(dtype);
  if (is_float(dtype) || is_complex(dtype)) return set_double(index, static_cast<double>(value));
  switch (size_of(dtype)) {
    case 1: data<uint8_t>()[index] = static_cast<uint8_t>(dtype == DType::kBool && value != 0 ? 1 : value); break;
    case 2: data<uint16_t>()[index] = static_cast<uint16_t>(value); break;
    case 4: data<uint32_t>()[index] = static_cast<uint32_t>(value); break;
    default: data<int64_t>()[index] = value;
  }
}

void Tensor::set_string(int64_t index, std::string value) const {
  Allowance::spend_text(std::ssize(value));
  *data<Box>()[index].text = std::move(value);
}

Tensor Tensor::of_ints(DType dtype, Ints shape, const Ints& values) {
  Tensor tensor = allocate_for(dtype, std::move(shape), values.size());
  if (dtype == DType::kInt64) {
    std::ranges::copy(values, tensor.data<int64_t>());
  } else {
    for (int64_t i = 0; i < std::ssize(values); ++i) tensor.set_int(i, values[i]);
  }
  return tensor;
}

Tensor Tensor::of_doubles(DType dtype, Ints shape, const std::vector<double>& values) {
  Tensor tensor = allocate_for(dtype, std::move(shape), values.size());
  for (int64_t i = 0; i < std::ssize(values); ++i) tensor.set_double(i, values[i]);
  return tensor;
}

Ints Tensor::to_ints() const {
  const Tensor flat = contiguous();
  Ints values(count());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = flat.int_at(i);
  return values;
}

std::vector<double> Tensor::to_doubles() const {
  const Tensor flat = contiguous();
  std::vector<double> values(count());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = flat.double_at(i);
  return values;
}

}  // namespace omnifer
