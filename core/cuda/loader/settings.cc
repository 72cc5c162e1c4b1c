// The folders that the user names, in OMNIFER_CUDA_PATH and in the config file.
#include "cuda/loader/settings.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/platform.h"
#include "cuda/loader/files.h"
#include "cuda/loader/system.h"

namespace omnifer::cuda {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

void append_character(std::string& text, uint32_t code) {
  const int extra = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(extra == 0 ? code : (0xFF80U >> extra) | code >> (6 * extra));
  for (int i = extra - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t at) {
    const uint32_t first = static_cast<unsigned char>(bytes[at]);
    const uint32_t second = static_cast<unsigned char>(bytes[at + 1]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    uint32_t code = unit(at);
    if ((code & 0xFC00) == 0xD800 && at + 3 < bytes.size() && (unit(at + 2) & 0xFC00) == 0xDC00) {
      at += 2;
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit(at) & 0x3FF));
    }
    append_character(text, code);
  }
  return text;
}

// What Notepad calls ANSI in western Europe and the Americas. A wrong guess names a folder that does not exist.
std::string from_windows_1252(std::string_view bytes) {
  constexpr std::u16string_view kFrom0x80 = u"€?‚ƒ„…†‡ˆ‰Š‹Œ?Ž??‘’“”•–—˜™š›œ?žŸ";
  std::string text;
  for (const char byte : bytes) {
    const auto code = static_cast<unsigned char>(byte);
    append_character(text, code >= 0x80 && code < 0xA0 ? kFrom0x80[code - 0x80] : code);
  }
  return text;
}

bool is_utf8(std::string_view text) {
  std::string without_escapes(text);
  std::erase(without_escapes, '\\');
  return quote(without_escapes).find("\\ufffd") == std::string::npos;
}

// Also takes off what hides at the ends of pasted text: a no-break space, and the mark of direction that comes with a
// path copied from a Windows dialog.
std::string_view trim(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view blank : {" ", "\t", "\xC2\xA0", "\xE2\x80\xAA", kByteOrderMark.data()}) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

std::vector<std::string> lines_of(std::string_view bytes) {
  const bool big_endian = bytes.starts_with("\xFE\xFF");
  std::string text = big_endian || bytes.starts_with("\xFF\xFE") ? from_utf16(bytes, big_endian) : std::string(bytes);
  if (text.find('\n') == std::string::npos) std::replace(text.begin(), text.end(), '\r', '\n');
  std::erase(text, '\r');
  return split(text, '\n');
}

// Takes off the quotes and a comment that follows. A backslash escapes nothing.
std::string_view unquote(std::string_view value, const std::string& where) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kQuotes = {
      {{"\"", "\""}, {"'", "'"}, {"“", "”"}, {"‘", "’"}}};
  for (const auto& [open, close] : kQuotes) {
    if (!value.starts_with(open)) continue;
    for (size_t end = value.find(close, open.size()); end != std::string_view::npos; end = value.find(close, end + 1)) {
      const std::string_view rest = trim(value.substr(end + close.size()));
      if (rest.empty() || rest.starts_with('#')) return value.substr(open.size(), end - open.size());
    }
    fail(Code::kInvalidArgument, where, ": expected one folder between a pair of quotes, got ", quote(value));
  }
  return trim(value.substr(0, std::min(value.find(" #"), value.find("\t#"))));
}

std::string existing_folder(std::string_view value, const std::string& where) {
  std::string folder(unquote(trim(value), where));
  if (folder == "~" || folder.starts_with("~/") || folder.starts_with("~\\")) {
    const std::string home = environment(kWindows ? "USERPROFILE" : "HOME");
    if (!home.empty()) folder.replace(0, 1, home);
  }
  const std::string as_written = folder;
  if (!is_folder(folder)) std::replace(folder.begin(), folder.end(), '\\', '/');
  if (!to_path(folder).is_absolute()) {
    fail(Code::kInvalidArgument, where, ": expected the full path of a folder, got ", quote(as_written));
  }
  if (is_file(folder)) fail(Code::kInvalidArgument, where, ": ", quote(as_written), " is a file; name its folder");
  if (!is_folder(folder)) fail(Code::kInvalidArgument, where, ": there is no folder ", quote(as_written));
  return folder;
}

}  // namespace

std::string config_path() {
  const std::string folder = config_folder();
  return folder.empty() ? "" : path_in(folder, "config.txt");
}

std::vector<std::string> folders_of_variable() {
  std::vector<std::string> folders;
  for (const std::string& entry : split(environment("OMNIFER_CUDA_PATH"), kPathSeparator)) {
    if (!trim(entry).empty()) folders.push_back(existing_folder(entry, "OMNIFER_CUDA_PATH"));
  }
  return folders;
}

std::vector<std::string> folders_of_config_file() {
  const std::string path = config_path();
  if (!is_file(path)) return {};
  const std::optional<std::string> bytes = read_file(path);
  if (!bytes) fail(Code::kInvalidArgument, "cannot read ", path);
  return parse_config(*bytes, path);
}

std::vector<std::string> parse_config(std::string_view bytes, const std::string& path) {
  std::vector<std::string> folders;
  int number = 0;
  for (const std::string& raw : lines_of(bytes)) {
    const std::string where = cat(path, ", line ", ++number);
    const std::string text = is_utf8(raw) ? raw : from_windows_1252(raw);
    const std::string_view line = trim(text);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    if (line.find('\0') != std::string_view::npos) {
      fail(Code::kInvalidArgument, where, ": this is not text; save the file as UTF-8");
    }
    const size_t equals = line.find('=');
    const std::string_view key = trim(line.substr(0, equals));
    if (equals == std::string_view::npos || (key != "cuda_path" && key != "CUDA_PATH")) {
      fail(Code::kInvalidArgument, where, ": expected cuda_path = FOLDER, got ", quote(line));
    }
    folders.push_back(existing_folder(line.substr(equals + 1), where));
  }
  return folders;
}

}  // namespace omnifer::cuda
