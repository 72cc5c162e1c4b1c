// Each allocation of an open and of a run fails in turn: there is an error, nothing leaks, and the session still works.
#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <new>

#include "session/sample.h"

namespace {

// Changed with relaxed order, so that allocating does not hide a race from ThreadSanitizer.
std::atomic<int64_t> live{0};
std::atomic<int64_t> until_failure{-1};

#ifdef _WIN32
void* take(size_t size, size_t alignment) { return _aligned_malloc(size, alignment); }
void give_back(void* block) { _aligned_free(block); }
#else
void* take(size_t size, size_t alignment) {
  void* block = nullptr;
  return posix_memalign(&block, alignment, size) == 0 ? block : nullptr;
}
void give_back(void* block) { std::free(block); }
#endif

void* allocate(size_t size, size_t alignment) {
  void* block = until_failure.fetch_sub(1, std::memory_order_relaxed) == 0 ? nullptr : take(size, alignment);
  if (block != nullptr) live.fetch_add(1, std::memory_order_relaxed);
  return block;
}

void* allocate_or_throw(size_t size, size_t alignment) {
  if (void* block = allocate(size, alignment)) return block;
  throw std::bad_alloc();
}

void release(void* block) {
  if (block != nullptr) live.fetch_sub(1, std::memory_order_relaxed);
  give_back(block);
}

}  // namespace

void* operator new(size_t size) { return allocate_or_throw(size, 16); }
void* operator new(size_t size, const std::nothrow_t&) noexcept { return allocate(size, 16); }
void* operator new(size_t size, std::align_val_t to) { return allocate_or_throw(size, static_cast<size_t>(to)); }
void* operator new(size_t size, std::align_val_t to, const std::nothrow_t&) noexcept {
  return allocate(size, static_cast<size_t>(to));
}
void operator delete(void* block) noexcept { release(block); }
void operator delete(void* block, size_t) noexcept { release(block); }
void operator delete(void* block, std::align_val_t) noexcept { release(block); }
void operator delete(void* block, size_t, std::align_val_t) noexcept { release(block); }

namespace omnifer::test {
namespace {

std::vector<double> run(Session& session) { return run_sample(session, 3); }

// Whether the allocation of that number was reached. If `work` then failed, it must have said why.
bool fail_allocation(int64_t number, const std::function<void()>& work) {
  bool says_why = true;
  until_failure = number;
  try {
    work();
  } catch (const std::bad_alloc&) {
    says_why = true;
  } catch (const Error& error) {
    says_why = error.code() == Code::kOutOfMemory;
  }
  const bool reached = until_failure.exchange(-1) < 0;
  EXPECT_TRUE(says_why) << "allocation " << number;
  return reached;
}

TEST(FailedAllocation, InAnOpenLeaksNothing) {
  run(*open_sample());  // What a process makes once stays.
  const int64_t before = live;
  int64_t number = 0;
  for (; fail_allocation(number, [] { open_sample(); }); ++number) ASSERT_EQ(live, before) << "allocation " << number;
  EXPECT_GT(number, 100);
}

TEST(FailedAllocation, InARunLeaksNothingAndTheSessionStillWorks) {
  const std::vector<double> expected = run(*open_sample());
  const int64_t before = live;
  int64_t number = 0;
  for (bool reached = true; reached; ++number) {
    std::unique_ptr<Session> session = open_sample();
    reached = fail_allocation(number, [&] { run(*session); });
    ASSERT_EQ(run(*session), expected) << "allocation " << number;
    session.reset();
    ASSERT_EQ(live, before) << "allocation " << number;
  }
  EXPECT_GT(number, 10);
}

}  // namespace
}  // namespace omnifer::test
