// The disk cache of cubins and of other small results, which any number of threads and processes may share.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace omnifer::cuda {

// A key is any text, of any length, and must cover all that the value depends on. A damaged entry counts as absent.
std::optional<std::string> cache_get(std::string_view key);

// Never fails: where nothing can be written, the entry is not kept.
void cache_put(std::string_view key, std::string_view value);

// Where new entries go: the user's cache, or else a private temporary folder, or else "".
std::string writable_cache_folder();

// One folder of entries. An entry is a file that holds its whole key and a checksum, and that appears by a rename, so
// there are no locks. Past the limit, the entries that were used least recently go.
class CacheFolder {
 public:
  CacheFolder(std::string path, int64_t limit_bytes);

  std::optional<std::string> get(std::string_view key) const;
  bool put(std::string_view key, std::string_view value);
  // Makes the folder if need be.
  bool writable() const;
  const std::string& path() const { return path_; }

 private:
  std::string file_of(std::string_view key) const;
  bool write(const std::string& file, std::string_view bytes) const;
  void trim() const;

  std::string path_;
  int64_t limit_bytes_;
  std::atomic<int64_t> bytes_until_trim_{0};
};

}  // namespace omnifer::cuda
