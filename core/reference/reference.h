// Each primitive's plain kernel: the oracle for tuned kernels, which also folds constants and serves rare types.
#pragma once

#include "graph/call.h"

namespace omnifer::reference {

// An Evaluator. Every operand is on the host.
void run(const Primitive& primitive, const Call& call);

}  // namespace omnifer::reference
