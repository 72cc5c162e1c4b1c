// The disk cache of cubins and of other small results.
#include "cuda/compiler/cache.h"

#include <algorithm>
#include <chrono>
#include <vector>

#include "base/immortal.h"
#include "base/platform.h"
#include "base/sizes.h"
#include "base/text.h"
#include "cuda/loader/files.h"

namespace omnifer::cuda {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr int64_t kLimitBytes = int64_t{512} << 20;
constexpr int64_t kBlockBytes = 4096;  // what the smallest file takes
// A folder is measured each time that a process has written this share of its limit, and then trimmed by twice as much.
constexpr int64_t kSharesOfLimit = 16;
constexpr std::string_view kEntry = ".entry";
constexpr std::string_view kDraft = ".draft";

std::string heading(std::string_view key, std::string_view value) {
  return cat("omnifer 1 ", key.size(), ' ', value.size(), ' ', hash_text(value), '\n');
}

fs::file_time_type now() { return fs::file_time_type::clock::now(); }

std::string subfolder(const std::string& folder) {
  std::error_code error;
  return folder.empty() ? "" : from_path(fs::absolute(to_path(folder), error) / "kernels");
}

struct UserCache : CacheFolder {
  UserCache() : CacheFolder(subfolder(cache_folder()), kLimitBytes) {}
};

struct SpareCache : CacheFolder {
  SpareCache() : CacheFolder(subfolder(private_temporary_folder()), kLimitBytes) {}
};

CacheFolder& cache_for_writing() {
  static const bool kUserCacheIsWritable = immortal<UserCache>().writable();
  if (kUserCacheIsWritable) return immortal<UserCache>();
  return immortal<SpareCache>();
}

}  // namespace

std::optional<std::string> cache_get(std::string_view key) {
  const CacheFolder& first = immortal<UserCache>();  // it may be prefilled and read-only
  if (std::optional<std::string> value = first.get(key)) return value;
  const CacheFolder& second = cache_for_writing();
  return &second == &first ? std::nullopt : second.get(key);
}

void cache_put(std::string_view key, std::string_view value) { cache_for_writing().put(key, value); }

std::string writable_cache_folder() { return cache_for_writing().writable() ? cache_for_writing().path() : ""; }

CacheFolder::CacheFolder(std::string path, int64_t limit_bytes) : path_(std::move(path)), limit_bytes_(limit_bytes) {}

std::optional<std::string> CacheFolder::get(std::string_view key) const {
  if (path_.empty()) return std::nullopt;
  const std::string file = file_of(key);
  const std::string bytes = read_file(file).value_or("");
  const size_t start = bytes.find('\n') + 1;
  if (start == 0 || bytes.compare(start, key.size(), key) != 0) return std::nullopt;
  std::string value = bytes.substr(start + key.size());
  if (bytes.compare(0, start, heading(key, value)) != 0) return std::nullopt;
  std::error_code error;
  fs::last_write_time(to_path(file), now(), error);  // marks it as used
  return value;
}

bool CacheFolder::put(std::string_view key, std::string_view value) {
  const std::string bytes = cat(heading(key, value), key, value);
  const int64_t size = round_up(std::ssize(bytes), kBlockBytes);
  if (size > limit_bytes_ / 2 || !write(file_of(key), bytes)) return false;
  if (bytes_until_trim_.fetch_sub(size) <= size) {
    bytes_until_trim_ = limit_bytes_ / kSharesOfLimit;
    trim();
  }
  return true;
}

bool CacheFolder::writable() const {
  const std::string trial = path_in(path_, cat("trial", kDraft));
  const bool is_written = write(trial, "?");
  std::error_code error;
  if (is_written) fs::remove(to_path(trial), error);
  return is_written;
}

std::string CacheFolder::file_of(std::string_view key) const { return path_in(path_, cat(hash_text(key), kEntry)); }

bool CacheFolder::write(const std::string& file, std::string_view bytes) const {
  if (path_.empty()) return false;
  std::error_code error;
  fs::create_directories(to_path(path_), error);
  return replace_file(file, bytes);
}

void CacheFolder::trim() const {
  struct Entry {
    fs::file_time_type used;
    int64_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  int64_t total = 0;
  std::error_code error;
  for (const std::string& name : names_in(path_)) {
    fs::path path = to_path(path_in(path_, name));
    const fs::file_time_type used = fs::last_write_time(path, error);
    const auto bytes = static_cast<int64_t>(error ? 0 : fs::file_size(path, error));
    if (error) continue;
    if (name.ends_with(kDraft) && used < now() - 1h) fs::remove(path, error);  // its writer was killed
    if (!name.ends_with(kEntry)) continue;
    total += entries.emplace_back(Entry{used, round_up(bytes, kBlockBytes), std::move(path)}).bytes;
  }
  const int64_t share = limit_bytes_ / kSharesOfLimit;
  if (total <= limit_bytes_ - share) return;
  std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) { return a.used < b.used; });
  for (const Entry& entry : entries) {
    if (total <= limit_bytes_ - 2 * share) break;
    fs::remove(entry.path, error);
    total -= entry.bytes;
  }
}

}  // namespace omnifer::cuda
