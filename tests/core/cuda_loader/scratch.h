// A folder of a test's own.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <random>
#include <string>

#include "base/text.h"
#include "cuda/loader/files.h"

namespace omnifer::cuda {

class Scratch {
 public:
  Scratch() { std::filesystem::create_directories(root); }
  Scratch(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(root); }

  std::string folder(const std::string& name) const {
    std::filesystem::create_directories(root + '/' + name);
    return root + '/' + name;
  }

  const std::string root = cat(real_path(testing::TempDir()), "/omnifer-test-", std::random_device()());
};

}  // namespace omnifer::cuda
