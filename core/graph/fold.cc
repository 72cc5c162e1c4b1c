// Constant folding, which happens as nodes are added.
#include "graph/fold.h"

#include <algorithm>
#include <utility>

#include "base/allowance.h"
#include "graph/recipe.h"

namespace omnifer {
namespace {

constexpr int64_t kSmall = 1024;  // elements: computed at once
constexpr int64_t kLeastFactor = 128;
constexpr int64_t kMostElements = 1LL << 30;   // of any operand
constexpr double kMostProductFlops = 1 << 28;  // more is left to a device's kernels
constexpr int64_t kMostWork = 64;              // a longer recipe is computed once, and kept

// Without addresses.
Call call_for(const Fold& fold, DType dtype, const Ints& shape) {
  Call call;
  for (const ConstantView& input : fold.inputs) {
    const bool is_index = input.constant == nullptr;
    call.inputs.push_back({nullptr, is_index ? DType::kInt64 : input.constant->dtype, input.shape, input.strides,
                           is_index, is_index ? input.offset : 0});
  }
  call.outputs.push_back({nullptr, dtype, shape, dense_strides(shape)});
  call.sizes = evaluate(fold.primitive->symbolic_fields(), {});
  return call;
}

// Whether a kernel's time follows from the number of its operands' elements, which folding bounds anyway.
bool touches_each_once(Kind kind) {
  return kind == Kind::kMap || kind == Kind::kRows || kind == Kind::kReduce || kind == Kind::kScan;
}

// Whether a kernel reads only a few elements of a view that may be vast.
bool picks_elements(Kind kind) { return kind == Kind::kGather || kind == Kind::kResample; }

// If all of the node is fixed.
std::optional<Fold> recipe_for(const Node& node) {
  Fold fold = {node.primitive, {}, node.graph->evaluator(), std::nullopt};
  for (const Value& input : node.inputs) {
    if ((input.node->kind() != Kind::kIndex && input.node->constant == nullptr) || !is_fixed(input))
      return std::nullopt;
    fold.inputs.push_back(constant_view(input));
    if (!picks_elements(node.kind()) && count_of(fold.inputs.back().shape) > kMostElements) return std::nullopt;
  }
  if (!fixed_sizes(node.primitive->symbolic_fields())) return std::nullopt;
  return fold;
}

// Counts the stored elements that the result is made from, and sees whether the largest part of them is quantised.
Fold::Expansion trace_sources(const Fold& fold) {
  Fold::Expansion all;
  int64_t largest = 0;
  for (const ConstantView& input : fold.inputs) {
    const Constant* source = input.constant.get();
    if (source == nullptr) continue;
    const Fold::Expansion part = is_expansion(*source) ? *recipe_as<Fold>(*source)->expansion
                                                       : Fold::Expansion{source->count(), size_of(source->dtype) == 1};
    all.stored_elements = std::min(all.stored_elements + part.stored_elements, kMostElements);
    if (part.stored_elements > largest) all.quantised = part.quantised;
    largest = std::max(largest, part.stored_elements);
  }
  return all;
}

bool expands(const Fold::Expansion& sources, DType dtype, const Ints& shape) {
  const int64_t count = count_of(shape);
  const bool dequantises = sources.quantised && size_of(dtype) > 1;
  // A small filter or matrix stays in bytes until the passes have seen whether its product can.
  const bool may_be_factor =
      dequantises && dtype == DType::kFloat32 && count >= kLeastFactor && std::ranges::max(shape) < count;
  if (count <= kSmall && !may_be_factor) return false;
  return dequantises ? 4 * count > sources.stored_elements : count > 4 * sources.stored_elements;
}

// Bounds how many elements computing it touches, as a multiple of what is stored.
bool is_affordable(const Fold& fold, int64_t stored_elements, DType dtype, const Ints& shape) {
  const Kind kind = fold.primitive->kind;
  if (!touches_each_once(kind) && flops_of(*fold.primitive, call_for(fold, dtype, shape)) > kMostProductFlops) {
    return false;
  }
  // Each step of a chain may grow a little. What the limit forbids is left to the run, which refuses it at no cost.
  const int64_t count = count_of(shape);
  const auto is_smaller = [&](const ConstantView& x) { return x.constant == nullptr || x.constant->count() < count; };
  if (std::ranges::all_of(fold.inputs, is_smaller) && !Allowance::covers(count * size_of(dtype))) return false;

  const int64_t most = 64 * (stored_elements + kSmall * 16);
  const auto is_modest = [&](const ConstantView& x) { return count_of(x.shape) <= most; };
  return count <= most && (picks_elements(kind) || std::ranges::all_of(fold.inputs, is_modest));
}

}  // namespace

Tensor Fold::compute(DType dtype, const Ints& shape) const {
  Tensor result = Tensor::allocate(dtype, shape);
  if (result.count() == 0) return result;
  Call call = call_for(*this, dtype, shape);
  std::vector<Tensor> loaded;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].constant != nullptr) call.inputs[i].data = loaded.emplace_back(inputs[i].load()).data();
  }
  call.outputs[0].data = result.data();
  evaluator(*primitive, call);
  return is_boxed(dtype) ? result.clone() : result;
}

std::shared_ptr<const Constant> fold(const Node& node) {
  const DType dtype = node.outputs[0].dtype;
  const std::optional<Ints> shape = fixed_sizes(node.outputs[0].shape);
  if (node.outputs.size() != 1 || !shape || count_of(*shape) > kMostElements) return nullptr;
  std::optional<Fold> recipe = recipe_for(node);
  if (!recipe) return nullptr;
  const Fold::Expansion sources = trace_sources(*recipe);
  if (!is_affordable(*recipe, sources.stored_elements, dtype, *shape)) return nullptr;
  if (expands(sources, dtype, *shape)) recipe->expansion = sources;

  std::shared_ptr<const Constant> result = make_constant(dtype, *shape, *std::move(recipe));
  const bool is_long = result->work() > kMostWork;
  if (is_expansion(*result)) return is_long ? nullptr : result;
  return is_long || result->count() <= kSmall || is_boxed(dtype) ? Constant::of(result->load()) : result;
}

bool is_expansion(const Constant& constant) {
  const auto* recipe = recipe_as<Fold>(constant);
  return recipe != nullptr && recipe->expansion.has_value();
}

bool is_fixed(const Value& view) {
  const auto all_fixed = [](const Shape& dims) {
    return std::all_of(dims.begin(), dims.end(), [](const Dim& dim) { return dim.is_constant(); });
  };
  return view.offset.is_constant() && all_fixed(view.shape) && all_fixed(view.strides);
}

ConstantView constant_view(const Value& view) {
  return {view.node->constant, evaluate(view.shape, {}), evaluate(view.strides, {}), view.offset.constant()};
}

Tensor view_of(const Tensor& buffer, const Value& view) {
  return buffer.view(evaluate(view.shape, {}), evaluate(view.strides, {}), view.offset.constant());
}

}  // namespace omnifer
