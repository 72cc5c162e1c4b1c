// Counting a session's memory against its limit.
#include "runtime/budget.h"

#include "base/error.h"

namespace omnifer {

Memory Budget::spend(int64_t bytes, const std::function<Memory()>& allocate) {
  struct Receipt {
    std::shared_ptr<Budget> budget;
    int64_t bytes = 0;
    Memory memory;
    ~Receipt() {
      if (budget != nullptr) budget->used_ -= bytes;
    }
  };
  constexpr int64_t kBeyondAnyMachine = int64_t{1} << 48;
  if (bytes > kBeyondAnyMachine) fail(Code::kOutOfMemory, "cannot allocate ", bytes, " bytes");
  auto receipt = std::make_shared<Receipt>();
  receipt->budget = shared_from_this();
  receipt->bytes = bytes;
  const int64_t used = used_ += bytes;
  if (limit_ > 0 && used > limit_) {
    fail(Code::kOutOfMemory, bytes, " more bytes would pass the memory_limit of ", limit_, ", of which ", used - bytes,
         " are in use");
  }
  receipt->memory = allocate();
  for (int64_t peak = peak_; used > peak && !peak_.compare_exchange_weak(peak, used);) {
  }
  return {receipt, receipt->memory.get()};
}

}  // namespace omnifer
