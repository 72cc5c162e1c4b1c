// Placing intermediates, and when a plan is made anew.
#include "runtime/plan.h"

#include <gtest/gtest.h>

#include <random>

namespace omnifer {
namespace {

TEST(Plan, BuffersThatLiveTogetherNeverOverlap) {
  std::mt19937 random(3);
  for (int round = 0; round < 100; ++round) {
    std::vector<ArenaBuffer> buffers;
    Ints capacities;
    for (int step = 0; step < 40; ++step) {
      buffers.push_back({0, 1, step, step + static_cast<int>(random() % 6)});
      capacities.push_back(256 * static_cast<int64_t>(1 + random() % 9));
    }
    const Plan plan = make_plan(buffers, capacities);
    for (size_t a = 0; a < buffers.size(); ++a) {
      ASSERT_LE(plan.offsets[a] + capacities[a], plan.bytes);
      for (size_t b = a + 1; b < buffers.size() && buffers[b].first_step <= buffers[a].last_step; ++b) {
        ASSERT_TRUE(plan.offsets[a] + capacities[a] <= plan.offsets[b] ||
                    plan.offsets[b] + capacities[b] <= plan.offsets[a]);
      }
    }
  }
}

TEST(Plan, AChainNeedsOnlyTwoBuffers) {
  const std::vector<ArenaBuffer> chain = {{0, 1, 0, 1}, {0, 1, 1, 2}, {0, 1, 2, 3}, {0, 1, 3, 4}};
  EXPECT_EQ(make_plan(chain, Ints(4, 1024)).bytes, 2048);
}

TEST(Plan, StepsSideBySideShareNoMemoryUnlessThatTakesMuch) {
  const std::vector<ArenaBuffer> buffers = {{0, 1, 0, 1, 3}, {0, 1, 2, 3, 3}};
  const Plan small = make_plan(buffers, Ints(2, 1024));
  EXPECT_TRUE(small.has_branches);
  EXPECT_EQ(small.bytes, 2048);
  const Plan large = make_plan(buffers, Ints(2, 1 << 30));
  EXPECT_FALSE(large.has_branches);
  EXPECT_EQ(large.bytes, 1 << 30);
}

TEST(PlanCache, ACreepingSizeIsRarelyPlannedAnew) {
  const std::vector<ArenaBuffer> buffers = {{0, 4, 0, 1}};
  PlanCache cache;
  std::shared_ptr<const Plan> plan;
  int made = 0;
  for (int64_t length = 128; length < 1024; ++length) made += cache.update(plan, buffers, {length * 768}) ? 1 : 0;
  EXPECT_LE(made, 4);
}

TEST(PlanCache, OneLargeRunDoesNotKeepThePlanLarge) {
  const std::vector<ArenaBuffer> buffers = {{0, 4, 0, 1}};
  PlanCache cache;
  std::shared_ptr<const Plan> plan;
  cache.update(plan, buffers, {1 << 10});
  cache.update(plan, buffers, {1 << 24});
  EXPECT_EQ(plan->bytes, 1 << 26);
  EXPECT_FALSE(cache.update(plan, buffers, {1 << 10}));
  EXPECT_EQ(plan->bytes, 1 << 12);
}

}  // namespace
}  // namespace omnifer
