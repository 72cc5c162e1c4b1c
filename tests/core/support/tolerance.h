// How far a tuned kernel may be from the plain one. It follows from the primitive, the types and the precision.
#pragma once

#include <string>

#include "graph/call.h"

namespace omnifer::test {

struct Liberties {
  bool tf32 = false;      // float32 operands of products may be cut to 10 bits
  bool winograd = false;  // convolutions may be transformed
  double conditioning = 1;
};

// `call` is on the host, and its outputs are the plain kernel's. Says where `got` differs from output number `output`
// by more than is allowed, or returns "".
std::string difference(const Primitive& primitive, const Call& call, size_t output, const Memory& got,
                       const Liberties& liberties);

}  // namespace omnifer::test
