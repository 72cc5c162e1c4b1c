// open_file for Linux and macOS.
#ifndef _WIN32
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "onnx/file.h"

namespace omnifer::onnx {
namespace {

class PosixFile : public File {
 public:
  using File::File;
  ~PosixFile() override {
    if (descriptor_ >= 0) close(descriptor_);
  }

  void open() {
    // Without O_NONBLOCK a named pipe would wait here for its writer.
    descriptor_ = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor_ < 0) {
      fail_system(errno == ENOENT || errno == ENOTDIR ? Code::kNotFound : Code::kInvalidArgument, errno);
    }
    const struct stat status = examine();
    if (!S_ISREG(status.st_mode)) fail_irregular();
    size_ = status.st_size;
  }

 private:
  int64_t read_some(int64_t offset, int64_t bytes, std::byte* to) const override {
    while (true) {
      if (const ssize_t got = pread(descriptor_, to, bytes, offset); got >= 0) return got;
      if (errno != EINTR) fail_system(Code::kInvalidModel, errno);
    }
  }

  Memory try_to_map(int64_t offset, int64_t bytes) const override {
    if (examine().st_size < offset + bytes) fail_shrunk(path_);
    const int64_t slack = offset % sysconf(_SC_PAGESIZE);
    const auto length = static_cast<size_t>(bytes + slack);
    void* start = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor_, offset - slack);
    if (start == MAP_FAILED) return nullptr;
    return {static_cast<std::byte*>(start) + slack, [=](std::byte*) { munmap(start, length); }};
  }

  struct stat examine() const {
    struct stat status = {};
    if (fstat(descriptor_, &status) != 0) fail_system(Code::kInvalidModel, errno);
    return status;
  }

  int descriptor_ = -1;
};

}  // namespace

std::shared_ptr<const Source> open_file(const std::string& path) {
  auto file = std::make_shared<PosixFile>(path);
  file->open();
  return file;
}

}  // namespace omnifer::onnx
#endif
