// platform.h for Linux and macOS.
#ifndef _WIN32
#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "base/error.h"
#include "base/platform.h"

#ifdef __APPLE__
#include <mach-o/dyld.h>
#else
#include <link.h>
#endif

namespace omnifer {
namespace {

std::string real_path(const char* path) {
  std::error_code error;
  return std::filesystem::canonical(path, error).string();
}

// As the XDG specification has it, a relative value is ignored.
std::string user_folder(const char* variable, const char* in_home) {
  if (const std::string folder = environment(variable); folder.starts_with('/')) return folder + "/omnifer";
  const std::string home = environment("HOME");
  return home.starts_with('/') ? cat(home, '/', in_home, "/omnifer") : "";
}

}  // namespace

void* open_library(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library != nullptr) return library;
  const char* reason = dlerror();  // NOLINT(concurrency-mt-unsafe): its state is the thread's own
  fail(Code::kNotFound, "cannot load ", quote(path), ": ", reason != nullptr ? reason : "no reason given");
}

void* find_symbol(void* library, const char* name) { return dlsym(library, name); }

#ifdef __APPLE__
std::vector<std::string> loaded_libraries() {
  std::vector<std::string> paths;
  for (uint32_t i = 1; i < _dyld_image_count(); ++i) paths.emplace_back(_dyld_get_image_name(i));
  return paths;
}

std::string executable_path() { return real_path(_dyld_get_image_name(0)); }
#else
std::vector<std::string> loaded_libraries() {
  std::vector<std::string> paths;
  const auto note = [](dl_phdr_info* library, size_t /*size*/, void* list) {
    if (library->dlpi_name[0] != '\0') static_cast<std::vector<std::string>*>(list)->emplace_back(library->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(note, &paths);
  return paths;
}

std::string executable_path() { return real_path("/proc/self/exe"); }
#endif

std::string module_path(const void* address) {
  Dl_info found{};
  if (dladdr(address, &found) == 0 || found.dli_fname == nullptr) return "";
  // The executable goes by its argv[0], which need not be a path.
  for (const std::string& library : loaded_libraries()) {
    if (library != found.dli_fname) continue;
    const std::string path = real_path(library.c_str());
    return path.empty() ? library : path;
  }
  return executable_path();
}

std::string own_module_path() { return module_path(reinterpret_cast<const void*>(&real_path)); }

std::string environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): Omnifer never changes the environment
  return value != nullptr ? value : "";
}

std::string cache_folder() {
  const std::string named = environment("OMNIFER_CACHE_DIR");
  return named.empty() ? user_folder("XDG_CACHE_HOME", ".cache") : named;
}

std::string config_folder() { return user_folder("XDG_CONFIG_HOME", ".config"); }

std::string private_temporary_folder() {
  const std::string base = environment("TMPDIR");
  std::string folder = cat(base.starts_with('/') ? base : "/tmp", "/omnifer-", geteuid());
  mkdir(folder.c_str(), S_IRWXU);
  // Another user may have made it first.
  struct stat status{};
  const bool ours = lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
                    (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  return ours ? folder : "";
}

}  // namespace omnifer
#endif
