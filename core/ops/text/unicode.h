// Code points of UTF-8 text, and their case. No locale is consulted.
#pragma once

#include <string>
#include <string_view>

namespace omnifer::ops {

// Fails on what is not UTF-8.
std::u32string decode_utf8(std::string_view text);
std::string encode_utf8(std::u32string_view text);

// Unicode's simple mappings, of one character to one.
char32_t to_lower(char32_t c);
char32_t to_upper(char32_t c);

}  // namespace omnifer::ops
