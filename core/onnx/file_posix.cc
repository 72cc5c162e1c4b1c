// file.h for Linux and macOS.
#ifndef _WIN32
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "base/platform.h"
#include "onnx/file.h"

namespace omnifer::onnx {
namespace {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }

  Memory map(int64_t bytes) const {
    void* start = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, number_, 0);
    if (start == MAP_FAILED) return nullptr;
    return {static_cast<std::byte*>(start), [bytes](std::byte* mapping) { munmap(mapping, bytes); }};
  }

  bool write_all(const std::byte* from, int64_t bytes) const {
    for (int64_t done = 0; done < bytes;) {
      const ssize_t written = write(number_, from + done, bytes - done);
      if (written < 0 && errno == EINTR) continue;
      if (written <= 0) return false;
      done += written;
    }
    return true;
  }

 private:
  int number_;
};

Stamp stamp_of(const struct stat& status) {
#ifdef __APPLE__
  const timespec& time = status.st_mtimespec;
#else
  const timespec& time = status.st_mtim;
#endif
  return {status.st_size, time.tv_sec, time.tv_nsec};
}

class PosixFile final : public File {
 public:
  // Without O_NONBLOCK a named pipe would wait here for its writer.
  explicit PosixFile(const std::string& path)
      : File(path), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (descriptor_.get() < 0) {
      fail_system(errno == ENOENT || errno == ENOTDIR ? Code::kNotFound : Code::kInvalidArgument, errno);
    }
    const struct stat status = examine();
    if (!S_ISREG(status.st_mode)) fail_irregular();
    stamp_ = stamp_of(status);
#ifdef __linux__
    // A write stamps the file as it starts, and reads do not wait for it to end. This does.
    lseek(descriptor_.get(), 0, SEEK_DATA);
#endif
  }

  Memory map() const override { return descriptor_.map(size()); }

 private:
  int64_t read_some(int64_t offset, int64_t bytes, std::byte* to) const override {
    while (true) {
      if (const ssize_t got = pread(descriptor_.get(), to, bytes, offset); got >= 0) return got;
      if (errno != EINTR) fail_system(Code::kInvalidModel, errno);
    }
  }

  Stamp present_stamp() const override { return stamp_of(examine()); }

  struct stat examine() const {
    struct stat status = {};
    if (fstat(descriptor_.get(), &status) != 0) fail_system(Code::kInvalidModel, errno);
    return status;
  }

  Descriptor descriptor_;
};

}  // namespace

std::shared_ptr<const File> open_file(const std::string& path) { return std::make_shared<PosixFile>(path); }

// /tmp is often in memory, and /var/tmp on a disk.
std::vector<std::string> scratch_folders() {
#ifdef __EMSCRIPTEN__
  return {};  // A page has no disk.
#else
  const std::string chosen = environment("TMPDIR");
  if (!chosen.empty()) return {chosen};
  return {"/var/tmp", "/tmp"};
#endif
}

Memory map_private_copy(const Source& contents, const std::string& folder) {
  const int64_t size = contents.size();
  // To write past this limit would end the process.
  rlimit largest_file = {};
  if (getrlimit(RLIMIT_FSIZE, &largest_file) != 0 || static_cast<rlim_t>(size) > largest_file.rlim_cur) return nullptr;

  std::string name = folder + "/omnifer-XXXXXX";
  const Descriptor copy(mkostemp(name.data(), O_CLOEXEC));
  if (copy.get() < 0 || unlink(name.c_str()) != 0) return nullptr;
#ifdef __linux__
  fallocate(copy.get(), 0, 0, size);  // It only makes the writes faster.
#endif
  const Memory buffer = allocate_host(kCopiedAtOnce);
  for (int64_t done = 0; done < size; done += kCopiedAtOnce) {
    const int64_t count = std::min(size - done, kCopiedAtOnce);
    contents.read(done, count, buffer.get());
    if (!copy.write_all(buffer.get(), count)) return nullptr;
  }
  return copy.map(size);
}

}  // namespace omnifer::onnx
#endif
