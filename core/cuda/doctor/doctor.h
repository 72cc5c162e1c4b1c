// Reports on the GPUs and the CUDA libraries, as the C API gives them.
#pragma once

#include <string>
#include <string_view>

namespace omnifer::cuda {

// {"devices": [{"device", "name", ...}], "driver", "libraries"}: only what works. Creates no context.
std::string devices_json();

// What was found, what was turned down and why, the cures for a user of `language`, and the outcome of a trial on each
// GPU. "ok" is false only if a GPU is present but cannot be used, and "text" is the whole report for people to read.
std::string doctor_json(std::string_view language);

}  // namespace omnifer::cuda
