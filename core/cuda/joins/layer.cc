// A convolution or a product that does the work of its neighbours. It reads a picture in place of the steps that pad or
// enlarge it, and tallies its result for the normalisation after it.
#include <algorithm>

#include "cuda/joins/joins.h"
#include "cuda/joins/pixels.h"
#include "cuda/primitives/sweeps.h"
#include "cuda/products/product.h"
#include "graph/build.h"
#include "graph/views.h"

namespace omnifer::cuda {
namespace {

class LayerJoin : public Join {
 public:
  // `moves` steps come before the product. `sweeps` may be null.
  LayerJoin(const Ahead& ahead, size_t moves, const SweepKernel* sweeps)
      : Join(ahead.node(moves), moves + (sweeps != nullptr ? 2 : 1)),
        moves_(moves),
        original_(*product_of(*ahead.kernels[moves])),
        sweeps_(sweeps),
        product_(*this, {original_.target, original_.tf32}) {
    product_.gathers_pixels = moves > 0;
    if (sweeps != nullptr) product_.tallied_columns = widest_run(product_.columns, widest_run(sweeps->run(), 8));
    patches_ = make_patches_method(product_);
    if (sweeps == nullptr) return;
    hopper_ = make_hopper_method(product_);
    tally_join_ = &sweeps->add_tally_join(*this, node());
  }

  bool has_methods() const { return patches_ != nullptr || (moves_ == 0 && hopper_ != nullptr); }

  void pack(Weights& weights) override {
    product_.weights = original_.weights;
    if (patches_ != nullptr) patches_->pack(weights);
  }

  bool launch(std::span<const Step> steps, Launcher& launcher) const override {
    const Call& call = steps[moves_].call;
    if (std::ranges::any_of(steps, &Step::empty) || !is_aligned(call)) return false;
    const auto [name, candidate] = choice_of(kernel_of(steps[moves_]), call);
    const Method* method = name == "patches" ? patches_.get() : name == "hopper" ? hopper_.get() : nullptr;
    if (method == nullptr) return false;

    Neighbours neighbours{};
    const bool gathers = moves_ > 0 && method == patches_.get();
    if (gathers) {
      const std::optional<Pixels> pixels = trace_pixels(steps.first(moves_), call.inputs[0], launcher);
      if (!pixels) return false;
      neighbours.pixels = *pixels;
    }
    int64_t pairs = 0;  // for each of the normalisation's rows
    if (sweeps_ != nullptr) {
      const Sweeps::Sizes sizes = sweeps_->sizes_of(steps.back().call);
      neighbours.tallies.slabs = method->slabs_in(sizes.lines, candidate, call);
      if (neighbours.tallies.slabs == 0 || !sweeps_->is_aligned(steps.back().call)) return false;
      pairs = sizes.run / product_.tallied_columns * neighbours.tallies.slabs * 4;
      neighbours.tallies.sums = launcher.scratch(sizes.blocks * sizes.columns / sizes.run * pairs * 8);
    }
    for (const Step& step : steps.first(gathers ? 0 : moves_)) kernel_of(step).add_launches(step.call, launcher);
    method->launch_for(neighbours, candidate, call, launcher);
    if (sweeps_ != nullptr)
      sweeps_->launch_after({tally_join_, neighbours.tallies.sums, pairs}, steps.back().call, launcher);
    return true;
  }

 private:
  size_t moves_;
  const Product& original_;
  const SweepKernel* sweeps_;
  Product product_;
  std::unique_ptr<Method> patches_;
  std::unique_ptr<Method> hopper_;
  const TypedFunction<SweepArguments>* tally_join_ = nullptr;
};

}  // namespace

std::unique_ptr<Join> make_layer_join(const Ahead& ahead) {
  size_t moves = 0;
  for (const Kind kind : {Kind::kMap, Kind::kGather}) {
    const Node& node = ahead.node(moves);
    if (node.kind() != kind || moves + 1 == ahead.size() || !moves_pixels(node)) continue;
    const Values& next = ahead.node(moves + 1).inputs;
    if (!next.empty() && next[0].node == &node && ahead.readers.at(&node) == 1) ++moves;
  }
  const Product* product = product_of(*ahead.kernels[moves]);
  if (product == nullptr || !product->target.is_hopper() || product->pitch == 0 || product->blocks) return nullptr;
  // The tensor memory accelerator rounds float32 on its way.
  const bool can_gather =
      product->has_windows && product->dtype != DType::kFloat32 && is_whole(product->node.inputs[0]);
  if (moves > 0 && !can_gather) return nullptr;

  const auto* sweeps =
      moves + 1 < ahead.size() ? dynamic_cast<const SweepKernel*>(ahead.kernels[moves + 1].get()) : nullptr;
  if (sweeps != nullptr && !sweeps->tallied_scale(product->node)) sweeps = nullptr;
  if (moves == 0 && sweeps == nullptr) return nullptr;
  auto join = std::make_unique<LayerJoin>(ahead, moves, sweeps);
  return join->has_methods() ? std::move(join) : nullptr;
}

}  // namespace omnifer::cuda
