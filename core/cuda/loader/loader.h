// The GPUs of this machine, and the search for the libraries that drive them. Every function is thread-safe.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"

namespace omnifer::cuda {

enum class Library : uint8_t { kNvrtc, kCublasLt, kCudnn };

// cuBLASLt or cuDNN could not be loaded, or one of its calls failed. Omnifer's own kernels can do the work instead.
class LibraryFailure : public Error {
 public:
  using Error::Error;
};

struct Gpu {
  int ordinal = 0;  // the driver's, so the N of "cuda:N"
  std::string name;
  int capability = 0;  // 90 for compute capability 9.0
  int64_t memory_bytes = 0;
};

// The GPUs that can run any model: the driver works and the chosen NVRTC knows them. Creates no context and never
// throws for want of CUDA.
std::vector<Gpu> gpus();

// Throws Code::kDevice with the cause and the cure if the driver cannot run that GPU. Looks for no other library.
Gpu require_gpu(int ordinal);

// The newest CUDA that the driver supports: 12040 is 12.4.
int driver_cuda_version();

// For device "auto": the first GPU on which `start` does not fail, as it does on one that another process holds. Warns
// once where there is a GPU but none can be used.
std::optional<int> automatic_gpu(const std::function<void(int ordinal)>& start);

// Whether this process was forked from one that had started CUDA, which leaves CUDA unusable. Cheap.
bool in_forked_child();

// Another folder to search. It counts for each library that has not been loaded yet.
void add_search_path(const std::string& folder);

// Whether a copy with code for the GPU was chosen, without loading it.
bool has_library_for(Library library, const Gpu& gpu);

// Tells builds apart, for cache keys, without loading the library: its version and its file's size. Throws as its
// accessor does if none was chosen.
std::string library_identity(Library library);

// Starts loading on another thread and returns. A failure is left for the library's accessor to throw.
void load_in_background(Library library);

}  // namespace omnifer::cuda
