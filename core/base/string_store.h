// Where the elements of a tensor of strings point.
#pragma once

#include <string>
#include <vector>

#include "base/tensor.h"

namespace omnifer {

// An element of a boxed tensor. Kernels move it as an int64, also where an address is shorter.
struct alignas(8) Box {
  std::string* text = nullptr;
};

// The deleter of a boxed tensor's memory, and so what that keeps alive: the strings, and the pointers to them that are
// its elements. A kernel's result has none, and points into the stores of its operands.
struct StringStore {
  std::vector<std::string> strings;
  std::vector<Box> pointers;

  void operator()(std::byte* /*memory*/) const {}
};

// Whether the tensor is all of a store, in its order.
inline bool owns_strings(const Tensor& tensor) {
  const auto* store = std::get_deleter<StringStore>(tensor.memory);
  return store != nullptr && tensor.dense() && tensor.count() == std::ssize(store->strings);
}

}  // namespace omnifer
