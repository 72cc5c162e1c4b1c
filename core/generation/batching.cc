// Judging whether a decoder gives each row of a batch what it gives that row alone.
#include "generation/batching.h"

#include <set>

#include "generation/nodes.h"
#include "generation/surgery.h"

namespace omnifer::generation {
namespace {

using onnx::ParsedGraph;
using onnx::ParsedNode;
using onnx::Port;
using Nodes = std::vector<const ParsedNode*>;

// With those of its subgraphs.
void list_nodes(const ParsedGraph& graph, Nodes& nodes) {
  for (const ParsedNode& node : graph.nodes) {
    nodes.push_back(&node);
    for (const onnx::ParsedAttribute& attribute : node.attributes) {
      if (attribute.graph) list_nodes(*attribute.graph, nodes);
    }
  }
}

// One scale for all rows would let them change each other, and a branch may go by the longest.
bool mixes_rows(const ParsedNode* node) {
  if (!is_any(*node, {"If"})) return is_any(*node, {"DynamicQuantizeLinear", "DynamicQuantizeMatMul"});
  return node->inputs.empty() || (node->inputs[0] != "use_cache_branch" && node->inputs[0] != kIsLong);
}

bool is_free(const Port::Size& size) { return size.fixed < 0; }

// Whether every node that reads one of the values passes the test.
template <class Test>
bool all_readers(const Nodes& nodes, const std::set<std::string>& values, const Test& test) {
  return std::ranges::all_of(nodes, [&](const ParsedNode* node) {
    return std::ranges::none_of(node->inputs, [&](const auto& name) { return values.contains(name); }) || test(*node);
  });
}

// Rather than look at its last columns, which are padding in a short row.
bool only_counts_mask(const Nodes& nodes) {
  std::set<std::string> masks = {"attention_mask"};
  for (const ParsedNode* node : nodes) {
    if (is_any(*node, {"Cast"}) && !node->inputs.empty() && masks.contains(node->inputs[0]))
      masks.insert(node->outputs.begin(), node->outputs.end());
  }
  return all_readers(nodes, masks, [](const ParsedNode& node) { return is_any(node, {"Cast", "ReduceSum", "Shape"}); });
}

}  // namespace

Batching judge_batching(const ParsedGraph& graph) {
  Nodes nodes;
  list_nodes(graph, nodes);
  if (std::ranges::any_of(nodes, mixes_rows)) return Batching::kNone;

  std::set<std::string> growing;  // the decoder's own states that have a length
  for (const Port& port : graph.inputs) {
    const bool is_state = !present_name(port.name).empty();
    if (!port.shape || port.shape->empty() || !(is_state || port.name.ends_with("input_ids"))) continue;
    if (!is_free(port.shape->front())) return Batching::kNone;
    if (is_state && !is_of_source(port.name) && std::any_of(port.shape->begin() + 1, port.shape->end(), is_free))
      growing.insert(port.name);
  }
  const auto holds_tokens = [](const std::string& name) { return name.ends_with("key") || name.ends_with("value"); };
  const bool has_mask = has_port(graph.inputs, "attention_mask") || has_port(graph.inputs, "decoder_attention_mask");
  if (!has_mask || !std::ranges::all_of(growing, holds_tokens)) return Batching::kEqualLengths;

  const bool has_positions = has_port(graph.inputs, "position_ids");
  if (std::ranges::none_of(nodes, [](const ParsedNode* node) { return keeps_own_cache(*node); }))
    return has_positions ? Batching::kPaddedLeft : Batching::kEqualLengths;
  const auto finds_places = [&](const ParsedNode& node) {
    return keeps_own_cache(node) && (has_positions || integer_of(node, "do_rotary") != 0);
  };
  return all_readers(nodes, growing, finds_places) && only_counts_mask(nodes) ? Batching::kPaddedRight
                                                                              : Batching::kEqualLengths;
}

}  // namespace omnifer::generation
