// Handing the rest of a loop to the device, once its trips are all alike.
#pragma once

#include "runtime/steering.h"

namespace omnifer {

// One output's rows so far: first single ones, and then runs of them.
struct Stack {
  std::vector<Tensor> rows;
  std::vector<Tensor> runs;
};

// A loop whose body has just been called, for the trip before `next`.
struct Trips {
  const Subgraph& body;
  std::span<const Datum> captured;
  // The body's parameters are these, and then the carried values and a row of each walked tensor. With them, its first
  // result says whether to go on.
  Ints counter_shape;
  Tensor yes;
  std::span<const Datum> walked;
  std::span<const int64_t> reads_backwards;
  int64_t next = 0;
  int64_t end = 0;
};

// Whether the device can take over after a call that turned `before` into `after`, and whether that is worth it.
bool can_hand_over(SubgraphRunner& runner, const Trips& trips, std::span<const Datum> before,
                   std::span<const Datum> after);

// Makes at least the trip `next`, and updates that, the carried values and the stacks. Returns whether the loop goes
// on, which it does only if the device could not take over after all.
Datum hand_over(SubgraphRunner& runner, Trips& trips, std::span<Datum> carried, std::span<Stack> stacks);

}  // namespace omnifer
