// Which of a stage's steps may run side by side.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace omnifer {

// A step waits for those whose outputs it reads, and for all that lie this many places or more before it.
constexpr int kBranchReach = 32;

struct Branching {
  uint64_t follows = 0;     // as in Step. What it waits for by way of another step is left out.
  int last_beside = 0;      // the last step that need not wait for this one, or else this one
  bool has_rivals = false;  // another step is under way halfway through it, if each starts as soon as it can
};

// One for each kernel, or none if so few could overlap that they are better off in a row. `leaders` has for each
// the number of the step that may carry it out, which is its own unless it is among a kernel's followers.
std::vector<Branching> find_branches(std::span<const Node* const> kernels, std::span<const int> leaders);

}  // namespace omnifer
