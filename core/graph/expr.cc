// The elementwise expressions that maps, row programs and epilogues compute.
#include "graph/expr.h"

#include <array>
#include <bit>

#include "base/text.h"

namespace omnifer {
namespace {

constexpr std::array kNames = {"load",    "literal",    "accumulator", "cast",    "round", "neg",        "abs",
                               "not",     "floor",      "ceil",        "nearest", "sqrt",  "exp",        "log",
                               "erf",     "tanh",       "sigmoid",     "sin",     "cos",   "tan",        "asin",
                               "acos",    "atan",       "sinh",        "cosh",    "asinh", "acosh",      "atanh",
                               "row_sum", "row_mean",   "row_max",     "softmax", "add",   "sub",        "mul",
                               "div",     "rem",        "pow",         "min",     "max",   "and",        "or",
                               "xor",     "shift_left", "shift_right", "equal",   "less",  "less_equal", "select"};
static_assert(kNames.size() == static_cast<size_t>(Fn::kSelect) + 1);

bool same(const Instr& x, const Instr& y) {
  return x.fn == y.fn && x.type == y.type && x.a == y.a && x.b == y.b && x.c == y.c && x.integer == y.integer &&
         std::bit_cast<uint64_t>(x.real) == std::bit_cast<uint64_t>(y.real);
}

}  // namespace

int arity(Fn fn) { return fn < Fn::kCast ? 0 : fn < Fn::kAdd ? 1 : fn < Fn::kSelect ? 2 : 3; }
bool is_row_function(Fn fn) { return fn >= Fn::kRowSum && fn <= Fn::kSoftmax; }
const char* name_of(Fn fn) { return kNames[static_cast<size_t>(fn)]; }

bool is_identity(const Expr& expr) {
  return expr.size() == 1 && (expr[0].fn == Fn::kLoad || expr[0].fn == Fn::kAccumulator);
}

int emit(Expr& expr, const Instr& instr) {
  size_t at = 0;
  while (at < expr.size() && !same(expr[at], instr)) ++at;
  if (at == expr.size()) expr.push_back(instr);
  return static_cast<int>(at);
}

Expr prune(const Expr& expr, int result) {
  std::vector<char> needed(result + 1, 0);
  needed[result] = 1;
  for (int i = result; i >= 0; --i) {
    for (const int argument : {expr[i].a, expr[i].b, expr[i].c}) {
      if (needed[i] != 0 && argument >= 0) needed[argument] = 1;
    }
  }
  Expr kept;
  std::vector<int> moved(result + 1, -1);
  for (int i = 0; i <= result; ++i) {
    if (needed[i] == 0) continue;
    Instr instr = expr[i];
    for (int* argument : {&instr.a, &instr.b, &instr.c}) {
      if (*argument >= 0) *argument = moved[*argument];
    }
    moved[i] = static_cast<int>(kept.size());
    kept.push_back(instr);
  }
  return kept;
}

void append(std::string& text, const Instr& instr) {
  if (instr.fn == Fn::kLiteral) {
    text += is_float(instr.type) ? cat(instr.real) : cat(instr.integer);
  } else {
    text += name_of(instr.fn);
  }
  if (instr.fn == Fn::kLoad) text += cat(' ', instr.integer);
  if (instr.fn == Fn::kRound) text += cat(' ', static_cast<DType>(instr.integer));
  for (const int argument : {instr.a, instr.b, instr.c}) {
    if (argument >= 0) text += cat(" %", argument);
  }
  if (instr.type != DType::kFloat32) text += cat(':', instr.type);
}

}  // namespace omnifer
