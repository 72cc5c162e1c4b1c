// The threads that make one environment's blocking calls. libuv's pool would not do: long runs would hold up the
// program's file system calls, and a worker that is terminated waits for that pool before anything can cancel them.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "result.h"

namespace addon {

class Helpers {
 public:
  struct Task {
    Job job;
    napi_deferred promise = nullptr;
    Result result;
  };

  // `ring` is called on a helper's thread when a task is done.
  explicit Helpers(std::function<void()> ring) : ring_(std::move(ring)) {}
  // Waits for the tasks under way, and drops the rest.
  ~Helpers();

  // Starts a thread if none is idle. The package limits how many calls it makes at once.
  void post(Task task);
  std::list<Task> take_done();

 private:
  void serve();

  std::function<void()> ring_;
  std::mutex mutex_;
  std::condition_variable posted_;
  std::list<Task> waiting_, done_;
  std::vector<std::thread> threads_;
  size_t busy_ = 0;
  bool ending_ = false;
};

}  // namespace addon
