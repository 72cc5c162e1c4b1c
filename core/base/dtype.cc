// Element types and their properties.
#include "base/dtype.h"

#include <array>

namespace omnifer {
namespace {

enum class Family : uint8_t { kOther, kFloat, kSigned, kUnsigned, kComplex };

struct Row {
  const char* name = nullptr;
  const char* onnx_name = nullptr;
  int bits = 0;
  Family family = Family::kOther;
};

using enum Family;

constexpr std::array<Row, 29> kRows = {{
    {"undefined", "undefined", 0, kOther},
    {"float32", "float", 32, kFloat},
    {"uint8", "uint8", 8, kUnsigned},
    {"int8", "int8", 8, kSigned},
    {"uint16", "uint16", 16, kUnsigned},
    {"int16", "int16", 16, kSigned},
    {"int32", "int32", 32, kSigned},
    {"int64", "int64", 64, kSigned},
    {"string", "string", 0, kOther},
    {"bool", "bool", 8, kOther},
    {"float16", "float16", 16, kFloat},
    {"float64", "double", 64, kFloat},
    {"uint32", "uint32", 32, kUnsigned},
    {"uint64", "uint64", 64, kUnsigned},
    {"complex64", "complex64", 64, kComplex},
    {"complex128", "complex128", 128, kComplex},
    {"bfloat16", "bfloat16", 16, kFloat},
    {"float8_e4m3fn", "float8e4m3fn", 8, kFloat},
    {"float8_e4m3fnuz", "float8e4m3fnuz", 8, kFloat},
    {"float8_e5m2", "float8e5m2", 8, kFloat},
    {"float8_e5m2fnuz", "float8e5m2fnuz", 8, kFloat},
    {"uint4", "uint4", 4, kUnsigned},
    {"int4", "int4", 4, kSigned},
    {"float4_e2m1fn", "float4e2m1", 4, kFloat},
    {"float8_e8m0fnu", "float8e8m0", 8, kFloat},
    {"uint2", "uint2", 2, kUnsigned},
    {"int2", "int2", 2, kSigned},
    {"float6_e2m3fn", "float6e2m3", 6, kFloat},
    {"float6_e3m2fn", "float6e3m2", 6, kFloat},
}};

const Row& row(DType dtype) { return kRows[static_cast<size_t>(dtype)]; }

}  // namespace

DType dtype_from_onnx(int64_t number) {
  const bool known = number > 0 && number < static_cast<int64_t>(kRows.size());
  return known ? static_cast<DType>(number) : DType::kUndefined;
}

const char* name_of(DType dtype) { return row(dtype).name; }
const char* onnx_name_of(DType dtype) { return row(dtype).onnx_name; }
void append(std::string& text, DType dtype) { text += name_of(dtype); }

int size_of(DType dtype) { return is_boxed(dtype) ? 8 : (row(dtype).bits + 7) / 8; }
int bits_of(DType dtype) { return row(dtype).bits; }
bool is_float(DType dtype) { return row(dtype).family == kFloat; }
bool is_integer(DType dtype) { return row(dtype).family == kSigned || row(dtype).family == kUnsigned; }
bool is_signed(DType dtype) { return row(dtype).family == kSigned; }
bool is_complex(DType dtype) { return row(dtype).family == kComplex; }
bool is_opaque(DType dtype) { return dtype == DType::kString || is_complex(dtype); }
bool is_boxed(DType dtype) { return dtype == DType::kString || dtype == DType::kComplex128; }
bool is_packed(DType dtype) { return bits_of(dtype) % 8 != 0 || dtype == DType::kComplex128; }

DType compute_type(DType dtype) {
  if (is_float(dtype) && bits_of(dtype) < 32) return DType::kFloat32;
  if (is_integer(dtype) && bits_of(dtype) < 8) return is_signed(dtype) ? DType::kInt8 : DType::kUint8;
  return is_opaque(dtype) ? DType::kInt64 : dtype;
}

}  // namespace omnifer
