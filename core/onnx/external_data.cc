// The files beside a model that hold its weights.
#include "onnx/external_data.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/platform.h"

namespace omnifer::onnx {
namespace {

namespace fs = std::filesystem;

// A model may have a file for each weight, which would use up the process's descriptors.
constexpr size_t kMostOpenFiles = 32;

// A file that is open only while it is read.
class ClosedFile : public Source {
 public:
  explicit ClosedFile(std::string path) : path_(std::move(path)), size_(open_file(path_)->size()) {}

  int64_t size() const override { return size_; }
  void read(int64_t offset, int64_t bytes, std::byte* to) const override { open_file(path_)->read(offset, bytes, to); }
  Memory map(int64_t offset, int64_t bytes) const override { return open_file(path_)->map(offset, bytes); }

 private:
  std::string path_;
  int64_t size_;
};

int64_t parse_count(const std::string& text, const char* what) {
  int64_t number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, fault] = std::from_chars(text.data(), end, number);
  if (fault != std::errc() || stop != end || number < 0) {
    fail(Code::kInvalidModel, "its external data has the ", what, " ", quote(text), ", which is not a count of bytes");
  }
  return number;
}

bool lies_under(const fs::path& file, const fs::path& folder) {
  return !folder.empty() && std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

}  // namespace

std::string ExternalData::resolve(const std::string& location) const {
  if (model_path_.empty()) {
    fail(Code::kInvalidModel, "its data is in the file ", quote(location),
         ", which a model given as bytes cannot reach. Open the model by its path");
  }
  const fs::path relative = to_path(location);
  if (location.empty() || location.find('\0') != std::string::npos || relative.has_root_path() ||
      std::find(relative.begin(), relative.end(), "..") != relative.end()) {
    fail(Code::kInvalidModel, "the location of its external data, ", quote(location),
         ", must be a relative path without \"..\"");
  }
  std::error_code ignored;  // a path that cannot be resolved is empty
  const fs::path model = fs::absolute(to_path(model_path_), ignored);
  const fs::path named = model.parent_path() / relative;
  const fs::path target_folder = fs::canonical(model, ignored).parent_path();
  fs::path file = fs::canonical(named, ignored);
  if (file.empty() && !target_folder.empty()) file = fs::canonical(target_folder / relative, ignored);
  if (file.empty()) {
    fail(Code::kNotFound, "its external data file ", quote(from_path(named)),
         " is missing. Copy or download it along with the model");
  }
  if (!lies_under(file, fs::canonical(model.parent_path(), ignored)) && !lies_under(file, target_folder)) {
    fail(Code::kInvalidModel, "its external data file ", quote(location), " leads to ", quote(from_path(file)),
         ", outside the model's folder");
  }
  return from_path(file);
}

Extent ExternalData::find(const std::string& location, const std::string& offset, const std::string& length,
                          int64_t bytes) {
  std::shared_ptr<const Source>& file = files_[location];
  if (!file) {
    const std::string& path = paths_[location] = resolve(location);
    file = files_.size() <= kMostOpenFiles ? open_file(path) : std::make_shared<ClosedFile>(path);
  }
  const int64_t start = offset.empty() ? 0 : parse_count(offset, "offset");
  if (!length.empty() && parse_count(length, "length") != bytes) {
    fail(Code::kInvalidModel, "its external data has a length of ", length, " bytes, but its shape needs ", bytes);
  }
  if (start > file->size() || bytes > file->size() - start) {
    const bool pointer = file->text(0, std::min<int64_t>(file->size(), 64)).find("git-lfs") != std::string::npos;
    fail(Code::kInvalidModel, "it needs ", bytes, " bytes at offset ", start, " of ", quote(location),
         ", which has only ", file->size(),
         pointer ? " and is a Git LFS pointer. Run: git lfs pull" : ". Is that file truncated?");
  }
  return {file, start, bytes};
}

}  // namespace omnifer::onnx
