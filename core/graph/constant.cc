// A weight or another constant, which is read or computed only when it is needed.
#include "graph/constant.h"

#include <atomic>

#include "base/text.h"

namespace omnifer {

std::shared_ptr<const Constant> Constant::of(const Tensor& tensor) {
  constexpr int64_t kMostHashed = 1 << 16;
  Tensor dense = tensor.contiguous();
  auto constant = std::make_shared<Constant>();
  constant->dtype = dense.dtype;
  constant->shape = dense.shape;
  constant->load = [dense] { return dense; };
  if (dense.bytes() <= kMostHashed && !is_boxed(dense.dtype)) {
    constant->id = hash_text(cat(dense, std::string_view(dense.data<char>(), dense.bytes())));
  } else {
    constant->id = new_id();
  }
  return constant;
}

uint64_t Constant::new_id() {
  static std::atomic<uint64_t> last{0};
  return ++last;
}

}  // namespace omnifer
