// Files and folders as the search and the cache need them.
#include "cuda/loader/files.h"

#include <algorithm>
#include <fstream>
#include <random>

#include "base/platform.h"
#include "base/text.h"

namespace omnifer::cuda {
namespace {

namespace fs = std::filesystem;

// Pads every number, so that "cuda-12.10" sorts after "cuda-12.9".
std::string version_order(std::string_view name) {
  constexpr size_t kWidth = 8;
  std::string key;
  while (!name.empty()) {
    const size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
    if (digits > 0 && digits < kWidth) key.append(kWidth - digits, '0');
    key += name.substr(0, std::max<size_t>(digits, 1));
    name.remove_prefix(std::max<size_t>(digits, 1));
  }
  return key;
}

std::vector<std::string> matching_names(const std::string& folder, std::string_view step) {
  const size_t star = step.find('*');
  if (star == std::string_view::npos) return {std::string(step)};
  std::vector<std::string> names = names_in(folder);
  std::erase_if(names, [&](const std::string& name) {
    return !name.starts_with(step.substr(0, star)) || !name.ends_with(step.substr(star + 1));
  });
  std::sort(names.begin(), names.end(), [](auto& a, auto& b) { return version_order(a) > version_order(b); });
  return names;
}

}  // namespace

std::optional<std::string> read_file(const std::string& path) {
  if (!is_file(path)) return std::nullopt;
  std::ifstream file(to_path(path), std::ios::binary);
  std::string bytes;
  std::string piece(size_t{1} << 16, '\0');
  while (file.read(piece.data(), static_cast<std::streamsize>(piece.size())).gcount() > 0) {
    bytes.append(piece, 0, static_cast<size_t>(file.gcount()));
  }
  if (!file.eof()) return std::nullopt;
  return bytes;
}

bool write_file(const std::string& path, std::string_view bytes) {
  std::ofstream file(to_path(path), std::ios::binary);
  file.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  file.close();
  return file.good();
}

// The draft's name is random, since processes in different containers may share both a folder and a process number.
bool replace_file(const std::string& path, std::string_view bytes) {
  std::random_device random;
  const std::string draft = cat(path, '.', random(), '-', random(), ".draft");
  std::error_code error;
  const bool is_written = write_file(draft, bytes);
  if (is_written) fs::rename(to_path(draft), to_path(path), error);
  if (is_written && !error) return true;
  fs::remove(to_path(draft), error);
  return false;
}

bool is_file(const std::string& path) {
  std::error_code error;
  return fs::is_regular_file(to_path(path), error);
}

bool is_folder(const std::string& path) {
  std::error_code error;
  return fs::is_directory(to_path(path), error);
}

std::string path_in(const std::string& folder, std::string_view name) {
  return from_path(to_path(folder) / to_path(name));
}

std::string folder_of(const std::string& path) { return from_path(to_path(path).parent_path()); }
std::string file_name_of(const std::string& path) { return from_path(to_path(path).filename()); }

std::string real_path(const std::string& path) {
  std::error_code error;
  const fs::path real = fs::canonical(to_path(path), error);
  return error ? path : from_path(real);
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(to_path(folder), error); !error && entry != fs::end(entry);
       entry.increment(error)) {
    names.push_back(from_path(entry->path().filename()));
  }
  return names;
}

std::vector<std::string> matching_folders(const std::string& root, std::string_view pattern) {
  if (!is_folder(root)) return {};
  std::vector<std::string> folders = {root};
  for (const std::string& step : split(pattern, '/')) {
    if (step.empty()) continue;
    std::vector<std::string> deeper;
    for (const std::string& folder : folders) {
      for (const std::string& name : matching_names(folder, step)) {
        if (std::string path = path_in(folder, name); is_folder(path)) deeper.push_back(std::move(path));
      }
    }
    folders = std::move(deeper);
  }
  return folders;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    parts.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

}  // namespace omnifer::cuda
