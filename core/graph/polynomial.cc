// The normal form of sizes, and the ring operations on it.
#include "graph/polynomial.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace omnifer {
namespace {

using AtomPtr = std::shared_ptr<const Atom>;

// These keep a damaged model from making expressions that take forever, or the whole stack, to evaluate.
constexpr int64_t kMaxLength = 20000;
constexpr int kMaxDepth = 500;
constexpr size_t kMaxDegree = 256;

uint64_t mix(uint64_t hash, uint64_t part) {
  hash = (hash ^ part) * 0x9E3779B97F4A7C15;
  return (hash ^ hash >> 32) + 0x632BE59BD9B4E019;
}

bool is_infinite(int64_t bound) { return bound == Interval::kLowest || bound == Interval::kHighest; }

int64_t bound_sum(int64_t a, int64_t b, int64_t infinity) {
  int64_t sum = 0;
  return is_infinite(a) || is_infinite(b) || __builtin_add_overflow(a, b, &sum) ? infinity : sum;
}

int64_t bound_product(int64_t a, int64_t b) {
  int64_t product = 0;
  if (a == 0 || b == 0) return 0;
  if (!is_infinite(a) && !is_infinite(b) && !__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) != (b < 0) ? Interval::kLowest : Interval::kHighest;
}

template <class T>
int order_of(const T& a, const T& b) {
  return a < b ? -1 : b < a ? 1 : 0;
}

int compare(const Dim& a, const Dim& b);

int compare(const Atom& a, const Atom& b) {
  if (&a == &b) return 0;
  if (a.form != b.form) return order_of(a.form, b.form);
  if (a.form == Atom::Form::kSymbol) return order_of(a.symbol, b.symbol);
  if (a.summary.hash != b.summary.hash) return order_of(a.summary.hash, b.summary.hash);
  const int first = compare(a.a, b.a);
  return first != 0 ? first : compare(a.b, b.b);
}

// Of the factors alone. Higher degrees come first.
int compare(const Monomial& a, const Monomial& b) {
  if (a.factors.size() != b.factors.size()) return order_of(b.factors.size(), a.factors.size());
  for (size_t i = 0; i < a.factors.size(); ++i) {
    if (const int order = compare(*a.factors[i], *b.factors[i])) return order;
  }
  return 0;
}

int compare(const Dim& a, const Dim& b) {
  if (a.constant() != b.constant()) return order_of(a.constant(), b.constant());
  if (a.rest() == b.rest()) return 0;
  if (a.is_constant() || b.is_constant()) return a.is_constant() ? -1 : 1;
  const std::vector<Monomial>& left = a.rest()->terms;
  const std::vector<Monomial>& right = b.rest()->terms;
  if (left.size() != right.size()) return order_of(left.size(), right.size());
  for (size_t i = 0; i < left.size(); ++i) {
    if (left[i].coefficient != right[i].coefficient) return order_of(left[i].coefficient, right[i].coefficient);
    if (const int order = compare(left[i], right[i])) return order;
  }
  return 0;
}

bool before(const AtomPtr& a, const AtomPtr& b) { return compare(*a, *b) < 0; }

int64_t length_of(const Dim& dim) { return dim.is_constant() ? 1 : dim.rest()->summary.length; }
int depth_of(const Dim& dim) { return dim.is_constant() ? 0 : dim.rest()->summary.depth; }

[[noreturn]] void fail_too_long() { fail(Code::kUnsupported, "a size is too long an expression of the inputs' sizes"); }

Summary summarise(const std::vector<Monomial>& terms) {
  Summary summary{{0, 0}};
  for (const Monomial& term : terms) {
    if (term.factors.size() > kMaxDegree) fail_too_long();
    Interval bounds{term.coefficient, term.coefficient};
    summary.hash = mix(summary.hash, term.coefficient);
    for (const AtomPtr& atom : term.factors) {
      bounds = bounds * atom->summary.bounds;
      summary.hash = mix(summary.hash, atom->summary.hash);
      summary.last_symbol = std::max(summary.last_symbol, atom->summary.last_symbol);
      summary.length += atom->summary.length;
      summary.depth = std::max(summary.depth, atom->summary.depth);
    }
    summary.bounds = summary.bounds + bounds;
  }
  if (summary.length > kMaxLength || summary.depth > kMaxDepth) fail_too_long();
  return summary;
}

Dim dim_of(Atom atom) { return make_dim({{1, {std::make_shared<Atom>(std::move(atom))}}}); }

std::optional<Monomial> divide(const Monomial& a, const Monomial& b) {
  if (a.coefficient == Interval::kLowest || a.coefficient % b.coefficient != 0) return std::nullopt;
  Monomial quotient{a.coefficient / b.coefficient, {}};
  std::set_difference(a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(),
                      std::back_inserter(quotient.factors), before);
  if (quotient.factors.size() + b.factors.size() != a.factors.size()) return std::nullopt;
  return quotient;
}

}  // namespace

Interval operator+(Interval a, Interval b) {
  return {bound_sum(a.lower, b.lower, Interval::kLowest), bound_sum(a.upper, b.upper, Interval::kHighest)};
}

Interval operator*(Interval a, Interval b) {
  const auto [lower, upper] = std::minmax({bound_product(a.lower, b.lower), bound_product(a.lower, b.upper),
                                           bound_product(a.upper, b.lower), bound_product(a.upper, b.upper)});
  return {lower, upper};
}

Dim Dim::symbol(int number, bool may_be_negative) {
  const Interval bounds{may_be_negative ? Interval::kLowest : 0, Interval::kHighest};
  return dim_of({Atom::Form::kSymbol, number, 0, 0, {bounds, mix(1, number), number, 1}});
}

Dim make_atom(Atom::Form form, const Dim& a, const Dim& b, Interval bounds) {
  const Summary summary{bounds, mix(mix(mix(2, static_cast<uint64_t>(form)), a.hash()), b.hash()),
                        std::max(a.last_symbol(), b.last_symbol()), length_of(a) + length_of(b),
                        1 + std::max(depth_of(a), depth_of(b))};
  return dim_of({form, -1, a, b, summary});
}

Dim make_dim(std::vector<Monomial> terms) {
  std::sort(terms.begin(), terms.end(), [](const Monomial& a, const Monomial& b) { return compare(a, b) < 0; });
  int64_t constant = 0;
  std::vector<Monomial> joined;
  for (Monomial& term : terms) {
    if (term.factors.empty()) {
      constant = checked_add(constant, term.coefficient);
    } else if (!joined.empty() && compare(joined.back(), term) == 0) {
      joined.back().coefficient = checked_add(joined.back().coefficient, term.coefficient);
    } else {
      joined.push_back(std::move(term));
    }
  }
  std::erase_if(joined, [](const Monomial& term) { return term.coefficient == 0; });
  if (joined.empty()) return constant;
  const Summary summary = summarise(joined);
  return {constant, std::make_shared<Polynomial>(Polynomial{std::move(joined), summary})};
}

std::vector<Monomial> terms_of(const Dim& dim) {
  std::vector<Monomial> terms;
  if (!dim.is_constant()) terms = dim.rest()->terms;
  if (dim.constant() != 0) terms.push_back({dim.constant(), {}});
  return terms;
}

const Atom* lone_atom(const Dim& dim) {
  if (dim.is_constant() || dim.rest()->terms.size() != 1) return nullptr;
  const Monomial& term = dim.rest()->terms[0];
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors[0].get() : nullptr;
}

uint64_t Dim::hash() const { return mix(is_constant() ? 0 : rest_->summary.hash, constant_); }

bool operator==(const Dim& a, const Dim& b) { return compare(a, b) == 0; }

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_constant() || b.is_constant()) return {checked_add(a.constant_, b.constant_), a.rest_ ? a.rest_ : b.rest_};
  std::vector<Monomial> terms = terms_of(a);
  for (Monomial& term : terms_of(b)) terms.push_back(std::move(term));
  return make_dim(std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return checked_mul(a.constant(), b.constant());
  if (a == 1 || b == 0) return b;
  if (b == 1 || a == 0) return a;
  const std::vector<Monomial> left = terms_of(a);
  const std::vector<Monomial> right = terms_of(b);
  if (std::ssize(left) * std::ssize(right) > kMaxLength) fail_too_long();
  std::vector<Monomial> terms;
  for (const Monomial& x : left) {
    for (const Monomial& y : right) {
      Monomial& term = terms.emplace_back(Monomial{checked_mul(x.coefficient, y.coefficient), {}});
      std::merge(x.factors.begin(), x.factors.end(), y.factors.begin(), y.factors.end(),
                 std::back_inserter(term.factors), before);
    }
  }
  return make_dim(std::move(terms));
}

std::optional<Dim> exact_div(const Dim& a, const Dim& b) {
  if (b == 0) return std::nullopt;
  if (b == 1) return a;
  const Monomial leading = terms_of(b)[0];
  Dim quotient = 0;
  for (Dim left = a; left != 0;) {
    const std::optional<Monomial> term = divide(terms_of(left)[0], leading);
    if (!term) return std::nullopt;
    const Dim part = make_dim({*term});
    quotient = quotient + part;
    left = left - part * b;
  }
  return quotient;
}

}  // namespace omnifer
