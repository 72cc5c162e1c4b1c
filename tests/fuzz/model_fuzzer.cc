// libFuzzer's target: opens any bytes as a model and runs it on made-up inputs. Only an internal error is a fault.
#include <omnifer.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

constexpr int64_t kMostElements = 1 << 16;

bool succeeded(omf_error* error) {
  if (error == nullptr) return true;
  if (omf_error_code(error) == OMF_INTERNAL) {
    std::fprintf(stderr, "%s\n", omf_error_message(error));
    std::abort();
  }
  omf_error_release(error);
  return false;
}

// Small numbers, which suit sizes, axes and indices.
template <class T>
void fill(omf_value* tensor, size_t seed) {
  auto* elements = static_cast<T*>(omf_tensor_data(tensor));
  for (size_t i = 0; i < omf_tensor_count(tensor); ++i) elements[i] = static_cast<T>((seed + i) % 3);
}

void feed(omf_run* run, const omf_port* port, int64_t free_size) {
  std::vector<int64_t> shape;
  double count = 1;
  for (int axis = 0; axis < omf_port_rank(port); ++axis) {
    shape.push_back(omf_port_dim(port, axis) >= 0 ? omf_port_dim(port, axis) : free_size);
    count *= static_cast<double>(shape.back());
  }
  omf_value* tensor = nullptr;
  if (count > kMostElements) return;
  if (!succeeded(omf_tensor_create(omf_port_dtype(port), shape.data(), shape.size(), "cpu", &tensor))) return;
  if (omf_port_dtype(port) == OMF_INT64) fill<int64_t>(tensor, free_size);
  if (omf_port_dtype(port) == OMF_INT32) fill<int32_t>(tensor, free_size);
  if (omf_port_dtype(port) == OMF_FLOAT32) fill<float>(tensor, free_size);
  succeeded(omf_run_set_input(run, omf_port_name(port), tensor));
  omf_value_release(tensor);
}

void run_once(omf_session* session, int64_t free_size) {
  omf_run* run = nullptr;
  if (!succeeded(omf_run_create(session, &run))) return;
  for (size_t i = 0; i < omf_session_input_count(session); ++i) feed(run, omf_session_input(session, i), free_size);
  succeeded(omf_run_set_timeout(run, 0.2));
  succeeded(omf_run_execute(run));
  omf_run_release(run);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  omf_set_log_level(OMF_LOG_OFF);
  omf_options* options = nullptr;
  omf_session* session = nullptr;
  if (succeeded(omf_options_create(&options)) && succeeded(omf_options_set_device(options, "cpu")) &&
      succeeded(omf_options_set_threads(options, 1)) && succeeded(omf_options_set_memory_limit(options, 1 << 23)) &&
      succeeded(omf_session_open_bytes(data, size, options, &session))) {
    for (const int64_t free_size : {2, 1, 0}) run_once(session, free_size);
  }
  omf_session_release(session);
  omf_options_release(options);
  return 0;
}
