// What differs between operating systems. Paths and values are UTF-8.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace omnifer {

// Opens a shared library for good, with its symbols kept to itself. What it needs is also looked for in its own folder.
// Throws Code::kNotFound with the system's reason.
void* open_library(const std::string& path);
// Null if the library has no such symbol.
void* find_symbol(void* library, const char* name);
// The files of the shared libraries that this process has loaded, in the order of loading.
std::vector<std::string> loaded_libraries();

// The absolute path of the library or executable that holds `address`, or "".
std::string module_path(const void* address);
// That of the one that holds Omnifer.
std::string own_module_path();
std::string executable_path();

// "" if the variable is not set.
std::string environment(const char* name);
// Omnifer's folders for this user, which may not exist yet; "" for a user with no home. OMNIFER_CACHE_DIR names another
// cache folder.
std::string cache_folder();
std::string config_folder();
// A folder among the temporary files that only this user can write to, made if need be; "" if there can be none.
std::string private_temporary_folder();

// Windows reads a plain std::string path in its ANSI code page, so paths go through these.
inline std::filesystem::path to_path(std::string_view text) { return std::u8string(text.begin(), text.end()); }
inline std::string from_path(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

}  // namespace omnifer
