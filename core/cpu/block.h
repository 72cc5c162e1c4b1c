// The steps of the expression interpreter, each of which works on a small two-dimensional block.
#pragma once

#include <cstddef>
#include <cstdint>

#include "graph/expr.h"

namespace omnifer::cpu {

// Steps read and write whole chunks of this many elements. What lies past a row's end is arbitrary.
constexpr int64_t kChunk = 16;

// The elements that a row of a block takes up.
constexpr int64_t padded(int64_t columns) { return (columns + kChunk - 1) & -kChunk; }

// Where a value lies. One that is the same along a row is a single chunk for each row, and one that is the same in
// every row is a single row, so that either is computed once.
struct Register {
  std::byte* data = nullptr;
  int64_t row_bytes = 0;  // 0 if all rows are the same
  int64_t size = 0;       // of an element; 0 if it is the same along a row

  template <class T>
  T* at(int64_t row, int64_t column) const {
    return reinterpret_cast<T*>(data + row * row_bytes + column * size);
  }
  Register row(int64_t number) const { return {data + number * row_bytes, 0, size}; }
};

// What a step knows beyond its function.
struct StepData {
  Instr instr;
  DType from = DType::kUndefined;  // the first argument's type
  float constants[6] = {};
};

// `out` overlaps no argument, except that it may be `a` itself, with one row for all.
struct Block {
  Register out, a, b, c;
  int64_t rows = 0;
  int64_t columns = 0;
  const StepData* data = nullptr;
  Register d;  // of the forms that have four arguments
};

using StepFunction = void (*)(const Block&);

// Several float32 instructions as one step. k0 to k5 are its constants.
enum class Form : uint8_t {
  kMulAdd,         // a * b + c, rounded twice
  kTriple,         // a * b * c
  kTripleAdd,      // a * b * c + d, rounded thrice
  kClamp,          // min(max(a, k0), k1)
  kErfGate,        // k0 a (1 + erf(k1 a))
  kTanhGate,       // k0 a (1 + tanh(k1 a + k2 a^3))
  kSigmoidGate,    // k0 a sigmoid(k1 a)
  kRamp,           // min(max(k0 a + k1, 0), 1)
  kRampGate,       // a times that
  kLeaky,          // a < 0 ? a * b : a
  kChoose,         // a < b ? c : d
  kRowMeanSquare,  // the row's mean of a * a
  // These have an integer type. It is that of a in the first two, and otherwise the byte to which the result is cast.
  kDequantize,     // (a - k0) * b
  kDequantizeAdd,  // (a - k0) * b + c
  kQuantize,       // nearest(a / b) + k5, where k5 is a whole number that a byte holds, as in all that follow
  kQuantizeAdd,    // nearest(a / b) + c
  kRescale,        // nearest(a * b) + k5, of an int32 a
  kQuantizeSum,    // nearest((a * b + c) / k4) + k5
  kRequantize,     // the same of an int32 a
  kRoundTrip,      // (r - k0) * k1 as a float, where r is the byte that kRequantize gives
  kAddQuantized,   // nearest(((a - k0) * k1 + (b - k2) * k3) / k4) + k5, of two such bytes
};

// The fastest step for a function whose first argument has the type `from`, or null if only `plain_step` has it. kCast
// also converts float32 to and from the 16-bit floats.
StepFunction find_step(Fn fn, DType from, DType to);
inline StepFunction find_step(Fn fn, DType type) { return find_step(fn, type, type); }

// Where it looks, in this order. Each gives null for what it lacks.
StepFunction float_step(Fn fn, DType type);
StepFunction real_step(Fn fn, DType type);
StepFunction typed_step(Fn fn, DType from, DType to);
StepFunction scalar_step(Fn fn, DType from, DType to);

StepFunction form_step(Form form);
StepFunction quantizing_step(Form form, DType integer);

// Any instruction that is not a row function, through the reference's arithmetic.
void plain_step(const Block& block);
// From the element type `from` to the element type `instr.type`, where one is the other's compute type.
void plain_conversion(const Block& block);

}  // namespace omnifer::cpu
