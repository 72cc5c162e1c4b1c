// A session's memory_limit, as it bounds what the session's budget cannot count: constants while they are folded, and
// what operators make on the host.
#pragma once

#include <cstdint>

namespace omnifer {

// Holds for this thread, until it ends or another begins. Without one, nothing is refused.
class Allowance {
 public:
  explicit Allowance(int64_t limit);  // in bytes; 0 is no limit
  ~Allowance();
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;

  // Each of these is about one object, however many others there are.
  static bool covers(int64_t bytes);
  static void require(int64_t bytes);
  static void require_strings(int64_t count, int64_t characters = 0);
  static void require_tensors(int64_t count);  // for a list of them, apart from their elements

  // A run keeps all the strings that it makes, so these add up.
  static void spend_text(int64_t characters);

 private:
  int64_t limit_;
  int64_t text_ = 0;
  Allowance* outer_;
};

}  // namespace omnifer
