// The threads that make one environment's blocking calls.
#include "helpers.h"

#include <new>
#include <utility>

namespace addon {

Helpers::~Helpers() {
  {
    const std::scoped_lock lock(mutex_);
    ending_ = true;
  }
  posted_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Helpers::post(Task task) {
  {
    const std::scoped_lock lock(mutex_);
    if (busy_ + waiting_.size() >= threads_.size()) threads_.emplace_back(&Helpers::serve, this);
    waiting_.push_back(std::move(task));
  }
  posted_.notify_one();
}

std::list<Helpers::Task> Helpers::take_done() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(done_, {});
}

void Helpers::serve() {
  std::unique_lock lock(mutex_);
  for (;;) {
    posted_.wait(lock, [this] { return ending_ || !waiting_.empty(); });
    if (ending_) return;
    std::list<Task> mine;
    mine.splice(mine.end(), waiting_, waiting_.begin());
    ++busy_;
    lock.unlock();
    try {
      mine.front().result = mine.front().job();
    } catch (const std::bad_alloc&) {
      mine.front().result = Failure{OMF_OUT_OF_MEMORY, "out of memory"};
    }
    lock.lock();
    --busy_;
    done_.splice(done_.end(), mine);
    lock.unlock();
    ring_();
    lock.lock();
  }
}

}  // namespace addon
