// Lending GPU memory to another library.
#include "cuda/runtime/lending.h"

#include "base/log.h"

namespace omnifer::cuda {
namespace {

// The handles 0, 1 and 2 are the default streams. The legacy one, which is 0, waits for those of all threads.
bool is_default(CUstream stream) { return reinterpret_cast<uintptr_t>(stream) <= 2; }

// The consumer may have destroyed its stream by now, and a handle that is gone crashes the driver. So only a stream
// that lasts is asked, and in place of any other the whole GPU is.
void take_back(Context& context, Memory memory, CUstream stream) noexcept {
  if (in_forked_child()) return;
  try {
    if (is_default(stream) || stream == context.intake) {
      context.pool.release_after(is_default(stream) ? nullptr : stream, std::move(memory));
    } else {
      context.pool.release_after_all(std::move(memory));
    }
  } catch (const std::exception& error) {
    // The driver is gone, as at the process's exit.
    log_message(LogLevel::kDebug, "GPU memory is released at once: ", error.what());
  }
}

}  // namespace

void order_streams(Context& context, CUstream earlier, CUstream later) {
  const Driver& cu = driver();
  const Current current(context.handle);
  if (earlier == later || cu.cuStreamQuery(earlier) == CUDA_SUCCESS) return;
  const Owned<CUevent> done = create_event();
  check(cu.cuEventRecord(done.get(), earlier), "waiting for a CUDA stream");
  check(cu.cuStreamWaitEvent(later, done.get(), 0), "making a CUDA stream wait");
}

Memory lend(Context& context, Memory memory, CUstream stream) {
  order_streams(context, context.intake, stream);
  std::byte* data = memory.get();
  return {data, [&context, memory = std::move(memory), stream](std::byte* /*data*/) mutable {
            take_back(context, std::move(memory), stream);
          }};
}

}  // namespace omnifer::cuda
