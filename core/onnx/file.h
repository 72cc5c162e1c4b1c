// A file as a Source, over the little that each operating system does in its own way.
#pragma once

#include <algorithm>
#include <string>
#include <system_error>

#include "base/error.h"
#include "onnx/source.h"

namespace omnifer::onnx {

class File : public Source {
 public:
  explicit File(std::string path) : path_(std::move(path)) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  int64_t size() const final { return size_; }

  void read(int64_t offset, int64_t bytes, std::byte* to) const final {
    constexpr int64_t kLargestRead = int64_t{1} << 30;
    for (int64_t done = 0; done < bytes;) {
      const int64_t got = read_some(offset + done, std::min(bytes - done, kLargestRead), to + done);
      if (got == 0) fail_shrunk(path_);
      done += got;
    }
  }

  Memory map(int64_t offset, int64_t bytes) const final {
    if (Memory mapped = try_to_map(offset, bytes)) return mapped;
    Memory copy = allocate_host(bytes);
    read(offset, bytes, copy.get());
    return copy;
  }

 protected:
  // How many bytes it got, which is none only at the end of the file.
  virtual int64_t read_some(int64_t offset, int64_t bytes, std::byte* to) const = 0;
  // Null on a file system that cannot map.
  virtual Memory try_to_map(int64_t offset, int64_t bytes) const = 0;

  // `number` is the system's own: errno, or GetLastError().
  [[noreturn]] void fail_system(Code code, int number) const {
    fail(code, "cannot read ", quote(path_), ": ", std::system_category().message(number));
  }
  [[noreturn]] void fail_irregular() const { fail(Code::kInvalidArgument, quote(path_), " is not a regular file"); }

  std::string path_;
  int64_t size_ = 0;
};

}  // namespace omnifer::onnx
