// What the C API needs of a kind of device, such as CPUs. Each is one row of the table in devices/table.cc.
#pragma once

#include <dlpack/dlpack.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "runtime/compiled.h"
#include "runtime/device.h"

namespace omnifer {

// What omf_devices gives.
struct DeviceList {
  std::vector<Json> devices;          // those that work
  std::vector<Json::Member> details;  // such as a driver's version
};

// Thread-safe, and never destroyed. A `place` that it is given is one that it has made.
class DeviceKind {
 public:
  virtual ~DeviceKind() = default;

  // Fails, with the cause and the cure, if that device cannot be used.
  virtual Device& device(Place place) const = 0;
  // The same for a session, which may need more of it than a tensor does, and may bring a compiled file.
  virtual std::shared_ptr<Device> session_device(Place place, const Precompiled& /*precompiled*/) const {
    return unowned(device(place));
  }
  // Its choice for a session on device "auto", if it has a device that works.
  virtual std::shared_ptr<Device> automatic(const Precompiled& precompiled) const = 0;
  // Null if its devices need no compiled files. `gpus` is as omf_compile takes it.
  virtual std::unique_ptr<Compilation> begin_compilation(std::string_view /*gpus*/) const { return nullptr; }

  // ---- Names.

  // How its names go, for messages.
  virtual std::vector<std::string> name_forms() const = 0;
  // Null unless the name is one of its own. The device need not exist.
  virtual std::optional<Place> place_named(std::string_view name) const = 0;
  virtual std::string name_of(Place place) const = 0;

  // ---- Sharing memory with other libraries. A stream is the handle that the device's own interface has for one.

  // Null unless DLPack's code is one of its own.
  virtual std::optional<Place> place_of(DLDevice device) const = 0;
  virtual DLDevice dlpack_device(Place place) const = 0;
  // The stream that producers order their work before, and that runs wait for.
  virtual uint64_t intake_stream(Place place) const = 0;
  // Makes the intake stream wait for what is now in `stream`.
  virtual void intake_wait(Place place, uint64_t /*stream*/) const { intake_stream(place); }
  // The memory for a consumer that works on `stream`. It is not reused while that work may go on.
  virtual Memory lend(Place /*place*/, Memory memory, uint64_t /*stream*/) const { return memory; }

  // ---- Setting it up.

  // Another folder in which to look for the libraries that drive it.
  virtual void add_search_path(const std::string& /*folder*/) const {}
  virtual void list(DeviceList& list) const = 0;
  // Its part of omf_doctor's report, with cures for a user of `language`.
  virtual std::vector<Json::Member> diagnose(std::string_view /*language*/) const { return {}; }
};

}  // namespace omnifer
