// The compiled file: a model's functions for some GPUs, and its bytes.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "cuda/compiled/choices.h"
#include "cuda/runtime/target.h"

namespace omnifer::cuda {

// A file cannot be used. The message is the rest of a sentence whose subject is the file.
class Unfit : public Error {
 public:
  explicit Unfit(std::string reason) : Error(Code::kDevice, std::move(reason)) {}
};

// The functions for one compute capability.
struct Section {
  struct Code {
    uint64_t bytes = 0;
    std::string deflated;
  };

  int capability = 0;
  bool is_ptx = false;                 // it serves later GPUs too
  int cuda_version = 0;                // of the NVRTC that compiled it, as the driver counts
  Target target;                       // what the kernels were chosen for, but for its multiprocessors
  Ints multiprocessors;                // the counts that they were chosen for, falling
  std::map<uint64_t, Code> functions;  // by the hash of each one's identity

  std::string architecture() const { return is_ptx ? cat("compute_", capability) : target.architecture(); }
  bool has(std::string_view identity) const { return functions.contains(hash_text(identity)); }
  void add(std::string_view identity, std::string_view code);
  // Of one that it has.
  std::string code_of(std::string_view identity) const;
};

struct CompiledFile {
  std::vector<uint64_t> models;  // the fingerprints of what it serves
  std::string settings;
  std::vector<Section> sections;
  std::string tuned_gpu;  // by name
  Choices::Table choices;

  std::string encode(std::string_view release) const;
  static bool starts_like_one(const std::string& path);
  // Throws Unfit if it is damaged, or if another release or a build with other kernels wrote it.
  static CompiledFile decode(std::string_view bytes, std::string_view release);
};

}  // namespace omnifer::cuda
