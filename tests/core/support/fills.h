// What a test's tensors are filled with.
#pragma once

#include <functional>
#include <random>
#include <vector>

#include "base/tensor.h"

namespace omnifer::test {

using Random = std::mt19937_64;
// Writes every element of a dense host tensor.
using Fill = std::function<void(const Tensor&, Random&)>;

// Floats in [-1, 1], and any value of the other types.
Fill ordinary();
Fill uniform(double low, double high);
// Whole numbers, with both bounds among them.
Fill whole_numbers(int64_t low, int64_t high);
// Valid indices into an axis of that size, negative ones too.
Fill indices_into(int64_t size);
// As indices_into, but no two of any `size` in a row address the same element.
Fill distinct_indices_into(int64_t size);
// Each value `repeat` times, over and over.
Fill cycle(std::vector<double> values, int64_t repeat = 1);
// `base`, with about that share of the elements replaced by one of `values`.
Fill sprinkled(Fill base, double share, std::vector<double> values);

// The type's hard cases in the manner of `cycle`: zeros, limits, ties, infinities, NaN, shift counts. There are kEdges,
// so edges() and edges(kEdges) meet in every pair.
constexpr int64_t kEdges = 32;
Fill edges(int64_t repeat = 1);

}  // namespace omnifer::test
