// A product's epilogue, split into what the inner kernel does in registers and what the interpreter does afterwards.
#pragma once

#include <optional>

#include "cpu/routine.h"
#include "cpu/team.h"
#include "cpu/tile.h"

namespace omnifer::cpu {

// An epilogue for one call. The output is a matrix whose columns are its last axis.
struct Ending {
  const float* bias = nullptr;    // one for each column, of the sums' type
  Finish finish;                  // for the whole output
  const Routine* rest = nullptr;  // if null, the inner kernel writes the output itself
  std::span<const View> inputs;
  View output;
  int span = 1;  // the words of a sum

  Finish finish_at(int64_t row, int64_t column) const;
  float* output_at(int64_t row, int64_t column) const { return reinterpret_cast<float*>(output.at(row, column)); }
  int64_t scratch_bytes() const { return rest == nullptr ? 0 : rest->scratch_bytes(rest->block_elements()); }
  // Runs `rest` on a region's sums, whose rows are padded and `pitch` words apart.
  void run_rest(const Region& region, const float* sums, int64_t pitch, std::byte* scratch) const;
};

class Epilogue {
 public:
  enum class Residual : uint8_t { kInKernel, kInProgram };

  explicit Epilogue(const Node& node, Residual residual = Residual::kInKernel);
  // For an inner kernel that can make bytes of its sums: leaves it that, if nothing else is left to the interpreter.
  void offer_quantizing(const Node& node);
  // It uses the team's views.
  Ending bind(const Call& call, Team& team) const;
  // For views of any part of the operands. It leaves all to the interpreter.
  Ending bind_whole(std::span<const View> inputs, const View& output) const;

 private:
  bool place_addends(Ending& ending) const;

  size_t first_input_;  // that the expression may load
  int span_;
  Residual residual_;
  std::vector<int> addends_;  // the inputs that are added to the sums first
  Finish bounds_;
  Expr rest_expr_;  // what follows those two
  std::optional<Routine> rest_;
  std::optional<Quantizing> quantizing_;  // in its place
  Routine whole_;                         // for a call whose addends do not lie as the inner kernel needs them
};

}  // namespace omnifer::cpu
