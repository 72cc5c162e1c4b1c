// system.h for Windows.
#ifdef _WIN32
#include <windows.h>
// After windows.h, which it needs.
#include <cfgmgr32.h>

#include "base/platform.h"
#include "cuda/loader/files.h"
#include "cuda/loader/system.h"

namespace omnifer::cuda {
namespace {

std::string system_folder() {
  std::wstring folder(MAX_PATH, L'\0');
  folder.resize(GetSystemDirectoryW(folder.data(), MAX_PATH));
  return from_path(folder);
}

// The configuration manager is opened by hand, so that the library need not link it.
bool has_nvidia_card() {
  const BorrowedLibrary manager(LoadLibraryExW(L"cfgmgr32.dll", nullptr, LOAD_LIBRARY_SEARCH_SYSTEM32));
  if (!manager) return false;
  const auto measure = reinterpret_cast<decltype(&CM_Get_Device_ID_List_SizeW)>(
      find_symbol(manager.get(), "CM_Get_Device_ID_List_SizeW"));
  const auto list =
      reinterpret_cast<decltype(&CM_Get_Device_ID_ListW)>(find_symbol(manager.get(), "CM_Get_Device_ID_ListW"));
  constexpr ULONG kFilter = CM_GETIDLIST_FILTER_ENUMERATOR | CM_GETIDLIST_FILTER_PRESENT;
  ULONG size = 0;
  if (measure == nullptr || list == nullptr || measure(&size, L"PCI", kFilter) != CR_SUCCESS) return false;
  std::wstring devices(size, L'\0');
  return list(L"PCI", devices.data(), size, kFilter) == CR_SUCCESS && devices.find(L"VEN_10DE") != std::wstring::npos;
}

}  // namespace

Machine this_machine() {
  return {.kind = Machine::Kind::kWindows,
          .has_gpu = has_nvidia_card(),
          .gpus_hidden = environment("CUDA_VISIBLE_DEVICES").starts_with('-')};
}

std::vector<std::string> driver_files(const std::vector<std::string>& /*named*/) {
  const std::string path = path_in(system_folder(), "nvcuda.dll");
  if (!is_file(path)) return {};
  return {path};
}

std::vector<std::string> install_folders() {
  std::vector<std::string> folders;
  for (const char* pattern : {"NVIDIA GPU Computing Toolkit/CUDA/v*", "NVIDIA/CUDNN/v*"}) {
    for (std::string& folder : matching_folders(environment("ProgramFiles"), pattern)) {
      folders.push_back(std::move(folder));
    }
  }
  return folders;
}

std::vector<std::string> system_library_folders() { return split(environment("PATH"), ';'); }

// Windows checks an image as it maps it, so a damaged one fails to load, with a reason.
std::string file_defect(const std::string& /*path*/) { return ""; }

void close_library(void* library) { FreeLibrary(static_cast<HMODULE>(library)); }

BorrowedLibrary open_apart(const std::string& path) { return BorrowedLibrary(open_library(path)); }

bool finds_by_name(void* /*library*/, const std::string& /*path*/) { return false; }

void offer_folder(const std::string& folder) { AddDllDirectory(to_path(folder).make_preferred().c_str()); }

void call_in_forked_child(void (* /*function*/)()) {}

// Windows stops all other threads before it tears down a library.
void call_before_exit(void (* /*function*/)()) {}

}  // namespace omnifer::cuda
#endif
