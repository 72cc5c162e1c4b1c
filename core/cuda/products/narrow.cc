// Convolutions whose groups have few input channels: kernels/conv_narrow.cu.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "cuda/kernels/conv_narrow_arguments.cuh"
#include "cuda/products/filter.h"
#include "cuda/runtime/tensor_map.h"
#include "runtime/weights.h"

namespace omnifer::cuda {
namespace {

using enum Filter::Axis;

constexpr int64_t kMostBandGroups = 8;
constexpr int64_t kMostSharedBytes = 96 << 10;

// How a block's work is cut, in the words of the kernel.
struct Bands {
  Bands(const Filter& filter, DType dtype, int64_t most_columns)
      : units(ceil_div(filter.channels * size_of(dtype), 8)),
        steps(ceil_div(filter.taps[kX] * filter.taps[kY] * filter.taps[kZ] * units, 4)),
        groups(std::clamp<int64_t>(32 / filter.columns, 1, std::min(filter.groups, kMostBandGroups))),
        columns(std::min(round_up(groups * filter.columns, 32), most_columns)),
        column_tiles(ceil_div(groups * filter.columns, columns)),
        count(ceil_div(filter.groups, groups) * column_tiles),
        tile_width(filter.is_line ? 128 : 16),
        patch_width(filter.span(kX, tile_width)),
        patch_height(filter.span(kY, 128 / tile_width)),
        patch_pixels(std::min<int64_t>(patch_width * patch_height, INT32_MAX) * filter.taps[kZ]) {}

  int64_t weight_bytes() const { return steps * columns * 32; }
  int64_t shared_bytes() const { return weight_bytes() + 16 * steps + patch_pixels * (groups * units | 1) * 8; }

  int64_t units;
  int64_t steps;
  int64_t groups;
  int64_t columns;
  int64_t column_tiles;
  int64_t count;  // the grid's y
  int64_t tile_width;
  int64_t patch_width;
  int64_t patch_height;
  int64_t patch_pixels;
};

class NarrowMethod : public Method {
 public:
  NarrowMethod(const Product& product, const Filter& filter, const Bands& bands)
      : product_(product),
        filter_(filter),
        bands_(bands),
        function_(product.kernel.add_function<NarrowArguments>("conv_narrow", GpuFunction::Sizes::kFree)) {
    Layout left = function_.layout(0);
    if (left.rank() == 4) left.axes.insert(left.axes.begin() + 1, {Number::of(1), Number::of(0)});
    const int in_unit = 8 / size_of(product.dtype);
    FormulaOptions epilogue = product.epilogue_options();
    epilogue.width = widest_run(std::gcd(bands.groups, filter.groups) * filter.columns, 8);
    function_.include("tensor_cores.cuh");
    function_.shared_bytes = bands.shared_bytes();
    filter.write(function_, 3);
    function_.constant("kChannels", filter.channels);
    function_.constant("kUnits", bands.units);
    function_.constant("kBandGroups", bands.groups);
    function_.constant("kGroupColumns", filter.columns);
    function_.constant("kColumns", bands.columns);
    function_.constant("kTileWidth", bands.tile_width);
    function_.constant("kPatchWidth", bands.patch_width);
    function_.constant("kPatchHeight", bands.patch_height);
    function_.flag("kWholeUnits", filter.channels % in_unit == 0 && function_.use_aligned_runs(left, in_unit));
    function_.alias("Weight", element_name(product.node.inputs[1].dtype()));
    function_.view("left", left);
    write_epilogue(function_, product, epilogue);
  }

  const char* name() const override { return "narrow"; }

  void pack(Weights& weights) override {
    const std::string format = cat("cuda narrow ", filter_.groups, ' ', bands_.columns);
    weights_ = weights.packed(product_.node.inputs[1], format,
                              [&](const Tensor& filter) { return weights.upload(units_of(dense_filter(filter))); });
  }

  std::vector<Offer> offers(const Call& call, const Extents&) const override {
    NarrowArguments geometry{};
    return std::vector<Offer>(read_geometry(call, geometry.sizes, geometry.before) ? 1 : 0);
  }

  bool launch(const Candidate&, const Call& call, const Extents&, Launcher& launcher) const override {
    NarrowArguments arguments{.weights = weights_.get(), .groups = filter_.groups, .pitch = row_pitch(call)};
    read_geometry(call, arguments.sizes, arguments.before);
    arguments.tiles = call.outputs[0].shape[0] * arguments.sizes[kZ] *
                      ceil_div(arguments.sizes[kY], 128 / bands_.tile_width) *
                      ceil_div(arguments.sizes[kX], bands_.tile_width);
    // Twelve blocks are a whole number of rounds, whether a multiprocessor holds one, two, three or four.
    const int64_t slots = std::max<int64_t>(1, int64_t{12} * product_.target.multiprocessors / bands_.count);
    Grid grid{std::min(arguments.tiles, slots), 128, bands_.count, bands_.shared_bytes()};
    // Blocks that start early would crowd onto the first multiprocessors with room, though each can have its own.
    if (product_.target.is_hopper() && grid.blocks * grid.blocks_y <= product_.target.multiprocessors)
      grid.shared_bytes = std::max<int64_t>(grid.shared_bytes, kOverHalfOfShared);
    launcher.launch(function_, call, grid, arguments);
    return true;
  }

 private:
  // [the grid's y, steps, columns, 4 units]
  Tensor units_of(const Tensor& filter) const {
    const int64_t bytes = filter_.channels * size_of(filter.dtype);
    const int64_t taps = filter.bytes() / filter.shape[0] / bytes;
    const int64_t band_columns = bands_.groups * filter_.columns;
    Tensor packed = Tensor::allocate(DType::kUint8, {bands_.count, bands_.weight_bytes()});
    std::memset(packed.data(), 0, packed.bytes());
    const std::byte* from = filter.data();
    for (int64_t output = 0; output < filter.shape[0]; ++output) {
      const int64_t column = output % band_columns;
      const int64_t tile = output / band_columns * bands_.column_tiles + column / bands_.columns;
      std::byte* to = packed.data() + tile * bands_.weight_bytes() + column % bands_.columns * 32;
      for (int64_t tap = 0; tap < taps; ++tap, from += bytes) {
        for (int64_t at = 0; at < bytes; at += 8) {
          const int64_t unit = tap * bands_.units + at / 8;
          std::memcpy(to + unit / 4 * bands_.columns * 32 + unit % 4 * 8, from + at, std::min<int64_t>(8, bytes - at));
        }
      }
    }
    return packed;
  }

  const Product& product_;
  Filter filter_;
  Bands bands_;
  TypedFunction<NarrowArguments>& function_;
  Memory weights_;
};

}  // namespace

std::unique_ptr<Method> make_narrow_method(const Product& product) {
  const std::optional<Filter> filter = Filter::of(product);
  if (!filter || filter->channels * size_of(product.dtype) >= (filter->groups > 1 ? 256 : 32)) return nullptr;
  for (const int64_t columns : {64, 32}) {
    const Bands bands(*filter, product.dtype, columns);
    if (bands.shared_bytes() <= kMostSharedBytes && bands.count <= UINT16_MAX) {
      return std::make_unique<NarrowMethod>(product, *filter, bands);
    }
  }
  return nullptr;
}

}  // namespace omnifer::cuda
