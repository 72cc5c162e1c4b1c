// What the loader needs of the operating system beyond base/platform.h.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cuda/loader/findings.h"

namespace omnifer::cuda {

#ifdef _WIN32
constexpr bool kWindows = true;
#else
constexpr bool kWindows = false;
#endif
constexpr char kPathSeparator = kWindows ? ';' : ':';

Machine this_machine();

// What to try to open as the driver, in order. `named` are the folders that the user named.
std::vector<std::string> driver_files(const std::vector<std::string>& named);

// Where toolkits and cuDNN are installed, newest first, and where the system looks for libraries.
std::vector<std::string> install_folders();
std::vector<std::string> system_library_folders();

// Why a file is no shared library for this machine, or "". Loading one that is cut short would crash the process.
std::string file_defect(const std::string& path);

void close_library(void* library);
struct LibraryCloser {
  void operator()(void* library) const { close_library(library); }
};
using BorrowedLibrary = std::unique_ptr<void, LibraryCloser>;

// Opens a library for a question or two, such that nothing later links against it, even if it cannot be unloaded.
BorrowedLibrary open_apart(const std::string& path);

// Whether `library`, if it opens `path` by its file name alone, is sure to get that very file.
bool finds_by_name(void* library, const std::string& path);

// Lets libraries open the files of `folder` by name, on a system that has a way.
void offer_folder(const std::string& folder);

void call_in_forked_child(void (*function)());

// Calls `function` before any library is torn down at exit, and when the calling thread ends.
void call_before_exit(void (*function)());

}  // namespace omnifer::cuda
