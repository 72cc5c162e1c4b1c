// The data of dry runs: tensors that have a type and a shape but no elements, with sizes that are drawn at random.
#pragma once

#include <array>
#include <optional>
#include <random>

#include "onnx/model.h"

namespace omnifer {

using Maybe = std::optional<Datum>;  // null if not even its form or its rank is known
using Maybes = std::vector<Maybe>;

Datum hollow(DType dtype, Ints shape);
Maybe hollow(const Type& type, Symbols symbols);

// Draws sizes that often agree with each other, or are each other's sums, since a model's guards ask for that.
class Dice {
 public:
  void begin_run();
  size_t below(size_t count) { return random_() % count; }
  // One that only a run tells.
  int64_t late_size() { return is_tidy_ ? palette_[0] : size(); }
  Maybes inputs_of(const onnx::Model& model);

 private:
  int64_t size();

  std::mt19937 random_;  // NOLINT(cert-msc32-c,cert-msc51-cpp): one model always gives one file
  std::array<int64_t, 3> palette_{};
  Ints drawn_;
  bool is_tidy_ = false;  // sizes that look alike are equal in this run
};

}  // namespace omnifer
