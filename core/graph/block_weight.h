// A product's weight that is still quantised, for a device that multiplies by it without expanding it.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace omnifer {

// The recipe of a constant [N, K], whose element (n, k) is (values[n, b, i] - zeros[n, b]) * scales[n, b] for
// k = b * block_size + i. With `levels` it is levels[values[n, b, i]] * scales[n, b].
struct BlockWeight {
  // What the right side of a MatMul is, if it is all of such a constant, transposed. Otherwise null.
  static const BlockWeight* under(const Value& right);
  // A fixed view of a constant, as one of the parts. It looks through a transposed copy that it would only turn back.
  static ConstantView part(const Value& view);

  std::shared_ptr<const Constant> constant() const;
  Tensor expand() const;

  DType dtype() const { return values.constant->dtype; }  // an integer of 8 bits or fewer
  int64_t block_size() const { return values.shape[2]; }  // a multiple of 8

  ConstantView values;
  ConstantView scales;                // of any numeric type, as the zeros are
  std::optional<ConstantView> zeros;  // if there are none, they are all `zero`
  double zero = 0;
  std::optional<ConstantView> levels;  // 16 floats, for values of uint4 with no zero point
  DType expanded = DType::kFloat32;    // the constant's type, which may also be float16 or bfloat16
};

// Sets `tolerates_bytes` of a product, as `matmul` gives it.
Value tolerating_bytes(Value product);

}  // namespace omnifer
