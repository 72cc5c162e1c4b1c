// How large a network's numbers can get.
#include "passes/bounds.h"

#include <algorithm>

#include "graph/fold.h"
#include "graph/views.h"
#include "passes/rewrite.h"

namespace omnifer::passes {
namespace {

constexpr int kDeepest = 8;  // nodes back, by when a normalisation has come
constexpr int64_t kLargestConstant = 1 << 20;

bool is_number(const Expr& expr, int at, double number) {
  return expr[at].fn == Fn::kLiteral && expr[at].real == number;
}

// Whether instruction `at` is sqrt(row_mean(x * x) + epsilon).
bool is_root_mean_square(const Expr& expr, int at, int x) {
  if (expr[at].fn != Fn::kSqrt) return false;
  const Instr* mean = &expr[expr[at].a];
  if (mean->fn == Fn::kAdd && expr[mean->b].fn == Fn::kLiteral && expr[mean->b].real >= 0) mean = &expr[mean->a];
  if (mean->fn != Fn::kRowMean) return false;
  const Instr& square = expr[mean->a];
  return square.a == x &&
         (square.fn == Fn::kMul ? square.b == x : square.fn == Fn::kPow && is_number(expr, square.b, 2));
}

// Whether it divides a row by its root mean square.
bool is_normal(const Expr& expr, const Instr& instr) {
  const auto scales = [&](int x, int factor) {
    return expr[factor].fn == Fn::kDiv && is_number(expr, expr[factor].a, 1) &&
           is_root_mean_square(expr, expr[factor].b, x);
  };
  if (instr.fn == Fn::kDiv) return is_root_mean_square(expr, instr.b, instr.a);
  return instr.fn == Fn::kMul && (scales(instr.a, instr.b) || scales(instr.b, instr.a));
}

// `operand(n)` is the bound of the instruction's argument n.
template <class Operand>
Bound bound_of(const Expr& expr, const Instr& instr, const Operand& operand) {
  switch (instr.fn) {
    case Fn::kLiteral: return {std::fabs(instr.real), HUGE_VAL, true};
    case Fn::kErf:
    case Fn::kTanh:
    case Fn::kSigmoid: return {1, HUGE_VAL, true};
    case Fn::kCast: return expr[instr.a].type == DType::kBool ? Bound{1, HUGE_VAL, true} : Bound{};
    case Fn::kNeg:
    case Fn::kAbs:
    case Fn::kRound: return operand(instr.a);
    case Fn::kDiv: {
      if (expr[instr.b].fn != Fn::kLiteral) return {};
      const Bound a = operand(instr.a);
      return {a.peak / std::fabs(expr[instr.b].real), a.length / std::fabs(expr[instr.b].real), a.is_tight};
    }
    case Fn::kMul: {
      const Bound a = operand(instr.a);
      const Bound b = operand(instr.b);
      if (!a.is_tight && !b.is_tight) return {};  // It would be too far above the usual numbers to be of use.
      return {a.peak * b.peak, a.is_tight ? a.peak * b.length : a.length * b.peak, a.is_tight && b.is_tight};
    }
    case Fn::kAdd:
    case Fn::kSub:
    case Fn::kMin:
    case Fn::kMax:
    case Fn::kSelect: {
      const Bound a = operand(instr.fn == Fn::kSelect ? instr.c : instr.a);
      const Bound b = operand(instr.b);
      const bool adds = instr.fn == Fn::kAdd || instr.fn == Fn::kSub;
      return {adds ? a.peak + b.peak : std::max(a.peak, b.peak), a.length + b.length, a.is_tight && b.is_tight};
    }
    default: return {};
  }
}

}  // namespace

double Bounds::longest_column(const Value& weights) {
  const auto known = std::ranges::find(columns_, weights, &std::pair<Value, double>::first);
  if (known != columns_.end()) return known->second;
  const Tensor matrix = constant_view(weights).load();
  double longest = 0;
  for (int64_t column = 0; column < matrix.shape[1]; ++column) {
    double squares = 0;
    for (const double x : matrix.view({matrix.shape[0]}, {matrix.strides[0]}, column * matrix.strides[1]).to_doubles())
      squares += x * x;
    longest = std::isnan(squares) ? HUGE_VAL : std::max(longest, std::sqrt(squares));
  }
  return columns_.emplace_back(weights, longest).second;
}

const Bound& Bounds::of(const Node& node) {
  if (const auto known = known_.find(&node); known != known_.end()) return known->second;
  static constexpr Bound kNone;
  if (depth_ == kDeepest) return kNone;
  ++depth_;
  const Bound bound = find(node);
  --depth_;
  return known_[&node] = bound;
}

Bound Bounds::of_view(const Value& x) {
  Bound bound = of(*x.node);
  if (x.rank() == 0 || !is_whole(x) || x.shape.back() != x.buffer().shape.back()) bound.length = HUGE_VAL;
  return bound;
}

Bound Bounds::of_formula(const Node& node) {
  const Expr& expr = node.primitive->expr;
  const Shape& shape = node.outputs[0].shape;
  if (shape.empty() || !shape.back().is_constant()) return {};
  const double root = std::sqrt(static_cast<double>(shape.back().constant()));
  const bool has_rows = node.kind() == Kind::kRows && node.primitive->as<RowMap>().is_along_last_axis();
  const auto of_sums = [&]() -> Bound {
    const Value& weights = node.inputs[1];
    if (node.kind() != Kind::kMatMul || weights.constant() == nullptr || weights.rank() != 2 || !is_fixed(weights))
      return {};
    const double length = of_view(node.inputs[0]).length;
    return {length < HUGE_VAL ? length * longest_column(weights) : HUGE_VAL};
  };
  std::vector<std::optional<Bound>> bounds(expr.size());
  const std::function<Bound(int)> at = [&](int number) {
    const Instr& instr = expr[number];
    if (bounds[number]) return *bounds[number];
    Bound bound = !is_float(instr.type)                ? Bound{}
                  : has_rows && is_normal(expr, instr) ? Bound{root, root}
                  : instr.fn == Fn::kLoad              ? of_view(node.inputs[instr.integer])
                  : instr.fn == Fn::kAccumulator       ? of_sums()
                                                       : bound_of(expr, instr, at);
    if (std::isnan(bound.peak)) bound = {};
    bound.length = std::fmin(bound.length, bound.is_tight ? bound.peak * root : HUGE_VAL);
    return *(bounds[number] = bound);
  };
  return at(static_cast<int>(expr.size()) - 1);
}

Bound Bounds::find(const Node& node) {
  if (node.outputs.size() != 1 || !is_float(node.outputs[0].dtype)) return {};
  if (is_map(node) || is_product(node)) return of_formula(node);
  if (node.kind() == Kind::kAttention) return {peak_of(node.inputs[2])};
  if (node.kind() != Kind::kConstant || node.constant->count() > kLargestConstant) return {};
  double peak = 0;
  for (const double x : node.constant->load().to_doubles())
    peak = std::isnan(x) ? HUGE_VAL : std::max(peak, std::fabs(x));
  return {peak, HUGE_VAL, true};
}

}  // namespace omnifer::passes
