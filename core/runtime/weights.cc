// A session's weights on its device.
#include "runtime/weights.h"

#include <utility>

#include "graph/fold.h"
#include "runtime/budget.h"
#include "runtime/device.h"

namespace omnifer {

Weights::Weights(Device& device, std::shared_ptr<Budget> budget)
    : device_(device), budget_(budget != nullptr ? std::move(budget) : std::make_shared<Budget>()) {}

Weights::~Weights() = default;

Memory Weights::find_or_make(const std::string& key, const std::function<Memory()>& make) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = made_.find(key); found != made_.end()) {
      if (Memory memory = found->second.lock()) return memory;
    }
  }
  Memory memory = make();  // unlocked, so that weights are packed in parallel
  const std::scoped_lock lock(mutex_);
  if (made_.size() % 1024 == 1023) std::erase_if(made_, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<std::byte>& entry = made_[key];
  if (Memory earlier = entry.lock()) return earlier;
  entry = memory;
  return memory;
}

Memory Weights::resident(const Constant& constant) {
  return find_or_make(cat(constant.id), [&] {
    if (device_.place() != kHost) return upload(constant.load());
    return budget_->spend(constant.bytes(), [&] { return constant.load().memory; });
  });
}

Memory Weights::packed(const Value& weight, std::string_view format, const std::function<Memory(const Tensor&)>& pack) {
  if (!is_fixed_weight(weight)) fail(Code::kInternal, "only a fixed view of a constant can be packed");
  constexpr int64_t kMappedBytes = 1 << 18;
  // The host's packing takes any alignment, so it can read a large weight where it lies in the file.
  const auto for_packing = [&](const Constant& constant) {
    const bool maps = device_.place() == kHost && constant.map && constant.bytes() >= kMappedBytes &&
                      (constant.dtype == DType::kFloat32 || size_of(constant.dtype) == 1);
    return maps ? Tensor::over(constant.dtype, constant.shape, constant.map()) : constant.load();
  };
  return find_or_make(cat(weight.constant()->id, weight.shape, weight.strides, weight.offset, ' ', format),
                      [&] { return pack(view_of(for_packing(*weight.constant()), weight)); });
}

Memory Weights::allocate(int64_t bytes) {
  return budget_->spend(bytes, [&] { return device_.allocate(bytes); });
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
