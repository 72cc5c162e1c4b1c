// A loop's trips on a device whose memory is the host's.
#include "runtime/circuit.h"

#include <cstring>

#include "runtime/device.h"
#include "runtime/interrupt.h"

namespace omnifer {
namespace {

void make(const std::vector<Circuit::Move>& moves, int64_t trip) {
  for (const Circuit::Move& move : moves) {
    // NOLINTBEGIN(performance-no-int-to-ptr)
    std::memcpy(reinterpret_cast<void*>(static_cast<intptr_t>(move.to + trip * move.to_step)),
                reinterpret_cast<const void*>(static_cast<intptr_t>(move.from + trip * move.from_step)), move.bytes);
    // NOLINTEND(performance-no-int-to-ptr)
  }
}

}  // namespace

void Stream::repeat(std::span<Step> steps, std::unique_ptr<Replay>& replay, const Circuit& circuit, int64_t trips,
                    Interrupt& interrupt) {
  for (;; --trips) {
    make(circuit.stacking, *circuit.trip);
    const bool goes_on =
        *circuit.trip + 1 < circuit.end && (circuit.goes_on == nullptr || *circuit.goes_on != std::byte{0});
    *circuit.next = goes_on ? *circuit.trip + 1 : Circuit::kEnded;
    if (!goes_on || trips == 0) return;
    make(circuit.carrying, *circuit.trip = *circuit.next);
    interrupt.poll();
    run(steps, replay, RunMode::kNormal, interrupt);
  }
}

}  // namespace omnifer
