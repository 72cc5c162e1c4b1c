// The GPU device. It has no kernels yet, so it refuses every request: replace this whole file when it has.
#include "cuda/device.h"

#include "cuda/loader/loader.h"

namespace omnifer::cuda {

Device& device(int ordinal) {
  require_gpu(ordinal);
  fail(Code::kDevice, "this build has no GPU kernels");
}

uint64_t intake_stream(int ordinal) { return device(ordinal).place(); }

void release_after(int /*ordinal*/, uint64_t /*stream*/, Memory memory) { memory.reset(); }

}  // namespace omnifer::cuda
