// The C API: a session's options.
#include <algorithm>
#include <cstring>

#include "session_handles.h"
#include "transfer.h"

using namespace omnifer;
using namespace omnifer::capi;

namespace {

SessionOptions& settings_of(omf_options* options) { return required(options, "options")->session; }

onnx::Amendments& amendments_of(omf_options* options) { return required(options, "options")->amendments; }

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
    const auto found = std::find(kPrecisionNames.begin(), kPrecisionNames.end(), required(precision, "precision"));
    if (found == kPrecisionNames.end()) {
      fail(Code::kInvalidArgument, "unknown precision ", quote(precision),
           R"(: expected "model", "strict", "fp16", "bf16" or "fp8")");
    }
    settings_of(options).kernels.precision = static_cast<Precision>(found - kPrecisionNames.begin());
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

omf_error* omf_options_set_seed(omf_options* options, uint64_t seed) {
  return guarded([&] { settings_of(options).seed = seed; });
}

omf_error* omf_options_fix_size(omf_options* options, const char* name, int64_t value) {
  return guarded([&] {
    if (*required(name, "name") == '\0') fail(Code::kInvalidArgument, "a size to fix needs a name");
    if (value < 0) fail(Code::kInvalidArgument, "the size ", quote(name), " must be 0 or more, not ", value);
    amendments_of(options).sizes[name] = value;
  });
}

omf_error* omf_options_set_weight(omf_options* options, const char* name, const omf_value* value, int is_optional) {
  return guarded([&] {
    const Tensor copy = to_engine(copy_to(tensor_of(value), kHost), kHost).tensor;
    amendments_of(options).weights[required(name, "name")] = {Constant::of(copy), is_optional != 0};
  });
}

omf_error* omf_options_set_external_data(omf_options* options, const char* location, const void* bytes, size_t size) {
  return guarded([&] {
    const Memory copy = allocate_host(static_cast<int64_t>(std::min<uint64_t>(size, INT64_MAX)));
    if (size > 0) std::memcpy(copy.get(), required(bytes, "bytes"), size);
    amendments_of(options).external_data[required(location, "location")] = onnx::source_over({copy.get(), size}, copy);
  });
}

omf_error* omf_options_set_external_folder(omf_options* options, const char* path) {
  return guarded([&] { amendments_of(options).external_folder = required(path, "path"); });
}

omf_error* omf_options_set_compiled_file(omf_options* options, const char* path) {
  return guarded([&] { required(options, "options")->compiled = {.path = required(path, "path"), .is_named = true}; });
}

omf_error* omf_options_set_compiled_bytes(omf_options* options, const void* bytes, size_t size) {
  return guarded([&] {
    const char* first = size > 0 ? static_cast<const char*>(required(bytes, "bytes")) : "";
    required(options, "options")->compiled = {.bytes = std::make_shared<const std::string>(first, size)};
  });
}

omf_error* omf_options_set_example(omf_options* options, size_t index, const char* name, const omf_value* value) {
  return guarded([&] {
    const Datum& datum = required(value, "value")->datum;
    required(options, "options")->examples[index][required(name, "name")] = datum;
  });
}

void omf_options_release(omf_options* options) { destroy(options); }
