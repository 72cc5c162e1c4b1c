// What `inspect` says of a model.
#include "onnx/report.h"

#include <algorithm>
#include <numeric>

#include "base/allowance.h"
#include "base/json.h"
#include "graph/polynomial.h"
#include "onnx/external_data.h"
#include "onnx/lower.h"

namespace omnifer::onnx {
namespace {

Json describe_ports(const std::vector<Port>& ports) {
  std::vector<Json> items;
  for (const Port& port : ports) {
    std::vector<Json> sizes;
    for (const Port::Size& size : port.shape.value_or(std::vector<Port::Size>())) {
      sizes.push_back(size.fixed >= 0 ? Json(size.fixed) : size.name.empty() ? Json() : Json(size.name));
    }
    items.push_back(Json::object({{"name", port.name},
                                  {"type", port.type},
                                  {"dtype", port.dtype == DType::kUndefined ? Json() : Json(name_of(port.dtype))},
                                  {"shape", port.shape ? Json::array(sizes) : Json()},
                                  {"required", port.required}}));
  }
  return Json::array(items);
}

template <class Pairs>
Json describe_pairs(const Pairs& pairs) {
  std::vector<Json::Member> members;
  for (const auto& [name, value] : pairs) members.push_back({name, value});
  return Json::object(members);
}

// What the outputs depend on.
Json describe_tensors(const LinkedModel& model) {
  const Schedule schedule = schedule_for(*model.graph, model.graph->outputs);
  std::vector<Json::Member> members;
  for (const NodeDef* node : schedule.nodes) {
    for (const Id id : node->outputs) {
      if (id < model.outermost_values && schedule.last_reader.contains(id)) {
        members.push_back({model.names[id], node->origin});
      }
    }
  }
  return Json::object(members);
}

// Adds each symbol that the condition sets to a number. "And" is a product, so each factor must hold.
void solve(const Dim& condition, std::map<int, int64_t>& values) {
  const std::vector<Monomial> terms = terms_of(condition);
  if (terms.size() != 1) return;
  for (const auto& factor : terms[0].factors) {
    if (factor->form != Atom::Form::kIsZero) continue;
    const std::vector<Monomial> difference = terms_of(factor->a);  // must be scale * symbol - total
    const int64_t scale = difference[0].coefficient;
    const int64_t total = -factor->a.constant();
    if (difference.size() != 2 || difference[0].factors.size() != 1 || total <= 0 || total % scale != 0) continue;
    if (difference[0].factors[0]->form == Atom::Form::kSymbol) values[difference[0].factors[0]->symbol] = total / scale;
  }
}

// Null where that takes a run or a large weight, or where the model is at fault, which opening it reports.
std::unique_ptr<Graph> try_lowering(const std::shared_ptr<const LinkedModel>& model, Evaluator evaluator) {
  constexpr int64_t kLargestConstant = 1 << 24;  // in bytes
  const Allowance allowance(kLargestConstant);
  std::vector<int> outputs(model->graph->outputs.size());
  std::iota(outputs.begin(), outputs.end(), 0);
  try {
    return main_graph(model, outputs)->lower(evaluator, {}, {});
  } catch (const Postponed&) {
    return nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

// The free sizes of the inputs that the model's operators require to have one value.
std::map<std::string, int64_t> forced_sizes(const std::shared_ptr<const LinkedModel>& model, Evaluator evaluator) {
  const std::unique_ptr<Graph> graph = model->unsupported.empty() ? try_lowering(model, evaluator) : nullptr;
  if (graph == nullptr) return {};
  const std::unordered_set<Dim, DimHash> assumed(graph->assumptions.begin(), graph->assumptions.end());
  std::map<int, int64_t> values;
  for (const Dim& guard : graph->guards) {
    if (!assumed.contains(guard)) solve(guard, values);
  }
  std::map<std::string, int64_t> sizes;
  for (size_t i = 0; i < model->inputs.size(); ++i) {
    const std::optional<std::vector<Port::Size>>& declared = model->inputs[i].shape;
    const Shape& shape = graph->inputs[i].node->outputs[0].shape;
    for (size_t axis = 0; declared && axis < shape.size(); ++axis) {
      const auto value = values.find(shape[axis].as_symbol());
      if (value != values.end() && !(*declared)[axis].name.empty()) sizes[(*declared)[axis].name] = value->second;
    }
  }
  return sizes;
}

}  // namespace

std::string report_on(const ParsedModel& parsed, const ExternalData& external, Evaluator evaluator) {
  const auto linked = link_model(parsed, {});
  Opsets opsets;
  for (const auto& [domain, version] : parsed.opsets) opsets[domain.empty() ? "ai.onnx" : domain] = version;
  std::vector<Json::Member> files;
  for (const auto& [location, file] : external.paths()) files.push_back({location, file.empty() ? Json() : Json(file)});
  return Json::object({{"inputs", describe_ports(linked->inputs)},
                       {"outputs", describe_ports(parsed.graph.outputs)},
                       {"metadata", describe_pairs(parsed.metadata)},
                       {"external_data", Json::object(files)},
                       {"opsets", describe_pairs(opsets)},
                       {"operators", describe_pairs(linked->operator_counts)},
                       {"unsupported", Json::array({linked->unsupported.begin(), linked->unsupported.end()})},
                       {"tensors", describe_tensors(*linked)},
                       {"sizes", describe_pairs(forced_sizes(linked, evaluator))}})
      .text();
}

}  // namespace omnifer::onnx
