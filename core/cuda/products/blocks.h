// A product's weight that stays quantised on the GPU. kernels/blocks.cuh describes how it is packed.
#pragma once

#include "cuda/kernels/blocks_arguments.cuh"
#include "cuda/primitives/primitives.h"
#include "cuda/runtime/tensor_map.h"
#include "graph/block_weight.h"

namespace omnifer::cuda {

class PackedBlocks {
 public:
  // The kernel's second input is `weight`.
  PackedBlocks(Functions& kernel, const BlockWeight& weight);

  void pack(Weights& weights);

  // Defines what blocks.cuh needs.
  void write_format(GpuFunction& function) const;
  bool has_format_of(const PackedBlocks& other) const;
  WeightInBlocks arguments() const;
  // Of the fields and of the scales, for boxes of so many tiles and that depth.
  std::pair<TensorMap, TensorMap> maps(int count, int depth) const;

  // Writes so many columns as the lines that Product describes. `first` is a multiple of 32.
  void expand(int64_t first, int64_t count, std::byte* lines, Launcher& launcher) const;

  int run() const { return run_; }
  int chunk_steps() const { return 64 / (run_ * bits_); }
  int chunk_depth() const { return 4 * run_ * chunk_steps(); }
  int64_t chunks() const { return ceil_div(depth_, chunk_depth()); }  // of a tile
  // Of so many chunks of one tile, with their scales.
  int64_t bytes_of(int64_t count) const;
  // Whether groups of so many chunks each hold whole blocks, or lie within one.
  bool has_whole_blocks_in(int64_t count) const;
  // What a lane's share of one chunk takes.
  int chunk_registers() const;

  static constexpr int kMostTiles = 4;  // that a block takes: their number is a multiple of it

 private:
  int64_t tiles() const { return round_up(ceil_div(columns_, 16), kMostTiles); }
  int64_t blocks() const { return depth_ / weight_.block_size(); }
  int64_t field_bytes() const { return tiles() * chunks() * 512; }
  // The scales and any zero points of one block of one tile.
  int64_t scaling_count() const { return has_zeros_ ? 32 : 16; }
  int64_t scaling_bytes() const { return scaling_count() * size_of(scale_type_); }
  void pack_fields(uint32_t* words) const;
  void pack_scales(const Tensor& to) const;

  Functions& kernel_;
  const BlockWeight& weight_;
  DType element_;
  int64_t columns_;
  int64_t depth_;
  int bits_;
  int run_;
  int lift_;  // makes signed values unsigned
  bool has_zeros_;
  DType scale_type_;
  const TypedFunction<ExpandArguments>* expander_ = nullptr;
  Memory packed_;  // the fields, and then the scales
};

}  // namespace omnifer::cuda
