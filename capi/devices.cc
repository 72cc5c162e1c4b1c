// The C API: which devices there are, and what they need.
#include "devices/table.h"
#include "transfer.h"

using namespace omnifer;
using namespace omnifer::capi;

omf_error* omf_add_cuda_path(const char* path) {
  return guarded([&] { devices::add_search_path(required(path, "path")); });
}

omf_error* omf_devices(omf_text** out) {
  return guarded([&] { hand_over(out, devices::list_json()); });
}

omf_error* omf_doctor(const char* language, omf_text** out) {
  return guarded([&] { hand_over(out, devices::doctor_json(required(language, "language"))); });
}

omf_error* omf_intake_stream(const char* device, uint64_t* out) {
  return guarded([&] { *required(out, "out") = devices::intake_stream(parse_place(device)); });
}

omf_error* omf_intake_wait(const char* device, uint64_t stream) {
  return guarded([&] {
    const Place place = parse_place(device);
    devices::kind_of(place).intake_wait(place, stream);
  });
}
