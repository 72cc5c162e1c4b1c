// Running a list of steps: launch by launch at first, and as CUDA graphs once it repeats.
#pragma once

#include <list>
#include <optional>

#include "cuda/runtime/kernel.h"
#include "cuda/runtime/recording.h"

namespace omnifer::cuda {

// The context is current while one is used.
class GpuReplay : public Replay {
 public:
  explicit GpuReplay(Workplace& place) : place_(place) {}

  void run(std::span<Step> steps, RunMode mode, Interrupt& interrupt);

 private:
  // Sizes decide which functions a list launches, so a few outlines take turns.
  struct Seen {
    Ints outline;
    std::optional<Recording> recording;
  };

  // Returns whether any step was planned anew.
  bool plan_changed(std::span<Step> steps);
  void warm_up(std::span<Step> steps, Interrupt& interrupt);
  void start_each(std::span<Step> steps, Interrupt& interrupt);
  void time_each(std::span<Step> steps, Interrupt& interrupt);
  // Lists the launches, and brings their recording up to date if they have one or deserve one.
  void settle(bool record_at_once);

  Workplace& place_;
  std::vector<Launches> planned_;  // for each step
  bool whole_ = false;             // false if a failure may have left a step with an old plan
  LaunchList launches_;
  std::list<Seen> seen_;  // the latest first
  const Recording* recording_ = nullptr;
};

}  // namespace omnifer::cuda
