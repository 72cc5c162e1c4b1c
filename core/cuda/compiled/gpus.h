// The GPUs that can be compiled for where they are absent.
#pragma once

#include <string_view>
#include <vector>

#include "cuda/compiled/file.h"

namespace omnifer::cuda {

// The compute capabilities in a list such as "sm_80,sm_90", rising.
std::vector<int> parse_gpus(std::string_view list);

// With no functions yet: machine code for each capability, and PTX for the later GPUs that are not among them.
std::vector<Section> sections_for(const std::vector<int>& capabilities);

}  // namespace omnifer::cuda
