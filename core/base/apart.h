// Waiting for work that cannot count itself, such as one long call into a library.
#pragma once

#include <future>
#include <limits>
#include <thread>

#include "base/poll.h"

namespace omnifer {

// Gives `job()`. If that may take over some tens of milliseconds, by `operations`, it runs on a thread of its own while
// this one polls. A stop then leaves the job to end alone, so it must own all that it touches.
template <class Job>
auto run_apart_if_long(double operations, Job job) {
#ifdef __EMSCRIPTEN__
  constexpr double kLong = std::numeric_limits<double>::infinity();  // A page may have no thread to start.
#else
  constexpr double kLong = 1 << 25;
#endif
  if (operations < kLong) {
    count_work(static_cast<int64_t>(operations));
    return job();
  }
  std::packaged_task<decltype(job())()> task(std::move(job));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  while (result.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready) poll_interrupt();
  return result.get();
}

}  // namespace omnifer
