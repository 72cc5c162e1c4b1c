// Running a list of steps: launch by launch at first, and as CUDA graphs once it repeats.
#pragma once

#include <list>
#include <optional>

#include "cuda/runtime/kernel.h"
#include "cuda/runtime/laps.h"

namespace omnifer::cuda {

// The context is current while one is used.
class GpuReplay : public Replay {
 public:
  explicit GpuReplay(Workplace& place) : place_(place) {}

  void run(std::span<Step> steps, RunMode mode, Interrupt& interrupt);
  void repeat(std::span<const Step> steps, const Circuit& circuit, int64_t trips, Interrupt& interrupt);

 private:
  // Sizes decide which functions a list launches, so a few outlines take turns.
  struct Seen {
    Ints outline;
    std::optional<Recording> recording;
  };
  // The steps [first, end), which start as one.
  struct Part {
    size_t first = 0;
    size_t end = 0;
    LaunchList launches;
    std::list<Seen> seen;                  // the latest first
    const Recording* recording = nullptr;  // null unless it is up to date
  };

  // Once sizes change, all functions are compiled together, so that no later size has to wait for one.
  void watch_sizes(std::span<const Step> steps);
  void load_all(std::span<const Step> steps);
  void plan_changed(Part& part, std::span<Step> steps, bool all);
  // False if the step has no join, or that declines.
  bool plan_joined(std::span<const Step> steps, size_t first);
  // Tells the workplace what comes before the step.
  void look_back(size_t step);
  void outdate(size_t step);
  // Lists the launches, and brings their recording up to date if they have one or deserve one.
  void settle(Part& part, std::span<const Step> steps, bool record_at_once);
  void start(const Part& part, std::span<Step> steps, Interrupt& interrupt);
  // If a library fails, the step is planned again without it.
  void start_step(const Step& step, size_t number);
  void warm_up(std::span<Step> steps, Interrupt& interrupt);
  void time_each(std::span<Step> steps, Interrupt& interrupt);

  Workplace& place_;
  std::vector<Launches> planned_;  // for each step
  std::vector<double> seconds_;    // for each step, as a Backlog counts them
  bool is_planned_ = false;        // false if a failure may have left a step with an old plan
  bool joins_ = true;              // whether the plans may
  Ints first_counts_;              // of each step's output
  bool has_all_ = false;
  Part whole_;
  // When many steps change, as in decoding, the GPU works on each of these while the host prepares the next.
  std::vector<Part> pieces_;
  bool ran_in_pieces_ = false;
  Laps laps_;
};

}  // namespace omnifer::cuda
