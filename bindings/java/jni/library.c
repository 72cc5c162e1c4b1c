/* Defines the pointers to libomnifer's functions, and fills them from a copy of the library. */
#include <dlfcn.h>

#define OMF_API
#include "glue.h"

static const char* missing = "";

static void* find(void* library, const char* name) {
  void* function = dlsym(library, name);
  if (!function && !*missing) missing = name;
  return function;
}

static const char* bind_library(void* library) {
  if (!library) {
    const char* reason = dlerror();
    return reason ? reason : "it is not loaded";
  }
  /* Every release has these, which tell of a library that is too old. */
  if (!dlsym(library, "omf_abi_version") || !dlsym(library, "omf_version") || !dlsym(library, "omf_library_path")) {
    return "it is not Omnifer's";
  }
#define BIND(name) name##_pointer = find(library, #name);
  OMF_EACH_FUNCTION(BIND)
  return "";
}

const char* glue_bind_loaded(const char* name) { return bind_library(dlopen(name, RTLD_NOW | RTLD_NOLOAD)); }

const char* glue_bind_file(const char* path) { return bind_library(dlopen(path, RTLD_NOW)); }

const char* glue_missing_function(void) { return missing; }
