// The C API: the library itself, errors and text.
#include <new>
#include <stdexcept>

#include "base/log.h"
#include "base/platform.h"
#include "handles.h"

using namespace omnifer;
using namespace omnifer::capi;

namespace {

// Shared and never freed, since there may be no memory to make one. The text is short enough to need none either.
omf_error out_of_memory{OMF_OUT_OF_MEMORY, "out of memory"};

}  // namespace

omf_error* capi::current_error() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return omf_error_create(static_cast<omf_code>(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  } catch (const std::length_error&) {
    return &out_of_memory;
  } catch (const std::exception& error) {
    return omf_error_create(OMF_INTERNAL, error.what());
  } catch (...) {
    return omf_error_create(OMF_INTERNAL, "an unknown exception");
  }
}

void capi::rethrow(omf_error* error) {
  if (error == nullptr) return;
  const std::unique_ptr<omf_error, void (*)(omf_error*)> owner(error, omf_error_release);
  raise_error(static_cast<Code>(error->code), error->message);
}

int omf_abi_version(void) { return OMF_ABI_VERSION; }
const char* omf_version(void) { return OMNIFER_VERSION; }

const char* omf_library_path(void) {
  const char* text = "";
  omf_error_release(guarded([&] {
    static const std::string path = own_module_path();
    text = path.c_str();
  }));
  return text;
}

void omf_set_log_level(omf_log_level level) { set_log_level(static_cast<LogLevel>(level)); }

void omf_set_log_callback(omf_log_callback log, void* user_data) {
  if (log == nullptr) return set_log_sink(nullptr);
  set_log_sink([log, user_data](LogLevel level, const char* message) {
    log(user_data, static_cast<omf_log_level>(level), message);
  });
}

const char* omf_dtype_name(omf_dtype dtype) { return name_of(dtype_from_onnx(dtype)); }
int omf_dtype_bits(omf_dtype dtype) { return bits_of(dtype_from_onnx(dtype)); }

omf_error* omf_error_create(omf_code code, const char* message) {
  const bool known = code >= OMF_INVALID_ARGUMENT && code <= OMF_INTERNAL;
  try {
    return std::make_unique<omf_error>(known ? code : OMF_INTERNAL, message != nullptr ? message : "").release();
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  }
}

omf_code omf_error_code(const omf_error* error) { return error != nullptr ? error->code : omf_code{}; }
const char* omf_error_message(const omf_error* error) { return error != nullptr ? error->message.c_str() : ""; }

void omf_error_release(omf_error* error) {
  if (error != &out_of_memory) destroy(error);
}

const char* omf_text_data(const omf_text* text) { return text != nullptr ? text->text.c_str() : ""; }
void omf_text_release(omf_text* text) { destroy(text); }
