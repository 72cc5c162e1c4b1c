// Files and folders as the search and the cache need them. Nothing here throws for a file that is missing or closed.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace omnifer::cuda {

std::optional<std::string> read_file(const std::string& path);
bool write_file(const std::string& path, std::string_view bytes);
// By way of a draft beside it, so that readers see the old file or the whole new one.
bool replace_file(const std::string& path, std::string_view bytes);
bool is_file(const std::string& path);
bool is_folder(const std::string& path);
std::string path_in(const std::string& folder, std::string_view name);
std::string folder_of(const std::string& path);
std::string file_name_of(const std::string& path);
// With links followed; `path` itself if there is no such file.
std::string real_path(const std::string& path);
// The names of a folder's entries, in no order.
std::vector<std::string> names_in(const std::string& folder);

// The folders that match `pattern` under `root`. A step of the pattern may hold one `*`; its matches come with the
// highest version number first.
std::vector<std::string> matching_folders(const std::string& root, std::string_view pattern);

std::vector<std::string> split(std::string_view text, char separator);

}  // namespace omnifer::cuda
