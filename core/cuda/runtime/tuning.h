// Timing the candidates of a list's steps in a warm-up.
#pragma once

#include "cuda/runtime/kernel.h"
#include "runtime/interrupt.h"

namespace omnifer::cuda {

// Has kernels remember their fastest candidates, which are timed unless a compiled file or the disk cache knows
// them. Short kernels overlap their neighbours and start with cold caches, so the best few of those are timed again
// within the whole list.
class Tuner {
 public:
  Tuner(std::span<const Step> steps, Workplace& place) : steps_(steps), place_(place) {}

  // Before the step runs. Its outputs are overwritten.
  void tune_alone(size_t step);
  // After all have run, as `planned`. It changes plans, and leaves the outputs as a run would.
  void tune_together(std::vector<Launches>& planned, Interrupt& interrupt);

 private:
  // The steps of repeated layers have one.
  struct Contest {
    std::vector<size_t> steps;
    std::vector<Candidate> finalists;  // the best first
    Candidate expected;                // by the kernel's estimate
    bool is_new = false;
  };

  std::vector<Candidate> finalists_of(const Step& step, const std::vector<Candidate>& all);
  void choose(const Contest& contest, const Candidate& candidate, std::vector<Launches>& planned);
  void start_from_estimates(std::vector<Launches>& planned);
  Candidate winner_of_final(const Contest& contest, std::vector<Launches>& planned, Interrupt& interrupt);

  std::span<const Step> steps_;
  Workplace& place_;
  std::map<std::string, Contest> contests_;  // by their keys in the cache
};

}  // namespace omnifer::cuda
