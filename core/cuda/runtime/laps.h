// Many trips of a loop in one CUDA graph.
#pragma once

#include <optional>

#include "cuda/runtime/recording.h"

namespace omnifer::cuda {

// The context is current while one is used.
class Laps {
 public:
  // As Stream::repeat. `body` is the launches of one trip, which takes `seconds` as a Backlog counts them.
  void run(const LaunchList& body, double seconds, const Circuit& circuit, int64_t trips, Workplace& place,
           Interrupt& interrupt);

 private:
  Ints outline_;
  std::optional<Recording> recording_;
};

}  // namespace omnifer::cuda
