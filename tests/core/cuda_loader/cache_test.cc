// The disk cache's guarantees.
#include "cuda/compiler/cache.h"

#include <chrono>

#include "scratch.h"

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

namespace omnifer::cuda {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kLimit = 1 << 20;

int64_t bytes_in(const std::string& folder) {
  int64_t total = 0;
  for (const auto& entry : fs::directory_iterator(folder)) total += static_cast<int64_t>(entry.file_size());
  return total;
}

TEST(Cache, KeepsAnyBytesUnderTheirKey) {
  const Scratch scratch;
  CacheFolder cache(scratch.root + "/new/folder", kLimit);
  const std::string value("\0a\nb\xFF", 5);
  EXPECT_EQ(cache.get("key"), std::nullopt);
  EXPECT_TRUE(cache.put("key", value) && cache.put("key\n", ""));
  EXPECT_EQ(CacheFolder(cache.path(), kLimit).get("key"), value);
  EXPECT_EQ(cache.get("key\n"), "");
}

TEST(Cache, TakesAnyDamageForAbsenceAndRebuilds) {
  const Scratch scratch;
  CacheFolder cache(scratch.root, kLimit);
  cache.put("key", "value");
  const std::string file = path_in(scratch.root, names_in(scratch.root).at(0));
  const std::string whole = *read_file(file);
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 1;
    for (const std::string& damaged : {flipped, whole.substr(0, at), whole + 'x'}) {
      write_file(file, damaged);
      EXPECT_EQ(cache.get("key"), std::nullopt) << quote(damaged);
    }
  }
  cache.put("key", "value");
  EXPECT_EQ(cache.get("key"), "value");
}

TEST(Cache, StaysUnderItsLimitAndKeepsWhatIsUsed) {
  const Scratch scratch;
  CacheFolder cache(scratch.root, kLimit);
  const std::string value(20000, 'v');
  cache.put("used", value);
  for (int i = 0; i < 150; ++i) {
    cache.put(cat(i), value);
    ASSERT_EQ(cache.get("used"), value) << i;
    ASSERT_LE(bytes_in(scratch.root), kLimit);
  }
  EXPECT_EQ(cache.get("0"), std::nullopt);
  EXPECT_EQ(cache.get("149"), value);
  EXPECT_FALSE(cache.put("huge", std::string(kLimit, 'v')));
}

TEST(Cache, RemovesOldDraftsAndNothingOfAnothers) {
  const Scratch scratch;
  for (const char* name : {"old.draft", "notes.txt"}) {
    write_file(path_in(scratch.root, name), std::string(2 * kLimit, 'x'));
    fs::last_write_time(path_in(scratch.root, name), fs::file_time_type::clock::now() - std::chrono::hours(2));
  }
  write_file(scratch.root + "/new.draft", "");
  CacheFolder(scratch.root, kLimit).put("key", "value");
  EXPECT_FALSE(is_file(scratch.root + "/old.draft"));
  EXPECT_TRUE(is_file(scratch.root + "/new.draft") && is_file(scratch.root + "/notes.txt"));
}

TEST(Cache, DoesWithoutAFolder) {
  const Scratch scratch;
  write_file(scratch.root + "/file", "");
  for (const std::string& path : {std::string(), scratch.root + "/file/kernels"}) {
    CacheFolder cache(path, kLimit);
    EXPECT_FALSE(cache.writable() || cache.put("key", "value") || cache.get("key"));
  }
}

#ifndef _WIN32
// Each process rewrites the same entry while it reads it back: it must always be there, and whole.
TEST(Cache, IsSafeUnderSeveralProcesses) {
  const Scratch scratch;
  std::vector<pid_t> children;
  for (char letter = 'a'; letter < 'e'; ++letter) {
    if (children.emplace_back(fork()) != 0) continue;
    CacheFolder cache(scratch.root, kLimit);
    for (int round = 0; round < 50; ++round) {
      const std::string value = cache.put("key", std::string(100000, letter)) ? cache.get("key").value_or("") : "";
      if (value.empty() || value != std::string(100000, value[0])) _exit(1);
    }
    _exit(0);
  }
  for (const pid_t child : children) {
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  EXPECT_EQ(names_in(scratch.root).size(), 1);
}
#endif

}  // namespace
}  // namespace omnifer::cuda
