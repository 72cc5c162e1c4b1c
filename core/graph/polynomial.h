// The representation behind Dim.
#pragma once

#include <limits>
#include <memory>
#include <vector>

#include "graph/dim.h"

namespace omnifer {

// Its ends stand for the infinities.
struct Interval {
  static constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
  static constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

  int64_t lower = kLowest;
  int64_t upper = kHighest;
};

Interval operator+(Interval a, Interval b);
Interval operator*(Interval a, Interval b);

// What is worked out once for each part of an expression.
struct Summary {
  Interval bounds;
  uint64_t hash = 0;
  int last_symbol = -1;
  int64_t length = 1;  // written out in full
  int depth = 0;       // of atoms inside atoms
};

// What a polynomial treats as a variable.
struct Atom {
  enum class Form : uint8_t { kSymbol, kFloorDiv, kMin, kIsZero, kIsNotNegative };

  Form form = Form::kSymbol;
  int symbol = -1;
  Dim a;
  Dim b;
  Summary summary;
};

struct Monomial {
  int64_t coefficient = 0;
  std::vector<std::shared_ptr<const Atom>> factors;  // sorted
};

// In graded lexicographic order, highest first, without the constant term.
struct Polynomial {
  std::vector<Monomial> terms;
  Summary summary;
};

Dim make_atom(Atom::Form form, const Dim& a, const Dim& b, Interval bounds);
// Sorts the terms and joins like ones. A term without factors is a constant.
Dim make_dim(std::vector<Monomial> terms);
// With the constant term last, if it is not zero.
std::vector<Monomial> terms_of(const Dim& dim);
// The atom that `dim` is, leaving aside its constant term, or null.
const Atom* lone_atom(const Dim& dim);

int64_t floor_quotient(int64_t a, int64_t b);

}  // namespace omnifer
