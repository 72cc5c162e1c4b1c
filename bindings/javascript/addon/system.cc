// Finding the functions of libomnifer and of Node-API.
#include "system.h"

#include <mutex>
#include <stdexcept>

#ifdef _WIN32
#include <windows.h>

#include <filesystem>
#include <system_error>
#else
#include <dlfcn.h>
#endif

namespace addon {
namespace {

#ifdef _WIN32
void* program() { return GetModuleHandleW(nullptr); }

void* open_library(const std::string& name, const std::string& path) {
  HMODULE library = nullptr;
  if (GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_PIN, name.c_str(), &library) != 0) return library;
  const std::filesystem::path wide = std::u8string(path.begin(), path.end());
  library = LoadLibraryExW(wide.c_str(), nullptr, LOAD_WITH_ALTERED_SEARCH_PATH);
  if (library == nullptr) throw std::runtime_error(std::system_category().message(static_cast<int>(GetLastError())));
  return library;
}

void* symbol(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}
#else
void* program() { return RTLD_DEFAULT; }

void* open_library(const std::string& name, const std::string& path) {
  void* library = dlopen(name.c_str(), RTLD_NOW | RTLD_NOLOAD);
  if (library == nullptr) library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw std::runtime_error(dlerror());  // NOLINT(concurrency-mt-unsafe): it is the thread's own
  return library;
}

void* symbol(void* library, const char* name) { return dlsym(library, name); }
#endif

template <class Pointer>
void bind(Pointer& pointer, void* library, const char* name) {
  pointer = reinterpret_cast<Pointer>(symbol(library, name));
}

}  // namespace

void bind_node() {
  [[maybe_unused]] static const bool bound = [] {
#define BIND(name) bind(node.napi_##name, program(), "napi_" #name);
    EACH_NODE_FUNCTION(BIND)
#undef BIND
    return true;
  }();
}

void bind_library(const std::string& name, const std::string& path) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (api.omf_abi_version != nullptr) return;
  void* library = open_library(name, path);
  Api found{};
#define OMF_FUNCTION(name, blocks, closure) bind(found.name, library, #name);
#include "raw.g.inc"
#undef OMF_FUNCTION
  if (found.omf_abi_version == nullptr || found.omf_version == nullptr || found.omf_library_path == nullptr) {
    throw std::runtime_error("it is not Omnifer's");
  }
  api = found;
}

}  // namespace addon
