// A folder of a test's own.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <random>
#include <string>

#include "base/platform.h"
#include "base/text.h"
#include "cuda/loader/files.h"

namespace omnifer::cuda {

class Scratch {
 public:
  Scratch() { std::filesystem::create_directories(to_path(root)); }
  Scratch(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(to_path(root)); }

  std::string folder(const std::string& name) const {
    const std::filesystem::path path = (to_path(root) / to_path(name)).make_preferred();
    std::filesystem::create_directories(path);
    return from_path(path);
  }

  const std::string root = path_in(real_path(testing::TempDir()), cat("omnifer-test-", std::random_device()()));
};

}  // namespace omnifer::cuda
