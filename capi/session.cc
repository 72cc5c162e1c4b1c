// The C API: sessions and their ports.
#include <future>

#include "base/allowance.h"
#include "base/log.h"
#include "devices/table.h"
#include "reference/reference.h"
#include "subject.h"

using namespace omnifer;
using namespace omnifer::capi;

namespace {

#ifdef __EMSCRIPTEN__
constexpr bool kMayHaveGpu = false;  // nor a thread to spare
#else
constexpr bool kMayHaveGpu = true;
#endif

// Starting a GPU takes about as long as reading a large model, so the two go side by side.
void open_session(const omf_options* given, const Subject& subject, omf_session** out,
                  const std::function<std::shared_ptr<const onnx::Model>(const omf_options&)>& read) {
  required(out, "out");
  const omf_options options = given != nullptr ? *given : omf_options();
  const bool may_start_gpu = kMayHaveGpu && options.place != kHost;
  const auto policy = may_start_gpu ? std::launch::async | std::launch::deferred : std::launch::deferred;
  std::future<std::shared_ptr<Device>> device = std::async(policy, [&] { return choose_device(options, subject); });
  std::shared_ptr<const onnx::Model> model = read(options);
  log_message(LogLevel::kDebug, "the model is read");
  SessionOptions settings = options.session;
  settings.device_owner = device.get();
  omf_session handle{std::make_shared<Session>(model, *settings.device_owner, settings)};
  handle.device = devices::name_of(handle.session->place());
  for (const onnx::Port& port : model->inputs) handle.inputs.push_back({&port});
  for (const onnx::Port& port : handle.session->outputs()) handle.outputs.push_back({&port});
  hand_over(out, std::move(handle));
}

Session& session_of(const omf_session* session) { return *required(session, "session")->session; }

const onnx::Port::Size* size_or_null(const omf_port* port, size_t axis) {
  return port != nullptr && port->port->shape && axis < port->port->shape->size() ? &(*port->port->shape)[axis]
                                                                                  : nullptr;
}

}  // namespace

omf_error* omf_inspect(const char* path, omf_text** out) {
  return guarded([&] { hand_over(out, onnx::Model::inspect(required(path, "path"), reference::run)); });
}

omf_error* omf_session_open(const char* path, const omf_options* options, omf_session** out) {
  return guarded([&] {
    open_session(options, Subject::of_file(required(path, "path")), out, [&](const omf_options& chosen) {
      const Allowance allowance(chosen.session.memory_limit);
      return onnx::Model::open(path, chosen.amendments);
    });
  });
}

omf_error* omf_session_open_bytes(const void* bytes, size_t size, const omf_options* options, omf_session** out) {
  return guarded([&] {
    if (size > 0) required(bytes, "bytes");
    const std::span model(static_cast<const std::byte*>(bytes), size);
    open_session(options, Subject::of_bytes(model), out,
                 [&](const omf_options& chosen) { return onnx::Model::from_bytes(model, chosen.amendments); });
  });
}

const char* omf_session_device(const omf_session* session) { return session != nullptr ? session->device.c_str() : ""; }
size_t omf_session_input_count(const omf_session* session) { return session != nullptr ? session->inputs.size() : 0; }
size_t omf_session_output_count(const omf_session* session) { return session != nullptr ? session->outputs.size() : 0; }

const omf_port* omf_session_input(const omf_session* session, size_t index) {
  return index < omf_session_input_count(session) ? &session->inputs[index] : nullptr;
}

const omf_port* omf_session_output(const omf_session* session, size_t index) {
  return index < omf_session_output_count(session) ? &session->outputs[index] : nullptr;
}

size_t omf_session_metadata_count(const omf_session* session) {
  return session != nullptr ? session->session->model().metadata.size() : 0;
}

const char* omf_session_metadata_key(const omf_session* session, size_t index) {
  return index < omf_session_metadata_count(session) ? session->session->model().metadata[index].first.c_str() : "";
}

const char* omf_session_metadata_value(const omf_session* session, size_t index) {
  return index < omf_session_metadata_count(session) ? session->session->model().metadata[index].second.c_str() : "";
}

omf_error* omf_session_placement(const omf_session* session, omf_text** out) {
  return guarded([&] { hand_over(out, session_of(session).placement()); });
}

omf_error* omf_session_statistics(const omf_session* session, omf_text** out) {
  return guarded([&] { hand_over(out, session_of(session).statistics()); });
}

omf_error* omf_session_profile(omf_session* session, omf_text** out) {
  return guarded([&] {
    required(out, "out");
    hand_over(out, session_of(session).take_profile());
  });
}

omf_error* omf_session_trim(omf_session* session) {
  return guarded([&] { session_of(session).trim(); });
}

void omf_session_release(omf_session* session) { destroy(session); }

const char* omf_port_name(const omf_port* port) { return port != nullptr ? port->port->name.c_str() : ""; }
const char* omf_port_type(const omf_port* port) { return port != nullptr ? port->port->type.c_str() : ""; }
omf_kind omf_port_kind(const omf_port* port) {
  return port != nullptr ? static_cast<omf_kind>(port->port->kind) : OMF_NONE;
}
omf_dtype omf_port_dtype(const omf_port* port) {
  return port != nullptr ? static_cast<omf_dtype>(port->port->dtype) : OMF_UNDEFINED;
}

int omf_port_rank(const omf_port* port) {
  return port == nullptr ? 0 : port->port->shape ? static_cast<int>(port->port->shape->size()) : -1;
}

int64_t omf_port_dim(const omf_port* port, size_t axis) {
  const onnx::Port::Size* size = size_or_null(port, axis);
  return size != nullptr ? size->fixed : 0;
}

const char* omf_port_dim_name(const omf_port* port, size_t axis) {
  const onnx::Port::Size* size = size_or_null(port, axis);
  return size != nullptr ? size->name.c_str() : "";
}

int omf_port_required(const omf_port* port) { return port != nullptr && port->port->required ? 1 : 0; }
