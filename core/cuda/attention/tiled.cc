// Attention on the tensor cores of sm_80 and later: kernels/attention_tiled.cu.
#include <algorithm>

#include "cuda/attention/attention.h"
#include "cuda/kernels/attention_tiled_arguments.cuh"

namespace omnifer::cuda {
namespace {

using Extra = Attention::Extra;

// How a block's work is cut up.
struct Tiling {
  int warps;
  int split;  // how many of the warps share their rows
  int keys;   // of a stage
  int stages;

  int rows() const { return 16 * warps / split; }
};

// The best first. Each later one needs less shared memory.
constexpr Tiling kForManyQueries[] = {{4, 1, 64, 2}, {4, 1, 32, 2}, {4, 1, 32, 1}, {2, 1, 32, 1}, {1, 1, 32, 1}};
constexpr Tiling kForFewQueries[] = {{4, 4, 128, 2}, {4, 4, 128, 1}, {2, 2, 64, 1}};

constexpr int64_t kBesideProductBytes = 76 << 10;
constexpr int64_t kMostColumns = 256;
constexpr int64_t kMostPacked = 16;
constexpr int64_t kFewestKeysInPart = 256;
constexpr int64_t kMostKeyParts = 32;

class TiledAttention : public AttentionMethod {
 public:
  TiledAttention(GpuKernel& kernel, const Target& target)
      : node_(kernel.node()), attention_(node_.primitive->as<Attention>()), target_(target) {
    const Dim& depth = node_.inputs[0].dim(3);
    const Dim& width = node_.inputs[2].dim(3);
    is_free_ = !depth.is_constant() || !width.is_constant();
    // Widths that only a run tells are served by functions for up to so many columns.
    for (int64_t most = is_free_ ? 64 : kWidestHead; most <= kWidestHead; most *= 2) {
      const Widths widths = {depth.is_constant() ? depth.constant() : most,
                             std::min(width.is_constant() ? width.constant() : most, kMostColumns)};
      write_first_that_fits(kernel, kForManyQueries, widths);
      // A block that fits beside a product's can start early.
      const bool is_large = shared_bytes(kForFewQueries[0], widths, 2) > kBesideProductBytes;
      write_first_that_fits(kernel, std::span(kForFewQueries).subspan(is_large ? 1 : 0), widths);
    }
    if (variants_.empty()) return;
    join_ = &kernel.add_function<TiledArguments>("attention_join");
    write_attention(*join_, 1);
  }

  bool has_variants() const { return !variants_.empty(); }
  const char* name() const override { return "tiled"; }
  bool is_complete() const override { return !is_free_; }

  std::vector<int> variants(const Call& call) const override {
    std::vector<int> all;
    if (is_free_ && !has_whole_chunks(call)) return all;
    for (int number = 0; number < std::ssize(variants_); ++number) {
      const Widths& widths = variants_[number].widths;
      const bool holds =
          call.inputs[0].shape[3] <= widths.depth && std::min(call.inputs[2].shape[3], kMostColumns) <= widths.columns;
      if (holds && (all.empty() || variants_[all[0]].widths == widths)) all.push_back(number);
    }
    if (has_few_queries(call)) std::ranges::reverse(all);
    return all;
  }

  void launch(int number, const Call& call, Launcher& launcher) const override {
    const Variant& variant = variants_[number];
    const Tiling& tiling = variant.tiling;
    const Ints& shape = call.inputs[0].shape;
    const int64_t width = call.inputs[2].shape[3];
    const int64_t keys = attention_.key_count(call);
    const int64_t blocks = shape[0] * shape[1] / variant.packed * ceil_div(shape[2] * variant.packed, tiling.rows());
    const int64_t column_parts = ceil_div(width, variant.widths.columns);
    const int64_t residents = std::clamp<int64_t>(target_.shared_bytes / variant.function->shared_bytes, 1, 2);
    const int64_t spare = residents * target_.multiprocessors / (blocks * column_parts);
    const int64_t key_parts = std::clamp<int64_t>(std::min(spare, keys / kFewestKeysInPart), 1, kMostKeyParts);
    const int64_t rows = shape[0] * shape[1] * shape[2];
    const TiledArguments arguments{
        .column_parts = column_parts,
        .key_parts = key_parts,
        .partial = key_parts > 1 ? launcher.scratch(rows * key_parts * (width + 2) * 4) : nullptr};
    // Small blocks crowd onto the first multiprocessors that fall free, and keep the next product from starting there.
    const bool are_few = 4 * blocks <= target_.multiprocessors;
    const int stages = keys <= tiling.keys && !are_few ? 1 : tiling.stages;
    const Grid grid{.blocks = blocks,
                    .threads = int64_t{32} * tiling.warps,
                    .blocks_y = column_parts * key_parts,
                    .shared_bytes = shared_bytes(tiling, variant.widths, stages)};
    launcher.launch(*variant.function, call, grid, arguments);
    if (key_parts > 1) launcher.launch(*join_, call, {rows, std::min<int64_t>(round_up(width, 32), 128)}, arguments);
  }

 private:
  struct Widths {
    int64_t depth;
    int64_t columns;  // of the values, that a block takes

    friend bool operator==(const Widths& a, const Widths& b) = default;
  };
  struct Variant {
    Tiling tiling;
    Widths widths;
    int64_t packed;  // the heads whose queries are the rows of one block
    const TypedFunction<TiledArguments>* function;
  };

  int chunk() const { return 16 / size_of(node_.inputs[0].dtype()); }

  bool has_whole_chunks(const Call& call) const {
    return std::all_of(call.inputs.begin(), call.inputs.begin() + 3, [&](const Operand& input) {
      int64_t bits = input.shape[3];
      for (int axis = 0; axis < 3; ++axis) bits |= input.shape[axis] == 1 ? 0 : input.strides[axis];
      return input.strides[3] == 1 && bits % chunk() == 0 && input.shape[3] > 0;
    });
  }

  // Then warps share out the keys.
  bool has_few_queries(const Call& call) const {
    // Causal blocks differ in their work, and the longest decides.
    const Ints& shape = call.inputs[0].shape;
    const int64_t blocks = shape[0] * shape[1] * ceil_div(shape[2], 64);
    const bool is_uneven = attention_.has_window() && shape[2] >= 512;
    return shape[2] <= 16 || (is_uneven ? 1 : 2) * blocks <= target_.multiprocessors;
  }

  // Heads that share their keys read them once.
  int64_t heads_to_pack() const {
    const Dim& heads = node_.inputs[0].dim(1);
    const Dim& groups = node_.inputs[1].dim(1);
    if (!heads.is_constant() || !groups.is_constant() || groups == 0 || heads == 0) return 1;
    if (attention_.has(Extra::kOuterBias) && node_.inputs[attention_.input_of(Extra::kOuterBias)].strides[1] != 0)
      return 1;
    int64_t packed = kMostPacked;
    while (heads.constant() / groups.constant() % packed != 0) --packed;
    return packed;
  }

  // The bytes of a line in shared memory.
  int64_t pitch_of(int64_t elements) const {
    const int64_t bytes = elements * size_of(node_.inputs[0].dtype());
    return bytes <= 64 ? 64 : round_up(bytes, 128);
  }

  // At the end the warps' sums go through the same memory.
  int64_t shared_bytes(const Tiling& tiling, const Widths& widths, int stages) const {
    const int64_t stage = tiling.keys * (pitch_of(widths.depth) + pitch_of(widths.columns));
    const int64_t sums = (round_up(widths.columns, 16) + 8) * 4 * 16 * tiling.warps;
    return std::max(tiling.rows() * pitch_of(widths.depth) + stages * stage, sums);
  }

  void write_first_that_fits(GpuKernel& kernel, std::span<const Tiling> tilings, const Widths& widths) {
    const auto tiling = std::ranges::find_if(
        tilings, [&](const Tiling& one) { return shared_bytes(one, widths, one.stages) <= target_.shared_bytes; });
    if (tiling == tilings.end()) return;
    const int most = 16 / size_of(node_.outputs[0].dtype);
    const int width = is_free_ ? std::min(most, chunk()) : widest_run(node_.inputs[2].dim(3), most);
    const int64_t packed = tiling->split > 1 ? heads_to_pack() : 1;
    auto& function = kernel.add_function<TiledArguments>("attention_tiled");
    write_attention(function, width);
    function.on_demand = is_free_;
    function.shared_bytes = shared_bytes(*tiling, widths, tiling->stages);
    function.constant("kWarps", tiling->warps);
    function.constant("kSplit", tiling->split);
    function.constant("kKeys", tiling->keys);
    function.constant("kStages", tiling->stages);
    function.constant("kPacked", packed);
    function.constant("kKeyPitch", pitch_of(widths.depth));
    function.constant("kValuePitch", pitch_of(widths.columns));
    function.constant("kDepth", widths.depth);
    function.constant("kValueWidth", widths.columns);
    function.constant("kWidth", width);
    constexpr const char* kFlags[] = {"kQueriesWhole", "kKeysWhole", "kValuesWhole"};
    for (int input = 0; input < 3; ++input) {
      if (is_free_) function.require_alignment(input, 16);
      function.flag(kFlags[input], is_free_ || (is_multiple(node_.inputs[input].shape[3], chunk()) &&
                                                function.use_aligned_runs(function.layout(input), chunk())));
    }
    variants_.push_back({*tiling, widths, packed, &function});
  }

  const Node& node_;
  const Attention& attention_;
  Target target_;
  bool is_free_;
  std::vector<Variant> variants_;
  TypedFunction<TiledArguments>* join_ = nullptr;
};

}  // namespace

std::unique_ptr<AttentionMethod> make_tiled_attention(GpuKernel& kernel, const Target& target) {
  const std::vector<Value>& inputs = kernel.node().inputs;
  const auto suits = [](const Dim& size) { return size != 0 && size.lower() <= kWidestHead; };
  if (inputs[0].dtype() == DType::kFloat64 || !suits(inputs[0].dim(3)) || !suits(inputs[2].dim(3))) return nullptr;
  auto method = std::make_unique<TiledAttention>(kernel, target);
  return method->has_variants() ? std::move(method) : nullptr;
}

}  // namespace omnifer::cuda
