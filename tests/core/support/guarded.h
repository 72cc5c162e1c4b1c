// A buffer on a device, between guard bytes that show a stray write.
#pragma once

#include "runtime/device.h"

namespace omnifer::test {

class GuardedBuffer {
 public:
  // An awkward buffer is aligned only to its elements. On the host it also ends where unreadable memory begins.
  GuardedBuffer(Device& device, Stream& stream, int64_t bytes, int element_size, bool awkward);

  std::byte* data() const { return all_.data() + front_; }
  int64_t bytes() const { return bytes_; }
  void write(const std::byte* contents) const;
  void poison(uint8_t byte) const;
  // The contents, on the host. Fails if a guard byte has changed.
  Memory read() const;

 private:
  Tensor guarded_image() const;

  Stream* stream_;
  int64_t bytes_;
  int64_t front_;
  Tensor all_;
};

}  // namespace omnifer::test
