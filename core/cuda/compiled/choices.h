// What warm-ups have chosen on one kind of GPU, in a form that outlasts the process.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "base/sizes.h"
#include "base/text.h"

namespace omnifer::cuda {

// Thread-safe.
class Choices {
 public:
  using Table = std::map<uint64_t, std::string>;  // a candidate as text, by the hash of a kernel and a call

  explicit Choices(Table table = {}) : table_(std::move(table)) {}

  // "" if there is none.
  std::string find(uint64_t kernel, const Ints& sizes) const {
    const std::scoped_lock lock(mutex_);
    const auto found = table_.find(key_of(kernel, sizes));
    return found != table_.end() ? found->second : "";
  }

  void set(uint64_t kernel, const Ints& sizes, std::string candidate) {
    const std::scoped_lock lock(mutex_);
    table_[key_of(kernel, sizes)] = std::move(candidate);
  }

  Table table() const {
    const std::scoped_lock lock(mutex_);
    return table_;
  }

 private:
  static uint64_t key_of(uint64_t kernel, const Ints& sizes) { return hash_text(cat(kernel, sizes)); }

  mutable std::mutex mutex_;
  Table table_;
};

}  // namespace omnifer::cuda
