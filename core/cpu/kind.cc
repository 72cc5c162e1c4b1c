// The CPU's row in the table of devices.
#include "cpu/kind.h"

#include "base/error.h"
#include "base/immortal.h"
#include "cpu/device.h"

namespace omnifer::cpu {
namespace {

class CpuKind final : public DeviceKind {
 public:
  Device& device(Place /*place*/) const override { return cpu::device(); }
  std::shared_ptr<Device> automatic(const Precompiled& /*precompiled*/) const override {
    return unowned(device(kHost));
  }

  std::vector<std::string> name_forms() const override { return {"cpu"}; }
  std::optional<Place> place_named(std::string_view name) const override {
    return name == "cpu" ? std::optional(kHost) : std::nullopt;
  }
  std::string name_of(Place /*place*/) const override { return "cpu"; }

  std::optional<Place> place_of(DLDevice device) const override {
    return device.device_type == kDLCPU ? std::optional(kHost) : std::nullopt;
  }
  DLDevice dlpack_device(Place /*place*/) const override { return {kDLCPU, 0}; }
  uint64_t intake_stream(Place /*place*/) const override { fail(Code::kInvalidArgument, "the CPU has no streams"); }

  void list(DeviceList& list) const override {
    list.devices.push_back(Json::object({{"device", "cpu"}, {"name", "CPU"}}));
  }
};

}  // namespace

const DeviceKind& kind() { return immortal<CpuKind>(); }

}  // namespace omnifer::cpu
