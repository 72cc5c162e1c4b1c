// The table of devices. It is the only file outside core/cuda that names that folder's code.
#include "devices/table.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "cpu/kind.h"

#if OMNIFER_CUDA
#include "cuda/kind.h"
#else
#include "devices/left_out.h"
#endif

namespace omnifer::devices {
namespace {

// "auto" prefers the later ones.
std::array<const DeviceKind*, 2> kinds() {
  return {
      &cpu::kind(),
#if OMNIFER_CUDA
      &cuda::kind(),
#else
      &cuda_left_out(),
#endif
  };
}

}  // namespace

const DeviceKind& kind_of(Place place) { return place == kHost ? cpu::kind() : *place.kind; }

Place place_named(std::string_view name) {
  for (const DeviceKind* kind : kinds()) {
    if (const std::optional<Place> place = kind->place_named(name)) return *place;
  }
  std::vector<std::string> forms;
  for (const DeviceKind* kind : kinds()) {
    for (const std::string& form : kind->name_forms()) forms.push_back(quote(form));
  }
  const std::string last = forms.back();
  forms.pop_back();
  fail(Code::kInvalidArgument, "unknown device ", quote(name), ": expected ", join(forms, ", "),
       forms.empty() ? "" : " or ", last);
}

Place place_of(DLDevice device) {
  for (const DeviceKind* kind : kinds()) {
    if (const std::optional<Place> place = kind->place_of(device)) return *place;
  }
  fail(Code::kUnsupported, "no device has DLPack's type ", static_cast<int>(device.device_type), " and number ",
       device.device_id);
}

std::shared_ptr<Device> session_device(std::optional<Place> place, const Precompiled& precompiled) {
  if (place) return kind_of(*place).session_device(*place, precompiled);
  const auto all = kinds();
  std::shared_ptr<Device> device;
  for (auto kind = all.rbegin(); device == nullptr; ++kind) device = (*kind)->automatic(precompiled);
  return device;
}

std::unique_ptr<Compilation> begin_compilation(std::string_view gpus) {
  for (const DeviceKind* kind : kinds()) {
    if (std::unique_ptr<Compilation> compilation = kind->begin_compilation(gpus)) return compilation;
  }
  fail(Code::kUnsupported, "no device of this library has compiled files");
}

void add_search_path(const std::string& folder) {
  for (const DeviceKind* kind : kinds()) kind->add_search_path(folder);
}

std::string list_json() {
  DeviceList list;
  for (const DeviceKind* kind : kinds()) kind->list(list);
  list.details.insert(list.details.begin(), {"devices", Json::array(list.devices)});
  return Json::object(list.details).text();
}

std::string doctor_json(std::string_view language) {
  const std::vector<std::string> languages = {"c", "python", "java", "csharp", "rust", "julia"};
  if (std::find(languages.begin(), languages.end(), language) == languages.end()) {
    fail(Code::kInvalidArgument, "unknown language ", quote(language), ": expected one of ", join(languages, ", "));
  }
  std::vector<Json::Member> report;
  for (const DeviceKind* kind : kinds()) {
    for (Json::Member& member : kind->diagnose(language)) report.push_back(std::move(member));
  }
  return Json::object(report).text();
}

}  // namespace omnifer::devices
