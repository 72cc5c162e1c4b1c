// open_file for Windows.
#ifdef _WIN32
#include <windows.h>

#include "base/platform.h"
#include "onnx/file.h"

namespace omnifer::onnx {
namespace {

constexpr int64_t kMappingGranularity = 65536;

class WindowsFile : public File {
 public:
  using File::File;
  ~WindowsFile() override {
    if (handle_ != INVALID_HANDLE_VALUE) CloseHandle(handle_);
  }

  void open() {
    // The flag lets a folder open too, so that it gets the right error.
    handle_ = CreateFileW(to_path(path_).c_str(), GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE, nullptr,
                          OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
    if (handle_ == INVALID_HANDLE_VALUE) {
      const auto error = static_cast<int>(GetLastError());
      const bool missing = error == ERROR_FILE_NOT_FOUND || error == ERROR_PATH_NOT_FOUND;
      fail_system(missing ? Code::kNotFound : Code::kInvalidArgument, error);
    }
    FILE_STANDARD_INFO facts = {};
    if (GetFileType(handle_) != FILE_TYPE_DISK ||
        GetFileInformationByHandleEx(handle_, FileStandardInfo, &facts, sizeof facts) == 0 || facts.Directory != 0) {
      fail_irregular();
    }
    size_ = facts.EndOfFile.QuadPart;
  }

 private:
  int64_t read_some(int64_t offset, int64_t bytes, std::byte* to) const override {
    OVERLAPPED position = {};
    position.Offset = static_cast<DWORD>(offset);
    position.OffsetHigh = static_cast<DWORD>(offset >> 32);
    DWORD got = 0;
    if (ReadFile(handle_, to, static_cast<DWORD>(bytes), &got, &position) != 0) return got;
    const auto error = static_cast<int>(GetLastError());
    if (error != ERROR_HANDLE_EOF) fail_system(Code::kInvalidModel, error);
    return 0;
  }

  Memory try_to_map(int64_t offset, int64_t bytes) const override {
    HANDLE mapping = CreateFileMappingW(handle_, nullptr, PAGE_READONLY, 0, 0, nullptr);
    if (mapping == nullptr) return nullptr;
    const int64_t slack = offset % kMappingGranularity;
    void* start = MapViewOfFile(mapping, FILE_MAP_READ, static_cast<DWORD>((offset - slack) >> 32),
                                static_cast<DWORD>(offset - slack), static_cast<SIZE_T>(bytes + slack));
    CloseHandle(mapping);
    if (start == nullptr) return nullptr;
    return {static_cast<std::byte*>(start) + slack, [=](std::byte*) { UnmapViewOfFile(start); }};
  }

  HANDLE handle_ = INVALID_HANDLE_VALUE;
};

}  // namespace

std::shared_ptr<const Source> open_file(const std::string& path) {
  auto file = std::make_shared<WindowsFile>(path);
  file->open();
  return file;
}

}  // namespace omnifer::onnx
#endif
