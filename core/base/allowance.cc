// A session's memory_limit, as it bounds what the session's budget cannot count.
#include "base/allowance.h"

#include <string>
#include <utility>

#include "base/error.h"
#include "base/sizes.h"

namespace omnifer {
namespace {

constexpr int64_t kTensorBytes = 256;  // about what its record, shape, strides and owner take

thread_local Allowance* current = nullptr;

}  // namespace

Allowance::Allowance(int64_t limit) : limit_(limit), outer_(std::exchange(current, this)) {}

Allowance::~Allowance() { current = outer_; }

bool Allowance::covers(int64_t bytes) { return current == nullptr || current->limit_ == 0 || bytes <= current->limit_; }

void Allowance::require(int64_t bytes) {
  if (covers(bytes)) return;
  fail(Code::kOutOfMemory, bytes, " bytes on the host would pass the memory_limit of ", current->limit_);
}

void Allowance::require_strings(int64_t count, int64_t characters) {
  require(checked_add(checked_mul(count, sizeof(std::string) + sizeof(std::string*)), characters));
}

void Allowance::require_tensors(int64_t count) { require(checked_mul(count, kTensorBytes)); }

void Allowance::spend_text(int64_t characters) {
  if (current != nullptr) require(current->text_ += characters);
}

}  // namespace omnifer
