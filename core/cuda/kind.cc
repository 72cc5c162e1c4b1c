// The row of NVIDIA's GPUs in the table of devices.
#include "cuda/kind.h"

#include <charconv>

#include "base/immortal.h"
#include "cuda/compiled/using.h"
#include "cuda/compiled/writing.h"
#include "cuda/device.h"
#include "cuda/doctor/doctor.h"
#include "cuda/runtime/context.h"
#include "cuda/runtime/lending.h"

namespace omnifer::cuda {
namespace {

class CudaKind final : public DeviceKind {
 public:
  Device& device(Place place) const override { return cuda::device(place.ordinal); }

  std::shared_ptr<Device> session_device(Place place, const Precompiled& precompiled) const override {
    return cuda::session_device(place.ordinal, precompiled);
  }

  std::shared_ptr<Device> automatic(const Precompiled& precompiled) const override {
    std::shared_ptr<Device> chosen;
    automatic_gpu([&](int ordinal) { chosen = cuda::session_device(ordinal, precompiled); });
    return chosen;
  }

  std::unique_ptr<Compilation> begin_compilation(std::string_view gpus) const override {
    return cuda::begin_compilation(gpus);
  }

  std::vector<std::string> name_forms() const override { return {"cuda", "cuda:N"}; }

  std::optional<Place> place_named(std::string_view name) const override {
    constexpr std::string_view kPrefix = "cuda:";
    if (name == "cuda") return gpu_place(0);
    if (!name.starts_with(kPrefix)) return std::nullopt;
    int ordinal = 0;
    const char* last = name.data() + name.size();
    const auto [end, error] = std::from_chars(name.data() + kPrefix.size(), last, ordinal);
    return error == std::errc() && end == last && ordinal >= 0 ? std::optional(gpu_place(ordinal)) : std::nullopt;
  }

  std::string name_of(Place place) const override { return cat("cuda:", place.ordinal); }

  std::optional<Place> place_of(DLDevice device) const override {
    if (device.device_type == kDLCUDAHost) return kHost;  // pinned
    const bool on_gpu = device.device_type == kDLCUDA || device.device_type == kDLCUDAManaged;
    return on_gpu && device.device_id >= 0 ? std::optional(gpu_place(device.device_id)) : std::nullopt;
  }

  DLDevice dlpack_device(Place place) const override { return {kDLCUDA, place.ordinal}; }

  uint64_t intake_stream(Place place) const override {
    return reinterpret_cast<uintptr_t>(Context::of(place.ordinal).intake);
  }

  void intake_wait(Place place, uint64_t stream) const override {
    Context& context = Context::of(place.ordinal);
    order_streams(context, as_stream(stream), context.intake);
  }

  Memory lend(Place place, Memory memory, uint64_t stream) const override {
    return cuda::lend(Context::of(place.ordinal), std::move(memory), as_stream(stream));
  }

  void add_search_path(const std::string& folder) const override { cuda::add_search_path(folder); }
  void list(DeviceList& list) const override { list_gpus(list); }
  std::vector<Json::Member> diagnose(std::string_view language) const override { return doctor_report(language); }
};

}  // namespace

const DeviceKind& kind() { return immortal<CudaKind>(); }

Place gpu_place(int ordinal) { return {&kind(), ordinal}; }

}  // namespace omnifer::cuda
