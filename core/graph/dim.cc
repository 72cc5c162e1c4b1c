// Quotients, minima and comparisons of sizes; their evaluation; and shapes.
#include "graph/dim.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "graph/polynomial.h"

namespace omnifer {
namespace {

using enum Atom::Form;

Interval bounds_of(const Dim& dim) {
  const Interval constant{dim.constant(), dim.constant()};
  if (dim.is_constant()) return constant;
  return dim.constant() == 0 ? dim.rest()->summary.bounds : dim.rest()->summary.bounds + constant;
}

int64_t value_of(const Atom& atom, Symbols symbols) {
  if (atom.form == kSymbol) return symbols[atom.symbol];
  const int64_t a = atom.a.evaluate(symbols);
  if (atom.form == kFloorDiv) return floor_quotient(a, atom.b.evaluate(symbols));
  if (atom.form == kMin) return std::min(a, atom.b.evaluate(symbols));
  return (atom.form == kIsZero ? a == 0 : a >= 0) ? 1 : 0;
}

double typical_of(const Atom& atom) {
  if (atom.form == kSymbol) return 4096;
  if (atom.form == kFloorDiv) return std::floor(atom.a.typical() / std::max(atom.b.typical(), 1.0));
  return atom.form == kMin ? std::min(atom.a.typical(), atom.b.typical()) : 1;
}

std::string text_of(const Atom& atom) {
  switch (atom.form) {
    case kSymbol: return cat('s', atom.symbol);
    case kFloorDiv: return cat("div(", atom.a, ", ", atom.b, ')');
    case kMin: return cat("min(", atom.a, ", ", atom.b, ')');
    default: return cat('(', atom.a, atom.form == kIsZero ? " == 0)" : " >= 0)");
  }
}

// Takes the whole multiples of the divisor out of the quotient, so that equal sizes are more often written alike.
Dim divide_by_number(const Dim& a, int64_t divisor) {
  std::vector<Monomial> multiples = {{floor_quotient(a.constant(), divisor), {}}};
  for (const Monomial& term : a.rest()->terms) {
    if (term.coefficient % divisor == 0) multiples.push_back({term.coefficient / divisor, term.factors});
  }
  Dim outside = make_dim(std::move(multiples));
  const Dim inside = a - outside * divisor;
  if (inside.lower() >= 0 && inside.upper() < divisor) return outside;
  const Atom* inner = lone_atom(inside);
  if (inner != nullptr && inner->form == kFloorDiv && inner->b.is_constant() && inner->b.constant() > 0 &&
      inner->b.constant() <= INT32_MAX / divisor) {
    return outside + floor_div(inner->a + inner->b * inside.constant(), inner->b * divisor);
  }
  Interval bounds = bounds_of(inside);
  if (bounds.lower != Interval::kLowest) bounds.lower = floor_quotient(bounds.lower, divisor);
  if (bounds.upper != Interval::kHighest) bounds.upper = floor_quotient(bounds.upper, divisor);
  return outside + make_atom(kFloorDiv, inside, divisor, bounds);
}

// Whether a <= b for certain.
bool always_at_most(const Dim& a, const Dim& b) {
  if (a.upper() <= b.lower()) return true;
  if (a.is_constant() || b.is_constant()) return false;
  if ((b - a).lower() >= 0) return true;
  const Atom* atom = lone_atom(a);
  return atom != nullptr && atom->form == kMin &&
         (always_at_most(atom->a + a.constant(), b) || always_at_most(atom->b + a.constant(), b));
}

}  // namespace

int64_t floor_quotient(int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return checked_mul(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

int Dim::as_symbol() const {
  const Atom* atom = lone_atom(*this);
  return atom != nullptr && constant_ == 0 ? atom->symbol : -1;
}

int Dim::last_symbol() const { return is_constant() ? -1 : rest_->summary.last_symbol; }
int64_t Dim::lower() const { return bounds_of(*this).lower; }
int64_t Dim::upper() const { return bounds_of(*this).upper; }

int64_t Dim::evaluate(Symbols symbols) const {
  int64_t sum = constant_;
  if (is_constant()) return sum;
  for (const Monomial& term : rest_->terms) {
    int64_t product = term.coefficient;
    for (const auto& atom : term.factors) product = checked_mul(product, value_of(*atom, symbols));
    sum = checked_add(sum, product);
  }
  return sum;
}

double Dim::typical() const {
  auto sum = static_cast<double>(constant_);
  if (is_constant()) return sum;
  for (const Monomial& term : rest_->terms) {
    auto product = static_cast<double>(term.coefficient);
    for (const auto& atom : term.factors) product *= typical_of(*atom);
    sum += product;
  }
  return sum;
}

Dim operator-(const Dim& a) { return a * -1; }

Dim operator-(const Dim& a, const Dim& b) {
  int64_t difference = 0;
  if (!a.is_constant() || !b.is_constant()) return a + -b;
  if (__builtin_sub_overflow(a.constant(), b.constant(), &difference)) fail_overflow();
  return difference;
}

Dim floor_div(const Dim& a, const Dim& b) {
  if (b == 0) return 0;
  if (a.is_constant() && b.is_constant()) return floor_quotient(a.constant(), b.constant());
  if (b.is_constant()) return b.constant() > 0 ? divide_by_number(a, b.constant()) : floor_div(-a, -b);
  if (const std::optional<Dim> quotient = exact_div(a, b)) return *quotient;
  return make_atom(kFloorDiv, a, b, a.lower() >= 0 && b.lower() >= 0 ? Interval{0, a.upper()} : Interval{});
}

Dim ceil_div(const Dim& a, const Dim& b) {
  return !a.is_constant() && b.is_constant() && b.constant() > 0 ? floor_div(a + (b - 1), b) : -floor_div(-a, b);
}

Dim floor_mod(const Dim& a, const Dim& b) { return a - floor_div(a, b) * b; }

Dim min_of(const Dim& a, const Dim& b) {
  if (always_at_most(a, b)) return a;
  if (always_at_most(b, a)) return b;
  const Interval bounds{std::min(a.lower(), b.lower()), std::min(a.upper(), b.upper())};
  return a.hash() < b.hash() ? make_atom(kMin, a, b, bounds) : make_atom(kMin, b, a, bounds);
}

Dim max_of(const Dim& a, const Dim& b) {
  if (always_at_most(a, b)) return b;
  return always_at_most(b, a) ? a : -min_of(-a, -b);
}

Dim is_equal(const Dim& a, const Dim& b) {
  if (a == b) return 1;
  if (a.upper() < b.lower() || b.upper() < a.lower()) return 0;
  const Dim difference = a - b;
  if (difference.lower() > 0 || difference.upper() < 0) return 0;
  return make_atom(kIsZero, terms_of(difference)[0].coefficient > 0 ? difference : -difference, 0, {0, 1});
}

Dim is_at_most(const Dim& a, const Dim& b) {
  if (always_at_most(a, b)) return 1;
  if (a.lower() > b.upper()) return 0;
  const Dim room = b - a;
  return room.upper() < 0 ? 0 : make_atom(kIsNotNegative, room, 0, {0, 1});
}

Dim is_less(const Dim& a, const Dim& b) { return 1 - is_at_most(b, a); }

Dim either(const Dim& a, const Dim& b) { return a == 0 ? b : b == 0 ? a : is_at_most(1, a + b); }

void append(std::string& text, const Dim& dim) {
  std::vector<std::string> terms;
  for (const Monomial& term : terms_of(dim)) {
    std::vector<std::string> factors;
    if (term.coefficient != 1 || term.factors.empty()) factors.push_back(cat(term.coefficient));
    for (const auto& atom : term.factors) factors.push_back(text_of(*atom));
    terms.push_back(join(factors, "*"));
  }
  text += terms.empty() ? "0" : join(terms, " + ");
}

Shape shape_of(const Ints& sizes) { return {sizes.begin(), sizes.end()}; }

std::optional<Ints> fixed_sizes(const Shape& shape) {
  if (!std::all_of(shape.begin(), shape.end(), [](const Dim& dim) { return dim.is_constant(); })) return std::nullopt;
  return evaluate(shape, {});
}

Ints evaluate(const Shape& shape, Symbols symbols) {
  Ints sizes(shape.size());
  for (size_t i = 0; i < shape.size(); ++i) sizes[i] = shape[i].evaluate(symbols);
  return sizes;
}

Dim product(const Shape& shape) {
  Dim count = 1;
  for (const Dim& dim : shape) count = count * dim;
  return count;
}

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Shape sub_shape(const Shape& shape, int begin, int end) {
  const int rank = static_cast<int>(shape.size());
  const int from = begin < 0 ? begin + rank : begin;
  const int to = end < 0 ? end + rank : end;
  if (from < 0 || from > to || to > rank) fail(Code::kInvalidArgument, "the shape ", shape, " has too few axes");
  return {shape.begin() + from, shape.begin() + to};
}

Shape operator+(Shape a, const Shape& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

}  // namespace omnifer
