// What a test's tensors are filled with.
#include "support/fills.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/narrow_float.h"

namespace omnifer::test {
namespace {

// The standard's distributions differ between libraries.
double fraction(Random& random) { return static_cast<double>(random() >> 11) * 0x1p-53; }

// Wraps to the type's own bits, which set_int leaves to its caller for the types under a byte.
void set_wrapped(const Tensor& tensor, int64_t index, uint64_t bits) {
  const int spare = tensor.dtype == DType::kBool ? 63 : 64 - bits_of(tensor.dtype);
  bits <<= spare;
  tensor.set_int(index,
                 is_signed(tensor.dtype) ? static_cast<int64_t>(bits) >> spare : static_cast<int64_t>(bits >> spare));
}

std::array<double, kEdges> float_edges(DType dtype) {
  const double largest = largest_float(dtype);
  return {0,    -0.0,  1,   -1,   0.5,   -0.5,    1.5,      2.5,      -2.5,      2,     -3,
          1e-3, -1e-6, 0.3, 10,   -20,   88,      -104,     127.5,    -128.5,    255.5, 65520,
          1e5,  -4e9,  3e9, 1e19, -1e19, largest, -largest, HUGE_VAL, -HUGE_VAL, NAN};
}

std::array<int64_t, kEdges> integer_edges(DType dtype) {
  const int bits = bits_of(dtype);
  const auto top = static_cast<int64_t>(uint64_t{1} << (bits - 1));
  return {0,         1,         -1,         2,
          -2,        3,         -3,         5,
          -7,        10,        bits - 1,   bits,
          bits + 1,  63,        64,         127,
          128,       -128,      255,        256,
          32767,     65535,     65536,      (1 << 24) + 1,
          INT32_MAX, INT32_MIN, UINT32_MAX, (int64_t{1} << 53) + 1,
          top,       ~top,      top | 1,    top / 2};
}

}  // namespace

Fill ordinary() {
  return [](const Tensor& tensor, Random& random) {
    if (is_float(tensor.dtype)) return uniform(-1, 1)(tensor, random);
    for (int64_t i = 0, count = tensor.count(); i < count; ++i) set_wrapped(tensor, i, random());
  };
}

Fill uniform(double low, double high) {
  return [=](const Tensor& tensor, Random& random) {
    for (int64_t i = 0, count = tensor.count(); i < count; ++i)
      tensor.set_double(i, low + (high - low) * fraction(random));
  };
}

Fill whole_numbers(int64_t low, int64_t high) {
  return [=](const Tensor& tensor, Random& random) {
    for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
      tensor.set_int(i, low + static_cast<int64_t>(random() % (high - low + 1)));
    }
  };
}

Fill indices_into(int64_t size) { return whole_numbers(-size, size - 1); }

Fill distinct_indices_into(int64_t size) {
  return [=](const Tensor& tensor, Random& random) {
    Ints order(size);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random);
    for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
      tensor.set_int(i, order[i % size] - (random() % 2 == 0 ? size : 0));
    }
  };
}

Fill cycle(std::vector<double> values, int64_t repeat) {
  return [values = std::move(values), repeat](const Tensor& tensor, Random&) {
    for (int64_t i = 0, count = tensor.count(); i < count; ++i)
      tensor.set_double(i, values[i / repeat % values.size()]);
  };
}

Fill sprinkled(Fill base, double share, std::vector<double> values) {
  return [base = std::move(base), share, values = std::move(values)](const Tensor& tensor, Random& random) {
    base(tensor, random);
    for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
      if (fraction(random) < share) tensor.set_double(i, values[random() % values.size()]);
    }
  };
}

Fill edges(int64_t repeat) {
  return [=](const Tensor& tensor, Random& random) {
    if (is_float(tensor.dtype)) {
      const auto values = float_edges(tensor.dtype);
      return cycle({values.begin(), values.end()}, repeat)(tensor, random);
    }
    const auto values = integer_edges(tensor.dtype);
    for (int64_t i = 0, count = tensor.count(); i < count; ++i) set_wrapped(tensor, i, values[i / repeat % kEdges]);
  };
}

}  // namespace omnifer::test
