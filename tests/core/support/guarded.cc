// A buffer on a device, between guard bytes.
#include "support/guarded.h"

#include <cstring>

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace omnifer::test {
namespace {

constexpr int64_t kGuardBytes = 512;
// A NaN in the common float types, so that a result which depends on a guard shows it.
constexpr std::byte kGuard{0xFF};

Memory allocate_before_fence(int64_t bytes) {
#ifdef _WIN32
  constexpr int64_t kPage = 4096;
  const int64_t open = round_up(bytes, kPage);
  void* start = VirtualAlloc(nullptr, open + kPage, MEM_RESERVE, PAGE_NOACCESS);
  if (VirtualAlloc(start, open, MEM_COMMIT, PAGE_READWRITE) == nullptr) throw std::bad_alloc();
  return {static_cast<std::byte*>(start) + open - bytes, [=](std::byte*) { VirtualFree(start, 0, MEM_RELEASE); }};
#else
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t open = round_up(bytes, page);
  void* start = mmap(nullptr, open + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fail(Code::kOutOfMemory, "cannot map ", bytes, " bytes");
  std::byte* fence = static_cast<std::byte*>(start) + open;
  mprotect(fence, page, PROT_NONE);
  return {fence - bytes, [=](std::byte*) { munmap(start, open + page); }};
#endif
}

}  // namespace

GuardedBuffer::GuardedBuffer(Device& device, Stream& stream, int64_t bytes, int element_size, bool awkward)
    : stream_(&stream), bytes_(bytes), front_(kGuardBytes + (awkward ? element_size : 0)) {
  const bool fenced = awkward && device.place() == kHost;
  const int64_t total = front_ + bytes + (fenced ? 0 : kGuardBytes);
  all_ = Tensor::over(DType::kUint8, {total}, fenced ? allocate_before_fence(total) : stream.allocate(total),
                      device.place());
}

Tensor GuardedBuffer::guarded_image() const {
  Tensor image = Tensor::allocate(DType::kUint8, all_.shape);
  std::memset(image.data(), static_cast<int>(kGuard), image.bytes());
  return image;
}

void GuardedBuffer::write(const std::byte* contents) const {
  const Tensor image = guarded_image();
  std::memcpy(image.data() + front_, contents, bytes_);
  stream_->copy(image, all_);
}

void GuardedBuffer::poison(uint8_t byte) const {
  const Tensor image = guarded_image();
  std::memset(image.data() + front_, byte, bytes_);
  stream_->copy(image, all_);
}

Memory GuardedBuffer::read() const {
  const Tensor image = Tensor::allocate(DType::kUint8, all_.shape);
  stream_->copy(all_, image);
  static const std::vector<std::byte> guards(2 * kGuardBytes, kGuard);
  if (std::memcmp(image.data(), guards.data(), front_) != 0) fail(Code::kInternal, "a kernel wrote before a buffer");
  if (std::memcmp(image.data() + front_ + bytes_, guards.data(), image.bytes() - front_ - bytes_) != 0) {
    fail(Code::kInternal, "a kernel wrote past a buffer of ", bytes_, " bytes");
  }
  return {image.memory, image.data() + front_};
}

}  // namespace omnifer::test
