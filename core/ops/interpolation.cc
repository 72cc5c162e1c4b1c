// Reading tensors between their elements, as weighted sums of neighbours.
#include "ops/interpolation.h"

#include "ops/arrays.h"

namespace omnifer::ops {

Value linear_weight(const Value& distance) { return maximum(1 - abs(distance), 0); }

Value cubic_weight(const Value& distance, double a) {
  const Value d = abs(distance);
  const Value outer = (((d - 5) * d + 8) * d - 4) * a;
  return where(less_equal(d, 1), ((a + 2) * d - (a + 3)) * d * d + 1, where(less(d, 2), outer, 0));
}

Value neighbours(const Value& coordinate, const Dim& count) {
  const Value steps = cast(iota(coordinate.graph(), count, 1 - floor_div(count, 2)), coordinate.dtype());
  return extend_rank(steps, coordinate.rank() + 1) + floor(coordinate);
}

Taps zero_outside(const Taps& taps, const Dim& size) {
  const Value index = clamped(taps.index, size);
  return {index, where(equal(index, taps.index), taps.weight, 0)};
}

Value weighted_sum(const Value& x, const Value& weight) {
  // A few terms are one elementwise expression.
  const Dim& count = x.dim(0);
  if (!count.is_constant() || count.constant() > 4) return reduce(Reduction::kSum, x * weight, {0}, false);
  Value sum = pick(x, 0, 0) * pick(weight, 0, 0);
  for (int tap = 1; tap < count.constant(); ++tap) sum = sum + pick(x, 0, tap) * pick(weight, 0, tap);
  return sum;
}

Value align_taps(const Value& x, int axis, int axis_count) {
  return insert_axes(insert_axes(unsqueeze(x, -1), 1, axis_count - 1 - axis), 0, axis);
}

Value gather_taps(const Value& data, const std::vector<Taps>& axes) {
  const int count = static_cast<int>(axes.size());
  Values indices;
  for (int axis = 0; axis < count; ++axis) indices.push_back(align_taps(axes[axis].index, axis, count));
  return gather(data, indices);
}

Value interpolate(const Value& data, const std::vector<Taps>& axes) {
  Value sum = widen(gather_taps(data, axes));
  for (const Taps& taps : axes) sum = weighted_sum(sum, cast(unsqueeze(taps.weight, -1), sum.dtype()));
  return sum;
}

}  // namespace omnifer::ops
