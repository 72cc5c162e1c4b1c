// The disk cache of cubins and of other small results, which any number of threads and processes may share.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace omnifer::cuda {

// A key is any text, of any length, and must cover all that the value depends on. A damaged entry counts as absent.
std::optional<std::string> cache_get(std::string_view key);

// Never fails: where nothing can be written, the entry is not kept.
void cache_put(std::string_view key, std::string_view value);

}  // namespace omnifer::cuda
