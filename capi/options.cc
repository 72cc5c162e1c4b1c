// The C API: a session's options.
#include <algorithm>
#include <array>

#include "session_handles.h"
#include "transfer.h"

using namespace omnifer;
using namespace omnifer::capi;

namespace {

SessionOptions& settings_of(omf_options* options) { return required(options, "options")->session; }

int not_negative(int count, const char* name) {
  if (count < 0) fail(Code::kInvalidArgument, name, " must be 0 or more, not ", count);
  return count;
}

}  // namespace

omf_error* omf_options_create(omf_options** out) {
  return guarded([&] { hand_over(out); });
}

omf_error* omf_options_set_device(omf_options* options, const char* device) {
  return guarded([&] {
    const bool automatic = std::string_view(required(device, "device")) == "auto";
    required(options, "options")->place = automatic ? std::nullopt : std::optional(parse_place(device));
  });
}

omf_error* omf_options_set_precision(omf_options* options, const char* precision) {
  return guarded([&] {
    constexpr std::array<std::string_view, 4> kNames = {"model", "strict", "fp16", "bf16"};  // in Precision's order
    const auto* found = std::find(kNames.begin(), kNames.end(), required(precision, "precision"));
    if (found == kNames.end()) {
      fail(Code::kInvalidArgument, "unknown precision ", quote(precision),
           R"(: expected "model", "strict", "fp16" or "bf16")");
    }
    settings_of(options).kernels.precision = static_cast<Precision>(found - kNames.begin());
  });
}

omf_error* omf_options_set_threads(omf_options* options, int count) {
  return guarded([&] { settings_of(options).kernels.threads = not_negative(count, "threads"); });
}

omf_error* omf_options_set_memory_limit(omf_options* options, uint64_t limit) {
  return guarded(
      [&] { settings_of(options).memory_limit = static_cast<int64_t>(std::min<uint64_t>(limit, INT64_MAX)); });
}

omf_error* omf_options_set_max_concurrent_runs(omf_options* options, int count) {
  return guarded([&] { settings_of(options).max_concurrent_runs = not_negative(count, "max_concurrent_runs"); });
}

omf_error* omf_options_set_optimize(omf_options* options, int enabled) {
  return guarded([&] { settings_of(options).optimize = enabled != 0; });
}

omf_error* omf_options_set_profile(omf_options* options, int enabled) {
  return guarded([&] { settings_of(options).profile = enabled != 0; });
}

void omf_options_release(omf_options* options) { destroy(options); }
