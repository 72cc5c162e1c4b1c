// CUDA C++ to cubins, through NVRTC and the disk cache. Needs no GPU and no driver. Thread-safe.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace omnifer::cuda {

struct KernelHeader {
  std::string name;  // as the source includes it
  std::string text;
};

struct KernelSource {
  std::string name;  // for messages
  std::string text;
  std::vector<KernelHeader> headers;
  std::vector<std::string> options;  // NVRTC's, such as "--std=c++17" or "-DTILE=64", without the architecture
};

// The cubin for an architecture such as "sm_90a", or the PTX for one such as "compute_90". One that is in the cache
// does not load NVRTC. Source that does not compile is Code::kInternal, with NVRTC's log.
std::string compile(const KernelSource& source, std::string_view architecture);

// The same, if the cache has it.
std::optional<std::string> cached_code(const KernelSource& source, std::string_view architecture);

// The same, but past the cache.
std::string compile_afresh(const KernelSource& source, std::string_view architecture);

// The cubins in the order of the sources, compiled on several threads at once.
std::vector<std::string> compile_all(const std::vector<KernelSource>& sources, std::string_view architecture);

// The compute capabilities that NVRTC knows, rising: 75, 80, 86 and so on.
std::vector<int> known_architectures();

}  // namespace omnifer::cuda
