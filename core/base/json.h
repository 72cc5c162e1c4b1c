// Writing JSON.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/text.h"

namespace omnifer {

// A finished JSON value: Json::object({{"name", name}, {"sizes", Json::array(sizes)}}).text().
class Json {
 public:
  struct Member;

  // NOLINTBEGIN(google-explicit-constructor): values convert, so that objects read as literals
  Json() : text_("null") {}
  Json(bool value) : text_(value ? "true" : "false") {}
  Json(double value);
  Json(const char* value) : text_(quote(value)) {}
  Json(std::string_view value) : text_(quote(value)) {}
  Json(const std::string& value) : text_(quote(value)) {}
  template <class T>
    requires std::is_integral_v<T>
  Json(T value) : text_(cat(value)) {}
  // NOLINTEND(google-explicit-constructor)

  static Json array(const std::vector<Json>& items);
  static Json object(const std::vector<Member>& members);
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

struct Json::Member {
  std::string name;
  Json value;
};

}  // namespace omnifer
