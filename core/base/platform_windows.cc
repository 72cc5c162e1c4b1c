// platform.h for Windows.
#ifdef _WIN32
#include <windows.h>
// After windows.h, which it needs.
#include <psapi.h>

#include "base/error.h"
#include "base/platform.h"

namespace omnifer {
namespace {

constexpr DWORD kLongestPath = 32768;

std::string file_of(HMODULE module) {
  std::wstring path(kLongestPath, L'\0');
  path.resize(GetModuleFileNameW(module, path.data(), kLongestPath));
  return from_path(path);
}

std::string describe_error(DWORD code) {
  std::wstring text(1024, L'\0');
  text.resize(FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK,
                             nullptr, code, 0, text.data(), static_cast<DWORD>(text.size()), nullptr));
  return cat(from_path(text), "(error ", code, ')');
}

std::string user_folder(const char* variable, const char* name) {
  const std::string base = environment(variable);
  return base.empty() ? "" : base + name;
}

// As on Linux, the library is never unloaded: its threads, and the callbacks that it has handed out, outlive any user.
[[maybe_unused]] const bool kPinned = [] {
  HMODULE module = nullptr;
  const DWORD flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
  return GetModuleHandleExW(flags, reinterpret_cast<LPCWSTR>(&file_of), &module) != 0;
}();

}  // namespace

void* open_library(const std::string& path) {
  std::error_code error;
  // These flags take only an absolute path with backslashes. They search neither PATH nor the current directory.
  const std::filesystem::path full = std::filesystem::absolute(to_path(path), error).make_preferred();
  HMODULE library =
      LoadLibraryExW(full.c_str(), nullptr, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  if (library != nullptr) return library;
  const std::string reason = describe_error(GetLastError());
  fail(Code::kNotFound, "cannot load ", quote(path), ": ", reason);
}

void* find_symbol(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

std::vector<std::string> loaded_libraries() {
  std::vector<HMODULE> modules;
  DWORD needed = 1024 * sizeof(HMODULE);
  while (needed > modules.size() * sizeof(HMODULE)) {
    modules.resize(needed / sizeof(HMODULE));
    if (K32EnumProcessModules(GetCurrentProcess(), modules.data(), needed, &needed) == 0) return {};
  }
  std::vector<std::string> paths;
  for (size_t i = 1; i < needed / sizeof(HMODULE); ++i) paths.push_back(file_of(modules[i]));
  return paths;
}

std::string module_path(const void* address) {
  HMODULE module = nullptr;
  const DWORD flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
  return GetModuleHandleExW(flags, static_cast<LPCWSTR>(address), &module) != 0 ? file_of(module) : "";
}

std::string own_module_path() { return module_path(reinterpret_cast<const void*>(&file_of)); }
std::string executable_path() { return file_of(nullptr); }

std::string environment(const char* name) {
  std::wstring value(kLongestPath, L'\0');
  const DWORD size = GetEnvironmentVariableW(to_path(name).c_str(), value.data(), kLongestPath);
  value.resize(size < kLongestPath ? size : 0);
  return from_path(value);
}

std::string cache_folder() {
  const std::string named = environment("OMNIFER_CACHE_DIR");
  return named.empty() ? user_folder("LOCALAPPDATA", "\\omnifer") : named;
}

std::string config_folder() { return user_folder("APPDATA", "\\omnifer"); }

// Windows gives each user a temporary folder of their own.
std::string private_temporary_folder() {
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(error) / "omnifer";
  if (!error) std::filesystem::create_directories(folder, error);
  return error ? "" : from_path(folder);
}

}  // namespace omnifer
#endif
