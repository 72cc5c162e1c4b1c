// Products and convolutions on sm_90: kernels/product_hopper.cu.
#include <algorithm>
#include <cmath>

#include "cuda/codegen/warpgroups.h"
#include "cuda/products/tensor_maps.h"

namespace omnifer::cuda {
namespace {

struct Tile {
  int rows;
  int columns;
  int groups;  // of four warps that multiply
  bool take_turns;
  int ahead_bytes;  // of a thread's registers, for the epilogue's inputs

  // What one copy fetches for a pair of blocks.
  int paired_columns() const { return columns % 64 == 0 ? columns / 2 : 32; }

  bool suits(int64_t n, const Lie& lie) const {
    if (lie.is_right_turned && columns % 64 != 0) return columns == 160 && n > 512;
    if (columns % 96 == 0 || columns == 160) return n % columns == 0 && (columns > 96 || n <= 1152);
    // The narrow tile of 128 rows is for few columns; a wide one must be more than half full.
    return rows == 128 && columns == 64 ? n <= 192 : 2 * n > columns || columns == 32;
  }
};

constexpr Tile kTiles[] = {
    {64, 32, 1, false, 256},  {64, 64, 1, false, 256},   {64, 128, 1, false, 96},
    {128, 64, 2, true, 256},  {128, 128, 2, true, 192},  {128, 256, 2, false, 192},
    {128, 96, 2, false, 256}, {128, 160, 2, false, 256}, {128, 192, 2, false, 192},
};

constexpr int kMostStages = 32;
// Weights this large stay in the L2 cache. With larger ones, the tiles under way should form a square.
constexpr int64_t kCachedBytes = 120 << 10;   // for each multiprocessor
constexpr int64_t kStreamedBytes = 60 << 10;  // likewise
constexpr int64_t kBandRows = 2048;
// More would push out the weights of the kernel that is still running.
constexpr int64_t kAheadBytes = 10 << 20;

bool applies_to(const Product& product) {
  const Value& left = product.node.inputs[0];
  if (!product.target.is_hopper() || !product.on_tensor_cores || !Lie::of(product)) return false;
  if (!product.has_windows) return true;
  if (left.rank() > 5 || product.conv->groups != 1 || !has_whole_chunks(product, 0)) return false;
  const Window& window = product.conv->window;
  for (int axis = 0; axis < left.rank() - 2; ++axis) {
    const int64_t reach = (product.node.inputs[1].shape[axis + 1].constant() - 1) * window.dilations[axis];
    if (window.strides[axis] > 8 || reach > farthest_reach(left.rank() - 2)) return false;
  }
  return true;
}

// The ways to cut a product into tiles. A candidate's `split` is the size of its clusters: tiles of one warpgroup split
// their depth, and those of two are paired.
class Tilings {
 public:
  explicit Tilings(const Product& product) : lie(*Lie::of(product)), product_(product), target_(product.target) {
    const int64_t bytes = product.pitch == 0 ? 128 : channels(product.depth.constant()) * size_of(product.dtype);
    slice_bytes = bytes <= 32 ? 32 : bytes <= 64 ? 64 : 128;
  }

  int64_t slices_of(const Extents& extents) const {
    return extents.k / channels(extents.k) * ceil_div(channels(extents.k) * size_of(product_.dtype), slice_bytes);
  }
  static int split_of(const Candidate& candidate) {
    return kTiles[candidate.variant].groups == 1 ? candidate.split : 1;
  }
  static int pair_of(const Candidate& candidate) { return candidate.split / split_of(candidate); }

  // In pairs, where they are paired.
  static int64_t tiles_of(const Candidate& candidate, const Extents& extents) {
    const Tile& tile = kTiles[candidate.variant];
    return ceil_div(extents.m, tile.rows * pair_of(candidate)) * ceil_div(extents.n, tile.columns);
  }
  // How many of those the GPU holds at once.
  int64_t slots_of(const Candidate& candidate) const {
    return target_.multiprocessors * (kTiles[candidate.variant].groups == 1 ? 2 : 1) / pair_of(candidate);
  }
  int64_t shared_bytes(const Candidate& candidate, const Extents& extents) const {
    const Tile& tile = kTiles[candidate.variant];
    const int split = split_of(candidate);
    return kBarrierBytes + candidate.stages * stage_bytes(tile, extents) +
           (split == 1 ? 0 : round_up(tile.columns / 4, split) * 1024);
  }

  std::vector<Offer> offers(const Call& call, const Extents& extents) const {
    const int64_t slices = slices_of(extents);
    std::vector<Offer> all;
    for (int variant = 0; variant < std::ssize(kTiles); ++variant) {
      const Tile& tile = kTiles[variant];
      const int64_t tiles = tiles_of({.variant = variant, .split = 1}, extents);
      if (!tile.suits(extents.n, lie) || tiles > INT32_MAX / 2) continue;
      for (const int split : {1, 2, 3, 4, 6, 8}) {
        const bool can_pair = split == 2 && extents.m > tile.rows && tile.columns > 64 && slices >= 4;
        const bool can_split = 2 * split <= slices && tiles * split <= 2 * target_.multiprocessors;
        if (split > 1 && !(tile.groups > 1 ? can_pair : can_split)) break;
        add_offers({.variant = variant, .split = split}, call, extents, all);
      }
    }
    return all;
  }

  int fetched_rows(const Tile& tile, const Extents& extents) const {
    return tile.rows == 64 && !product_.has_windows && !lie.is_left_turned && extents.m <= 32 ? 32 : tile.rows;
  }
  int64_t stage_bytes(const Tile& tile, const Extents& extents) const {
    return (fetched_rows(tile, extents) + round_up(tile.columns, lie.is_right_turned ? 64 : 1)) * slice_bytes;
  }

  // Whether reading the weights is all the work, as in decoding a batch.
  bool is_streamed(const Extents& extents) const {
    const int64_t bytes = extents.n * extents.k * size_of(product_.dtype);
    return product_.pitch > 0 && !product_.has_windows && extents.m <= 64 &&
           bytes >= kStreamedBytes * target_.multiprocessors;
  }

  Lie lie;
  int slice_bytes;

 private:
  int64_t channels(int64_t depth) const {
    return product_.has_windows ? product_.node.inputs[1].shape.back().constant() : depth;
  }

  void add_offers(Candidate candidate, const Call& call, const Extents& extents, std::vector<Offer>& all) const {
    const Tile& tile = kTiles[candidate.variant];
    const int64_t tiles = tiles_of(candidate, extents);
    const int64_t wanted =
        std::max<int64_t>(2, ceil_div(slices_of(extents), split_of(candidate)) * ceil_div(tiles, slots_of(candidate)));
    const auto stages_in = [&, fixed = shared_bytes(candidate, extents)](int64_t bytes) {
      return static_cast<int>(std::min<int64_t>({(bytes - fixed) / stage_bytes(tile, extents), wanted, kMostStages}));
    };
    const auto offer = [&](int stages) {
      candidate.stages = stages;
      const bool is_alone = shared_bytes(candidate, extents) > kHalfOfShared;
      const double cost = is_streamed(extents) ? streaming_cost(candidate, extents)
                                               : cycles_of(candidate, extents) *
                                                     product_.hindrance(call, tiles * candidate.split, is_alone);
      all.push_back({candidate, cost});
    };
    const int few = stages_in(kHalfOfShared);
    const int many = stages_in(target_.shared_bytes);
    if (tile.groups == 1) offer(few);
    if (tile.groups > 1 || (many > few && tiles * candidate.split <= target_.multiprocessors)) offer(many);
  }

  // Then the best is a deep ring on as many multiprocessors as can have one. Large clusters leave some idle.
  double streaming_cost(const Candidate& candidate, const Extents& extents) const {
    const int64_t blocks = tiles_of(candidate, extents) * candidate.split;
    const double load = static_cast<double>(blocks) / target_.multiprocessors;
    const bool is_shallow = shared_bytes(candidate, extents) <= kHalfOfShared;
    const int64_t rounds =
        ceil_div(blocks, is_shallow ? target_.multiprocessors : target_.reach_of_clusters(candidate.split));
    const Tile& tile = kTiles[candidate.variant];
    const bool is_poor = tile.rows != 64 || tile.columns != 64 || candidate.split > 4;
    return (1 + static_cast<double>(rounds) / load) * (is_shallow ? 1.3 : 1) * (is_poor ? 1.5 : 1);
  }

  // An estimate. Its numbers were fitted so that the least one picks what was fastest on Hopper, among the products of
  // the benchmarks' networks.
  double cycles_of(const Candidate& candidate, const Extents& extents) const {
    const Tile& tile = kTiles[candidate.variant];
    const int split = split_of(candidate);
    const double load = static_cast<double>(tiles_of(candidate, extents) * candidate.split) / target_.multiprocessors;
    const double rounds = std::ceil(load);
    const auto steps = static_cast<double>(ceil_div(slices_of(extents), split));
    const double area = tile.rows * tile.columns;
    const double products = area * slice_bytes / 4096;
    // Factors that are not weights come from the main memory, and a pair fetches the right one once.
    const bool is_cold = product_.pitch == 0;
    const double fetches = (tile.rows + tile.columns / (is_cold ? pair_of(candidate) : 1.0)) * slice_bytes / 78.0;
    // On a full GPU, pairs ease the L2 cache. Windows gain nothing by that.
    const bool is_eased = !is_cold && pair_of(candidate) > 1 && load > 1 && channels(extents.k) == extents.k;
    const double easing = !is_eased ? 1 : tile.take_turns ? 0.92 : 0.96;
    // Busy multiprocessors share the L2 cache and the power.
    const double work = std::cbrt(std::pow(products, 3) + std::pow(fetches, 3)) * (1 + 0.83 * std::min(load, 1.0));
    // Small tiles of float32 rows can ask the L2 cache for more than it gives.
    const bool is_hungry = tile.groups == 1 && size_of(product_.dtype) == 4 && channels(extents.k) == extents.k;
    const double traffic = is_hungry ? (tile.rows + tile.columns) * slice_bytes * std::min(load, 1.0) / 31 : 0;
    const double step = std::max({work, traffic, is_cold ? 2400.0 / candidate.stages : 0});
    // Two groups that share a tile finish it twice as fast, but nothing hides that.
    const bool shares = tile.groups == 2 && !tile.take_turns;
    const double epilogues =
        area / split * (shares ? 0.07 * rounds : (tile.groups == 1 ? 0.27 : 0.11) + 0.022 * (rounds - 1));
    const double formula = area * rounds * product_.excess_of_formula() * (tile.take_turns ? 0.002 : 0.007);
    const double refills = 800 * std::clamp(steps / candidate.stages - 1, 0.0, 4.0);
    const double cluster = split > 1 ? 850 + 65 * split + 0.68 * area * load : candidate.split > 1 ? 340 : 0;
    // A block that fills a multiprocessor cannot start beside the kernel before it, and large clusters leave some idle.
    const bool is_alone = shared_bytes(candidate, extents) > kHalfOfShared;
    // One that does not may have to share it while another is idle, and with wide tiles its ring is too shallow.
    const double shared = load <= 1 && steps >= (split > 1 ? 32 : 8) ? std::max(0.0, 2 * load - 1) : 0;
    const double sharing = 1 + (split > 1 ? 0.5 : 0.2) * shared;
    const double cramping = is_alone || tile.groups > 1 ? 1 : sharing * (tile.columns == 128 ? 1.2 : 1);
    const double start = is_alone && load > 0.5 ? 4500 : 2200;
    const double reach = static_cast<double>(target_.reach_of_clusters(split)) / target_.multiprocessors;
    const double overflow = split > 2 ? std::max(0.0, load * (is_alone ? 1 : 0.5) - reach) : 0;
    const double crowding = 1600 * steps * overflow + (is_alone && overflow > 0 ? 4000 : 0);
    // Two blocks on a multiprocessor hide each other's waits, so a last round that is not full costs less.
    const double turns = tile.groups == 1 && load > 1 ? std::lerp(rounds, load, 0.67) : rounds;
    const double later_rounds = tile.groups == 1 ? 170 * (rounds - 1) + 0.06 * area * std::max(0.0, load - 2) : 0;
    return start + turns * steps * step * easing * cramping + epilogues + formula + refills + cluster + crowding +
           later_rounds;
  }

  const Product& product_;
  const Target& target_;
};

class HopperMethod : public Method {
 public:
  explicit HopperMethod(const Product& product) : product_(product), tilings_(product) {
    for (const Tile& tile : kTiles)
      functions_.push_back(tile.suits(product.columns.constant(), tilings_.lie) ? &write(tile) : nullptr);
  }

  const char* name() const override { return "hopper"; }
  bool writes_bands() const override { return true; }

  std::vector<Offer> offers(const Call& call, const Extents& extents) const override {
    return fits_tensor_map(product_, call, extents, tilings_.lie) ? tilings_.offers(call, extents)
                                                                  : std::vector<Offer>();
  }

  bool launch(const Candidate& candidate, const Call& call, const Extents&, Launcher& launcher) const override {
    launch_for({}, candidate, call, launcher);
    return true;
  }

  int64_t slabs_in(int64_t rows, const Candidate& candidate, const Call&) const override {
    const Tile& tile = kTiles[candidate.variant];
    const int64_t height = tile.take_turns ? tile.rows : tile.rows / tile.groups;
    return Tilings::split_of(candidate) == 1 && rows % height == 0 ? rows / height : 0;
  }

  void launch_for(const Neighbours& neighbours, const Candidate& candidate, const Call& call,
                  Launcher& launcher) const override {
    const Extents extents = product_.extents(call);
    const Tile& tile = kTiles[candidate.variant];
    const int64_t tiles = Tilings::tiles_of(candidate, extents);
    const int64_t side_by_side = std::min(tiles, tilings_.slots_of(candidate));
    const int split = Tilings::split_of(candidate);
    const bool is_paired = Tilings::pair_of(candidate) > 1;
    const int depth = tilings_.slice_bytes / size_of(product_.dtype);
    const int64_t across = ceil_div(extents.n, tile.columns);
    const bool is_cached =
        extents.n * extents.k * size_of(product_.dtype) <= kCachedBytes * product_.target.multiprocessors;
    const int64_t band =
        is_cached ? 1 : std::min(tiles / across, kBandRows / (tile.rows * Tilings::pair_of(candidate)));
    const HopperArguments arguments{
        .left_map = left_map(product_, call, extents, depth, tilings_.fetched_rows(tile, extents), tilings_.lie),
        .weights_map =
            weights_map(product_, call, extents, depth, is_paired ? tile.paired_columns() : tile.columns, tilings_.lie),
        .m = extents.m,
        .n = extents.n,
        .pitch = row_pitch(call),
        .slices = tilings_.slices_of(extents),
        .stages = candidate.stages,
        .split = split,
        .split_inverse = ceil_div(1 << 16, split),
        .is_paired = is_paired ? 1 : 0,
        .tiles = tiles,
        .tile_step = side_by_side,
        .down = tiles / across,
        .band = band,
        .band_tiles = band * across,
        .ahead = kAheadBytes / (std::min(across, side_by_side) * split * tile.columns * tilings_.slice_bytes),
        .windows = windows_of(call),
        .tallies = neighbours.tallies};
    const Grid grid{.blocks = side_by_side * candidate.split,
                    .threads = tile.groups == 1 ? 160 : 384,
                    .shared_bytes = tilings_.shared_bytes(candidate, extents),
                    .cluster = candidate.split};
    launcher.launch(*functions_[candidate.variant], call, grid, arguments);
  }

 private:
  int spatial_axes() const { return product_.has_windows ? product_.node.inputs[0].rank() - 2 : 0; }

  HopperWindows windows_of(const Call& call) const {
    HopperWindows windows{.channels = call.inputs[0].shape.back()};
    for (int i = 0; i < spatial_axes(); ++i) {
      const int axis = spatial_axes() - 1 - i;
      windows.taps[i] = call.inputs[1].shape[axis + 1];
      windows.sizes[i] = call.outputs[0].shape[axis + 1];
      windows.strides[i] = product_.conv->window.strides[axis];
      windows.dilations[i] = product_.conv->window.dilations[axis];
      windows.before[i] = padding_before(call)[axis];
    }
    return windows;
  }

  const TypedFunction<HopperArguments>& write(const Tile& tile) const {
    auto& function = product_.kernel.add_function<HopperArguments>("product_hopper", GpuFunction::Sizes::kFree);
    function.include("hopper.cuh");
    function.shared_bytes = product_.target.shared_bytes;  // its stages take what there is
    function.constant("kElementBytes", size_of(product_.dtype));
    function.constant("kSliceBytes", tilings_.slice_bytes);
    function.constant("kColumns", tile.columns);
    function.constant("kPairedColumns", tile.paired_columns());
    function.constant("kGroups", tile.groups);
    function.constant("kBlocks", tile.take_turns ? tile.rows / 64 : tile.rows / 64 / tile.groups);
    function.constant("kAheadBytes", tile.ahead_bytes);
    function.constant("kSpatial", spatial_axes());
    function.flag("kTakeTurns", tile.take_turns);
    function.flag("kFixedWeights", product_.pitch > 0 && !product_.blocks);
    function.flag("kLeftTurned", tilings_.lie.is_left_turned);
    function.flag("kRightTurned", tilings_.lie.is_right_turned);
    function.flag("kShuffled", tilings_.lie.is_shuffled);
    write_group_product(function, "multiply_group",
                        {product_.dtype, product_.node.inputs[1].dtype(), tile.columns, false,
                         tilings_.lie.is_left_turned, tilings_.lie.is_right_turned});
    for (int input = 0; input < (product_.pitch > 0 ? 1 : 2); ++input) function.require_alignment(input, 16);
    write_epilogue(function, product_, product_.epilogue_options());
    return function;
  }

  const Product& product_;
  Tilings tilings_;
  std::vector<const TypedFunction<HopperArguments>*> functions_;  // for each of kTiles, or null
};

}  // namespace

double cycles_by_windows(const Product& product, const Call& call, const Extents& extents) {
  const std::vector<Offer> offers = applies_to(product) ? Tilings(product).offers(call, extents) : std::vector<Offer>();
  return offers.empty() ? HUGE_VAL : std::ranges::min(offers, {}, &Offer::cost).cost;
}

std::unique_ptr<Method> make_hopper_method(const Product& product) {
  return applies_to(product) ? std::make_unique<HopperMethod>(product) : nullptr;
}

}  // namespace omnifer::cuda
