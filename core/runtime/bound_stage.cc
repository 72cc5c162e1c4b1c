// A stage's steps with their sizes and addresses filled in.
#include "runtime/bound_stage.h"

#include <algorithm>

namespace omnifer {
namespace {

// A concat's parts may all be seated in it. Its first part is its output where a cache is updated in place and has
// room.
bool has_nothing_to_do(const Step& step) {
  const Operand& output = step.call.outputs[0];
  if (output.count() == 0 || step.node->kind() != Kind::kConcat) return output.count() == 0;
  return (step.call.inputs[0].data == output.data && step.call.inputs[0].count() == output.count()) ||
         std::ranges::all_of(step.node->inputs, [&](const Value& part) { return part.node->seat.host == step.node; });
}

}  // namespace

BoundStage::BoundStage(const Program& program, const Stage& stage)
    : program_(program), stage_(stage), steps_(stage.kernels.size()), sizes_(stage.sizes.size()) {
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Stage::KernelUse& use = stage.kernels[i];
    const Node& node = *use.node;
    Step& step = steps_[i];
    step.node = &node;
    step.kernel = use.kernel.get();
    step.call.inputs.resize(node.inputs.size());
    step.call.outputs.resize(node.outputs.size());
    for (size_t k = 0; k < node.inputs.size(); ++k) {
      step.call.inputs[k].dtype = node.inputs[k].dtype();
      step.call.inputs[k].is_index = node.inputs[k].node->kind() == Kind::kIndex;
      link(step, step.call.inputs[k], node.inputs[k], use.inputs[k]);
    }
    for (size_t k = 0; k < node.outputs.size(); ++k) {
      const Shape& shape = node.outputs[k].shape;
      step.call.outputs[k].dtype = node.outputs[k].dtype;
      link(step, step.call.outputs[k], {nullptr, 0, shape, node.strides_of(static_cast<int>(k)), 0}, use.outputs[k]);
    }
    link(step, step.call.sizes, node.primitive->symbolic_fields());
  }
}

void BoundStage::link(Step& step, Operand& operand, const Value& view, const Location& location) {
  link(step, operand.shape, view.shape);
  link(step, operand.strides, view.strides);
  if (operand.is_index) size_uses_.push_back({&operand.origin, location.offset, &step});
  if (location.home == Location::Home::kNowhere) return;
  (location.home == Location::Home::kSlot ? slot_uses_ : other_uses_).push_back({&operand, location, &step});
}

void BoundStage::link(Step& step, Ints& fields, const Shape& sizes) {
  fields.resize(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) {
    fields[i] = sizes[i].constant();
    if (!sizes[i].is_constant()) size_uses_.push_back({&fields[i], stage_.size_numbers.at(sizes[i]), &step});
  }
}

bool BoundStage::set_sizes(const Ints& symbols) {
  if (sized_ && symbols == symbols_) return false;
  sized_ = placed_ = false;
  for (size_t i = 0; i < sizes_.size(); ++i) sizes_[i] = stage_.sizes[i].evaluate(symbols);
  for (const SizeUse& use : size_uses_) {
    if (*use.field == sizes_[use.size]) continue;
    *use.field = sizes_[use.size];
    use.step->changed = true;
  }
  for (Step& step : steps_) {
    if (!step.changed) continue;
    for (const Operand& input : step.call.inputs) input.count();  // a broadcast may be too large to count
  }
  const bool planned = stage_.plans.update(plan_, stage_.buffers, sizes_);
  for (size_t i = 0; i < stage_.branches.size(); ++i) {
    const Branching branching = plan_->has_branches ? stage_.branches[i] : Branching{.follows = 1};
    Step& step = steps_[i];
    step.changed = step.changed || step.follows != branching.follows || step.call.has_rivals != branching.has_rivals;
    step.follows = branching.follows;
    step.call.has_rivals = branching.has_rivals;
  }
  // A program has a stage for each size that its runs read, so these copies could grow with the square of its length.
  constexpr size_t kMostRemembered = 1024;
  if (symbols.size() <= kMostRemembered) symbols_ = symbols;
  sized_ = true;
  return planned;
}

void BoundStage::tighten() {
  plan_ = std::make_shared<Plan>(make_tight_plan(stage_.buffers, sizes_));
  placed_ = false;
}

void BoundStage::point(const AddressUse& use, std::byte* buffer) const {
  // An empty view may start outside its buffer, where pointer arithmetic would be undefined.
  const uintptr_t offset = static_cast<uintptr_t>(sizes_[use.location.offset]) * size_of(use.operand->dtype);
  auto* address =
      reinterpret_cast<std::byte*>(reinterpret_cast<uintptr_t>(buffer) + offset);  // NOLINT(performance-no-int-to-ptr)
  if (use.operand->data == address) return;
  use.operand->data = address;
  use.step->changed = true;
}

void BoundStage::set_addresses(std::byte* arena, std::span<std::byte* const> slots) {
  for (const AddressUse& use : slot_uses_) point(use, slots[use.location.number]);
  if (placed_ && arena == arena_) return;
  for (const AddressUse& use : other_uses_) {
    const int number = use.location.number;
    point(use, use.location.home == Location::Home::kArena ? arena + plan_->offsets[number]
                                                           : program_.weights[number].get());
  }
  arena_ = arena;
  placed_ = true;
}

void BoundStage::run(Stream& stream, RunMode mode, Interrupt& interrupt) {
  for (Step& step : steps_) {
    if (step.changed) step.empty = has_nothing_to_do(step);
  }
  stream.run(steps_, replay_, mode, interrupt);
  for (Step& step : steps_) step.changed = false;
}

}  // namespace omnifer
