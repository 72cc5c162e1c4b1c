// What makes a loop of a list of steps, so that a device can take many trips with no word from the host.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace omnifer {

// All addresses are on the device. The steps read `trip`, and the buffers that are carried to, and write none of them.
// So once the loop has ended, a device may run them again to no effect.
struct Circuit {
  static constexpr int kMostMoves = 16;  // of each kind
  static constexpr int64_t kEnded = -1;

  // For trip number i, it copies from `from + i * from_step` to `to + i * to_step`.
  struct Move {
    intptr_t from = 0;
    intptr_t to = 0;
    int64_t bytes = 0;
    int64_t from_step = 0;
    int64_t to_step = 0;
  };

  std::vector<Move> stacking;          // after each trip
  std::vector<Move> carrying;          // after those, and before the next trip if there is one
  int64_t* trip = nullptr;             // the number of the one that ran last
  int64_t* next = nullptr;             // is set to that of the one after it, or to kEnded
  const std::byte* goes_on = nullptr;  // a bool that the steps write; null if only `end` ends the loop
  int64_t end = 0;
};

}  // namespace omnifer
