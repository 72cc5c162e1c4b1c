// The floating-point types under 32 bits, to and from float32.
#include "base/narrow_float.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace omnifer {
namespace {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

// A sign, an exponent and a mantissa in at most a byte.
struct Format {
  int mantissa_bits;
  int bias;
  uint16_t sign;
  uint16_t largest;   // the bits of the largest finite number
  uint16_t overflow;  // what a larger one becomes
  uint16_t nan;
  bool signed_zero;  // if not, the sign alone is NaN
};

Format format_of(DType dtype) {
  switch (dtype) {
    case DType::kFloat8E4M3FN: return {3, 7, 0x80, 0x7E, 0x7F, 0x7F, true};
    case DType::kFloat8E4M3FNUZ: return {3, 8, 0x80, 0x7F, 0x80, 0x80, false};
    case DType::kFloat8E5M2: return {2, 15, 0x80, 0x7B, 0x7C, 0x7E, true};
    case DType::kFloat8E5M2FNUZ: return {2, 16, 0x80, 0x7F, 0x80, 0x80, false};
    // The rest have no NaN: ONNX turns it into -0.
    case DType::kFloat6E2M3: return {3, 1, 0x20, 0x1F, 0x1F, 0x20, true};
    case DType::kFloat6E3M2: return {2, 3, 0x20, 0x1F, 0x1F, 0x20, true};
    default: return {1, 1, 0x8, 0x7, 0x7, 0x8, true};
  }
}

float decode_small(const Format& format, uint16_t bits) {
  if (!format.signed_zero && bits == format.sign) return kNan;
  const int rest = bits & (format.sign - 1);
  const int exponent = rest >> format.mantissa_bits;
  const int mantissa = (rest & ((1 << format.mantissa_bits) - 1)) + (exponent > 0 ? 1 << format.mantissa_bits : 0);
  float size = std::ldexp(static_cast<float>(mantissa), std::max(exponent, 1) - format.bias - format.mantissa_bits);
  if (rest > format.largest) size = rest == format.overflow && rest != format.nan ? HUGE_VALF : kNan;
  return (bits & format.sign) != 0 ? -size : size;
}

uint16_t encode_small(const Format& format, float value) {
  const uint16_t sign = std::signbit(value) ? format.sign : 0;
  if (std::isnan(value)) return format.nan | sign;
  const float size = std::fabs(value);
  if (size > 0x1p20F) return format.overflow | sign;
  const int exponent = size == 0 ? 1 : std::max(std::ilogb(size) + format.bias, 1);
  // A mantissa that rounds up to the next power of two carries into the exponent.
  const int steps = static_cast<int>(std::nearbyint(std::ldexp(size, format.mantissa_bits + format.bias - exponent)));
  const int rest = ((exponent - 1) << format.mantissa_bits) + steps;
  if (rest > format.largest) return format.overflow | sign;
  return rest == 0 && !format.signed_zero ? 0 : static_cast<uint16_t>(rest | sign);
}

// float8_e8m0 is a bare exponent, with no sign and no zero. Ties go up.
uint16_t encode_exponent(float value) {
  if (!(value > 0) || std::isinf(value)) return 0xFF;
  const auto bits = std::bit_cast<uint32_t>(value);
  return bits < 0x600000 ? 0 : static_cast<uint16_t>((bits + 0x400000) >> 23);
}

}  // namespace

float decode_float(DType dtype, uint16_t bits) {
  if (dtype == DType::kFloat16) return from_float16(bits);
  if (dtype == DType::kBfloat16) return from_bfloat16(bits);
  if (dtype == DType::kFloat8E8M0) return bits == 0xFF ? kNan : std::ldexp(1.0F, bits - 127);
  return decode_small(format_of(dtype), bits);
}

uint16_t encode_float(DType dtype, float value) {
  if (dtype == DType::kFloat16) return to_float16(value);
  if (dtype == DType::kBfloat16) return to_bfloat16(value);
  if (dtype == DType::kFloat8E8M0) return encode_exponent(value);
  return encode_small(format_of(dtype), value);
}

double largest_float(DType dtype) {
  switch (dtype) {
    case DType::kFloat64: return std::numeric_limits<double>::max();
    case DType::kFloat32: return std::numeric_limits<float>::max();
    case DType::kFloat16: return from_float16(0x7BFF);
    case DType::kBfloat16: return from_bfloat16(0x7F7F);
    case DType::kFloat8E8M0: return 0x1p127;
    default: return decode_small(format_of(dtype), format_of(dtype).largest);
  }
}

}  // namespace omnifer
