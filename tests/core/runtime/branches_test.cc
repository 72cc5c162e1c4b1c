// Which steps may run side by side.
#include "runtime/branches.h"

#include <gtest/gtest.h>

#include <bitset>
#include <random>

namespace omnifer {
namespace {

constexpr int kCount = 200;

// Steps of which each reads those that `sources` names.
struct Steps {
  explicit Steps(const std::function<std::vector<int>(int)>& sources) : nodes(kCount) {
    for (int i = 0; i < kCount; ++i) {
      nodes[i].primitive = std::make_shared<Primitive>(Kind::kMap);
      for (const int source : sources(i)) nodes[i].inputs.emplace_back().node = &nodes[source];
      kernels.push_back(&nodes[i]);
      leaders.push_back(i);
    }
  }

  std::vector<Branching> branches() const { return find_branches(kernels, leaders); }

  std::vector<Node> nodes;
  std::vector<const Node*> kernels;
  std::vector<int> leaders;
};

TEST(Branches, AChainHasNone) {
  EXPECT_TRUE(Steps([](int i) { return i == 0 ? std::vector<int>() : std::vector{i - 1}; }).branches().empty());
}

TEST(Branches, TwoChainsDoNotWaitForEachOther) {
  const Steps steps([](int i) { return i < 2 ? std::vector<int>() : std::vector{i - 2}; });
  const std::vector<Branching> branches = steps.branches();
  ASSERT_EQ(branches.size(), kCount);
  for (int i = 2; i < kBranchReach; ++i) EXPECT_EQ(branches[i].follows, 0b10);
}

TEST(Branches, OnlyStepsThatOverlapHaveRivals) {
  // In each five: one step, then a chain of three beside a single step. The next five wait for both.
  const Steps steps([](int i) {
    if (i % 5 == 0) return i == 0 ? std::vector<int>() : std::vector{i - 2, i - 1};
    return std::vector{i % 5 == 4 ? i - 4 : i - 1};
  });
  const std::vector<Branching> branches = steps.branches();
  ASSERT_EQ(branches.size(), kCount);
  for (int i = 0; i < kCount / 5 * 5; ++i) EXPECT_EQ(branches[i].has_rivals, i % 5 == 1 || i % 5 == 4) << i;
}

TEST(Branches, AStepWaitsForWhatItsFollowersRead) {
  Steps steps([](int i) { return i < 2 ? std::vector<int>() : std::vector{i - 2}; });
  steps.leaders[5] = 4;
  const std::vector<Branching> branches = steps.branches();
  EXPECT_EQ(branches.at(4).follows, 0b11);
  EXPECT_EQ(branches.at(5).follows, 0b1);
}

TEST(Branches, AStepFollowsWhatItReadsAndWhatNoLongerRunsBesideIt) {
  std::mt19937 random(1);
  for (const int farthest : {8, 40, 150}) {
    const Steps steps([&](int i) {
      std::vector<int> sources(i == 0 ? 0 : random() % 3);
      for (int& source : sources) source = i - 1 - static_cast<int>(random() % std::min(i, farthest));
      return sources;
    });
    const std::vector<Branching> branches = steps.branches();
    ASSERT_EQ(branches.size(), kCount);
    std::vector<std::bitset<kCount>> before(kCount);
    for (int i = 0; i < kCount; ++i) {
      for (int back = 1; back <= std::min(i, 64); ++back) {
        if ((branches[i].follows >> (back - 1) & 1) != 0) (before[i] |= before[i - back]).set(i - back);
      }
      for (const Value& input : steps.nodes[i].inputs) ASSERT_TRUE(before[i][input.node - steps.nodes.data()]);
      for (int earlier = 0; earlier < i; ++earlier)
        ASSERT_TRUE(before[i][earlier] || branches[earlier].last_beside >= i);
    }
  }
}

}  // namespace
}  // namespace omnifer
