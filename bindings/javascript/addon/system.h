// The functions of libomnifer and of Node-API, as tables of pointers. The addon is linked to neither, so it can take
// whichever libomnifer the process has, and it loads into any program that has Node-API, whatever that is called.
#pragma once

#define NAPI_VERSION 8
#include <node_api.h>

#include <string>

#include "omnifer.h"

namespace addon {

struct Api {
#define OMF_FUNCTION(name, blocks, closure) decltype(&::name) name;
#include "raw.g.inc"
#undef OMF_FUNCTION
};

// clang-format off
#define EACH_NODE_FUNCTION(DO)                                                                                        \
  DO(add_env_cleanup_hook) DO(call_function) DO(call_threadsafe_function) DO(create_arraybuffer)     \
  DO(create_double) DO(create_external_arraybuffer) DO(create_function) DO(create_object) DO(create_promise)          \
  DO(create_reference) DO(create_string_utf8) DO(create_threadsafe_function) DO(get_array_length) DO(get_cb_info)     \
  DO(get_element) DO(get_instance_data) DO(get_reference_value) DO(get_typedarray_info) DO(get_undefined)             \
  DO(get_value_bigint_uint64) DO(get_value_double) DO(get_value_string_utf8) DO(ref_threadsafe_function)              \
  DO(reject_deferred) DO(resolve_deferred) DO(set_instance_data) DO(set_named_property) DO(throw)                     \
  DO(throw_error) DO(unref_threadsafe_function)
// clang-format on

struct Node {
#define MEMBER(name) decltype(&::napi_##name) napi_##name;
  EACH_NODE_FUNCTION(MEMBER)
#undef MEMBER
};

inline Api api;
inline Node node;

// Fills `node`. Any thread may call it.
void bind_node();
// Fills `api`, from the copy of the library that the process knows as `name`, or else from the file at `path`. If the
// library is too old some pointers stay null, but never omf_abi_version, omf_version or omf_library_path.
void bind_library(const std::string& name, const std::string& path);

}  // namespace addon
