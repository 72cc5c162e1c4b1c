// Building messages without streams.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace omnifer {

// A type takes part in `cat` by an overload of `append` in its own namespace.
inline void append(std::string& text, std::string_view part) { text += part; }
inline void append(std::string& text, const char* part) { text += part; }
inline void append(std::string& text, char part) { text += part; }
void append(std::string& text, double number);  // the shortest digits that read back the same
void append_integer(std::string& text, int64_t number);
void append_unsigned(std::string& text, uint64_t number);

template <class T>
  requires std::is_integral_v<T>
void append(std::string& text, T number) {
  if constexpr (std::is_signed_v<T>) {
    append_integer(text, number);
  } else {
    append_unsigned(text, number);
  }
}

template <class T>
void append(std::string& text, const std::vector<T>& items) {
  text += '[';
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) text += ", ";
    append(text, items[i]);
  }
  text += ']';
}

template <class... Parts>
std::string cat(const Parts&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator);

// `text` as a JSON string, which is also how messages show a name: control characters are escaped, and bytes that are
// not UTF-8 become U+FFFD.
std::string quote(std::string_view text);

// FNV-1a: the same on every platform and in every release.
uint64_t hash_text(std::string_view text);

}  // namespace omnifer
