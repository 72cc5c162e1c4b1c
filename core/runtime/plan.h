// Placing a stage's intermediates in one arena.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "base/sizes.h"

namespace omnifer {

// An intermediate, which lives from the step that writes it to the last that reads it.
struct ArenaBuffer {
  int count = 0;  // which of the stage's sizes is its number of elements
  int element_size = 0;
  int first_step = 0;
  int last_step = 0;
  int last_beside = 0;  // the last that may run beside any of those, where the stage has branches
};

// Serves every shape at which each buffer fits its capacity.
struct Plan {
  Ints capacities;  // in bytes, for each buffer
  Ints offsets;
  int64_t bytes = 0;
  bool has_branches = false;  // whether steps that may run side by side share no memory
};

// `buffers` are in the order of their first steps. It allows for branches where that takes little more memory.
Plan make_plan(const std::vector<ArenaBuffer>& buffers, Ints capacities);

// With no room to grow.
Plan make_tight_plan(const std::vector<ArenaBuffer>& buffers, const Ints& sizes);

// A stage's most recent plans. Thread-safe.
class PlanCache {
 public:
  // Keeps `plan` if it suits these sizes, and else replaces it by one that does. Returns whether that had to be made.
  bool update(std::shared_ptr<const Plan>& plan, const std::vector<ArenaBuffer>& buffers, const Ints& sizes);

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<const Plan>> plans_;  // the newest last
};

}  // namespace omnifer
