// Following each decision back to the layers that it rests on.
#include "passes/sensitivity.h"

#include <algorithm>
#include <cmath>

#include "passes/rewrite.h"

namespace omnifer::passes {
namespace {

enum class Stake : uint8_t {
  kNone,
  kTestOrAngle,  // which may also be part of an activation, as in where(x < 0, x / 8, x) and x + sin(x)
  kWholeNumber,
};

// What hangs on the last digits of the instruction's arguments.
Stake stake_of(const Expr& expr, const Instr& instr) {
  const auto is_infinite = [&](int at) { return expr[at].fn == Fn::kLiteral && std::isinf(expr[at].real); };
  switch (family_of(instr.fn)) {
    case Family::kRounding: return Stake::kWholeNumber;
    case Family::kConversion:
      return is_float(expr[instr.a].type) && !is_float(instr.type) ? Stake::kWholeNumber : Stake::kNone;
    case Family::kComparison: {
      const bool tests_finiteness = instr.a == instr.b || is_infinite(instr.a) || is_infinite(instr.b);
      return tests_finiteness ? Stake::kNone : Stake::kTestOrAngle;
    }
    default: break;
  }
  if (instr.fn == Fn::kRem) return Stake::kWholeNumber;
  return instr.fn == Fn::kSin || instr.fn == Fn::kCos || instr.fn == Fn::kTan ? Stake::kTestOrAngle : Stake::kNone;
}

// Rounding to bytes is coarser than any product.
bool quantises(const Expr& expr) {
  return std::ranges::any_of(expr, [](const Instr& instr) { return instr.fn == Fn::kCast && is_byte(instr.type); });
}

// For each instruction, whether a decision rests on it.
std::vector<char> deciding_instructions(const Expr& expr, bool result_decides) {
  std::vector<char> deciding(expr.size(), 0);
  // What comes before a layer normalisation is a network's hidden state.
  if (normalises(expr) || quantises(expr)) return deciding;
  std::vector<Stake> stakes(expr.size(), Stake::kNone);
  std::vector<char> in_result(expr.size(), 0);  // it also gets there by a way that has no decision on it
  in_result.back() = 1;
  for (int at = static_cast<int>(expr.size()) - 1; at >= 0; --at) {
    const Instr& instr = expr[at];
    if (in_result[at] != 0 && stakes[at] == Stake::kTestOrAngle) stakes[at] = Stake::kNone;
    deciding[at] = stakes[at] != Stake::kNone || (in_result[at] != 0 && result_decides) ? 1 : 0;
    const Stake own = stake_of(expr, instr);
    for (const int argument : {instr.a, instr.b, instr.c}) {
      if (argument < 0) continue;
      stakes[argument] = std::max({stakes[argument], stakes[at], own});
      if (own == Stake::kNone && instr.type != DType::kBool && in_result[at] != 0) in_result[argument] = 1;
    }
  }
  return deciding;
}

// Whether the node itself makes a decision of that operand.
bool decides_by(const Node& node, size_t operand) {
  switch (node.kind()) {
    case Kind::kReduce: return finds_position(node.primitive->as<Reduce>().reduction);
    case Kind::kSelect: return true;
    case Kind::kResample: return operand > 0;  // coordinates
    default: return is_host_step(node.kind());
  }
}

}  // namespace

bool normalises(const Expr& expr) {
  return std::ranges::any_of(expr, [](const Instr& instr) { return instr.fn == Fn::kRowMean; });
}

bool is_layer(const Node& node) {
  switch (node.kind()) {
    case Kind::kMatMul:
    case Kind::kGroupedMatMul:
    case Kind::kConv:
    case Kind::kAttention:
    case Kind::kTrainingAttention:
    case Kind::kRecurrence: return true;
    default: return false;
  }
}

std::unordered_set<const Node*> deciding_layers(const Graph& graph) {
  std::unordered_set<const Node*> deciding;  // the nodes on whose results a decision rests
  std::unordered_set<const Node*> layers;
  const auto mark = [&](const Value& x) {
    if (is_float(x.dtype())) deciding.insert(x.node);
  };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const bool result_decides = deciding.contains(&*node);
    if (is_map(*node) || is_product(*node)) {
      const Expr& expr = node->primitive->expr;
      const std::vector<char> decided = deciding_instructions(expr, result_decides);
      for (size_t at = 0; at < expr.size(); ++at) {
        if (decided[at] != 0 && expr[at].fn == Fn::kLoad) mark(node->inputs[expr[at].integer]);
        if (decided[at] != 0 && expr[at].fn == Fn::kAccumulator) layers.insert(&*node);
      }
    } else if (is_layer(*node)) {
      if (result_decides) layers.insert(&*node);
    } else {
      for (size_t i = 0; i < node->inputs.size(); ++i) {
        if (result_decides || decides_by(*node, i)) mark(node->inputs[i]);
      }
    }
  }
  return layers;
}

}  // namespace omnifer::passes
