// Opening and inspecting a model, and checking a run's inputs against it.
#include "onnx/model.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/platform.h"
#include "onnx/external_data.h"
#include "onnx/file.h"
#include "onnx/limits.h"
#include "onnx/lower.h"
#include "onnx/report.h"
#include "onnx/skim.h"
#include "onnx/snapshot.h"

namespace omnifer::onnx {
namespace {

std::shared_ptr<const File> open_model_file(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(to_path(path), ignored)) {
    fail(Code::kInvalidArgument, quote(path), " is a folder. Give the path of the .onnx file");
  }
  return open_file(path);
}

void warn_if_newer(const char* what, int64_t version, int newest) {
  if (version <= newest) return;
  log_message(LogLevel::kWarning, "the model has ", what, " ", version, ", and the newest that Omnifer knows is ",
              newest, ". It is read as that one");
}

// What to do about these unsupported operators, as a further sentence, if anything.
const char* cure_for(const std::vector<std::string>& names) {
  const auto any_begins = [&](std::string_view start) {
    return std::ranges::any_of(names, [&](const std::string& name) { return name.starts_with(start); });
  };
  if (any_begins("com.microsoft.nchwc.") || any_begins("com.ms.internal.nhwc.")) {
    return ". onnxruntime saved this model in a layout for one machine. Use the original, or save it again with "
           "graph_optimization_level set to ORT_ENABLE_EXTENDED or lower";
  }
  if (!OMNIFER_CONTRIB_OPS && (any_begins("com.microsoft.") || any_begins("SimplifiedLayerNormalization"))) {
    return ". This library was built with OMNIFER_CONTRIB_OPS=OFF, which leaves out those of com.microsoft";
  }
  return "";
}

void check_supported(const LinkedModel& model) {
  const std::vector<std::string> names(model.unsupported.begin(), model.unsupported.end());
  if (names.empty()) return;
  fail(Code::kUnsupported, "the model has operators that Omnifer does not support: ", join(names, ", "),
       cure_for(names));
}

// "int64[batch, sequence]"
std::string expectation(const Port& port) {
  if (port.kind != Datum::Kind::kTensor) return port.type;
  std::string text = port.dtype == DType::kUndefined ? "a tensor" : name_of(port.dtype);
  if (!port.shape) return text;
  std::vector<std::string> sizes;
  for (const Port::Size& size : *port.shape) {
    const std::string quoted = quote(size.name);
    sizes.push_back(size.fixed >= 0 ? cat(size.fixed) : size.name.empty() ? "?" : quoted.substr(1, quoted.size() - 2));
  }
  return cat(text, sizes);
}

// Whether every tensor in it, a map's keys aside, has this element type.
bool holds(const Datum& datum, DType dtype) {
  if (datum.kind == Datum::Kind::kNone) return true;
  if (datum.is_tensor()) return datum.tensor.dtype == dtype;
  if (datum.kind == Datum::Kind::kMap) return holds(datum.items->back(), dtype);
  return std::all_of(datum.items->begin(), datum.items->end(), [&](const Datum& item) { return holds(item, dtype); });
}

bool fits(const Port& port, const Datum& datum) {
  if (datum.kind != port.kind) return port.type.empty();
  if (port.dtype != DType::kUndefined && !holds(datum, port.dtype)) return false;
  return !port.shape ||
         std::equal(port.shape->begin(), port.shape->end(), datum.tensor.shape.begin(), datum.tensor.shape.end(),
                    [](const Port::Size& size, int64_t given) { return size.fixed < 0 || size.fixed == given; });
}

// Some pipelines have only standard operators, but their converters sign them.
bool is_classical_pipeline(const ParsedModel& parsed, const LinkedModel& linked) {
  const auto is_ml = [](const auto& entry) { return entry.first.starts_with("ai.onnx.ml."); };
  const auto names_a_converter = [](const auto& entry) {
    return entry.first == "onnx.producer_name" && (entry.second == "skl2onnx" || entry.second == "OnnxMLTools");
  };
  return std::ranges::any_of(linked.operator_counts, is_ml) || std::ranges::any_of(parsed.metadata, names_a_converter);
}

class OpenModel : public Model {
 public:
  OpenModel(ParsedModel parsed, const Amendments& amendments) {
    if (amendments.rewrite) amendments.rewrite(parsed.graph);
    linked_ = link_model(parsed, amendments.operators);
    check_supported(*linked_);
    warn_if_newer("IR version", parsed.ir_version, kNewestIrVersion);
    for (const auto& [domain, version] : parsed.opsets) {
      if (domain.empty()) warn_if_newer("opset", version, kNewestOpset);
      if (domain == "ai.onnx.ml") warn_if_newer("ai.onnx.ml opset", version, kNewestMlOpset);
    }
    inputs = linked_->inputs;
    outputs = parsed.graph.outputs;
    metadata = parsed.metadata;
    hash = parsed.hash;
    is_classical = is_classical_pipeline(parsed, *linked_);
  }

  void check_input(size_t index, const Datum& datum) const override {
    const Port& port = inputs[index];
    if (datum.kind == Datum::Kind::kNone) {
      if (!port.required) return;
      fail(Code::kInvalidArgument, "input ", quote(port.name), " is missing: expected ", expectation(port));
    }
    if (datum.is_tensor() && datum.tensor.rank() > kMaxRank) {
      fail(Code::kUnsupported, "input ", quote(port.name), " has ", datum.tensor.rank(), " axes, and the limit is ",
           kMaxRank);
    }
    if (fits(port, datum)) return;
    std::string got = cat(datum);
    if (datum.kind == port.kind && !datum.is_tensor()) {
      const auto misfit = [&](const Datum& item) { return !holds(item, port.dtype); };
      got += cat(" with ", *std::find_if(datum.items->rbegin(), datum.items->rend(), misfit));
    }
    fail(Code::kInvalidArgument, "input ", quote(port.name), ": expected ", expectation(port), ", got ", got);
  }

  std::optional<int> find_inner(std::string_view name) const override {
    const std::span names = std::span(linked_->names).first(linked_->outermost_values);
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) return std::nullopt;
    return static_cast<int>(std::ssize(outputs) + (found - names.begin()));
  }

  const std::string& output_name(size_t number) const override {
    return number < outputs.size() ? outputs[number].name : linked_->names[number - outputs.size()];
  }

  std::shared_ptr<const Lowerable> graph_for(std::vector<int> wanted_outputs) const override {
    return main_graph(linked_, wanted_outputs);
  }

  std::span<const CustomOperator> custom_operators() const override { return linked_->custom; }

 private:
  std::shared_ptr<const LinkedModel> linked_;
};

}  // namespace

std::shared_ptr<const Model> Model::open(const std::string& path, const Amendments& amendments) {
  const std::shared_ptr<const File> file = open_model_file(path);
  ExternalData external(path, amendments, ExternalData::Missing::kFails);
  Snapshot snapshot;
  std::shared_ptr<const Model> model;
  try {
    model = std::make_shared<OpenModel>(parse_model(file, path, amendments, external, snapshot), amendments);
    snapshot.take(environment("OMNIFER_MAP_MODELS") == "1" ? Snapshot::Home::kOriginal : Snapshot::Home::kScratchFile);
  } catch (const Error&) {
    file->check_unchanged();  // which would be the cause
    throw;
  }
  file->check_unchanged();
  external.check_unchanged();
  // The weights were found by name, so they may be those of a model that has since taken this one's place.
  if (!external.paths().empty() && open_file(path)->stamp() != file->stamp()) fail_changed(path);
  return model;
}

std::shared_ptr<const Model> Model::from_bytes(std::span<const std::byte> bytes, const Amendments& amendments) {
  ExternalData external("", amendments, ExternalData::Missing::kFails);
  Snapshot snapshot;
  auto model =
      std::make_shared<OpenModel>(parse_model(source_over(bytes), "", amendments, external, snapshot), amendments);
  // Its owner may have kept it off the disk on purpose.
  snapshot.take(Snapshot::Home::kMemory);
  external.check_unchanged();
  return model;
}

uint64_t Model::fingerprint(const std::string& path) { return hash_text(skim(open_model_file(path)).model); }

uint64_t Model::fingerprint(std::span<const std::byte> bytes) { return hash_text(skim(source_over(bytes)).model); }

std::string Model::inspect(const std::string& path, Evaluator evaluator) {
  const Amendments none;
  ExternalData external(path, none, ExternalData::Missing::kIsSkipped);
  Snapshot untaken;
  const ParsedModel parsed = parse_model(open_model_file(path), path, none, external, untaken);
  return report_on(parsed, external, evaluator);
}

}  // namespace omnifer::onnx
