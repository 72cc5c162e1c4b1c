// Changing the type in which buffers are stored. Expressions and sums are carried in float32 either way, so only
// storage and the operands of products change. What the host sees keeps its type.
#include <algorithm>
#include <map>
#include <unordered_set>
#include <utility>

#include "graph/views.h"
#include "passes/headroom.h"
#include "passes/rewrite.h"
#include "passes/sensitivity.h"

namespace omnifer::passes {
namespace {

// How many of its leading operands a node multiplies.
size_t factors_of(const Node& node) { return is_product(node) ? 2 : node.kind() == Kind::kAttention ? 3 : 0; }

bool converts(const Node& node) {
  return factors_of(node) > 0 || node.kind() == Kind::kMap || node.kind() == Kind::kRows ||
         node.kind() == Kind::kReduce || node.kind() == Kind::kPool || node.kind() == Kind::kResample ||
         node.kind() == Kind::kOverlapAdd;
}

// How many of its leading operands a node moves to its output as they are. A table of constants keeps its type.
size_t moved_by(const Node& node) {
  if (node.kind() != Kind::kConcat && node.kind() != Kind::kGather) return 0;
  if (node.inputs[0].dtype() != node.outputs[0].dtype) return 0;
  return node.kind() == Kind::kConcat ? node.inputs.size() : node.inputs[0].constant() == nullptr ? 1 : 0;
}

// Moves buffers from one type to another. A concat or a gather must agree with its data, so they form a group that
// moves as one.
class Retyping {
 public:
  Retyping(Graph& graph, DType from, DType to) : graph_(graph), from_(from), to_(to) {
    for (Node& node : graph.nodes) {
      for (const Value& input : std::span(node.inputs).first(moved_by(node))) {
        if (input.constant() == nullptr && group_of(input.node) != group_of(&node))
          leaders_[group_of(input.node)] = group_of(&node);
      }
    }
    for (Node& node : graph.nodes) {
      if (converts(node) || moved_by(node) > 0) continue;
      pin(&node);
      for (const Value& input : node.inputs) pin(input.node);
    }
    for (const Value& output : graph.outputs) pin(output.node);
  }

  void pin(const Node* node) { pinned_.insert(group_of(node)); }
  bool is_pinned(const Node* node) { return pinned_.contains(group_of(node)); }
  bool will_move(const Node* node) { return wanted_.contains(group_of(node)) && !is_pinned(node); }
  void want(const Node* node) { wanted_.insert(group_of(node)); }

  // `products` are to multiply in the new type, and all others keep theirs.
  void apply(const std::unordered_set<const Node*>& products) {
    for (auto node = graph_.nodes.begin(); node != graph_.nodes.end(); ++node) {
      const bool moves = will_move(&*node) && node->outputs[0].dtype == from_;
      if (moves) node->outputs[0].dtype = to_;
      const size_t count = moves && node->kind() == Kind::kConcat ? node->inputs.size()
                           : products.contains(&*node)            ? factors_of(*node)
                                                                  : 0;
      for (size_t i = 0; i < count; ++i) convert(node->inputs[i], node);
    }
  }

 private:
  const Node* group_of(const Node* node) {
    const Node* leader = node;
    for (auto next = leaders_.find(leader); next != leaders_.end(); next = leaders_.find(leader)) leader = next->second;
    while (node != leader) node = std::exchange(leaders_[node], leader);
    return leader;
  }

  void convert(Value& operand, std::list<Node>::iterator reader) {
    if (operand.dtype() == to_) return;
    Node*& converted = converted_[{operand.node, operand.output}];
    if (converted == nullptr) {
      const InsertBefore insert(graph_, reader);
      converted = copy(operand.node->value(operand.output), to_).node;
    }
    operand.node = converted;
    operand.output = 0;
  }

  Graph& graph_;
  DType from_;
  DType to_;
  std::unordered_map<const Node*, const Node*> leaders_;
  std::unordered_set<const Node*> pinned_;
  std::unordered_set<const Node*> wanted_;
  std::map<std::pair<const Node*, int>, Node*> converted_;
};

bool has(const Node& node, bool (*test)(const Instr&)) {
  return std::any_of(node.primitive->expr.begin(), node.primitive->expr.end(), test);
}

// A short sum gains nothing, and is often of positions or coordinates, which need their digits. Attention over a cache
// that the caller holds in float32 would spend more on converting it than it saves.
bool gains_from_narrowing(const Node& node, Retyping& retyping) {
  constexpr int64_t kShortestSum = 8;
  if (node.kind() == Kind::kMatMul) return node.inputs[0].shape.back().upper() >= kShortestSum;
  return node.kind() == Kind::kConv || !retyping.is_pinned(node.inputs[1].node);
}

}  // namespace

void narrow_products(Graph& graph, DType narrow) {
  Retyping retyping(graph, DType::kFloat32, narrow);
  // Masks and masked scores hold numbers that float16 would make infinite.
  for (Node& node : graph.nodes) {
    for (size_t i = 3; node.kind() == Kind::kAttention && i < node.inputs.size(); ++i)
      retyping.pin(node.inputs[i].node);
    for (size_t i = 1; node.kind() == Kind::kResample && i < node.inputs.size(); ++i) retyping.pin(node.inputs[i].node);
    if (has(node, [](const Instr& instr) { return instr.fn == Fn::kLiteral && instr.real < -65504; }))
      retyping.pin(&node);
    if (has(node, [](const Instr& instr) { return instr.fn == Fn::kSoftmax || instr.fn == Fn::kRowMax; })) {
      for (const Value& input : node.inputs) retyping.pin(input.node);
    }
  }
  const LargeSums sums = narrow == DType::kFloat16 ? find_large_sums(graph) : LargeSums{};
  for (const Node* node : sums.others) retyping.pin(node);
  const std::unordered_set<const Node*> deciding = deciding_layers(graph);
  std::vector<const Node*> kept;
  std::unordered_set<const Node*> products;
  for (const Node& node : graph.nodes) {
    if (is_product(node) && node.inputs[0].dtype() == DType::kFloat8E4M3FN) retyping.want(&node);
    if (factors_of(node) == 0 || node.inputs[0].dtype() != DType::kFloat32) continue;
    if (gains_from_narrowing(node, retyping) && !deciding.contains(&node)) {
      products.insert(&node);
    } else {
      kept.push_back(&node);
    }
  }
  for (const Node* node : kept) {
    for (size_t i = 0; i < factors_of(*node); ++i) retyping.pin(node->inputs[i].node);
  }
  for (const Node* node : products) {
    retyping.want(node);
    for (size_t i = 0; i < factors_of(*node); ++i) retyping.want(node->inputs[i].node);
  }
  // A copy of what is narrow has no digits to lose, but it needs the same headroom.
  for (const Node& node : graph.nodes) {
    const Node* source = is_copy(node) ? node.inputs[0].node : nullptr;
    if (source != nullptr && retyping.will_move(source) &&
        (!sums.scalable.contains(source) || sums.scalable.contains(&node)))
      retyping.want(&node);
  }
  retyping.apply(products);
  give_headroom(graph, sums.scalable);
}

void widen_halves(Graph& graph) {
  for (const DType half : {DType::kFloat16, DType::kBfloat16}) {
    Retyping retyping(graph, half, DType::kFloat32);
    std::unordered_set<const Node*> products;
    for (const Node& node : graph.nodes) {
      retyping.want(&node);
      if (factors_of(node) > 0 && node.inputs[0].dtype() == half) products.insert(&node);
    }
    retyping.apply(products);
  }
}

}  // namespace omnifer::passes
