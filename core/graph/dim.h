// Sizes as expressions over symbols: `batch`, `past + seq`, `(height + 1) / 2`.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/sizes.h"

namespace omnifer {

// The value of each symbol, by its number.
using Symbols = std::span<const int64_t>;

struct Polynomial;

// A polynomial in symbols, quotients, minima and comparisons, kept in a normal form. So `a == b` says that two sizes
// are equal for certain, and `a != b` says only that they may differ: Graph::decide settles the rest.
class Dim {
 public:
  Dim(int64_t value = 0) : constant_(value) {}  // NOLINT(google-explicit-constructor): a number is a size
  Dim(int64_t constant, std::shared_ptr<const Polynomial> rest) : constant_(constant), rest_(std::move(rest)) {}
  static Dim symbol(int number, bool may_be_negative = false);

  bool is_constant() const { return rest_ == nullptr; }
  int64_t constant() const { return constant_; }  // the whole value only if is_constant()
  const Polynomial* rest() const { return rest_.get(); }
  int as_symbol() const;    // its number if this is a lone symbol, or -1
  int last_symbol() const;  // the highest number that it uses, or -1

  // Bounds that hold for every value of the symbols.
  int64_t lower() const;
  int64_t upper() const;

  int64_t evaluate(Symbols symbols) const;
  // Its value with every symbol at one large size: for heuristics only.
  double typical() const;
  uint64_t hash() const;

  friend bool operator==(const Dim& a, const Dim& b);
  friend Dim operator+(const Dim& a, const Dim& b);

 private:
  int64_t constant_;
  std::shared_ptr<const Polynomial> rest_;
};

struct DimHash {
  size_t operator()(const Dim& dim) const { return dim.hash(); }
};

Dim operator-(const Dim& a);
Dim operator-(const Dim& a, const Dim& b);
Dim operator*(const Dim& a, const Dim& b);
Dim floor_div(const Dim& a, const Dim& b);  // 0 where b is 0
Dim ceil_div(const Dim& a, const Dim& b);
Dim floor_mod(const Dim& a, const Dim& b);
Dim min_of(const Dim& a, const Dim& b);
Dim max_of(const Dim& a, const Dim& b);
// The q with q * b == a for every value of the symbols, if there is one.
std::optional<Dim> exact_div(const Dim& a, const Dim& b);

// Conditions are sizes that are 0 or 1. "And" is their product, and "not" is 1 - c.
Dim is_equal(const Dim& a, const Dim& b);
Dim is_at_most(const Dim& a, const Dim& b);
Dim is_less(const Dim& a, const Dim& b);
Dim either(const Dim& a, const Dim& b);

// "2*s0 + 1"
void append(std::string& text, const Dim& dim);

using Shape = std::vector<Dim>;

Shape shape_of(const Ints& sizes);
std::optional<Ints> fixed_sizes(const Shape& shape);  // if all are constant
Ints evaluate(const Shape& shape, Symbols symbols);
Dim product(const Shape& shape);
Shape row_major_strides(const Shape& shape);
// The sizes [begin, end); a negative bound counts from the end.
Shape sub_shape(const Shape& shape, int begin, int end);
Shape operator+(Shape a, const Shape& b);  // one after the other

}  // namespace omnifer
