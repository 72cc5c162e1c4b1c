// What the doctor has to say, and its two forms.
#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "cuda/loader/cures.h"

namespace omnifer::cuda {

struct Trial {
  enum class Outcome : uint8_t { kPassed, kFailed, kSkipped };

  Library library = Library::kNvrtc;
  Outcome outcome = Outcome::kSkipped;
  std::string detail;  // why it failed or was skipped
};

struct GpuReport {
  Gpu gpu;
  bool usable = false;
  std::vector<Trial> trials;
};

struct Report {
  bool ok = true;
  Choice choice;
  std::vector<GpuReport> gpus;
  std::vector<Problem> problems;
  std::string config_file;
  std::string cache_folder;
};

// "kernel", "product" or "convolution"
const char* trial_name(Library library);

std::string as_text(const Report& report);
Json as_json(const Report& report);

// What omf_devices gives: the CPU and `gpus`, the driver, and the libraries that were chosen.
Json devices_as_json(const Choice& choice, const std::vector<Gpu>& gpus);

}  // namespace omnifer::cuda
