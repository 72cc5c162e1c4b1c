// The parts of source.h that are the same on every platform.
#include "onnx/source.h"

#include <algorithm>

#include "base/error.h"

namespace omnifer::onnx {
namespace {

class Copy : public Source {
 public:
  explicit Copy(std::span<const std::byte> bytes) : size_(std::ssize(bytes)), memory_(allocate_host(size_)) {
    std::copy(bytes.begin(), bytes.end(), memory_.get());
  }

  int64_t size() const override { return size_; }
  void read(int64_t offset, int64_t bytes, std::byte* to) const override {
    std::copy_n(memory_.get() + offset, bytes, to);
  }
  Memory map(int64_t offset, int64_t /*bytes*/) const override { return {memory_, memory_.get() + offset}; }

 private:
  int64_t size_;
  Memory memory_;
};

}  // namespace

std::string Source::text(int64_t offset, int64_t bytes) const {
  std::string result(bytes, '\0');
  read(offset, bytes, reinterpret_cast<std::byte*>(result.data()));
  return result;
}

std::shared_ptr<const Source> copy_of(std::span<const std::byte> bytes) { return std::make_shared<Copy>(bytes); }

void fail_shrunk(const std::string& path) {
  fail(Code::kInvalidModel, quote(path), " has become shorter since the model was opened");
}

}  // namespace omnifer::onnx
