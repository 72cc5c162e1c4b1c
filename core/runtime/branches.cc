// Which of a stage's steps may run side by side.
#include "runtime/branches.h"

#include <algorithm>
#include <unordered_map>

namespace omnifer {
namespace {

// Overlapping must shorten the longest chain to this share, since a graph with branches takes longer to start.
constexpr double kWorthwhile = 0.85;

// In the smallest steps.
int64_t length_of(const Node& node) {
  const Kind kind = node.kind();
  // One that lengthens an input is a cache's, and has nothing to do while there is room.
  if (kind == Kind::kConcat && node.inputs[0].node->kind() == Kind::kInput) return 0;
  return kind == Kind::kRecurrence                                                  ? 100
         : kind == Kind::kMatMul || kind == Kind::kConv || kind == Kind::kAttention ? 2
                                                                                    : 1;
}

void find_rivals(std::span<const Node* const> kernels, const Ints& ends, std::span<Branching> steps) {
  Ints under_way(std::ranges::max(ends));  // how many steps are, at each time
  for (size_t i = 0; i < steps.size(); ++i) {
    for (int64_t time = ends[i] - length_of(*kernels[i]); time < ends[i]; ++time) ++under_way[time];
  }
  for (size_t i = 0; i < steps.size(); ++i) {
    const int64_t length = length_of(*kernels[i]);
    steps[i].has_rivals = length > 0 && under_way[ends[i] - ceil_div(length, 2)] > 1;
  }
}

}  // namespace

std::vector<Branching> find_branches(std::span<const Node* const> kernels, std::span<const int> leaders) {
  std::vector<Branching> steps(kernels.size());
  std::vector<uint64_t> ancestors(kernels.size());  // among the 64 before each, with the bits of `follows`
  Ints ends(kernels.size());                        // of the longest chain up to each
  std::unordered_map<const Node*, int> numbers;
  int64_t total = 0;
  for (int i = 0; i < std::ssize(kernels); ++i) {
    uint64_t needed = ~uint64_t{0} << (kBranchReach - 1);
    if (leaders[i] != i) needed |= 1;
    for (int own = i; own < std::ssize(kernels) && leaders[own] == i; ++own) {
      for (const Value& input : kernels[own]->inputs) {
        const auto maker = numbers.find(input.node);
        if (maker != numbers.end() && i - maker->second < kBranchReach)
          needed |= uint64_t{1} << (i - maker->second - 1);
      }
    }
    steps[i].last_beside = i;
    for (int back = 1; back <= std::min(i, 64); ++back) {
      const uint64_t bit = uint64_t{1} << (back - 1);
      if ((ancestors[i] & bit) != 0) continue;
      if ((needed & bit) == 0) {
        steps[i - back].last_beside = i;
        continue;
      }
      steps[i].follows |= bit;
      ancestors[i] |= bit | (back < 64 ? ancestors[i - back] << back : 0);
      ends[i] = std::max(ends[i], ends[i - back]);
    }
    ends[i] += length_of(*kernels[i]);
    total += length_of(*kernels[i]);
    numbers.emplace(kernels[i], i);
  }
  if (steps.empty() || static_cast<double>(std::ranges::max(ends)) > kWorthwhile * static_cast<double>(total))
    return {};
  find_rivals(kernels, ends, steps);
  return steps;
}

}  // namespace omnifer
