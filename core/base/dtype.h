// Element types and their properties.
#pragma once

#include <cstdint>
#include <string>

namespace omnifer {

// Numbered as in ONNX. Inside the engine every element takes at least a byte: types under a byte are packed only in
// model files and at the C API. Kernels move strings and complex numbers as they do an int64: see `is_boxed`.
enum class DType : uint8_t {
  kUndefined = 0,
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kString = 8,
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kUint64 = 13,
  kComplex64 = 14,
  kComplex128 = 15,
  kBfloat16 = 16,
  kFloat8E4M3FN = 17,
  kFloat8E4M3FNUZ = 18,
  kFloat8E5M2 = 19,
  kFloat8E5M2FNUZ = 20,
  kUint4 = 21,
  kInt4 = 22,  // sign-extended to its byte, as kInt2 is
  kFloat4E2M1 = 23,
  kFloat8E8M0 = 24,
  kUint2 = 25,
  kInt2 = 26,
  kFloat6E2M3 = 27,
  kFloat6E3M2 = 28,
};

// kUndefined for a number that names no type of Omnifer's.
DType dtype_from_onnx(int64_t number);

const char* name_of(DType dtype);       // "float32"
const char* onnx_name_of(DType dtype);  // "float"
void append(std::string& text, DType dtype);

int size_of(DType dtype);  // bytes in the engine: 1, 2, 4 or 8
int bits_of(DType dtype);  // bits in a file; 0 for strings
bool is_float(DType dtype);
bool is_integer(DType dtype);  // not bool
bool is_signed(DType dtype);   // of integers
bool is_complex(DType dtype);
inline bool is_half(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kBfloat16; }
inline bool is_byte(DType dtype) { return dtype == DType::kUint8 || dtype == DType::kInt8; }
// Strings and complex numbers, which ONNX's numeric operators only move.
bool is_opaque(DType dtype);
// Whether the engine's element is a `const std::string*`: for a string, and for the 16 bytes of a complex128.
bool is_boxed(DType dtype);
// Whether a file and the C API store the numbers otherwise than the engine does: those under a byte, and complex128.
bool is_packed(DType dtype);

// The type in which arithmetic on `dtype` is carried: float32 for the narrower floats, a byte for the integers under a
// byte, int64 for the opaque types, and otherwise the type itself.
DType compute_type(DType dtype);

}  // namespace omnifer
