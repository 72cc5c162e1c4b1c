// Lending GPU memory to another library, which uses it on a stream of its own.
#pragma once

#include "cuda/runtime/context.h"

namespace omnifer::cuda {

// Makes `later` wait for what is now in `earlier`.
void order_streams(Context& context, CUstream earlier, CUstream later);

// Makes `stream` wait for what producers have handed over so far, since `memory` may be one of theirs. The result holds
// `memory`, and after its own end keeps it from reuse until the consumer's work is done.
Memory lend(Context& context, Memory memory, CUstream stream);

}  // namespace omnifer::cuda
