/* Defines the pointers to libomnifer's functions, and fills them from a copy of the library. */
#ifdef _WIN32
#include <stdio.h>
#include <windows.h>
#else
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): glibc has dladdr only with it */
#include <dlfcn.h>
#endif

#define OMF_API
#include "glue.h"

static const char* missing = "";

#ifdef _WIN32
enum { kLongestPath = 32768, kLongestMessage = 256 };

static void* open_loaded(const char* name) {
  HMODULE library = NULL;
  GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_PIN, name, &library);
  return library;
}

static void* open_file(const char* path) {
  static WCHAR wide[kLongestPath];
  if (!MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, kLongestPath)) return NULL;
  return LoadLibraryExW(wide, NULL, LOAD_WITH_ALTERED_SEARCH_PATH);
}

static void* symbol(void* library, const char* name) { return (void*)GetProcAddress(library, name); }

static const char* last_failure(void) {
  static char text[4 * kLongestMessage];
  const DWORD code = GetLastError();
  WCHAR wide[kLongestMessage];
  const DWORD flags = FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
  if (!FormatMessageW(flags, NULL, code, 0, wide, kLongestMessage, NULL) ||
      !WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, sizeof text, NULL, NULL)) {
    snprintf(text, sizeof text, "error %lu", code);
  }
  return text;
}

void glue_stay_loaded(void) {
  HMODULE self;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, (LPCWSTR)&missing, &self);
}
#else
static void* open_loaded(const char* name) { return dlopen(name, RTLD_NOW | RTLD_NOLOAD); }

static void* open_file(const char* path) { return dlopen(path, RTLD_NOW | RTLD_LOCAL); }

static void* symbol(void* library, const char* name) { return dlsym(library, name); }

static const char* last_failure(void) {
  const char* reason = dlerror();
  return reason ? reason : "it is not loaded";
}

/* The handle is never closed. */
void glue_stay_loaded(void) {
  Dl_info self;
  if (dladdr((const void*)&missing, &self)) open_loaded(self.dli_fname);
}
#endif

static void* find(void* library, const char* name) {
  void* function = symbol(library, name);
  if (!function && !*missing) missing = name;
  return function;
}

static const char* bind_library(void* library) {
  if (!library) return last_failure();
  /* Every release has these, which tell of a library that is too old. */
  if (!symbol(library, "omf_abi_version") || !symbol(library, "omf_version") || !symbol(library, "omf_library_path")) {
    return "it is not Omnifer's";
  }
#define BIND(name) name##_pointer = find(library, #name);
  OMF_EACH_FUNCTION(BIND)
  return "";
}

const char* glue_bind_loaded(const char* name) { return bind_library(open_loaded(name)); }

const char* glue_bind_file(const char* path) { return bind_library(open_file(path)); }

const char* glue_missing_function(void) { return missing; }
