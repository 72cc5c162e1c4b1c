// An expression compiled to steps, and run one block at a time while that block is in the first-level cache.
#pragma once

#include <span>
#include <vector>

#include "cpu/block.h"
#include "cpu/layout.h"

namespace omnifer {
struct Node;
}

namespace omnifer::cpu {

// The elements that a block should hold.
constexpr int64_t kBlockElements = 1024;

// A block's place in the output, and in each input.
struct Region {
  int64_t row = 0;
  int64_t rows = 0;
  int64_t column = 0;
  int64_t columns = 0;
};

class Routine {
 public:
  Routine() = default;
  Routine(const Expr& expr, std::span<const DType> inputs, DType output);
  Routine(const Expr& expr, const Node& node);
  // Copies its one input. The types are the same, or one is the other's compute type.
  static Routine conversion(DType from, DType to);
  // Casts its one input to a compute type.
  static Routine cast(DType from, DType to);

  bool has_row_functions() const { return has_row_functions_; }
  // Whether it only moves the bytes of its first load.
  bool is_copy() const { return steps_.size() == 1 && steps_[0].source == Source::kInput; }
  int copied_input() const { return steps_[0].input; }
  double cycles_per_element() const { return cycles_; }
  // How many elements a block can have while its values stay in the first-level cache.
  int64_t block_elements() const;

  // For blocks whose rows times their padded columns come to `capacity` at most.
  int64_t scratch_bytes(int64_t capacity) const;
  // With row functions the region has whole rows. `output` is as `copy_to` takes it. The accumulator's rows are padded.
  void run(std::span<const View> inputs, const View& output, const Region& region, int64_t capacity, std::byte* scratch,
           const Register& accumulator = {}) const;

 private:
  enum class Source : uint8_t { kInput, kLiteral, kAccumulator, kElementwise, kRowFold, kSoftmax };
  struct Step {
    Source source = Source::kElementwise;
    StepFunction function = nullptr;
    int arguments[4] = {-1, -1, -1, -1};  // earlier steps
    int input = 0;                        // the input's number, or the literal's place in `literals_`
    int size = 0;                         // of the result's elements
    int slot = 0;                         // where in the scratch memory the result goes
    StepData data;
  };
  class Compiler;

  int64_t slot_bytes(int64_t capacity) const { return (capacity * widest_ + 127) & -64; }
  int64_t register_bytes() const { return (std::ssize(steps_) * static_cast<int64_t>(sizeof(Register)) + 63) & -64; }

  std::vector<Step> steps_;
  std::vector<std::byte> literals_;  // a chunk of each
  int slots_ = 0;
  int widest_ = 1;
  bool has_row_functions_ = false;
  bool has_accumulator_ = false;
  double cycles_ = 0;
};

}  // namespace omnifer::cpu
