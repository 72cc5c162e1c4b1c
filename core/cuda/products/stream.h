// Products of a few rows with large weights on sm_90: kernels/product_stream.cu.
#pragma once

#include "cuda/kernels/stream_arguments.cuh"
#include "cuda/products/product.h"

namespace omnifer::cuda {

class Streamer {
 public:
  static bool suits(const Product& product);
  // Whether they have one left factor, and weights of one format.
  static bool are_alike(const Product& a, const Product& b);
  // Smaller weights are done sooner without the ring.
  static bool is_worthwhile(std::span<const Product* const> products);

  // The owner's node is the first product's, or else the row map before it that makes the left factor. A call has the
  // operands of all these nodes in turn.
  Streamer(Functions& owner, std::vector<const Product*> products);

  bool takes(int64_t rows) const;
  void launch(const Call& call, int64_t rows, Launcher& launcher) const;

 private:
  int64_t row_bytes() const;
  int64_t fixed_bytes(int64_t rows) const;
  int64_t least_bytes(int64_t rows) const;

  std::vector<const Product*> products_;
  const Product& first_;
  TypedFunction<StreamArguments>& function_;
  int64_t slab_bytes_;
};

}  // namespace omnifer::cuda
