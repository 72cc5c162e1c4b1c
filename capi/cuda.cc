// The C API's functions on finding CUDA.
#include "cuda/doctor/doctor.h"
#include "cuda/loader/loader.h"
#include "handles.h"

using namespace omnifer;
using namespace omnifer::capi;

omf_error* omf_add_cuda_path(const char* path) {
  return guarded([&] { cuda::add_search_path(required(path, "path")); });
}

omf_error* omf_devices(omf_text** out) {
  return guarded([&] { hand_over(out, cuda::devices_json()); });
}

omf_error* omf_doctor(const char* language, omf_text** out) {
  return guarded([&] { hand_over(out, cuda::doctor_json(required(language, "language"))); });
}
