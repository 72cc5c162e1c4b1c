// Following a constant's recipe.
#include "graph/recipe.h"

#include <algorithm>

#include "base/string_store.h"

namespace omnifer {
namespace {

using Sources = std::vector<const ConstantView*>;

Sources sources(const Held& /*held*/) { return {}; }
Sources sources(const Stored& /*stored*/) { return {}; }
Sources sources(const Encoded& encoded) { return {&encoded.bytes}; }
Sources sources(const Sparse& sparse) { return {&sparse.values, &sparse.positions}; }

Sources sources(const Fold& fold) {
  Sources all;
  for (const ConstantView& input : fold.inputs) all.push_back(&input);
  return all;
}

Sources sources(const BlockWeight& weight) {
  Sources all = {&weight.values, &weight.scales};
  if (weight.zeros) all.push_back(&*weight.zeros);
  if (weight.levels) all.push_back(&*weight.levels);
  return all;
}

Tensor follow(const Held& held, const Constant& /*result*/) { return held.elements; }

Tensor follow(const Stored& stored, const Constant& result) {
  Tensor tensor = Tensor::allocate(result.dtype, result.shape);
  stored.elements->copy_to(tensor.data());
  return tensor;
}

Tensor follow(const Encoded& encoded, const Constant& result) {
  const Memory in_place = encoded.bytes.constant->borrow();
  return Encoded::decode(result.dtype, result.shape, in_place != nullptr ? in_place : encoded.bytes.load().memory);
}

Tensor follow(const Sparse& sparse, const Constant& result) {
  const Tensor values = sparse.values.load();
  const Tensor positions = sparse.positions.load();
  Tensor dense = Tensor::zeros(result.dtype, result.shape);
  const int width = size_of(result.dtype);
  for (int64_t i = 0, count = values.count(); i < count; ++i) {
    const int64_t position = positions.data<int64_t>()[i];
    if (is_boxed(result.dtype)) {
      dense.set_string(position, *values.data<Box>()[i].text);
    } else {
      std::copy_n(values.data() + i * width, width, dense.data() + position * width);
    }
  }
  return dense;
}

Tensor follow(const Fold& fold, const Constant& result) { return fold.compute(result.dtype, result.shape); }
Tensor follow(const BlockWeight& weight, const Constant& /*result*/) { return weight.expand(); }

}  // namespace

Tensor Encoded::decode(DType dtype, const Ints& shape, const Memory& bytes) {
  if (!differs(dtype)) return Tensor::over(dtype, shape, bytes);
  Tensor tensor = Tensor::allocate(dtype, shape);
  if (dtype == DType::kBool) {
    const auto truth = [](std::byte byte) { return static_cast<uint8_t>(byte != std::byte{0}); };
    std::transform(bytes.get(), bytes.get() + tensor.count(), tensor.data<uint8_t>(), truth);
  } else {
    unpack_bits(bytes.get(), tensor);
  }
  return tensor;
}

std::vector<const ConstantView*> sources_of(const Recipe& recipe) {
  return std::visit([](const auto& content) { return sources(content); }, recipe.content);
}

Tensor Constant::load() const {
  return std::visit([&](const auto& content) { return follow(content, *this); }, recipe_->content);
}

Memory Constant::borrow() const {
  const auto* stored = recipe_as<Stored>(*this);
  return stored != nullptr ? stored->elements->borrow() : nullptr;
}

Tensor ConstantView::load() const { return constant->load().view(shape, strides, offset); }

}  // namespace omnifer
