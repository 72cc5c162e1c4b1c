// The folders that the user names, in OMNIFER_CUDA_PATH and in the config file.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace omnifer::cuda {

// Where the config file is or would be; "" for a user with no home.
std::string config_path();

// Each throws Code::kInvalidArgument, naming the variable or the line, for anything but folders that exist.
std::vector<std::string> folders_of_variable();
std::vector<std::string> folders_of_config_file();
std::vector<std::string> parse_config(std::string_view bytes, const std::string& path);

}  // namespace omnifer::cuda
