// open_file for Linux and macOS.
#ifndef _WIN32
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/error.h"
#include "onnx/source.h"

namespace omnifer::onnx {
namespace {

constexpr int64_t kLargestRead = int64_t{1} << 30;

class File : public Source {
 public:
  explicit File(std::string path) : path_(std::move(path)) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() override {
    if (descriptor_ >= 0) close(descriptor_);
  }

  void open() {
    // Without O_NONBLOCK a named pipe would wait here for its writer.
    descriptor_ = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor_ < 0) fail_system(errno == ENOENT || errno == ENOTDIR ? Code::kNotFound : Code::kInvalidArgument);
    const struct stat status = examine();
    if (!S_ISREG(status.st_mode)) fail(Code::kInvalidArgument, quote(path_), " is not a regular file");
    size_ = status.st_size;
  }

  int64_t size() const override { return size_; }

  void read(int64_t offset, int64_t bytes, std::byte* to) const override {
    for (int64_t done = 0; done < bytes;) {
      const ssize_t got = pread(descriptor_, to + done, std::min(bytes - done, kLargestRead), offset + done);
      if (got == 0) fail_shrunk(path_);
      if (got < 0 && errno != EINTR) fail_system(Code::kInvalidModel);
      if (got > 0) done += got;
    }
  }

  Memory map(int64_t offset, int64_t bytes) const override {
    if (examine().st_size < offset + bytes) fail_shrunk(path_);
    const int64_t slack = offset % sysconf(_SC_PAGESIZE);
    const auto length = static_cast<size_t>(bytes + slack);
    void* start = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor_, offset - slack);
    if (start != MAP_FAILED)
      return {static_cast<std::byte*>(start) + slack, [=](std::byte*) { munmap(start, length); }};
    // Some file systems cannot map.
    Memory memory = allocate_host(bytes);
    read(offset, bytes, memory.get());
    return memory;
  }

 private:
  struct stat examine() const {
    struct stat status = {};
    if (fstat(descriptor_, &status) != 0) fail_system(Code::kInvalidModel);
    return status;
  }

  [[noreturn]] void fail_system(Code code) const {
    const std::string reason = std::generic_category().message(errno);
    fail(code, "cannot read ", quote(path_), ": ", reason);
  }

  std::string path_;
  int descriptor_ = -1;
  int64_t size_ = 0;
};

}  // namespace

std::shared_ptr<const Source> open_file(const std::string& path) {
  auto file = std::make_shared<File>(path);
  file->open();
  return file;
}

}  // namespace omnifer::onnx
#endif
