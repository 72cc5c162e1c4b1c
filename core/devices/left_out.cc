// What stands in the table for a kind of device that the build leaves out.
#include "devices/left_out.h"

#include "base/error.h"
#include "base/immortal.h"

namespace omnifer::devices {
namespace {

constexpr const char* kCause = "This library was built with OMNIFER_CUDA=OFF";

[[noreturn]] void refuse(std::string_view what) {
  fail(Code::kDevice, "cannot use ", what, ". ", kCause, ": use device \"cpu\", or a library that has CUDA");
}

// It makes no place of its own, so nothing calls the functions that take one.
class CudaLeftOut final : public DeviceKind {
 public:
  Device& device(Place /*place*/) const override { refuse("a GPU"); }
  std::shared_ptr<Device> automatic(const Precompiled& /*precompiled*/) const override { return nullptr; }
  std::unique_ptr<Compilation> begin_compilation(std::string_view /*gpus*/) const override { refuse("NVRTC"); }

  std::vector<std::string> name_forms() const override { return {}; }
  std::optional<Place> place_named(std::string_view name) const override {
    if (name == "cuda" || name.starts_with("cuda:")) refuse(cat("device ", quote(name)));
    return std::nullopt;
  }
  std::string name_of(Place /*place*/) const override { refuse("a GPU"); }

  std::optional<Place> place_of(DLDevice device) const override {
    if (device.device_type == kDLCUDA || device.device_type == kDLCUDAManaged) refuse("a tensor on a GPU");
    return device.device_type == kDLCUDAHost ? std::optional(kHost) : std::nullopt;
  }
  DLDevice dlpack_device(Place /*place*/) const override { refuse("a GPU"); }
  uint64_t intake_stream(Place /*place*/) const override { refuse("a GPU"); }

  void list(DeviceList& list) const override {
    list.details.push_back({"driver", Json()});
    list.details.push_back({"libraries", Json::array({})});
  }

  std::vector<Json::Member> diagnose(std::string_view /*language*/) const override {
    std::vector<Json::Member> report = {{"ok", true}, {"text", cat(kCause, ": models run on the CPU.\n")}};
    for (const char* key : {"gpus", "libraries", "turned_down", "problems", "searched"}) {
      report.push_back({key, Json::array({})});
    }
    for (const char* key : {"driver", "optional", "config_file", "cache_folder"}) report.push_back({key, Json()});
    return report;
  }
};

}  // namespace

const DeviceKind& cuda_left_out() { return immortal<CudaLeftOut>(); }

}  // namespace omnifer::devices
