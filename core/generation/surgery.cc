// Changing a decoder as it is opened.
#include "generation/surgery.h"

#include <algorithm>
#include <cmath>

#include "generation/batching.h"
#include "generation/logits.h"
#include "generation/nodes.h"
#include "graph/pages.h"
#include "graph/select.h"
#include "ops/registry.h"

namespace omnifer::generation {
namespace {

using onnx::ParsedGraph;
using onnx::ParsedNode;
using onnx::Port;

// Of [..., positions, features]. What has no such axis broadcasts along it.
Value last_position(ops::Op& op) {
  const Value x = op.input(0);
  return x.rank() < 2 ? x : slice(x, -2, x.dim(-2) - 1, 1);
}

// The part of a cache that is filled. Exporters ask it for its length.
Value filled_part(ops::Op& op) { return read_pages(op.input(0), op.input(1), op.input(2).dim(0)); }

// In place of Concat(past, rows): the filled part with the new rows, and the whole cache.
Values append_rows(ops::Op& op) {
  const Value rows = op.input(1);
  const Value table = table_for(op.input(2), rows.dim(0));
  const Value places = reshape(op.input(3), {table.dim(0), 1}) + iota(op.graph(), rows.dim(2));
  const Value pool = write_pages(op.input(0), table, rows, places);
  return {read_pages(pool, table, op.input(4).dim(0) + rows.dim(2)), pool};
}

// As GroupQueryAttention takes them, from the rows' lengths and its query.
Value last_places(ops::Op& op) { return op.input(0) + size_scalar(op.graph(), op.input(1).dim(1) - 1); }

Values best_stretches(ops::Op& op) {
  const Value given = op.input(0);
  if (given.rank() < 2 || !is_float(given.dtype()))
    fail(Code::kUnsupported, "the model's logits are not one list of floats for each sequence");
  const int64_t count = op.graph().pin(given.dim(-1));
  const int64_t stretches = std::max(ceil_div(count, Logits::kStretch), kBestStretches);
  const Dim rows = product(sub_shape(given.shape, 0, -1));
  const Value padded = pad(reshape(given, {rows, count}), 1, 0, stretches * Logits::kStretch - count, -HUGE_VAL);
  const Value all = reshape(padded, {rows, stretches, Logits::kStretch});
  const Value numbers = select_largest(reduce(Reduction::kMax, all, {2}, false), 1, kBestStretches).positions;
  const Value best = gather(unsqueeze(move_axis(all, 1, 2), 1), {unsqueeze(numbers, 2)});
  return {numbers, cast(best, DType::kFloat32)};
}

Value same(ops::Op& op) { return op.input(0); }

Value has_rows(ops::Op& op) { return less(0, size_scalar(op.graph(), op.input(0).dim(0))); }

const ops::Definition kLastPosition("LastPosition", last_position);
const ops::Definition kFilledPart("FilledPart", filled_part);
const ops::Definition kAppendRows("AppendRows", append_rows);
const ops::Definition kLastPlaces("LastPlaces", last_places);
const ops::Definition kFindBest("BestStretches", best_stretches);
const ops::Definition kSame("Same", same);
const ops::Definition kHasRows("HasRows", has_rows);

ParsedNode node_of(const ops::Definition& definition, std::vector<std::string> inputs,
                   std::vector<std::string> outputs) {
  return {.callee = {.domain = "omnifer", .name = definition.name},
          .inputs = std::move(inputs),
          .outputs = std::move(outputs),
          .definition = &definition};
}

// Adds nodes that compute a value's last position, as far up as the product that makes it, and returns their result.
// The nodes that they stand for stay, and are never lowered unless something else needs them.
std::string add_last_position(ParsedGraph& graph, const Makers& makers, const std::string& value, int depth = 0) {
  constexpr int kDeepest = 8;
  const auto maker = makers.find(value);
  ParsedNode node = node_of(kLastPosition, {value}, {});
  if (maker != makers.end() && depth < kDeepest) {
    ParsedNode copy = graph.nodes[maker->second.first];
    const bool is_product = is_any(copy, {"MatMul", "MatMulNBits", "MatMulInteger", "MatMulBnb4"});
    if (is_any(copy, {"If"})) {
      for (onnx::ParsedAttribute& attribute : graph.nodes[maker->second.first].attributes) {
        if (!attribute.graph || maker->second.second >= attribute.graph->outputs.size()) continue;
        const auto branch = std::make_shared<ParsedGraph>(*attribute.graph);
        Port& port = branch->outputs[maker->second.second];
        port.name = add_last_position(*branch, makers_in(*branch), port.name, depth + 1);
        port.shape.reset();
        attribute.graph = branch;
      }
    } else if (!copy.inputs.empty() &&
               (is_product || is_any(copy, {"Add", "Cast", "Div", "Identity", "Mul", "Tanh"}))) {
      for (size_t i = 0; i < (is_product ? 1 : copy.inputs.size()); ++i)
        copy.inputs[i] = add_last_position(graph, makers, copy.inputs[i], is_product ? kDeepest : depth + 1);
      node = std::move(copy);
    }
  }
  node.outputs = {cat("last/", graph.nodes.size(), '/', value)};
  return graph.nodes.emplace_back(std::move(node)).outputs[0];
}

// One input of a cache, and the node that renews it.
struct Renewal {
  Port* past;
  Port* present;
  size_t node;
  size_t input;  // which of the node's inputs is the past
};

// Empty unless each part of the cache is renewed by a concatenation or by its attention.
std::vector<Renewal> renewals_in(ParsedGraph& graph) {
  const Makers makers = makers_in(graph);
  std::vector<Renewal> renewals;
  for (Port& past : graph.inputs) {
    const std::string name = present_name(past.name);
    if (name.empty()) continue;
    const auto present = std::ranges::find(graph.outputs, name, &Port::name);
    const auto maker = makers.find(name);
    if (present == graph.outputs.end() || maker == makers.end()) return {};
    if (!past.shape || past.shape->size() != 4 || (*past.shape)[2].fixed >= 0) return {};
    const auto [number, output] = maker->second;
    const ParsedNode& node = graph.nodes[number];
    const int64_t axis = integer_of(node, "axis");
    const bool joins = is_any(node, {"Concat"}) && node.inputs.size() == 2 && (axis == 2 || axis == -2);
    const bool attends = keeps_own_cache(node) && (output == 1 || output == 2);
    const size_t input = joins ? 0 : 2 + output;
    if (!(joins || attends) || node.inputs[input] != past.name) return {};
    renewals.push_back({&past, &*present, number, input});
  }
  return renewals;
}

std::optional<int64_t> integer_constant(const ParsedGraph& graph, const Makers& makers, const std::string& name) {
  std::shared_ptr<const Constant> constant;
  if (const auto found = graph.initialisers.find(name); found != graph.initialisers.end()) constant = found->second;
  if (const auto maker = makers.find(name); maker != makers.end()) {
    const ParsedNode& node = graph.nodes[maker->second.first];
    if (is_any(node, {"Constant"}) && node.attributes.size() == 1) constant = node.attributes[0].value->tensor;
  }
  if (!constant || constant->count() != 1 || !is_integer(constant->dtype)) return std::nullopt;
  return constant->load().int_at(0);
}

// A model may choose between two sets of constants by the mask's length. A piece of a prompt must get those of the
// whole, so the generator makes that choice instead. Returns the length after which it changes.
std::optional<int64_t> take_over_long_choice(ParsedGraph& graph) {
  const Makers makers = makers_in(graph);
  // The node of that kind that makes the first input of `node`.
  const auto source = [&](const ParsedNode* node, std::string_view kind) -> const ParsedNode* {
    const auto maker = node != nullptr && !node->inputs.empty() ? makers.find(node->inputs[0]) : makers.end();
    const ParsedNode* found = maker != makers.end() ? &graph.nodes[maker->second.first] : nullptr;
    return found != nullptr && is_any(*found, {kind}) && !found->inputs.empty() ? found : nullptr;
  };
  const auto is_constant = [](const onnx::ParsedAttribute& branch) {
    return branch.graph && std::ranges::all_of(branch.graph->nodes, [](const ParsedNode& node) {
             return is_any(node, {"Constant", "Identity"});
           });
  };
  std::optional<int64_t> length;
  for (ParsedNode& node : graph.nodes) {
    if (!is_any(node, {"If"}) || !std::ranges::all_of(node.attributes, is_constant)) continue;
    const ParsedNode* greater = source(&node, "Greater");
    const ParsedNode* gather = source(greater, "Gather");
    const ParsedNode* shape = source(gather, "Shape");
    if (shape == nullptr || shape->inputs[0] != "attention_mask") continue;
    const auto bound = integer_constant(graph, makers, greater->inputs.back());
    if (!bound || bound != length.value_or(*bound) || integer_constant(graph, makers, gather->inputs.back()) != 1)
      continue;
    length = bound;
    node.inputs[0] = kIsLong;
  }
  if (length) graph.nodes.push_back(node_of(kHasRows, {std::string(kLong)}, {std::string(kIsLong)}));
  return length;
}

Surgery judge(const ParsedGraph& graph, const std::vector<Renewal>& renewals) {
  Surgery surgery{.in_place = true};
  surgery.batches = has_port(graph.inputs, "attention_mask") && judge_batching(graph) != Batching::kNone;
  const bool has_positions = has_port(graph.inputs, "position_ids");
  for (const Renewal& renewal : renewals) {
    const ParsedNode& node = graph.nodes[renewal.node];
    if (!has_positions && integer_of(node, "do_rotary") == 0) surgery.batches = false;
    const bool has_bias = is_any(node, {"GroupQueryAttention"}) && node.inputs.size() > 10 && !node.inputs[10].empty();
    if (renewal.input == 0 || has_bias) surgery.masks_by_column = true;
  }
  return surgery;
}

}  // namespace

std::string present_name(std::string_view input) {
  if (input == "past_sequence_length") return "";
  for (const std::string_view start : {"past_key_values", "past"}) {
    if (input.starts_with(start)) return cat("present", input.substr(start.size()));
  }
  return "";
}

bool is_of_source(std::string_view name) {
  return name.find(".encoder.") != std::string_view::npos || name.find("_cross_") != std::string_view::npos;
}

void keep_whole_windows(ParsedGraph& graph) {
  for (ParsedNode& node : graph.nodes) {
    if (!keeps_own_cache(node)) continue;
    std::erase_if(node.attributes, [](const auto& each) { return each.value->name == "sliding_window_cache"; });
  }
}

void keep_last_logits(ParsedGraph& graph) {
  const auto logits = std::ranges::find(graph.outputs, "logits", &Port::name);
  if (logits == graph.outputs.end() || (logits->shape && logits->shape->size() != 3)) return;
  logits->name = add_last_position(graph, makers_in(graph), logits->name);
  graph.nodes.push_back(node_of(kSame, {logits->name}, {cat(kFixed, "logits")}));
  logits->name = graph.nodes.back().outputs[0];
  if (logits->shape) (*logits->shape)[1] = {.fixed = 1};
}

void find_best_logits(ParsedGraph& graph) {
  const auto is_logits = [](const Port& port) { return port.name == "logits" || port.name == cat(kFixed, "logits"); };
  const auto logits = std::ranges::find_if(graph.outputs, is_logits);
  if (logits == graph.outputs.end()) return;
  graph.nodes.push_back(node_of(kFindBest, {logits->name}, {"fixed:stretches", "fixed:best"}));
  for (const std::string& name : graph.nodes.back().outputs) graph.outputs.push_back({.name = name});
}

Surgery write_cache_in_place(ParsedGraph& graph, const Facts& facts) {
  const std::vector<Renewal> renewals = renewals_in(graph);
  if (renewals.empty()) return {};
  const std::optional<int64_t> long_after = take_over_long_choice(graph);
  Surgery surgery = judge(graph, renewals);
  surgery.long_after = long_after;
  const std::string table(kPages);
  const std::string lengths(kLengths);
  const std::string longest(kLongest);
  for (const auto& [past, present, number, input] : renewals) {
    const std::string cache = cat(kFixed, past->name);
    ParsedNode& node = graph.nodes[number];
    if (input == 0) {
      node = node_of(kAppendRows, {cache, node.inputs[1], table, lengths, longest},
                     {present->name, cat(kFixed, present->name)});
      present->name = node.outputs[1];
    } else {
      node.inputs[input] = cache;
      node.inputs.resize(ops::kTableInput);
      node.inputs.push_back(table);
      node.definition = ops::find_paged_form(node.callee.name);
    }
    // The model would sum its mask for them.
    if (input == 3 && is_any(node, {"GroupQueryAttention"}) && has_port(graph.inputs, "attention_mask")) {
      node.inputs[5] = cat(cache, "/last");
      graph.nodes.push_back(node_of(kLastPlaces, {lengths, node.inputs[0]}, {node.inputs[5]}));
    }
    graph.nodes.push_back(node_of(kFilledPart, {cache, table, longest}, {past->name}));
    past->name = cache;
    (*past->shape)[0] = {.name = "pages"};
    (*past->shape)[2] = {.fixed = kPageTokens};
    // With free sizes, attention could not read the pages where they lie.
    for (const auto& [axis, size] : {std::pair(1, facts.cache_heads), std::pair(3, facts.head_size)}) {
      if (size && (*past->shape)[axis].fixed < 0) (*past->shape)[axis] = {.fixed = *size};
    }
    present->shape = past->shape;
  }
  const auto port = [](const std::string& name, std::vector<Port::Size> shape) {
    return Port{.name = name, .type = "tensor(int64)", .dtype = DType::kInt64, .shape = std::move(shape)};
  };
  graph.inputs.push_back(port(table, {{}, {}}));
  graph.inputs.push_back(port(lengths, {{}}));
  graph.inputs.push_back(port(longest, {{}, {.fixed = 0}}));
  if (long_after) graph.inputs.push_back(port(std::string(kLong), {{}, {.fixed = 0}}));
  return surgery;
}

}  // namespace omnifer::generation
