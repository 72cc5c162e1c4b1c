// A product's weight that is still quantised.
#include "graph/block_weight.h"

#include <algorithm>

#include "graph/recipe.h"

namespace omnifer {
namespace {

// What a matrix is a plain copy of, or null.
const ConstantView* original_of(const Constant& matrix) {
  const auto* fold = recipe_as<Fold>(matrix);
  if (fold == nullptr || matrix.shape.size() != 2) return nullptr;
  if (fold->primitive->kind != Kind::kMap || !is_identity(fold->primitive->expr)) return nullptr;
  const ConstantView& original = fold->inputs[fold->primitive->expr[0].integer];
  return original.constant != nullptr && original.constant->dtype == matrix.dtype ? &original : nullptr;
}

}  // namespace

const BlockWeight* BlockWeight::under(const Value& right) {
  const Constant* constant = right.constant();
  const BlockWeight* weight = constant == nullptr ? nullptr : recipe_as<BlockWeight>(*constant);
  if (weight == nullptr) return nullptr;
  const Ints& shape = constant->shape;
  const bool whole = right.shape == Shape{shape[1], shape[0]} && right.strides == Shape{1, shape[1]};
  return whole && right.offset == 0 ? weight : nullptr;
}

ConstantView BlockWeight::part(const Value& view) {
  ConstantView part = constant_view(view);
  const ConstantView* original = original_of(*part.constant);
  if (original == nullptr) return part;
  // The first axis must run along the copy's rows, and the others down its columns.
  const int64_t width = part.constant->shape[1];
  const auto runs_down = [&](int64_t stride) { return stride % width == 0; };
  if (width == 0 || part.offset != 0 || part.shape[0] != width || part.strides[0] != 1) return part;
  if (!std::all_of(part.strides.begin() + 1, part.strides.end(), runs_down)) return part;
  Ints strides = {original->strides[1]};
  for (size_t axis = 1; axis < part.strides.size(); ++axis) {
    strides.push_back(part.strides[axis] / width * original->strides[0]);
  }
  return {original->constant, part.shape, strides, original->offset};
}

std::shared_ptr<const Constant> BlockWeight::constant() const {
  return make_constant(expanded, {values.shape[0], values.shape[1] * block_size()}, *this);
}

Tensor BlockWeight::expand() const {
  const Tensor fields = values.load().contiguous();
  const std::vector<double> scale = scales.load().to_doubles();
  const std::vector<double> offset = zeros ? zeros->load().to_doubles() : std::vector<double>(scale.size(), zero);
  const std::vector<double> table = levels ? levels->load().to_doubles() : std::vector<double>();
  const int64_t size = block_size();
  Tensor result = Tensor::allocate(DType::kFloat32, {fields.shape[0], fields.shape[1] * size});
  for (int64_t i = 0, count = result.count(); i < count; ++i) {
    const double field = fields.double_at(i);
    const auto steps = static_cast<float>(levels ? table[static_cast<size_t>(field)] : field - offset[i / size]);
    result.data<float>()[i] = steps * static_cast<float>(scale[i / size]);
  }
  return expanded == DType::kFloat32 ? result : Tensor::of_doubles(expanded, result.shape, result.to_doubles());
}

Value tolerating_bytes(Value product) {
  if (product.node->kind() != Kind::kMatMul) return product;
  auto matmul = std::make_shared<MatMul>(product.node->primitive->as<MatMul>());
  matmul->tolerates_bytes = true;
  product.node->primitive = std::move(matmul);
  return product;
}

}  // namespace omnifer
