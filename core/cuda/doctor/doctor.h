// Reports on the GPUs and the CUDA libraries, as the C API gives them.
#pragma once

#include <string_view>
#include <vector>

#include "runtime/device_kind.h"

namespace omnifer::cuda {

// Adds the GPUs that work, the "driver" and the "libraries". Creates no context.
void list_gpus(DeviceList& list);

// What was found, what was turned down and why, the cures for a user of `language`, and the outcome of a trial on each
// GPU. "ok" is false only if a GPU is present but cannot run every model, and "text" is the whole report for people to
// read.
std::vector<Json::Member> doctor_report(std::string_view language);

}  // namespace omnifer::cuda
