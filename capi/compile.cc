// The C API: making a compiled file.
#include <algorithm>
#include <list>

#include "base/allowance.h"
#include "base/platform.h"
#include "generation/generator.h"
#include "runtime/rehearsal.h"
#include "subject.h"
#include "transfer.h"

using namespace omnifer;
using namespace omnifer::capi;

namespace {

using Model = std::shared_ptr<const onnx::Model>;

// A decoder's file may be opened by a session or by a generator, so its compiled file serves both.
std::optional<generation::Layout> generator_with(const std::string& path, const onnx::Model& model) {
  const auto is_cache = [](const onnx::Port& port) { return port.name.starts_with("present"); };
  if (std::ranges::none_of(model.outputs, is_cache)) return std::nullopt;
  try {
    const generation::Layout layout = generation::Layout::find(path);
    return std::filesystem::equivalent(to_path(layout.decoder), to_path(path)) ? std::optional(layout) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

Request request_for(const std::map<std::string, Datum>& example, const onnx::Model& model, Place place) {
  Request request{.inputs = std::vector<Datum>(model.inputs.size()), .warm_up = place != kHost};
  if (place != kHost) request.streams.push_back(devices::intake_stream(place));
  for (const auto& [name, datum] : example) {
    const auto port = std::ranges::find(model.inputs, name, &onnx::Port::name);
    if (port == model.inputs.end()) fail(Code::kInvalidArgument, "the model has no input ", quote(name));
    request.inputs[port - model.inputs.begin()] = to_engine(datum, place);
  }
  return request;
}

// Lowering is the same on every device, so any one shows what the examples need.
void run_examples(const Model& model, Device& device, const omf_options& options, std::list<Rehearsal>& rehearsals) {
  SessionOptions settings = options.session;
  settings.on_built = [&](const Lowerable& source, Symbols inherited, std::span<const Datum> arguments) {
    for (Rehearsal& rehearsal : rehearsals) rehearsal.cover(*model, source, inherited, arguments);
  };
  Session session(model, device, settings);
  Interrupt interrupt;
  for (const auto& [number, example] : options.examples)
    session.run(request_for(example, *model, device.place()), interrupt);
}

std::string compile(const std::string& path, std::string_view gpus, std::string file, const omf_options& options) {
  const std::unique_ptr<Compilation> compilation = devices::begin_compilation(gpus);
  std::vector<Subject> subjects;
  std::vector<Model> models;
  std::error_code error;
  const bool is_folder = std::filesystem::is_directory(to_path(path), error);
  if (is_folder && !options.examples.empty()) fail(Code::kInvalidArgument, "a generator's folder takes no examples");
  {
    const Allowance allowance(options.session.memory_limit);
    if (!is_folder) {
      subjects.push_back(Subject::of_file(path));
      models.push_back(onnx::Model::open(path, options.amendments));
    }
    if (const auto layout = is_folder ? generation::Layout::find(path) : generator_with(path, *models[0])) {
      subjects.push_back(Subject::of_generator(path, *layout));
      for (Model& model : generation::open_networks(*layout, options.amendments)) models.push_back(std::move(model));
    }
  }
  if (file.empty()) file = subjects[0].compiled_path;
  compilation->check_destination(file);
  Compilation::Purpose purpose{.release = omf_version(), .settings = settings_words(options)};
  for (const Subject& subject : subjects) purpose.models.push_back(subject.fingerprint());

  Device* present = options.examples.empty() ? nullptr : compilation->present_device(options.place);
  std::list<Rehearsal> rehearsals;
  for (Device* device : compilation->absent_devices()) rehearsals.emplace_back(*device, options.session);
  std::set<std::string> gaps;
  for (Rehearsal& rehearsal : rehearsals) {
    for (const Model& model : models) rehearsal.cover(*model);
    gaps.insert(rehearsal.gaps().begin(), rehearsal.gaps().end());
  }
  if (!options.examples.empty())
    run_examples(models[0], present != nullptr ? *present : devices::at(kHost), options, rehearsals);

  std::vector<Json::Member> report = compilation->write(purpose, file);
  report.push_back({"gaps", Json::array({gaps.begin(), gaps.end()})});
  return Json::object(report).text();
}

}  // namespace

omf_error* omf_compile(const char* path, const char* gpus, const char* file, const omf_options* options,
                       omf_text** out) {
  return guarded([&] {
    required(out, "out");
    hand_over(out, compile(required(path, "path"), required(gpus, "gpus"), required(file, "file"),
                           options != nullptr ? *options : omf_options()));
  });
}
