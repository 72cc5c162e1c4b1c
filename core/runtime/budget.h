// Counting a session's memory against its limit.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "base/tensor.h"

namespace omnifer {

// Thread-safe. Memory that it has counted may outlive the session.
class Budget : public std::enable_shared_from_this<Budget> {
 public:
  explicit Budget(int64_t limit = 0) : limit_(limit) {}  // 0 is no limit

  // Calls `allocate` if the limit allows, and counts the memory until it is released.
  Memory spend(int64_t bytes, const std::function<Memory()>& allocate);

  bool has_limit() const { return limit_ != 0; }
  int64_t used() const { return used_; }
  int64_t peak() const { return peak_; }

 private:
  int64_t limit_;
  std::atomic<int64_t> used_{0};
  std::atomic<int64_t> peak_{0};
};

}  // namespace omnifer
