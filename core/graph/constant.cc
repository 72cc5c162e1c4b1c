// Making, comparing and printing constants.
#include "graph/constant.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <string_view>

#include "base/string_store.h"
#include "base/text.h"
#include "graph/fields.h"
#include "graph/recipe.h"

namespace omnifer {
namespace {

std::string_view bytes_of(const Tensor& dense) { return {dense.data<char>(), static_cast<size_t>(dense.bytes())}; }

std::span<const Box> boxes_of(const Tensor& dense) { return {dense.data<Box>(), static_cast<size_t>(dense.count())}; }

// ---- What each kind of recipe says, apart from its sources: as a hash, in a comparison, and as text.

uint64_t own_hash(const Held& held) {
  const std::hash<std::string_view> hasher;
  if (!is_boxed(held.elements.dtype)) return hasher(bytes_of(held.elements));
  uint64_t hash = 0;
  for (const Box box : boxes_of(held.elements)) hash = mix_hash(hash, hasher(*box.text));
  return hash;
}
uint64_t own_hash(const Stored& stored) { return stored.elements->serial(); }
uint64_t own_hash(const Encoded& /*encoded*/) { return 0; }
uint64_t own_hash(const Sparse& /*sparse*/) { return 0; }
uint64_t own_hash(const Fold& fold) { return hash_of(*fold.primitive); }
uint64_t own_hash(const BlockWeight& weight) { return std::bit_cast<uint64_t>(weight.zero); }

bool say_the_same(const Held& a, const Held& b) {
  if (!is_boxed(a.elements.dtype)) return bytes_of(a.elements) == bytes_of(b.elements);
  const auto same_box = [](Box x, Box y) { return *x.text == *y.text; };
  return std::ranges::equal(boxes_of(a.elements), boxes_of(b.elements), same_box);
}
bool say_the_same(const Stored& a, const Stored& b) {
  return a.elements == b.elements || a.elements->lies_with(*b.elements);
}
bool say_the_same(const Encoded& /*a*/, const Encoded& /*b*/) { return true; }
bool say_the_same(const Sparse& /*a*/, const Sparse& /*b*/) { return true; }
bool say_the_same(const Fold& a, const Fold& b) { return *a.primitive == *b.primitive; }
bool say_the_same(const BlockWeight& a, const BlockWeight& b) {
  return std::bit_cast<uint64_t>(a.zero) == std::bit_cast<uint64_t>(b.zero);
}

std::string element_text(const Tensor& dense, int64_t index) {
  constexpr size_t kMostCharacters = 24;
  if (dense.dtype == DType::kString) {
    const std::string& element = dense.string_at(index);
    return quote(element.size() > kMostCharacters ? element.substr(0, kMostCharacters) + "..." : element);
  }
  if (is_opaque(dense.dtype)) return "_";
  if (dense.dtype == DType::kUint64) return cat(dense.data<uint64_t>()[index]);
  return is_float(dense.dtype) ? cat(dense.double_at(index)) : cat(dense.int_at(index));
}

std::string own_text(const Held& held) {
  constexpr int64_t kMostShown = 8;
  std::vector<std::string> shown;
  for (int64_t i = 0; i < std::min(held.elements.count(), kMostShown); ++i) {
    shown.push_back(element_text(held.elements, i));
  }
  if (held.elements.count() > kMostShown) shown.emplace_back("...");
  return cat('{', join(shown, ", "), '}');
}
std::string own_text(const Stored& stored) { return quote(stored.name); }
std::string own_text(const Encoded& /*encoded*/) { return "decoded"; }
std::string own_text(const Sparse& /*sparse*/) { return "sparse"; }
std::string own_text(const Fold& fold) { return describe(*fold.primitive); }
std::string own_text(const BlockWeight& weight) {
  return weight.levels ? "blocks of levels" : weight.zeros ? "blocks" : cat("blocks zero=", weight.zero);
}

uint64_t mix_sizes(uint64_t hash, const Ints& sizes) {
  for (const int64_t size : sizes) hash = mix_hash(hash, size);
  return hash;
}

}  // namespace

Constant::Constant(DType type, Ints sizes, Recipe recipe)
    : dtype(type), shape(std::move(sizes)), recipe_(std::make_unique<const Recipe>(std::move(recipe))) {
  hash_ = std::visit([](const auto& content) { return own_hash(content); }, recipe_->content);
  hash_ = mix_sizes(mix_hash(hash_, static_cast<uint64_t>(dtype)), shape);
  for (const ConstantView* source : sources_of(*recipe_)) {
    hash_ = mix_sizes(mix_hash(hash_, source->offset), source->strides);
    if (source->constant == nullptr) continue;
    hash_ = mix_hash(hash_, source->constant->hash());
    work_ += source->constant->work();
  }
}

Constant::~Constant() = default;

std::shared_ptr<const Constant> Constant::of(const Tensor& tensor) {
  return make_constant(tensor.dtype, tensor.shape, Held{tensor.contiguous()});
}

bool operator==(const Constant& a, const Constant& b) {
  if (&a == &b) return true;
  if (a.hash() != b.hash() || a.dtype != b.dtype || a.shape != b.shape) return false;
  const auto b_says_the_same = [&]<class Content>(const Content& content) {
    const auto* other = recipe_as<Content>(b);
    return other != nullptr && say_the_same(content, *other);
  };
  const auto same_view = [](const ConstantView* x, const ConstantView* y) { return *x == *y; };
  return std::visit(b_says_the_same, a.recipe().content) &&
         std::ranges::equal(sources_of(a.recipe()), sources_of(b.recipe()), same_view);
}

void append(std::string& text, const Constant& constant) {
  text += cat(constant.dtype, constant.shape, ' ');
  text += std::visit([](const auto& content) { return own_text(content); }, constant.recipe().content);
  std::vector<std::string> sources;
  for (const ConstantView* source : sources_of(constant.recipe())) sources.push_back(cat(*source));
  if (!sources.empty()) text += cat(" (", join(sources, ", "), ')');
}

ConstantView ConstantView::whole(std::shared_ptr<const Constant> constant) {
  const Ints& shape = constant->shape;
  return {std::move(constant), shape, dense_strides(shape), 0};
}

bool operator==(const ConstantView& a, const ConstantView& b) {
  if (a.shape != b.shape || a.strides != b.strides || a.offset != b.offset) return false;
  return a.constant == b.constant || (a.constant != nullptr && b.constant != nullptr && *a.constant == *b.constant);
}

void append(std::string& text, const ConstantView& view) {
  text += view.constant != nullptr ? cat(*view.constant) : "index";
  if (view.constant == nullptr || view.shape != view.constant->shape || !is_dense(view.shape, view.strides)) {
    text += cat(" as ", view.shape, '*', view.strides);
  }
  if (view.offset != 0) text += cat('+', view.offset);
}

}  // namespace omnifer
