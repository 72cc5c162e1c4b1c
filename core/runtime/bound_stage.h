// A stage's steps with their sizes and addresses filled in. It is kept from run to run, and only what moves is
// rewritten.
#pragma once

#include <span>
#include <vector>

#include "runtime/program.h"

namespace omnifer {

class BoundStage {
 public:
  BoundStage(const Program& program, const Stage& stage);

  // Returns whether a new plan had to be made.
  bool set_sizes(const Ints& symbols);
  // For a stage without branches: gives up the room that its plan has for other sizes.
  void tighten();
  int64_t arena_bytes() const { return plan_->bytes; }
  // `slots` has the address on the device of each slot that the stage imports or exports.
  void set_addresses(std::byte* arena, std::span<std::byte* const> slots);
  void run(Stream& stream, RunMode mode, Interrupt& interrupt);
  void repeat(Stream& stream, const Circuit& circuit, int64_t trips, Interrupt& interrupt) {
    stream.repeat(steps_, replay_, circuit, trips, interrupt);
  }

  const std::vector<Step>& steps() const { return steps_; }

 private:
  struct SizeUse {
    int64_t* field;
    int size;
    Step* step;
  };
  struct AddressUse {
    Operand* operand;
    Location location;
    Step* step;
  };

  void link(Step& step, Operand& operand, const Value& view, const Location& location);
  void link(Step& step, Ints& fields, const Shape& sizes);
  void point(const AddressUse& use, std::byte* buffer) const;

  const Program& program_;
  const Stage& stage_;
  std::vector<Step> steps_;
  std::vector<SizeUse> size_uses_;
  std::vector<AddressUse> slot_uses_;
  std::vector<AddressUse> other_uses_;
  std::unique_ptr<Replay> replay_;

  bool sized_ = false;  // whether the rest holds
  Ints symbols_;
  Ints sizes_;
  std::shared_ptr<const Plan> plan_;
  bool placed_ = false;  // whether `other_uses_` point into this arena
  std::byte* arena_ = nullptr;
};

}  // namespace omnifer
