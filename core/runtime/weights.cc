// A session's weights on its device.
#include "runtime/weights.h"

#include <utility>

#include "base/immortal.h"
#include "graph/fold.h"
#include "runtime/budget.h"
#include "runtime/device.h"

namespace omnifer {
namespace {

constexpr int64_t kLeastShared = 1 << 14;  // in bytes

// The deleter of what `counted` gives. It tells the memory apart from its place in a budget.
struct Counted {
  Memory plain;
  Memory in_budget;
  int64_t bytes = 0;

  void operator()(std::byte* /*start*/) const {}
};

Memory memory_of(const WeightTable::Held& held) { return {held, held->memory.get()}; }

// For a brief use. The host's packing takes float32 at any alignment.
Tensor in_place_or_loaded(const Constant& constant, bool for_host) {
  const Memory in_place = constant.borrow();
  const bool is_aligned = reinterpret_cast<uintptr_t>(in_place.get()) % size_of(constant.dtype) == 0;
  const bool suits = in_place != nullptr && (is_aligned || (for_host && constant.dtype == DType::kFloat32));
  return suits ? Tensor::over(constant.dtype, constant.shape, in_place) : constant.load();
}

}  // namespace

Weights::Weights(Device& device, std::shared_ptr<Budget> budget, std::string kinship)
    : device_(device),
      budget_(budget != nullptr ? std::move(budget) : std::make_shared<Budget>()),
      kinship_(std::move(kinship)) {}

Weights::~Weights() = default;

Memory Weights::counted(int64_t bytes, const std::function<Memory()>& allocate) {
  if (kinship_.empty()) return budget_->spend(bytes, allocate);
  Memory plain;
  Memory in_budget = budget_->spend(bytes, [&] { return plain = allocate(); });
  return {plain.get(), Counted{plain, std::move(in_budget), bytes}};
}

Memory Weights::share_or_make(const std::shared_ptr<const Constant>& constant, const std::string& form,
                              const std::function<Memory()>& make) {
  auto& everyones = immortal<WeightTable>();
  const std::string shared_form = cat(kinship_, ' ', form);
  WeightTable::Held held = everyones.find(*constant, shared_form);
  if (held == nullptr) {
    Memory made = make();
    const Counted* parts = std::get_deleter<Counted>(made);
    if (parts == nullptr) return made;
    held = everyones.add({constant, shared_form, {parts->plain, made.get()}, parts->bytes});
  }
  return budget_->spend(held->bytes, [&] { return memory_of(held); });
}

Memory Weights::find_or_make(const std::shared_ptr<const Constant>& constant, std::string form,
                             const std::function<Memory()>& make) {
  if (const WeightTable::Held earlier = made_.find(*constant, form)) return memory_of(earlier);
  const bool is_shared = !kinship_.empty() && constant->bytes() >= kLeastShared;
  Memory memory = is_shared ? share_or_make(constant, form, make) : make();
  return memory_of(made_.add({constant, std::move(form), std::move(memory)}));
}

Memory Weights::resident(const std::shared_ptr<const Constant>& constant) {
  return find_or_make(constant, "", [&] {
    if (device_.place() != kHost) return upload(in_place_or_loaded(*constant, false));
    return counted(constant->bytes(), [&] { return constant->load().memory; });
  });
}

Memory Weights::packed(const Value& weight, std::string_view format, const std::function<Memory(const Tensor&)>& pack) {
  if (!is_fixed_weight(weight)) fail(Code::kInternal, "only a fixed view of a constant can be packed");
  const Constant& constant = *weight.constant();
  return find_or_make(weight.node->constant, cat(weight.shape, weight.strides, weight.offset, ' ', format),
                      [&] { return pack(view_of(in_place_or_loaded(constant, device_.place() == kHost), weight)); });
}

Memory Weights::allocate(int64_t bytes) {
  return counted(bytes, [&] { return device_.allocate(bytes); });
}

Memory Weights::upload(const Tensor& tensor) {
  const Tensor to = Tensor::over(tensor.dtype, tensor.shape, allocate(tensor.bytes()), device_.place());
  const std::scoped_lock lock(upload_mutex_);
  if (upload_stream_ == nullptr) upload_stream_ = device_.open_stream({});
  upload_stream_->copy(tensor, to);
  upload_stream_->finish();
  return to.memory;
}

bool is_fixed_weight(const Value& value) { return value.constant() != nullptr && is_fixed(value); }

}  // namespace omnifer
