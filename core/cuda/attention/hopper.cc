// Attention in 16 bits on sm_90: kernels/attention_hopper.cu.
#include <algorithm>
#include <cmath>

#include "cuda/attention/attention.h"
#include "cuda/codegen/warpgroups.h"
#include "cuda/kernels/attention_hopper_arguments.cuh"
#include "cuda/products/tensor_maps.h"

namespace omnifer::cuda {
namespace {

using Extra = Attention::Extra;

constexpr int64_t kMostColumns = 256;
constexpr int64_t kMostStages = 4;
constexpr int64_t kFewestQueries = 33;
constexpr int64_t kOtherRegisters = 32;

struct Tiling {
  int groups;     // of four warps that multiply
  int residents;  // how many blocks a multiprocessor holds
  int registers;  // of a thread
  double cost;    // of a score, where the GPU is full
  int keys = 0;
  int64_t stages = 0;
  int64_t query_stages = 1;
  const TypedFunction<HopperAttentionArguments>* function = nullptr;
};

// Of those with as many groups, the first that fits is taken.
constexpr Tiling kTilings[] = {{1, 2, 216, 1.15}, {1, 1, 255, 1.5}, {2, 1, 232, 1.05}, {3, 1, 160, 1}};

class HopperAttention : public AttentionMethod {
 public:
  HopperAttention(GpuKernel& kernel, const Target& target)
      : node_(kernel.node()),
        attention_(node_.primitive->as<Attention>()),
        target_(target),
        depth_(node_.inputs[0].dim(3).constant()),
        width_(node_.inputs[2].dim(3).constant()),
        parts_(ceil_div(width_, kMostColumns)),
        columns_(round_up(ceil_div(width_, parts_), parts_ > 1 ? 64 : 8)) {
    for (Tiling tiling : kTilings) {
      const bool is_needless = node_.inputs[0].dim(2).upper() <= 64 * (tiling.groups - 1) ||
                               (!tilings_.empty() && tilings_.back().groups == tiling.groups);
      if (is_needless || !fit(tiling)) continue;
      // With room for the next job's queries, its keys and values need not wait behind them.
      Tiling deeper = tiling;
      deeper.query_stages = 2;
      if (fit(deeper) && deeper.keys == tiling.keys) tiling = deeper;
      write(kernel, tiling);
      tilings_.push_back(tiling);
    }
  }

  const char* name() const override { return "hopper"; }
  bool is_complete() const override { return false; }

  std::vector<int> variants(const Call& call) const override {
    std::vector<int> all;
    const auto fits = [](const Operand& input) { return MappedTensor::of(input).fits(); };
    if (call.inputs[0].shape[2] < kFewestQueries || !std::all_of(call.inputs.begin(), call.inputs.begin() + 3, fits) ||
        call.inputs[0].count() / depth_ > INT32_MAX) {
      return all;
    }
    for (int variant = 0; variant < std::ssize(tilings_); ++variant) all.push_back(variant);
    std::ranges::stable_sort(all, {}, [&](int variant) { return cost_of(tilings_[variant], call); });
    return all;
  }

  // A small call is over sooner where more warps share it.
  bool yields(const Call& call) const override {
    const int64_t keys = attention_.key_count(call);
    return depth_ <= 128 && keys > 64 && keys <= (bias_varies() ? 256 : 128) &&
           2 * heads_of(call) * ceil_div(call.inputs[0].shape[2], 64) <= target_.multiprocessors;
  }

  void launch(int variant, const Call& call, Launcher& launcher) const override {
    const Tiling& tiling = tilings_[variant];
    const auto map_of = [&](int input, int lines) {
      return box_map(MappedTensor::of(call.inputs[input]), {64, lines, 1, 1});
    };
    const int64_t tiles = ceil_div(call.inputs[0].shape[2], 64 * tiling.groups);
    const bool is_paired = pairs(tiling, call);
    const int64_t units = heads_of(call) * (is_paired ? ceil_div(tiles, 2) : tiles);
    const Grid grid{.blocks = std::min<int64_t>(units, int64_t{target_.multiprocessors} * tiling.residents),
                    .threads = int64_t{128} * (tiling.groups + 1),
                    .shared_bytes = tiling.function->shared_bytes};
    launcher.launch(*tiling.function, call, grid,
                    {.queries_map = map_of(0, 64 * tiling.groups),
                     .keys_map = map_of(1, tiling.keys),
                     .values_map = map_of(2, tiling.keys),
                     .query_tiles = tiles,
                     .is_paired = is_paired ? 1 : 0,
                     .units = units});
  }

 private:
  int64_t heads_of(const Call& call) const { return call.inputs[0].shape[0] * call.inputs[0].shape[1] * parts_; }
  bool is_causal() const { return attention_.ahead != Attention::kUnbounded; }

  bool pairs(const Tiling& tiling, const Call& call) const {
    return is_causal() && heads_of(call) * ceil_div(call.inputs[0].shape[2], 64 * tiling.groups) >
                              int64_t{target_.multiprocessors} * tiling.residents;
  }

  // What the busiest multiprocessor has to do. A warpgroup that is alone on one leaves it idle part of the time.
  double cost_of(const Tiling& tiling, const Call& call) const {
    const int64_t tiles = ceil_div(call.inputs[0].shape[2], 64 * tiling.groups);
    const bool is_paired = pairs(tiling, call);
    const int64_t rounds = ceil_div(heads_of(call) * (is_paired ? ceil_div(tiles, 2) : tiles), target_.multiprocessors);
    const auto keys =
        static_cast<double>(round_up(attention_.key_count(call), tiling.keys) + (is_paired ? 64 * tiling.groups : 0));
    return std::max(1.5, static_cast<double>(rounds * tiling.groups) * tiling.cost) * keys *
           (tiling.keys < 128 ? 1.15 : 1);
  }

  const Value* bias() const {
    return attention_.has(Extra::kBias) ? &node_.inputs[attention_.input_of(Extra::kBias)] : nullptr;
  }
  bool bias_varies() const { return bias() != nullptr && bias()->strides[2] != 0; }

  int64_t fixed_bytes(const Tiling& tiling) const {
    return kBarrierBytes + round_up(depth_, 64) * 128 * tiling.groups * tiling.query_stages;
  }
  int64_t stage_bytes(const Tiling& tiling) const {
    return (round_up(depth_, 64) + round_up(columns_, 64)) * 2 * tiling.keys;
  }

  // Gives it the longest tiles of keys that its registers and shared memory allow.
  bool fit(Tiling& tiling) const {
    const int64_t room = (tiling.residents == 1 ? target_.shared_bytes : kHalfOfShared) - fixed_bytes(tiling);
    const int shortest = tiling.groups == 1 && tiling.residents == 1 ? 32 : 64;
    for (tiling.keys = 128; tiling.keys >= shortest; tiling.keys /= 2) {
      // A lane holds a quarter of two rows: as scores, as weights and as biases.
      const int quarters = 3 + (bias() == nullptr ? 0 : bias_varies() ? 2 : 1);
      tiling.stages = std::min(room / stage_bytes(tiling), kMostStages);
      const bool is_too_long = tiling.keys > 64 && node_.inputs[1].dim(2).upper() <= 64;
      if (!is_too_long && tiling.stages >= 2 &&
          quarters * tiling.keys / 4 + columns_ / 2 + kOtherRegisters <= tiling.registers) {
        return true;
      }
    }
    return false;
  }

  void write(GpuKernel& kernel, Tiling& tiling) const {
    auto& function = kernel.add_function<HopperAttentionArguments>("attention_hopper");
    const DType dtype = node_.inputs[0].dtype();
    function.include("hopper.cuh");
    function.shared_bytes = fixed_bytes(tiling) + tiling.stages * stage_bytes(tiling);
    write_attention(function, 8);
    write_exact_scores(function);
    function.constant("kGroups", tiling.groups);
    function.constant("kResidents", tiling.residents);
    function.constant("kRegisters", tiling.registers);
    function.constant("kKeys", tiling.keys);
    function.constant("kStages", tiling.stages);
    function.constant("kQueryStages", tiling.query_stages);
    function.constant("kDepth", depth_);
    function.constant("kValueWidth", width_);
    function.constant("kColumns", columns_);
    function.flag("kBiasVaries", bias_varies());
    const bool in_pairs = bias() != nullptr && is_multiple(bias()->dim(3), 2) &&
                          function.use_aligned_runs(function.layout(attention_.input_of(Extra::kBias)), 2);
    function.constant("kBiasWidth", in_pairs ? 2 : 1);
    write_group_product(function, "multiply_keys", {dtype, dtype, tiling.keys});
    write_group_product(function, "multiply_values", {dtype, dtype, static_cast<int>(columns_), true, false, true});
    for (int input = 0; input < 3; ++input) function.require_alignment(input, 16);
    tiling.function = &function;
  }

  const Node& node_;
  const Attention& attention_;
  Target target_;
  int64_t depth_;
  int64_t width_;
  int64_t parts_;    // into which the values' columns are cut
  int64_t columns_;  // of each
  std::vector<Tiling> tilings_;
};

}  // namespace

std::unique_ptr<AttentionMethod> make_hopper_attention(GpuKernel& kernel, const Target& target) {
  const Node& node = kernel.node();
  const auto& attention = node.primitive->as<Attention>();
  const auto suits = [](const Value& input) {
    const Dim& width = input.dim(3);
    return width.is_constant() && width != 0 && width.constant() % 8 == 0 && width.constant() <= kWidestHead &&
           suits_tensor_maps(input);
  };
  const bool applies = target.is_hopper() && is_half(node.inputs[0].dtype()) &&
                       (!attention.has(Extra::kPages) || has_long_pages(node)) && attention.scale > 0 &&
                       node.inputs[0].dim(2).upper() >= kFewestQueries &&
                       std::all_of(node.inputs.begin(), node.inputs.begin() + 3, suits);
  return applies ? std::make_unique<HopperAttention>(kernel, target) : nullptr;
}

}  // namespace omnifer::cuda
