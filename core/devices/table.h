// The table of the kinds of device that this build has. The C API reaches every device through it.
#pragma once

#include "runtime/device_kind.h"

namespace omnifer::devices {

// That of the host's memory is the CPU's.
const DeviceKind& kind_of(Place place);

inline Device& at(Place place) { return kind_of(place).device(place); }
inline std::string name_of(Place place) { return kind_of(place).name_of(place); }
inline uint64_t intake_stream(Place place) { return kind_of(place).intake_stream(place); }

// Each fails unless a kind knows it.
Place place_named(std::string_view name);
Place place_of(DLDevice device);

// Without a place, that of device "auto".
std::shared_ptr<Device> session_device(std::optional<Place> place, const Precompiled& precompiled);

std::unique_ptr<Compilation> begin_compilation(std::string_view gpus);

void add_search_path(const std::string& folder);

// As omf_devices and omf_doctor give them.
std::string list_json();
std::string doctor_json(std::string_view language);

}  // namespace omnifer::devices
