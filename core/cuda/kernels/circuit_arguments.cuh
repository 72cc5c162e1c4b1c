// The arguments of circuit.cu, in the words of runtime/circuit.h.
#pragma once
#include "arguments.cuh"

namespace omnifer::cuda {

struct CircuitArguments {
  static constexpr Declared kDeclared = {"circuit_arguments.cuh", "CircuitArguments"};

  struct Move {
    i64 from;
    i64 to;
    i64 bytes;
    i64 from_step;
    i64 to_step;
  };

  i64 carries;  // or else it stacks
  i64* trip;
  i64* next;
  const void* goes_on;
  i64 end;
  Move moves[16];
};

}  // namespace omnifer::cuda
