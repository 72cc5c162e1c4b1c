// Finding the stretches of an expression that one step can compute.
#include "cpu/forms.h"

#include <cmath>
#include <utility>

#include "base/immortal.h"
#include "passes/dequantization.h"

namespace omnifer::cpu {
namespace {

// Bounds the search, which would be exponential in an expression that shares much.
constexpr int kMaxDepth = 6;

// A product's factors: a number, and the instructions that are not products.
struct Factors {
  double number = 1;
  std::vector<int> others;

  void collect(const Expr& expr, int at, int depth = 0) {
    const Instr& instr = expr[at];
    if (const auto literal = float_literal(expr, at)) {
      number *= *literal;
    } else if (depth < kMaxDepth && instr.fn == Fn::kMul) {
      collect(expr, instr.a, depth + 1);
      collect(expr, instr.b, depth + 1);
    } else if (depth < kMaxDepth && instr.fn == Fn::kDiv && float_literal(expr, instr.b)) {
      number /= *float_literal(expr, instr.b);
      collect(expr, instr.a, depth + 1);
    } else {
      others.push_back(at);
    }
  }
};

struct Cubic {
  double terms[4] = {};  // by power
};

// Instruction `at` as a polynomial in instruction `x`.
std::optional<Cubic> as_cubic(const Expr& expr, int at, int x, int depth = 0) {
  if (at == x) return Cubic{{0, 1}};
  if (const auto literal = float_literal(expr, at)) return Cubic{{*literal}};
  const Instr& instr = expr[at];
  const bool divides = instr.fn == Fn::kDiv && float_literal(expr, instr.b);
  if (depth > kMaxDepth || (instr.fn != Fn::kAdd && instr.fn != Fn::kMul && !divides)) return std::nullopt;
  const auto a = as_cubic(expr, instr.a, x, depth + 1);
  auto b = a ? as_cubic(expr, instr.b, x, depth + 1) : std::nullopt;
  if (!b) return std::nullopt;
  if (divides) b->terms[0] = 1 / b->terms[0];
  Cubic result;
  for (int i = 0; i < 4; ++i) {
    if (instr.fn == Fn::kAdd) result.terms[i] = a->terms[i] + b->terms[i];
    for (int j = 0; instr.fn != Fn::kAdd && j < 4; ++j) {
      if (a->terms[i] == 0 || b->terms[j] == 0) continue;
      if (i + j > 3) return std::nullopt;
      result.terms[i + j] += a->terms[i] * b->terms[j];
    }
  }
  return result;
}

// Folding constants together must not move where the arithmetic overflows by much.
bool is_moderate(double number) { return std::abs(number) > 1e-3 && std::abs(number) < 1e3; }

// scale * x * gate, where the gate is 1 + erf(u), 1 + tanh(u) or sigmoid(u), and u is an odd polynomial in x.
std::optional<Fused> as_gate(const Expr& expr, double scale, int x, int gate) {
  const bool plus_one = expr[gate].fn == Fn::kAdd;
  if (plus_one) {
    const Instr& sum = expr[gate];
    if (float_literal(expr, sum.a) != 1.F && float_literal(expr, sum.b) != 1.F) return std::nullopt;
    gate = float_literal(expr, sum.a) == 1.F ? sum.b : sum.a;
  }
  const Fn fn = expr[gate].fn;
  if (plus_one ? fn != Fn::kErf && fn != Fn::kTanh : fn != Fn::kSigmoid) return std::nullopt;
  const auto u = as_cubic(expr, expr[gate].a, x);
  if (!u || u->terms[0] != 0 || u->terms[2] != 0 || !is_moderate(u->terms[1])) return std::nullopt;
  if (fn == Fn::kTanh ? !is_moderate(u->terms[3]) : u->terms[3] != 0) return std::nullopt;
  const Form form = fn == Fn::kErf ? Form::kErfGate : fn == Fn::kTanh ? Form::kTanhGate : Form::kSigmoidGate;
  return Fused{
      form, {x, -1, -1}, {static_cast<float>(scale), static_cast<float>(u->terms[1]), static_cast<float>(u->terms[3])}};
}

std::optional<Fused> find_gate(const Expr& expr, int at) {
  Factors factors;
  factors.collect(expr, at);
  if (factors.others.size() != 2 || !is_moderate(factors.number)) return std::nullopt;
  const auto gate = as_gate(expr, factors.number, factors.others[0], factors.others[1]);
  return gate ? gate : as_gate(expr, factors.number, factors.others[1], factors.others[0]);
}

Fused as_clamp(const Expr& expr, int at) {
  const auto high = as_bound(expr, at, Fn::kMin);
  if (high) at = high->first;
  const auto low = as_bound(expr, at, Fn::kMax);
  return {
      Form::kClamp, {low ? low->first : at, -1, -1}, {low ? low->second : -HUGE_VALF, high ? high->second : HUGE_VALF}};
}

// A clamp to [0, 1] of a multiple of a value plus a literal.
std::optional<Fused> find_ramp(const Expr& expr, int at) {
  const Fused clamp = as_clamp(expr, at);
  if (clamp.constants[0] != 0 || clamp.constants[1] != 1) return std::nullopt;
  const auto offset = as_bound(expr, clamp.arguments[0], Fn::kAdd);
  const auto slope = offset ? as_bound(expr, offset->first, Fn::kMul) : std::nullopt;
  if (!slope) return std::nullopt;
  return Fused{Form::kRamp, {slope->first, -1, -1}, {slope->second, offset->second}};
}

std::optional<Fused> find_ramp_gate(const Expr& expr, const Instr& product) {
  for (const auto& [x, gate] : {std::pair(product.a, product.b), std::pair(product.b, product.a)}) {
    std::optional<Fused> ramp = product.fn == Fn::kMul ? find_ramp(expr, gate) : std::nullopt;
    if (!ramp || ramp->arguments[0] != x) continue;
    ramp->form = Form::kRampGate;
    return ramp;
  }
  return std::nullopt;
}

std::optional<Fused> find_choice(const Expr& expr, const Instr& select) {
  const Instr& test = expr[select.a];
  if (test.fn != Fn::kLess || expr[test.a].type != DType::kFloat32) return std::nullopt;
  const Instr& chosen = expr[select.b];
  if (float_literal(expr, test.b) == 0.F && select.c == test.a && chosen.fn == Fn::kMul && chosen.a == test.a) {
    return Fused{Form::kLeaky, {test.a, chosen.b, -1}};
  }
  return Fused{.form = Form::kChoose, .arguments = {test.a, test.b, select.b}, .fourth = select.c};
}

std::optional<Fused> find_dequantizing(const Expr& expr, int at) {
  if (expr[at].fn != Fn::kMul) return std::nullopt;
  const auto& parts = immortal<passes::Dequantization>();
  const std::optional<passes::Match> found = match(parts.real, passes::Site::in(expr, at));
  if (!found) return std::nullopt;
  const passes::Site& values = *(*found)[parts.values];
  const passes::Site* offset = (*found)[parts.zero];
  const std::optional<float> zero = offset != nullptr ? float_literal(expr, offset->at) : 0.F;
  if (!zero || (!is_byte(values.dtype()) && values.dtype() != DType::kInt32)) return std::nullopt;
  return Fused{Form::kDequantize, {values.at, (*found)[parts.scale]->at, -1}, {*zero}, values.dtype()};
}

// The sum at `at` and its quantising to `type` as one step.
std::optional<Fused> find_requantizing(const Expr& expr, int at, DType type, float scale, float zero) {
  const Instr& sum = expr[at];
  const auto left = sum.fn == Fn::kAdd ? find_dequantizing(expr, sum.a) : std::nullopt;
  if (!left && sum.fn == Fn::kAdd && expr[sum.a].fn == Fn::kMul) {
    return Fused{Form::kQuantizeSum, {expr[sum.a].a, expr[sum.a].b, sum.b}, {0, 0, 0, 0, scale, zero}, type};
  }
  if (!left) return std::nullopt;
  const int a = left->arguments[0];
  if (left->integer == DType::kInt32 && left->constants[0] == 0) {
    return Fused{Form::kRequantize, {a, left->arguments[1], sum.b}, {0, 0, 0, 0, scale, zero}, type};
  }
  const auto right = find_dequantizing(expr, sum.b);
  if (!right || left->integer != type || right->integer != type) return std::nullopt;
  const auto left_scale = float_literal(expr, left->arguments[1]);
  const auto right_scale = float_literal(expr, right->arguments[1]);
  if (!left_scale || !right_scale) return std::nullopt;
  return Fused{Form::kAddQuantized,
               {a, right->arguments[0], -1},
               {left->constants[0], *left_scale, right->constants[0], *right_scale, scale, zero},
               type};
}

std::optional<Fused> find_quantizing(const Expr& expr, const Instr& cast) {
  const Instr& sum = expr[cast.a];
  const bool offset = sum.fn == Fn::kAdd;
  const Instr& rounded = offset ? expr[sum.a] : sum;
  if (sum.type != DType::kFloat32 || rounded.fn != Fn::kNearest) return std::nullopt;
  const auto zero = offset ? float_literal(expr, sum.b) : 0.F;
  const bool has_plain_zero = zero && *zero == std::floor(*zero) && std::abs(*zero) <= 255;
  if (const auto scaled = has_plain_zero ? find_dequantizing(expr, rounded.a) : std::nullopt) {
    if (scaled->integer != DType::kInt32 || scaled->constants[0] != 0) return std::nullopt;
    return Fused{Form::kRescale, {scaled->arguments[0], scaled->arguments[1], -1}, {0, 0, 0, 0, 0, *zero}, cast.type};
  }
  const Instr& ratio = expr[rounded.a];
  if (ratio.fn != Fn::kDiv) return std::nullopt;
  if (!has_plain_zero) return Fused{Form::kQuantizeAdd, {ratio.a, ratio.b, sum.b}, {}, cast.type};
  const auto scale = float_literal(expr, ratio.b);
  if (auto fused = scale ? find_requantizing(expr, ratio.a, cast.type, *scale, *zero) : std::nullopt) return fused;
  return Fused{Form::kQuantize, {ratio.a, ratio.b, -1}, {0, 0, 0, 0, 0, *zero}, cast.type};
}

// A requantised sum that is at once made a float again, with or without a zero point and a scale.
std::optional<Fused> find_round_trip(const Expr& expr, int at) {
  const auto& parts = immortal<passes::Dequantization>();
  const std::optional<passes::Match> found = match(parts.real, passes::Site::in(expr, at));
  if (!found) return std::nullopt;
  const auto number = [&](const passes::Pattern& part, float otherwise) {
    return (*found)[part] != nullptr ? float_literal(expr, (*found)[part]->at) : otherwise;
  };
  const std::optional<float> zero = number(parts.zero, 0);
  const std::optional<float> scale = number(parts.scale, 1);
  if (!zero || !scale) return std::nullopt;
  const Instr& byte = expr[(*found)[parts.values]->at];
  auto fused = byte.fn == Fn::kCast && is_byte(byte.type) ? find_quantizing(expr, byte) : std::nullopt;
  if (!fused || fused->form != Form::kRequantize) return std::nullopt;
  fused->form = Form::kRoundTrip;
  fused->constants[0] = *zero;
  fused->constants[1] = *scale;
  return fused;
}

// A product whose first factor is a plain product that nothing else needs.
std::optional<Fused> find_triple(const Expr& expr, const std::vector<int>& uses, const Instr& product) {
  const Instr& inner = expr[product.a];
  if (product.fn != Fn::kMul || inner.fn != Fn::kMul || uses[product.a] > 1) return std::nullopt;
  if (find_gate(expr, product.a) || find_ramp_gate(expr, inner) || find_dequantizing(expr, product.a))
    return std::nullopt;
  return Fused{Form::kTriple, {inner.a, inner.b, product.b}};
}

}  // namespace

std::vector<int> count_uses(const Expr& expr) {
  std::vector<int> uses(expr.size());
  for (const Instr& instr : expr) {
    for (const int argument : {instr.a, instr.b, instr.c}) {
      if (argument >= 0) ++uses[argument];
    }
  }
  ++uses.back();
  return uses;
}

std::optional<float> float_literal(const Expr& expr, int at) {
  const Instr& instr = expr[at];
  if (instr.fn != Fn::kLiteral || instr.type != DType::kFloat32 || std::isnan(instr.real)) return std::nullopt;
  return static_cast<float>(instr.real);
}

std::optional<std::pair<int, float>> as_bound(const Expr& expr, int at, Fn fn) {
  const Instr& instr = expr[at];
  if (instr.fn != fn) return std::nullopt;
  if (const auto bound = float_literal(expr, instr.b)) return std::pair(instr.a, *bound);
  if (const auto bound = float_literal(expr, instr.a)) return std::pair(instr.b, *bound);
  return std::nullopt;
}

std::optional<Fused> find_form(const Expr& expr, const std::vector<int>& uses, int at) {
  const Instr& instr = expr[at];
  if (instr.fn == Fn::kCast && is_byte(instr.type)) return find_quantizing(expr, instr);
  if (instr.type != DType::kFloat32) return std::nullopt;
  if (const auto round_trip = find_round_trip(expr, at)) return round_trip;
  if (const auto dequantizing = find_dequantizing(expr, at)) return dequantizing;
  switch (instr.fn) {
    case Fn::kMul:
    case Fn::kDiv:
      if (const auto gate = find_ramp_gate(expr, instr)) return gate;
      if (const auto gate = find_gate(expr, at)) return gate;
      return find_triple(expr, uses, instr);
    case Fn::kSelect: return find_choice(expr, instr);
    case Fn::kMin:
    case Fn::kMax:
      if (const auto ramp = find_ramp(expr, at)) return ramp;
      return as_bound(expr, at, instr.fn) ? std::optional(as_clamp(expr, at)) : std::nullopt;
    case Fn::kRowMean:
      if (expr[instr.a].fn != Fn::kMul || expr[instr.a].a != expr[instr.a].b) return std::nullopt;
      return Fused{Form::kRowMeanSquare, {expr[instr.a].a, -1, -1}};
    case Fn::kAdd:
      for (const auto& [product, other] : {std::pair(instr.a, instr.b), std::pair(instr.b, instr.a)}) {
        if (expr[product].fn != Fn::kMul || uses[product] > 1 || find_gate(expr, product) ||
            find_ramp_gate(expr, expr[product]))
          continue;
        if (auto fused = find_dequantizing(expr, product)) {
          fused->form = Form::kDequantizeAdd;
          fused->arguments[2] = other;
          return fused;
        }
        if (auto fused = find_triple(expr, uses, expr[product])) {
          fused->form = Form::kTripleAdd;
          fused->fourth = other;
          return fused;
        }
        return Fused{Form::kMulAdd, {expr[product].a, expr[product].b, other}};
      }
      return std::nullopt;
    default: return std::nullopt;
  }
}

Expr with_simpler_functions(const Expr& expr) {
  Expr result;
  std::vector<int> moved;
  for (Instr instr : expr) {
    const float power = instr.fn == Fn::kPow ? float_literal(expr, instr.b).value_or(0) : 0;
    for (int* argument : {&instr.a, &instr.b, &instr.c}) {
      if (*argument >= 0) *argument = moved[*argument];
    }
    if (power == 2 || power == 3) {
      instr = {Fn::kMul, instr.type, instr.a, instr.a};
      if (power == 3) instr.b = emit(result, instr);
    }
    if (instr.fn == Fn::kSoftmax && instr.type == DType::kFloat64) {
      const auto step = [&](Fn fn, int a, int b = -1) { return emit(result, {fn, instr.type, a, b}); };
      const int weights = step(Fn::kExp, step(Fn::kSub, instr.a, step(Fn::kRowMax, instr.a)));
      instr = {Fn::kDiv, instr.type, weights, step(Fn::kRowSum, weights)};
    }
    moved.push_back(emit(result, instr));
  }
  return prune(result, moved.back());
}

}  // namespace omnifer::cpu
