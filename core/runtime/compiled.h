// What the C API and a device tell each other of compiled files, which hold a model's kernels.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "runtime/device.h"

namespace omnifer {

// The compiled file that a session may have, and what that must have been made for.
struct Precompiled {
  std::shared_ptr<const std::string> bytes;
  std::string path;       // if there are no bytes
  bool is_named = false;  // by the caller, who expects it to be there

  std::string release;
  std::function<uint64_t()> fingerprint;  // of the model, which it reads
  std::string settings;                   // as words for `omnifer compile`, each after a space
  std::string model_path;                 // for messages; empty for a model in memory
};

// A compiled file in the making.
class Compilation {
 public:
  struct Purpose {
    std::string release;
    std::vector<uint64_t> models;  // their fingerprints
    std::string settings;
  };

  virtual ~Compilation() = default;

  // Fails if `write` could not write there, or would replace a file of another kind.
  virtual void check_destination(const std::string& path) const = 0;
  // A device of this machine whose warm-ups the file is to keep, if one is among those that it is for. `wanted` is
  // null for any. It is asked once at most, and before the others.
  virtual Device* present_device(std::optional<Place> wanted) = 0;
  // They make no kernels, but the file gets those of all nodes that they are given to prepare.
  virtual std::vector<Device*> absent_devices() = 0;
  // Returns its part of omf_compile's report.
  virtual std::vector<Json::Member> write(const Purpose& purpose, const std::string& path) = 0;
};

// For one that lasts as long as the process.
inline std::shared_ptr<Device> unowned(Device& device) { return {std::shared_ptr<void>(), &device}; }

}  // namespace omnifer
