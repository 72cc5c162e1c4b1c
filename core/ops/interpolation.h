// Reading tensors between their elements, as weighted sums of neighbours.
#pragma once

#include <vector>

#include "graph/build.h"

namespace omnifer::ops {

// For one axis: which elements make each point, and with what weight. Both are [taps, points...].
struct Taps {
  Value index;
  Value weight;
};

// The weight of an element at `distance` from a point.
Value linear_weight(const Value& distance);
Value cubic_weight(const Value& distance, double a);

// The `count` whole numbers around each coordinate, as [count, points...] in the coordinates' type. `count` is even.
Value neighbours(const Value& coordinate, const Dim& count);
// Taps that read what lies outside [0, size) as zero.
Taps zero_outside(const Taps& taps, const Dim& size);

// The sum of x * weight along x's first axis.
Value weighted_sum(const Value& x, const Value& weight);

// `data` is [points..., channels, one axis for each of `axes`], where the points broadcast. These give the elements
// under the taps as [taps..., points..., channels], and their weighted sums as [points..., channels].
Value gather_taps(const Value& data, const std::vector<Taps>& axes);
Value interpolate(const Value& data, const std::vector<Taps>& axes);
// One of the tensors of `axes[axis]`, lined up with what `gather_taps` gives.
Value align_taps(const Value& x, int axis, int axis_count);

}  // namespace omnifer::ops
