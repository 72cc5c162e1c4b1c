// system.h for Linux: servers, WSL and Jetson. On macOS, which has no CUDA, it finds nothing.
#ifndef _WIN32
#include <dlfcn.h>
#include <pthread.h>

#include <cstdlib>
#include <cstring>
#include <fstream>

#include "base/error.h"
#include "base/platform.h"
#include "cuda/loader/files.h"
#include "cuda/loader/system.h"

#ifdef __linux__
#include <elf.h>
#endif

namespace omnifer::cuda {
namespace {

#ifdef __aarch64__
constexpr const char* kMultiarchFolder = "/usr/lib/aarch64-linux-gnu";
#else
constexpr const char* kMultiarchFolder = "/usr/lib/x86_64-linux-gnu";
#endif

bool exists(const char* path) {
  std::error_code error;
  return std::filesystem::exists(path, error);
}

bool has_nvidia_card() {
  for (const std::string& device : matching_folders("/sys/bus/pci/devices", "*")) {
    const bool nvidia = read_file(device + "/vendor").value_or("").starts_with("0x10de");
    if (nvidia && read_file(device + "/class").value_or("").starts_with("0x03")) return true;  // a display controller
  }
  return false;
}

}  // namespace

Machine this_machine() {
  Machine machine;
  if (exists("/dev/dxg")) machine.kind = Machine::Kind::kWsl;
  if (exists("/etc/nv_tegra_release")) machine.kind = Machine::Kind::kJetson;
  machine.in_container = exists("/.dockerenv") || exists("/run/.containerenv");
  machine.has_gpu = machine.kind == Machine::Kind::kJetson || exists("/dev/nvidia0") || has_nvidia_card();
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");  // NOLINT(concurrency-mt-unsafe)
  machine.gpus_hidden = visible != nullptr && (visible[0] == '\0' || visible[0] == '-');
  return machine;
}

std::vector<std::string> driver_files(const std::vector<std::string>& named) {
  constexpr const char* kName = "libcuda.so.1";
  std::vector<std::string> files;
  const auto look_in = [&](const std::vector<std::string>& folders) {
    for (const std::string& folder : folders) {
      if (is_file(path_in(folder, kName))) files.push_back(path_in(folder, kName));
    }
  };
  // A process can have only one driver.
  for (const std::string& path : loaded_libraries()) {
    if (file_name_of(path).starts_with("libcuda.so")) files.push_back(path);
  }
  look_in(named);
  // By name, as every other CUDA library in the process will ask for it.
  files.emplace_back(kName);
  look_in({"/usr/lib/wsl/lib", "/usr/lib/aarch64-linux-gnu/nvidia", "/usr/lib/aarch64-linux-gnu/tegra",
           "/usr/local/nvidia/lib64", "/run/opengl-driver/lib", kMultiarchFolder, "/usr/lib64"});
  return files;
}

std::vector<std::string> install_folders() {
  std::vector<std::string> folders;
  for (const char* pattern : {"usr/local/cuda", "usr/local/cuda-*", "opt/cuda"}) {
    for (std::string& folder : matching_folders("/", pattern)) folders.push_back(std::move(folder));
  }
  return folders;
}

std::vector<std::string> system_library_folders() {
  std::vector<std::string> folders = split(environment("LD_LIBRARY_PATH"), ':');
  for (const std::string& name : names_in("/etc/ld.so.conf.d")) {
    for (std::string& line : split(read_file("/etc/ld.so.conf.d/" + name).value_or(""), '\n')) {
      folders.push_back(std::move(line));
    }
  }
  folders.insert(folders.end(), {kMultiarchFolder, "/usr/lib64", "/usr/lib", "/usr/local/lib"});
  return folders;
}

std::string file_defect([[maybe_unused]] const std::string& path) {
#ifdef __linux__
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  if (!file) return "cannot be read";
  const auto size = static_cast<uint64_t>(file.tellg());
  Elf64_Ehdr header{};
  file.seekg(0).read(reinterpret_cast<char*>(&header), sizeof header);
  if (!file || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return "is not a library for Linux";
#ifdef __aarch64__
  if (header.e_machine != EM_AARCH64) return "is built for another processor";
#else
  if (header.e_machine != EM_X86_64) return "is built for another processor";
#endif
  file.seekg(static_cast<std::streamoff>(header.e_phoff));
  for (int i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    file.read(reinterpret_cast<char*>(&segment), sizeof segment);
    if (!file || segment.p_offset > size || segment.p_filesz > size - segment.p_offset) return "is cut short";
  }
#endif
  return "";
}

void close_library(void* library) { dlclose(library); }

BorrowedLibrary open_apart(const std::string& path) {
#ifdef __GLIBC__
  // glibc has room for about ten namespaces. After that, and for the reason of a failure, the plain way must do.
  if (void* library = dlmopen(LM_ID_NEWLM, path.c_str(), RTLD_LAZY | RTLD_LOCAL)) return BorrowedLibrary(library);
#endif
  return BorrowedLibrary(open_library(path));
}

bool finds_by_name([[maybe_unused]] void* library, [[maybe_unused]] const std::string& path) {
#ifdef __GLIBC__
  Dl_serinfo sizes{};
  if (dlinfo(library, RTLD_DI_SERINFOSIZE, &sizes) != 0) return false;
  std::vector<Dl_serinfo> storage(sizes.dls_size / sizeof sizes + 1, sizes);
  if (dlinfo(library, RTLD_DI_SERINFO, storage.data()) != 0) return false;
  const Dl_serpath* folders = storage.data()->dls_serpath;
  for (unsigned i = 0; i < sizes.dls_cnt; ++i) {
    const std::string folder = folders[i].dls_name;
    // The list ends with the default folders, and leaves out ld.so.cache, which comes before them.
    if (folder.starts_with("/lib") || folder == kMultiarchFolder || folder == "/usr/lib64" || folder == "/usr/lib")
      break;
    const std::string found = path_in(folder, file_name_of(path));
    if (is_file(found)) return real_path(found) == real_path(path);
  }
#endif
  return false;
}

void offer_folder(const std::string& /*folder*/) {}

void call_in_forked_child(void (*function)()) { pthread_atfork(nullptr, nullptr, function); }

void call_before_exit(void (*function)()) {
  struct Call {
    void (*function)();
    ~Call() { function(); }
  };
  // exit() destroys its own thread's objects first. The static one is for an exit from another thread.
  thread_local const Call kFromThisThread{function};
  static const Call kFromAnyThread{function};
}

}  // namespace omnifer::cuda
#endif
