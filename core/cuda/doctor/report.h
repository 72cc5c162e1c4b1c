// What the doctor has to say, and its two forms.
#pragma once

#include <string>
#include <vector>

#include "cuda/loader/cures.h"
#include "runtime/device_kind.h"

namespace omnifer::cuda {

struct Trial {
  enum class Outcome : uint8_t { kPassed, kFailed, kSkipped };

  Library library = Library::kNvrtc;
  Outcome outcome = Outcome::kSkipped;
  std::string detail;  // why it failed or was skipped
};

struct GpuReport {
  Gpu gpu;
  bool usable = false;         // for any model
  bool runs_compiled = false;  // for one that has a compiled file
  std::vector<Trial> trials;
};

struct Report {
  bool ok = true;
  LibraryChoice choice;
  std::vector<GpuReport> gpus;
  std::vector<Problem> problems;
  std::optional<Problem> optional_libraries;
  std::string config_file;
  std::string cache_folder;
};

// "kernel", "product" or "convolution"
const char* trial_name(Library library);

std::string as_text(const Report& report);
std::vector<Json::Member> as_json(const Report& report);

// The GPUs that can be used, the driver, and the libraries that were chosen.
void add_to_list(const LibraryChoice& choice, DeviceList& list);

}  // namespace omnifer::cuda
