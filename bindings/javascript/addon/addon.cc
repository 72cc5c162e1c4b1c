// The Node-API addon: omnifer.h's functions, and two that bring a tensor's memory to JavaScript.
#include <algorithm>
#include <exception>

#include "arguments.h"

namespace addon {
namespace {

// Under this, a copy costs less than a finalizer does.
constexpr size_t kLeastSharedBytes = size_t{1} << 14;

struct Function {
  const char* name;
  bool blocks;
  Job (*read)(const Arguments& given);
};

constexpr Function kFunctions[] = {
#define OMF_FUNCTION(name, blocks, closure) \
  {#name, blocks, []([[maybe_unused]] const Arguments& given) -> Job { return closure; }},
#include "raw.g.inc"
#undef OMF_FUNCTION
};

Job job_of(const Arguments& given) { return static_cast<const Function*>(given.data)->read(given); }
napi_value call_now(const Arguments& given) { return Environment::of(given.env).run_now(job_of(given)); }
napi_value call_later(const Arguments& given) { return Environment::of(given.env).run_later(job_of(given)); }

napi_value copy_of(napi_env env, const void* start, size_t size) {
  napi_value buffer = nullptr;
  void* to = nullptr;
  check(node.napi_create_arraybuffer(env, size, &to, &buffer));
  std::copy_n(static_cast<const char*>(start), size, static_cast<char*>(to));
  return buffer;
}

// read(address, size) is a copy of those bytes, as an ArrayBuffer.
napi_value read(const Arguments& given) { return copy_of(given.env, given.address<void*>(0), given.number<size_t>(1)); }

// elements(tensor) is an ArrayBuffer that keeps a host tensor's memory alive.
napi_value elements(const Arguments& given) {
  const auto* tensor = given.handle<const omf_value*>(0);
  const size_t size = api.omf_tensor_byte_size(tensor);
  void* start = api.omf_tensor_data(tensor);
  omf_value* share = nullptr;
  if (size >= kLeastSharedBytes) api.omf_error_release(api.omf_value_share(tensor, &share));
  if (share != nullptr) {
    const auto release = [](napi_env /*env*/, void* /*start*/, void* value) {
      api.omf_value_release(static_cast<omf_value*>(value));
    };
    napi_value buffer = nullptr;
    const napi_status status = node.napi_create_external_arraybuffer(given.env, start, size, release, share, &buffer);
    if (status != napi_no_external_buffers_allowed) {  // as they are not in Electron
      check(status);
      return buffer;
    }
    api.omf_value_release(share);
  }
  return copy_of(given.env, start, size);
}

template <napi_value (*kBody)(const Arguments&)>
napi_value guarded(napi_env env, napi_callback_info info) {
  try {
    return kBody(Arguments(env, info));
  } catch (const std::exception& error) {
    node.napi_throw_error(env, nullptr, error.what());
    return nullptr;
  }
}

void add_function(napi_env env, napi_value object, const char* name, napi_callback body, const void* data = nullptr) {
  napi_value function = nullptr;
  check(node.napi_create_function(env, name, NAPI_AUTO_LENGTH, body, const_cast<void*>(data), &function));
  check(node.napi_set_named_property(env, object, name, function));
}

napi_value add_object(napi_env env, napi_value parent, const char* name) {
  napi_value object = nullptr;
  check(node.napi_create_object(env, &object));
  check(node.napi_set_named_property(env, parent, name, object));
  return object;
}

// load(name, path, makeError) is {raw, later, read, elements}. It is called once.
napi_value load(const Arguments& given) {
  bind_library(given.text(0), given.text(1));
  Environment::create(given.env, given[2]);
  napi_value library = nullptr;
  check(node.napi_create_object(given.env, &library));
  napi_value raw = add_object(given.env, library, "raw");
  napi_value later = add_object(given.env, library, "later");
  for (const Function& function : kFunctions) {
    add_function(given.env, raw, function.name, guarded<call_now>, &function);
    if (function.blocks) add_function(given.env, later, function.name, guarded<call_later>, &function);
  }
  add_function(given.env, library, "read", guarded<read>);
  add_function(given.env, library, "elements", guarded<elements>);
  return library;
}

}  // namespace
}  // namespace addon

NAPI_MODULE_INIT() {
  addon::bind_node();
  try {
    addon::add_function(env, exports, "load", addon::guarded<addon::load>);
  } catch (const std::exception& error) {
    addon::node.napi_throw_error(env, nullptr, error.what());
  }
  return exports;
}
