// open_file for Windows.
#ifdef _WIN32
#include <windows.h>

#include <algorithm>
#include <system_error>

#include "base/error.h"
#include "base/platform.h"
#include "onnx/source.h"

namespace omnifer::onnx {
namespace {

constexpr int64_t kLargestRead = int64_t{1} << 30;
constexpr int64_t kMappingGranularity = 65536;

class File : public Source {
 public:
  explicit File(std::string path) : path_(std::move(path)) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() override {
    if (handle_ != INVALID_HANDLE_VALUE) CloseHandle(handle_);
  }

  void open() {
    handle_ = CreateFileW(to_path(path_).c_str(), GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE, nullptr,
                          OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, nullptr);
    if (handle_ == INVALID_HANDLE_VALUE) {
      const bool missing = GetLastError() == ERROR_FILE_NOT_FOUND || GetLastError() == ERROR_PATH_NOT_FOUND;
      fail_system(missing ? Code::kNotFound : Code::kInvalidArgument);
    }
    LARGE_INTEGER size;
    if (GetFileType(handle_) != FILE_TYPE_DISK || GetFileSizeEx(handle_, &size) == 0) {
      fail(Code::kInvalidArgument, quote(path_), " is not a regular file");
    }
    size_ = size.QuadPart;
  }

  int64_t size() const override { return size_; }

  void read(int64_t offset, int64_t bytes, std::byte* to) const override {
    for (int64_t done = 0; done < bytes;) {
      OVERLAPPED position = {};
      position.Offset = static_cast<DWORD>(offset + done);
      position.OffsetHigh = static_cast<DWORD>((offset + done) >> 32);
      DWORD got = 0;
      const auto wanted = static_cast<DWORD>(std::min<int64_t>(bytes - done, kLargestRead));
      if (ReadFile(handle_, to + done, wanted, &got, &position) == 0) fail_system(Code::kInvalidModel);
      if (got == 0) fail_shrunk(path_);
      done += got;
    }
  }

  Memory map(int64_t offset, int64_t bytes) const override {
    const int64_t slack = offset % kMappingGranularity;
    void* start = nullptr;
    if (HANDLE mapping = CreateFileMappingW(handle_, nullptr, PAGE_READONLY, 0, 0, nullptr)) {
      start = MapViewOfFile(mapping, FILE_MAP_READ, static_cast<DWORD>((offset - slack) >> 32),
                            static_cast<DWORD>(offset - slack), static_cast<SIZE_T>(bytes + slack));
      CloseHandle(mapping);
    }
    if (start != nullptr) return {static_cast<std::byte*>(start) + slack, [=](std::byte*) { UnmapViewOfFile(start); }};
    Memory copy = allocate_host(bytes);
    read(offset, bytes, copy.get());
    return copy;
  }

 private:
  [[noreturn]] void fail_system(Code code) const {
    const std::string reason = std::system_category().message(static_cast<int>(GetLastError()));
    fail(code, "cannot read ", quote(path_), ": ", reason);
  }

  std::string path_;
  HANDLE handle_ = INVALID_HANDLE_VALUE;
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
