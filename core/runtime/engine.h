// What all runs of a session share: the device, the weights, and the making of programs.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "passes/passes.h"
#include "runtime/budget.h"
#include "runtime/profile.h"
#include "runtime/program.h"
#include "runtime/weights.h"

namespace omnifer {

struct SessionOptions {
  KernelOptions kernels;
  int64_t memory_limit = 0;
  std::shared_ptr<Budget> budget;  // one that it shares with others, made with the same limit
  int max_concurrent_runs = 0;
  bool optimize = true;
  bool profile = false;
  std::optional<uint64_t> seed;
  std::shared_ptr<Device> device_owner;  // if the session's device lasts only while it is held
  // Told of each program that a run has had to build, with what it was built for.
  std::function<void(const Lowerable&, Symbols inherited, std::span<const Datum> arguments)> on_built;
  // The session sets these: see onnx::Model.
  bool classical = false;
  uint64_t model_hash = 0;
};

passes::Options pass_options(const Device& device, const SessionOptions& options);

// Thread-safe.
class Engine {
 public:
  // The custom operators outlive it.
  Engine(Device& target, const SessionOptions& settings, std::span<const ops::CustomOperator> custom_operators);

  // The program for these arguments, built if none fits them. `symbols` comes with those that a subgraph inherits,
  // and leaves with the program's.
  std::shared_ptr<const Program> program_for(const Lowerable& source, Specializations& known,
                                             std::span<const Datum> arguments, Ints& symbols);
  // Builds the program for no arguments, if that tells enough. Otherwise null.
  std::shared_ptr<const Program> build_ahead(const Lowerable& source, Specializations& known);

  std::string placement() const;

  Device& device;
  const SessionOptions options;
  const std::shared_ptr<Budget> budget;
  Profile profile;
  std::atomic<int64_t> programs{0};
  std::atomic<int64_t> plans{0};
  std::atomic<int64_t> evictions{0};

 private:
  std::shared_ptr<const Program> build(const Lowerable& source, Specializations& known,
                                       std::span<const Datum> arguments, Symbols inherited);

  Weights weights_;
  ops::NodeStates node_states_;
  std::span<const ops::CustomOperator> custom_operators_;
  mutable std::mutex mutex_;
  std::set<std::pair<std::string, std::string>> host_steps_;  // each node, and why
};

}  // namespace omnifer
