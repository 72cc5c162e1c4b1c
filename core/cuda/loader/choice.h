// Chooses one consistent set of libraries: a pure function of what was found.
#pragma once

#include <functional>

#include "cuda/loader/findings.h"

namespace omnifer::cuda {

struct LibraryChoice : Findings {
  int cuda_major = 0;                         // 0 if nothing was chosen
  std::array<int, 3> indices = {-1, -1, -1};  // of the chosen candidates, by Library
  bool covers_cudnn = false;                  // whether cuDNN was looked at

  // Null if no copy will do.
  const FoundLibrary* chosen(Library library) const;
  // Whether the chosen copy has code for the GPU.
  bool has_for(Library library, const Gpu& gpu) const;
  // Whether the driver can run compiled kernels on it.
  bool can_run(const Gpu& gpu) const;
  // Whether they can be compiled here too.
  bool can_use(const Gpu& gpu) const;
  std::vector<Gpu> usable_gpus() const;
  // Whether the machine has a GPU that the user has not hidden, working or not.
  bool gpu_present() const;
};

// Fills in what only a look inside a candidate tells. That is slow, so the choice asks only for what it needs.
using Examine = std::function<void(FoundLibrary&)>;

// Without `with_cudnn`, cuDNN is looked at only where it decides between two majors.
LibraryChoice choose(Findings findings, const Examine& examine, bool with_cudnn);

// Whether the libraries of this CUDA major can run on the driver, or there is no driver to ask.
bool driver_supports(const DriverFacts& driver, int cuda_major);

// Whether an examined candidate has code for the GPU.
bool serves(const FoundLibrary& candidate, const Gpu& gpu);

// "NVIDIA H100 (sm_90)"
void append(std::string& text, const Gpu& gpu);

// "driver 550.54.15 supports only CUDA 12.4"
std::string driver_limit(const DriverFacts& driver);

}  // namespace omnifer::cuda
