// Small questions about a parsed graph.
#pragma once

#include <algorithm>
#include <map>

#include "onnx/parsed.h"

namespace omnifer::generation {

inline bool is_any(const onnx::ParsedNode& node, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, node.callee.name) > 0;
}

// These write each row's new keys and values after its own, and take the past as their inputs 3 and 4.
inline bool keeps_own_cache(const onnx::ParsedNode& node) {
  return is_any(node, {"GroupQueryAttention", "SparseAttention"}) && node.inputs.size() > 4;
}

// 0 if the node has no such attribute.
inline int64_t integer_of(const onnx::ParsedNode& node, std::string_view name) {
  for (const onnx::ParsedAttribute& attribute : node.attributes) {
    if (attribute.value->name == name && attribute.value->ints.size() == 1) return attribute.value->ints[0];
  }
  return 0;
}

inline bool has_port(const std::vector<onnx::Port>& ports, std::string_view name) {
  return std::ranges::find(ports, name, &onnx::Port::name) != ports.end();
}

// A node's number, and which of its outputs.
using Makers = std::map<std::string, std::pair<size_t, size_t>>;

inline Makers makers_in(const onnx::ParsedGraph& graph) {
  Makers makers;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (size_t k = 0; k < graph.nodes[i].outputs.size(); ++k) makers[graph.nodes[i].outputs[k]] = {i, k};
  }
  return makers;
}

}  // namespace omnifer::generation
