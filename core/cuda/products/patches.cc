// Convolutions with few output channels on sm_90: kernels/conv_patches.cu.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "cuda/codegen/warpgroups.h"
#include "cuda/kernels/conv_patches_arguments.cuh"
#include "cuda/products/filter.h"
#include "cuda/products/tensor_maps.h"
#include "runtime/weights.h"

namespace omnifer::cuda {
namespace {

using enum Filter::Axis;

constexpr int64_t kMostColumns = 128;
constexpr int64_t kLargestPatch = 40 << 10;  // in bytes
constexpr int64_t kLargestStage = 12 << 10;
constexpr int64_t kMostPatchStages = 8;
constexpr int64_t kMostWeightStages = 56;
constexpr int64_t kWidestBox = 256;

class PatchesMethod : public Method {
 public:
  PatchesMethod(const Product& product, const Filter& filter)
      : product_(product), filter_(filter), columns_(round_up(filter.columns, 32)) {
    const int64_t bytes = filter.channels * size_of(product.dtype);
    slice_bytes_ = round_up(bytes, 32) % 64 == 0 ? 64 : 32;
    patches_ = filter.taps[kZ] * ceil_div(bytes, slice_bytes_);
    for (int64_t count = 1; count * slice_bytes_ * columns_ <= kLargestStage; ++count) {
      if (taps() % count == 0) stage_taps_ = count;
    }
    for (int blocks = 1; blocks <= 4 && blocks * columns_ <= 192; blocks *= 2) add_tile(blocks);
  }

  bool has_tiles() const { return !tiles_.empty(); }
  const char* name() const override { return "patches"; }
  bool is_partial() const override { return true; }

  void pack(Weights& weights) override {
    weights_ = weights.packed(product_.node.inputs[1], cat("cuda patches ", filter_.groups),
                              [&](const Tensor& filter) { return weights.upload(stages_of(dense_filter(filter))); });
  }

  std::vector<Offer> offers(const Call& call, const Extents& extents) const override {
    std::vector<Offer> all;
    PatchesArguments geometry{};
    if (!read_geometry(call, geometry.sizes, geometry.before) || !mapped(call).fits()) return all;
    const double by_windows = filter_.groups == 1 ? cycles_by_windows(product_, call, extents) : HUGE_VAL;
    for (int variant = 0; variant < std::ssize(tiles_); ++variant) {
      const int64_t tiles = tiles_of(tiles_[variant], call, geometry) * filter_.groups;
      const bool gains_from_all =
          tiles <= product_.target.multiprocessors && rings_of(tiles_[variant], false).weights < weight_stages();
      for (int takes_all = 0; takes_all <= (gains_from_all ? 1 : 0); ++takes_all) {
        const double cycles =
            cycles_of(tiles_[variant], tiles, takes_all != 0) * product_.hindrance(call, tiles, takes_all != 0);
        all.push_back({{.variant = variant, .stages = takes_all}, cycles, cycles > by_windows});
      }
    }
    return all;
  }

  bool launch(const Candidate& candidate, const Call& call, const Extents&, Launcher& launcher) const override {
    launch_for({}, candidate, call, launcher);
    return true;
  }

  int64_t slabs_in(int64_t rows, const Candidate& candidate, const Call& call) const override {
    PatchesArguments geometry{};
    read_geometry(call, geometry.sizes, geometry.before);
    const bool are_pictures = rows == geometry.sizes[kX] * geometry.sizes[kY] * geometry.sizes[kZ];
    return are_pictures ? tiles_of(tiles_[candidate.variant], call, geometry) / call.outputs[0].shape[0] : 0;
  }

  // A candidate's `stages` says whether a block takes all of a multiprocessor's shared memory.
  void launch_for(const Neighbours& neighbours, const Candidate& candidate, const Call& call,
                  Launcher& launcher) const override {
    const Tile& tile = tiles_[candidate.variant];
    const Rings rings = rings_of(tile, candidate.stages != 0);
    PatchesArguments arguments{
        .left_map = box_map(mapped(call), {slice_bytes_ / size_of(product_.dtype), tile.box, tile.patch_height, 1, 1}),
        .weights = weights_.get(),
        .channels = filter_.channels,
        .n = filter_.columns,
        .pitch = row_pitch(call),
        .sheets = filter_.taps[kZ],
        .sheet_stride = filter_.strides[kZ],
        .sheet_dilation = filter_.dilations[kZ],
        .patch_stages = rings.patches,
        .weight_stages = rings.weights,
        .neighbours = neighbours};
    read_geometry(call, arguments.sizes, arguments.before);
    arguments.tiles = tiles_of(tile, call, arguments);
    const int64_t slots = std::max<int64_t>(1, 2 * product_.target.multiprocessors / filter_.groups);
    const Grid grid{.blocks = std::min(arguments.tiles, slots),
                    .threads = 160,
                    .blocks_y = filter_.groups,
                    .shared_bytes = kBarrierBytes + rings.patches * tile.patch_bytes + rings.weights * stage_bytes()};
    launcher.launch(*tile.function, call, grid, arguments);
  }

 private:
  struct Tile {
    int64_t blocks;
    int64_t width;
    int64_t height;
    int64_t patch_height;
    int64_t box;  // the width of one of the copies that fetch a patch
    int64_t patch_bytes;
    const TypedFunction<PatchesArguments>* function;
  };
  struct Rings {
    int64_t patches;
    int64_t weights;
  };

  int64_t taps() const { return filter_.taps[kX] * filter_.taps[kY]; }
  int64_t stage_bytes() const { return stage_taps_ * slice_bytes_ * columns_; }
  int64_t weight_stages() const { return patches_ * taps() / stage_taps_; }

  // After two patches the weights come first, since they need not be fetched again if all fit.
  Rings rings_of(const Tile& tile, bool takes_all) const {
    const int64_t room = (takes_all ? product_.target.shared_bytes : kHalfOfShared) - kBarrierBytes;
    const int64_t fitting = std::min((room - 2 * tile.patch_bytes) / stage_bytes(), kMostWeightStages);
    const int64_t patches = std::clamp<int64_t>(room / 3 / tile.patch_bytes, 2, kMostPatchStages);
    const int64_t weights = fitting >= weight_stages()
                                ? weight_stages()
                                : std::min((room - patches * tile.patch_bytes) / stage_bytes(), fitting);
    return {std::min({(room - weights * stage_bytes()) / tile.patch_bytes, kMostPatchStages, patches_ + 2}), weights};
  }

  static MappedTensor mapped(const Call& call) {
    Operand left = call.inputs[0];
    if (left.rank() == 4) {
      left.shape.insert(left.shape.begin() + 1, 1);
      left.strides.insert(left.strides.begin() + 1, 0);
    }
    return MappedTensor::of(left);
  }

  static int64_t tiles_of(const Tile& tile, const Call& call, const PatchesArguments& geometry) {
    return call.outputs[0].shape[0] * geometry.sizes[kZ] * ceil_div(geometry.sizes[kY], tile.height) *
           ceil_div(geometry.sizes[kX], tile.width);
  }

  // An estimate, fitted along with that of the hopper method.
  double cycles_of(const Tile& tile, int64_t tiles, bool takes_all) const {
    const double load = static_cast<double>(tiles) / product_.target.multiprocessors;
    const double rounds = std::ceil(load);
    const auto steps = static_cast<double>(patches_ * taps() * slice_bytes_) / 32;
    const auto columns = static_cast<double>(columns_);
    const auto blocks = static_cast<double>(tile.blocks);
    const bool stay = rings_of(tile, takes_all).weights == weight_stages();
    const double step = std::max(1.46 * blocks * std::max(columns / 2, 16 + columns / 4), stay ? 0 : 1.16 * columns);
    // Two blocks on a multiprocessor hide each other's waits for weights.
    const double turns = !stay && load > 1 ? 0.6 * rounds : rounds;
    const double formula = 0.03 * 64 * blocks * columns * rounds * product_.excess_of_formula();
    return (takes_all && load > 0.5 ? 7450 : 2750) + turns * (steps * step + 600) + formula;
  }

  void add_tile(int blocks) {
    const int across = filter_.is_line ? blocks : blocks == 4 ? 2 : 1;
    Tile tile{blocks, across * (filter_.is_line ? 64 : 8), filter_.is_line ? 1 : blocks / across * 8};
    tile.patch_height = filter_.span(kY, tile.height);
    const int64_t span = filter_.span(kX, tile.width);
    const int64_t boxes = ceil_div(span, kWidestBox);
    tile.box = boxes == 1 ? span : round_up(ceil_div(span, boxes), 32);
    tile.patch_bytes = round_up(boxes * tile.box * tile.patch_height * slice_bytes_, 1024);
    if (tile.patch_bytes > kLargestPatch || (boxes > 1 && tile.patch_height > 1) || tile.patch_height > kWidestBox)
      return;

    auto& function = product_.kernel.add_function<PatchesArguments>("conv_patches", GpuFunction::Sizes::kFree);
    function.include("hopper.cuh");
    function.shared_bytes = product_.target.shared_bytes;
    filter_.write(function, 2);
    function.constant("kElementBytes", size_of(product_.dtype));
    function.constant("kSliceBytes", slice_bytes_);
    function.constant("kStageTaps", stage_taps_);
    function.constant("kColumns", columns_);
    function.constant("kBlocks", blocks);
    function.constant("kAcross", across);
    function.constant("kPatchWidth", boxes * tile.box);
    function.constant("kPatchHeight", tile.patch_height);
    function.constant("kBoxWidth", tile.box);
    function.constant("kAheadBytes", blocks * columns_ > 128 ? 64 : 128);
    function.flag("kIsLine", filter_.is_line);
    function.flag("kGathers", product_.gathers_pixels);
    write_group_product(function, "multiply_group",
                        {product_.dtype, product_.node.inputs[1].dtype(), static_cast<int>(columns_)});
    function.require_alignment(0, 16);
    write_epilogue(function, product_, product_.epilogue_options());
    tile.function = &function;
    tiles_.push_back(tile);
  }

  // [groups, sheets, slices, taps, steps of 32 bytes, blocks of 8 columns, 2, 8 columns, 16 bytes], with the columns in
  // the order that `shuffled` in kernels/tensor_cores.cuh gives.
  Tensor stages_of(const Tensor& filter) const {
    const int64_t bytes = filter_.channels * size_of(filter.dtype);
    const int64_t slices = patches_ / filter_.taps[kZ];
    Tensor packed = Tensor::allocate(DType::kUint8, {filter_.groups, weight_stages() * stage_bytes()});
    std::memset(packed.data(), 0, packed.bytes());
    const std::byte* from = filter.data();
    for (int64_t output = 0; output < filter.shape[0]; ++output) {
      const int64_t column = output % filter_.columns;
      const int64_t row = (column & ~30) | (column & 6) << 2 | (column & 24) >> 2;
      for (int64_t tap = 0; tap < filter_.taps[kZ] * taps(); ++tap, from += bytes) {
        for (int64_t at = 0; at < bytes; at += 16) {
          const int64_t patch = output / filter_.columns * patches_ + tap / taps() * slices + at / slice_bytes_;
          const int64_t step = ((patch * taps() + tap % taps()) * slice_bytes_ + at % slice_bytes_) / 32;
          std::memcpy(packed.data() + step * columns_ * 32 + row / 8 * 256 + at % 32 * 8 + row % 8 * 16, from + at,
                      std::min<int64_t>(16, bytes - at));
        }
      }
    }
    return packed;
  }

  const Product& product_;
  Filter filter_;
  int64_t columns_;
  int64_t slice_bytes_;
  int64_t patches_;  // of a tile
  int64_t stage_taps_ = 1;
  std::vector<Tile> tiles_;
  Memory weights_;
};

}  // namespace

std::unique_ptr<Method> make_patches_method(const Product& product) {
  const std::optional<Filter> filter = Filter::of(product);
  if (!product.target.is_hopper() || !filter || !suits_tensor_maps(product.node.inputs[0])) return nullptr;
  const int64_t bytes = filter->channels * size_of(product.dtype);
  // A slice must not reach into the next group, and a group should fill half of its columns.
  if (filter->groups > 1 && (bytes % 32 != 0 || filter->columns < 16 || filter->groups > UINT16_MAX)) return nullptr;
  if (bytes < 32 || filter->columns > kMostColumns || filter->strides[kX] != 1 || filter->strides[kY] != 1)
    return nullptr;
  // A lane finds each of a patch's lines.
  if (product.gathers_pixels && (bytes % 16 != 0 || filter->span(kY, filter->is_line ? 1 : 16) > 32)) return nullptr;
  auto method = std::make_unique<PatchesMethod>(product, *filter);
  return method->has_tiles() ? std::move(method) : nullptr;
}

}  // namespace omnifer::cuda
