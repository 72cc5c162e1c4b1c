// A Stream on a GPU.
#pragma once

#include "cuda/runtime/context.h"
#include "runtime/device.h"

namespace omnifer::cuda {

std::unique_ptr<Stream> open_stream(Context& context);

}  // namespace omnifer::cuda
