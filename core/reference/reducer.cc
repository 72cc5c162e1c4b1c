// Reductions on scalars, which Reduce, Scan, Pool and the row functions share.
#include <cmath>

#include "reference/functions.h"

namespace omnifer::reference {
namespace {

Scalar identity_of(Reduction reduction, DType type) {
  const bool is_min = reduction == Reduction::kMin;
  const bool is_max = reduction == Reduction::kMax;
  const bool is_product = reduction == Reduction::kProduct;
  if (is_float(type)) return {.real = is_min ? HUGE_VAL : is_max ? -HUGE_VAL : is_product ? 1 : 0};
  const int bits = type == DType::kBool ? 1 : bits_of(type) - (is_signed(type) ? 1 : 0);
  const auto highest = static_cast<int64_t>(bits > 0 ? ~uint64_t{0} >> (64 - bits) : 0);
  return {.integer = is_min ? highest : is_max && is_signed(type) ? ~highest : is_product ? 1 : 0};
}

}  // namespace

bool is_below(DType type, Scalar a, Scalar b) {
  if (is_float(type)) return std::isnan(b.real) ? !std::isnan(a.real) : a.real < b.real;
  return type == DType::kUint64 ? static_cast<uint64_t>(a.integer) < static_cast<uint64_t>(b.integer)
                                : a.integer < b.integer;
}

Reducer::Reducer(Reduction reduction, DType type)
    : reduction_(reduction), type_(type), real_(is_float(type)), value_(identity_of(reduction, type)) {}

void Reducer::add(ConstSpan scalars) {
  const bool is_sum = reduction_ == Reduction::kSum || reduction_ == Reduction::kMean;
  for (const Scalar scalar : scalars) {
    if (!is_sum && reduction_ != Reduction::kProduct) {
      add_extreme(scalar);
    } else if (real_) {
      value_.real = is_sum ? value_.real + scalar.real : value_.real * scalar.real;
    } else {
      const auto a = static_cast<uint64_t>(value_.integer);
      const auto b = static_cast<uint64_t>(scalar.integer);
      value_.integer = static_cast<int64_t>(is_sum ? a + b : a * b);
    }
    ++count_;
    count_work(4);
  }
}

void Reducer::add_extreme(Scalar scalar) {
  if (real_ && std::isnan(value_.real)) return;
  const bool is_min = reduction_ == Reduction::kMin || reduction_ == Reduction::kArgMin;
  const bool better = is_min ? is_below(type_, scalar, value_) : is_below(type_, value_, scalar);
  if (count_ == 0 || better || (real_ && std::isnan(scalar.real))) {
    value_ = scalar;
    position_ = count_;
  }
}

Scalar Reducer::result() const {
  if (reduction_ == Reduction::kArgMin || reduction_ == Reduction::kArgMax) return {.integer = position_};
  if (reduction_ != Reduction::kMean) return value_;
  if (real_) return {.real = count_ == 0 ? NAN : value_.real / static_cast<double>(count_)};
  if (count_ == 0) return {.integer = 0};
  if (is_signed(type_)) return {.integer = value_.integer / count_};
  return {.integer = static_cast<int64_t>(static_cast<uint64_t>(value_.integer) / count_)};
}

void softmax(Span row) {
  Reducer largest(Reduction::kMax, DType::kFloat64);
  largest.add(row);
  const double shift = largest.result().real;
  double sum = 0;
  double excess = 0;  // Kahan's correction, since equal weights all round the same way
  for (Scalar& scalar : row) {
    scalar.real = std::exp(scalar.real - shift);
    const double term = scalar.real - excess;
    const double before = sum;
    sum += term;
    excess = sum - before - term;
    count_work(16);
  }
  for (Scalar& scalar : row) scalar.real /= sum;
}

}  // namespace omnifer::reference
