// Writing JSON.
#include "base/json.h"

#include <cmath>

namespace omnifer {

Json::Json(double value) : text_(std::isfinite(value) ? cat(value) : "null") {}

Json Json::array(const std::vector<Json>& items) {
  Json json;
  json.text_ = "[";
  for (const Json& item : items) json.text_ += cat(&item == items.data() ? "" : ",", item.text_);
  json.text_ += ']';
  return json;
}

Json Json::object(const std::vector<Member>& members) {
  Json json;
  json.text_ = "{";
  for (const Member& member : members) {
    json.text_ += cat(&member == members.data() ? "" : ",", quote(member.name), ':', member.value.text_);
  }
  json.text_ += '}';
  return json;
}

}  // namespace omnifer
