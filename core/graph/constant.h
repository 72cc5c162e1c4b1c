// A weight or another constant, which is read or computed only when it is needed.
#pragma once

#include <functional>
#include <memory>

#include "base/tensor.h"

namespace omnifer {

struct Constant {
  DType dtype = DType::kUndefined;
  Ints shape;
  // Equal ids mean equal contents, so that a model that is lowered again finds its packed weights.
  uint64_t id = 0;
  // Gives a dense host tensor, which must not be written. Thread-safe. Each call may read or compute it anew, so a
  // caller that packs it holds one weight at a time.
  std::function<Tensor()> load;
  // If set: the same bytes mapped from the model's file, with any alignment. For large lookup tables.
  std::function<Memory()> map;
  // How many loads and kernels one `load` sets off.
  int64_t work = 1;
  // Of one that expands others: how many elements it is made from, and whether most of them are quantised.
  int64_t source_count = -1;
  bool source_quantised = false;

  int64_t count() const { return count_of(shape); }
  int64_t bytes() const { return checked_mul(count(), size_of(dtype)); }

  // Over a host tensor, which is kept. Small ones get their id from their contents.
  static std::shared_ptr<const Constant> of(const Tensor& tensor);
  static uint64_t new_id();
};

}  // namespace omnifer
