// Keeping a network's residual stream finite in float16.
#include "passes/headroom.h"

#include <algorithm>

#include "passes/rewrite.h"
#include "passes/sensitivity.h"

namespace omnifer::passes {
namespace {

// Numbers then reach 4.2e6, and those under 4e-3, which become subnormal, are still right to 2e-6.
constexpr double kHeadroom = 64;

bool is_loaded_by(const Node& reader, size_t operand) { return is_map(reader) || (is_product(reader) && operand >= 2); }

bool moves_elements(const Node& node) {
  return is_copy(node) || node.kind() == Kind::kGather || node.kind() == Kind::kConcat;
}

int scale(Expr& expr, int at, double factor) {
  const int literal = emit(expr, {.fn = Fn::kLiteral, .type = DType::kFloat32, .real = factor});
  return emit(expr, {Fn::kMul, DType::kFloat32, at, literal});
}

}  // namespace

LargeSums find_large_sums(Graph& graph) {
  std::unordered_set<const Node*> summed;
  std::unordered_set<const Node*> multiplied;
  std::unordered_set<const Node*> read_as_stored;
  LargeSums sums;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    // A convolution's maps are too large to keep in float32 on suspicion.
    const bool is_sum = summed.contains(&*node) && !multiplied.contains(&*node) && node->kind() != Kind::kConv &&
                        node->outputs[0].dtype == DType::kFloat32;
    if (is_sum && (is_map(*node) || node->kind() == Kind::kMatMul)) {
      (read_as_stored.contains(&*node) ? sums.others : sums.scalable).insert(&*node);
    }
    const bool sums_its_operands = is_sum || node->kind() == Kind::kRows || node->kind() == Kind::kReduce;
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      const Node* source = node->inputs[i].node;
      if (!is_loaded_by(*node, i)) (is_layer(*node) ? multiplied : read_as_stored).insert(source);
      if (multiplied.contains(&*node) && moves_elements(*node)) multiplied.insert(source);
      if (sums_its_operands) summed.insert(source);
    }
  }
  return sums;
}

void give_headroom(Graph& graph, const std::unordered_set<const Node*>& nodes) {
  const auto is_scaled = [&](const Node* node) {
    return nodes.contains(node) && node->outputs[0].dtype == DType::kFloat16;
  };
  for (Node& node : graph.nodes) {
    if (!is_scaled(&node) && std::ranges::none_of(node.inputs, is_scaled, &Value::node)) continue;
    Expr expr;
    const int value = rewrite(node.primitive->expr, [&](const Instr& instr) {
      const int at = emit(expr, instr);
      return instr.fn == Fn::kLoad && is_scaled(node.inputs[instr.integer].node) ? scale(expr, at, kHeadroom) : at;
    });
    const int result = is_scaled(&node) ? scale(expr, value, 1 / kHeadroom) : value;
    set_expr(node, prune(expr, result));
  }
}

}  // namespace omnifer::passes
