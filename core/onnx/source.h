// Where a model's bytes lie: in a file that stays open, or in memory.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "base/tensor.h"

namespace omnifer::onnx {

// Thread-safe. A range must lie within `size`.
class Source {
 public:
  virtual ~Source() = default;

  virtual int64_t size() const = 0;
  virtual void read(int64_t offset, int64_t bytes, std::byte* to) const = 0;
  // Read-only, with any alignment. It outlives the source.
  virtual Memory map(int64_t offset, int64_t bytes) const = 0;

  std::string text(int64_t offset, int64_t bytes) const;
};

// A range of a source.
struct Extent {
  std::shared_ptr<const Source> source;
  int64_t offset = 0;
  int64_t bytes = 0;
};

// Fails on anything but a regular file, with Code::kNotFound if there is none. The path is UTF-8.
std::shared_ptr<const Source> open_file(const std::string& path);
std::shared_ptr<const Source> copy_of(std::span<const std::byte> bytes);

// What both platforms' files say when one has shrunk since it was opened.
[[noreturn]] void fail_shrunk(const std::string& path);

}  // namespace omnifer::onnx
