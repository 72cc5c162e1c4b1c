// Threads share a session while it compiles, plans, is trimmed and has runs stopped.
#include <gtest/gtest.h>

#include <thread>

#include "session/sample.h"

namespace omnifer::test {
namespace {

void on_eight_threads(const std::function<void(int)>& work) {
  std::vector<std::thread> threads;
  for (int number = 0; number < 8; ++number) threads.emplace_back(work, number);
  for (std::thread& thread : threads) thread.join();
}

TEST(SharedSession, GivesTheAnswersOfOneThreadAsShapesChange) {
  const Ints sizes = {1, 2, 7, 0, 64, 3, 301, 18, 130};
  const auto alone = open_sample();
  std::vector<std::vector<double>> expected;
  for (const int64_t rows : sizes) expected.push_back(run_sample(*alone, rows));
  for (const int limit : {0, 3}) {
    const auto session = open_sample({.max_concurrent_runs = limit, .profile = limit > 0});
    on_eight_threads([&](int number) {
      for (size_t turn = 0; turn < 30; ++turn) {
        const size_t which = (number + turn * (number + 1)) % sizes.size();
        EXPECT_EQ(run_sample(*session, sizes[which]), expected[which]);
        if (turn % 8 != static_cast<size_t>(number)) continue;
        session->trim();
        EXPECT_FALSE((session->statistics() + session->placement() + session->take_profile()).empty());
      }
    });
  }
}

TEST(SharedSession, EndlessRunsAreCancelledFromAnotherThread) {
  const auto session = open_sample({.max_concurrent_runs = 2});
  const std::vector<double> expected = run_sample(*open_sample(), 5);
  on_eight_threads([&](int /*number*/) {
    Interrupt interrupt;
    std::thread canceller([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      interrupt.cancel();
    });
    EXPECT_THROW(run_sample(*session, 5, INT64_MAX, interrupt), Error);
    canceller.join();
    EXPECT_EQ(run_sample(*session, 5), expected);
  });
}

}  // namespace
}  // namespace omnifer::test
