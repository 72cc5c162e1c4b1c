// The floating-point types under 32 bits, to and from float32.
#pragma once

#include <bit>
#include <cstdint>

#include "base/dtype.h"

namespace omnifer {

inline float from_bfloat16(uint16_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16); }

inline uint16_t to_bfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if ((bits & 0x7FFFFFFF) > 0x7F800000) return static_cast<uint16_t>(bits >> 16 | 0x40);
  return static_cast<uint16_t>((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

inline float from_float16(uint16_t bits) {
  const uint32_t sign = static_cast<uint32_t>(bits & 0x8000) << 16;
  const uint32_t rest = bits & 0x7FFF;
  if (rest < 0x400) return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(static_cast<float>(rest) * 0x1p-24F));
  return std::bit_cast<float>(sign | ((rest << 13) + (rest >= 0x7C00 ? 224U << 23 : 112U << 23)));
}

inline uint16_t to_float16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t rest = bits & 0x7FFFFFFF;
  // Adding a half leaves a subnormal's bits, rounded, at the bottom of the mantissa.
  const uint32_t subnormal = std::bit_cast<uint32_t>(std::bit_cast<float>(rest) + 0.5F) - 0x3F000000;
  const uint32_t normal = (rest - (112U << 23) + 0xFFF + (rest >> 13 & 1)) >> 13;
  const uint32_t large = rest > 0x7F800000 ? 0x7E00 : 0x7C00;
  return static_cast<uint16_t>((bits >> 16 & 0x8000) | (rest < 0x38800000   ? subnormal
                                                        : rest < 0x47800000 ? normal
                                                                            : large));
}

float decode_float(DType dtype, uint16_t bits);

// Rounds to nearest, ties to even. What is too large becomes infinity, or NaN in a type without one, or the largest
// number in a type with neither (float4).
uint16_t encode_float(DType dtype, float value);

// The largest finite number of any floating-point type.
double largest_float(DType dtype);

}  // namespace omnifer
