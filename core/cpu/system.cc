// The part of system.h that belongs to the operating system.
#include "cpu/system.h"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <thread>

#include "base/error.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#endif

namespace omnifer::cpu {
namespace {

// "" if there is no such file.
std::string read_small_file(const std::string& path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "r"), close);
  std::string text(4096, '\0');
  text.resize(file ? std::fread(text.data(), 1, text.size(), file.get()) : 0);
  return text;
}

// `text` is "quota period", where no limit is "max" or -1.
int cores_of_quota(const std::string& text) {
  char* rest = nullptr;
  const int64_t quota = std::strtoll(text.c_str(), &rest, 10);
  const int64_t period = std::strtoll(rest, nullptr, 10);
  return quota > 0 && period > 0 ? static_cast<int>(std::clamp<int64_t>(quota / period, 1, 1 << 20)) : 0;
}

}  // namespace

int cgroup_cores(const std::string& membership, const std::string& root) {
  int cores = 0;
  for (size_t start = 0, end = 0; start < membership.size(); start = end + 1) {
    end = std::min(membership.find('\n', start), membership.size());
    // A line is "id:controllers:path". Version 2 names no controller.
    const size_t first = membership.find(':', start);
    const size_t second = first < end ? membership.find(':', first + 1) : end;
    if (second >= end) continue;
    const std::string controllers = membership.substr(first + 1, second - first - 1);
    if (!controllers.empty() && cat(',', controllers, ',').find(",cpu,") == std::string::npos) continue;
    // Every ancestor's limit holds too, and a container sees its own group as the root.
    for (std::string path = membership.substr(second + 1, end - second - 1);; path.resize(path.rfind('/'))) {
      const int limit =
          cores_of_quota(controllers.empty() ? read_small_file(cat(root, path, "/cpu.max"))
                                             : read_small_file(cat(root, "/cpu", path, "/cpu.cfs_quota_us")) +
                                                   read_small_file(cat(root, "/cpu", path, "/cpu.cfs_period_us")));
      if (limit > 0 && (cores == 0 || limit < cores)) cores = limit;
      if (path.find('/') == std::string::npos) break;
    }
  }
  return cores;
}

int usable_cores() {
  int cores = static_cast<int>(std::thread::hardware_concurrency());
#ifdef __linux__
  cpu_set_t masks[8];
  if (sched_getaffinity(getpid(), sizeof masks, masks) == 0) cores = CPU_COUNT_S(sizeof masks, masks);
  const int quota = cgroup_cores(read_small_file("/proc/self/cgroup"), "/sys/fs/cgroup");
  if (quota > 0) cores = std::min(cores, quota);
#elif defined(_WIN32)
  // The masks cover one group of 64 cores, so they count only where the process has been confined.
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) != 0 && allowed != all)
    cores = std::popcount(allowed);
#endif
  return std::max(cores, 1);
}

void call_in_forked_child([[maybe_unused]] void (*handler)()) {
#ifndef _WIN32
  pthread_atfork(nullptr, nullptr, handler);
#endif
}

void become_worker() {
#ifndef _WIN32
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int wanted : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGPROF}) sigdelset(&blocked, wanted);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
#endif
#ifdef __linux__
  pthread_setname_np(pthread_self(), "omnifer");
#endif
}

Memory allocate_pages(int64_t bytes, [[maybe_unused]] Pages pages) {
#if defined(__linux__) && !defined(__SANITIZE_ADDRESS__)
  constexpr int64_t kHugePage = 2 << 20;
  if (bytes >= kHugePage) {
    // The slack that aligns it is never touched, and a last part under a huge page keeps small ones.
    const int64_t mapped = checked_add(bytes, kHugePage);
    void* block = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) fail(Code::kOutOfMemory, "cannot allocate ", bytes, " bytes of host memory");
    std::byte* start = static_cast<std::byte*>(block) + (-reinterpret_cast<uintptr_t>(block) & (kHugePage - 1));
    if (pages == Pages::kHuge) madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
    return {start, [block, mapped](std::byte*) { munmap(block, mapped); }};
  }
#endif
  return allocate_host(bytes);
}

}  // namespace omnifer::cpu
