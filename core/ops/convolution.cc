// Convolutions: plain, transposed and causal.
#include "ops/arguments.h"
#include "ops/arrays.h"
#include "ops/registry.h"
#include "ops/sliding.h"

namespace omnifer::ops {
namespace {

// How many times larger strides and dilations may make a transposed convolution's filter.
constexpr int64_t kLargestFilterGrowth = 4096;

Value conv_op(Op& op) { return add_bias(op, convolve(op, float_input(op, 0), op.input(1)), 2); }

// The part of a transposed convolution's full result that is wanted.
struct Crop {
  Shape start;
  Shape size;
};

Crop transposed_crop(Op& op, const Shape& input, const Shape& taps, const Window& window) {
  const int rank = static_cast<int>(input.size());
  const std::string_view mode = get_choice(op, "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  const Ints pads = mode == "NOTSET" ? get_counts(op, "pads", 2 * rank, 0) : Ints(2 * input.size());
  const Ints extra = get_counts(op, "output_padding", rank, 0);
  Ints wanted = op.get_ints("output_shape");
  if (std::ssize(wanted) == rank + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty() && std::ssize(wanted) != rank) invalid("attribute \"output_shape\" must have ", rank, " values");
  Crop crop;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t stride = window.strides[axis];
    const Dim all = (input[axis] - 1) * stride + (taps[axis] - 1) * window.dilations[axis] + 1 + extra[axis];
    Dim start = pads[axis];
    Dim size = all - pads[axis] - pads[rank + axis];
    if (!wanted.empty() || mode.starts_with("SAME")) {
      size = wanted.empty() ? input[axis] * stride : wanted[axis];
      const Dim total = max_of(all - size, 0);
      start = floor_div(mode == "SAME_UPPER" ? total : total + 1, 2);
    }
    op.graph().require(is_less(0, size), "the output would have size ", size, " along axis ", axis + 2);
    crop.start.push_back(start);
    crop.size.push_back(size);
  }
  return crop;
}

// Replaces a filter's axis by [taps, stride]: for each phase of the stride, the taps that reach it, last first.
Value by_phase(Value filter, int axis, int64_t stride, int64_t dilation) {
  if (dilation > 1) {
    const Dim extent = (filter.dim(axis) - 1) * dilation + 1;
    filter = merge_axes(pad(unsqueeze(filter, axis + 1), axis + 1, 0, dilation - 1, 0), axis, axis + 2);
    filter = slice(filter, axis, 0, extent);
  }
  const Dim taps = ceil_div(filter.dim(axis), Dim(stride));
  return flip(split_axis(pad(filter, axis, 0, taps * stride - filter.dim(axis), 0), axis, {taps, stride}), axis);
}

// Output q * stride + r is an ordinary convolution, at q, with the taps of phase r. So all phases are computed as
// channels of one convolution, and then interleaved.
Value conv_transpose(Op& op) {
  const Value x = float_input(op, 0);
  const Shape input = spatial_sizes(x);
  const int rank = static_cast<int>(input.size());
  const Shape taps = filter_taps(op, x, op.input(1));
  const Window window = {get_counts(op, "strides", rank), get_counts(op, "dilations", rank)};
  const Crop crop = transposed_crop(op, input, taps, window);
  const int64_t groups = get_count(op, "group", 1);

  // [group, in, out, taps, phase, taps, phase, ...]
  Value filter = split_groups(op.input(1), 0, groups, "the filter's input channels");
  Sliding sliding{.window = {Ints(rank, 1), Ints(rank, 1)}};
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t stride = window.strides[axis];
    if (stride == 1) sliding.window.dilations[axis] = window.dilations[axis];
    filter = by_phase(filter, 3 + 2 * axis, stride, stride == 1 ? 1 : window.dilations[axis]);
    const Dim reach = (filter.dim(3 + 2 * axis) - 1) * sliding.window.dilations[axis];
    const Dim first = floor_div(crop.start[axis], stride);
    const Dim end = ceil_div(crop.start[axis] + crop.size[axis], Dim(stride));
    sliding.before.push_back(reach - first);
    sliding.after.push_back(end - input[axis]);
    sliding.output.push_back(end - first);
  }
  op.graph().require(
      is_at_most(product(sub_shape(filter.shape, 3, filter.rank())), product(taps) * kLargestFilterGrowth), "strides ",
      window.strides, " and dilations ", window.dilations, " are too large for the filter");

  // The convolution's channels are [group, phases..., out].
  Ints order = {0};
  for (int axis = 0; axis < rank; ++axis) order.push_back(4 + 2 * axis);
  order.insert(order.end(), {2, 1});
  for (int axis = 0; axis < rank; ++axis) order.push_back(3 + 2 * axis);
  filter = transpose(filter, order);
  const Shape channels = sub_shape(filter.shape, 0, rank + 2);
  const Dim outputs = groups * channels.back();
  Value y = conv(x, merge_axes(filter, 0, rank + 2), sliding, groups);
  if (op.has_input(2)) {
    const Value bias = split_groups(expect_shape(op.input(2), {outputs}, "the bias"), 0, groups, "the bias");
    y = y + extend_rank(flatten(broadcast_to(insert_axes(bias, 1, rank), channels)), rank + 1);
  }

  // [batch, q, phase, q, phase, ..., group, out], which stays channels-last.
  order = {0};
  Shape shape = {x.dim(0)};
  for (int axis = 0; axis < rank; ++axis) {
    order.insert(order.end(), {rank + 3 + axis, 2 + axis});
    shape.push_back(sliding.output[axis] * window.strides[axis]);
  }
  order.insert(order.end(), {1, rank + 2});
  y = reshape(transpose(split_axis(y, 1, channels), order), shape + Shape{outputs});
  for (int axis = 0; axis < rank; ++axis) {
    y = slice(y, 1 + axis, floor_mod(crop.start[axis], window.strides[axis]), crop.size[axis]);
  }
  return move_axis(y, -1, 1);
}

Values causal_conv_with_state(Op& op) {
  const Value x = expect_rank(float_input(op, 0), 3, "the input");
  const Value filter = op.input(1);
  const Dim memory = filter_taps(op, x, filter)[0] - 1;
  expect_shape(filter, {x.dim(1), 1, memory + 1}, "the weight");
  const Shape state = {x.dim(0), x.dim(1), memory};
  const Value past =
      op.has_input(3) ? expect_shape(op.input(3), state, "past_state") : full(op.graph(), x.dtype(), state, 0);
  const Value padded = concat({past, x}, 2);
  const Sliding sliding = {{{1}, {1}}, {0}, {0}, {x.dim(2)}};
  Value y = add_bias(op, conv(padded, filter, sliding, op.graph().pin(x.dim(1))), 2);
  if (get_choice(op, "activation", {"none", "silu", "swish"}) != "none") {
    y = cast(widen(y) * sigmoid(widen(y)), x.dtype());
  }
  return {y, slice(padded, 2, x.dim(2), memory)};
}

// Adds each block's elements back to where Im2Col took them from.
Value col_to_image(Op& op) {
  Graph& graph = op.graph();
  const Value x = expect_rank(number_input(op, 0), 3, "the input");
  const Shape image = shape_input(op, 1);
  const Shape block = shape_input(op, 2);
  const int rank = static_cast<int>(image.size());
  if (rank == 0 || rank > kMaxRank - 2 || block.size() != image.size()) {
    invalid("image_shape and block_shape must have one length, from 1 to ", kMaxRank - 2);
  }
  graph.require(is_less(0, product(block)), "block_shape ", block, " is empty");
  const Sliding sliding = sliding_of(op, image, block);
  const Dim channels = floor_div(x.dim(1), product(block));
  const Value blocks = split_axis(split_axis(x, 2, sliding.output), 1, Shape{channels} + block);
  Shape padded = {x.dim(0), channels};
  Values places;
  for (int axis = 0; axis < rank; ++axis) {
    padded.push_back(sliding.before[axis] + image[axis] + sliding.after[axis]);
    places.push_back(extend_rank(iota(graph, block[axis], 0, sliding.window.dilations[axis]), 2 * rank - axis) +
                     extend_rank(iota(graph, sliding.output[axis], 0, sliding.window.strides[axis]), rank - axis));
  }
  Ints update_axes = {0, 1};
  update_axes.resize(blocks.rank(), -1);
  Value y =
      scatter(Combine::kAdd, full(graph, x.dtype(), padded, 0), blocks, places, axes_between(2, 2 + rank), update_axes);
  for (int axis = 0; axis < rank; ++axis) y = slice(y, 2 + axis, sliding.before[axis], image[axis]);
  return y;
}

}  // namespace

Table convolution_operators() {
  return {
      {"CausalConvWithState", causal_conv_with_state},
      {"Col2Im", col_to_image},
      {"Conv", conv_op},
      {"ConvTranspose", conv_transpose},
  };
}

}  // namespace omnifer::ops
