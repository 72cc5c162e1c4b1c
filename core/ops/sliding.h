// The geometry of convolutions and pools, from their attributes.
#pragma once

#include "ops/op.h"

namespace omnifer::ops {

// The sizes after the batch and the channels, of which there must be at least one.
Shape spatial_sizes(const Value& x);
// A filter's spatial sizes, checked against the input's rank and the attribute `kernel_shape`.
Shape filter_taps(const Op& op, const Value& x, const Value& filter);
// The attribute `kernel_shape`, which must be there.
Ints kernel_shape(const Op& op, const Value& x);

// From `strides`, `dilations`, `pads`, `auto_pad` and `ceil_mode`.
Sliding sliding_of(Op& op, const Shape& input, const Shape& taps);

// The same for a convolution, whose filter must fit.
Sliding conv_sliding(Op& op, const Value& x, const Value& filter);
// Conv as the node's attributes describe it, without a bias.
Value convolve(Op& op, const Value& x, const Value& filter);
// Adds input number `index`, if it is there, along y's channels.
Value add_bias(Op& op, const Value& y, int index);

}  // namespace omnifer::ops
