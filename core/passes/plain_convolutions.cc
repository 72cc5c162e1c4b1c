// Rewriting convolutions as the plain ones that Winograd's method serves: 3 by 3 taps side by side, or taps in a line.
#include <algorithm>

#include "graph/build.h"
#include "graph/fold.h"
#include "graph/views.h"
#include "passes/rewrite.h"

namespace omnifer::passes {
namespace {

constexpr int64_t kLeastChannels = 16;
constexpr int64_t kMostSheets = 3;
constexpr int64_t kLeastPixels = 100;  // of an image

bool has_plain_filter(const Node& node) {
  if (node.kind() != Kind::kConv || node.inputs[0].dtype() != DType::kFloat32) return false;
  const auto& conv = node.primitive->as<Conv>();
  const Value& filter = node.inputs[1];
  return filter.constant() != nullptr && is_fixed(filter) && conv.groups == 1 && is_identity(conv.expr) &&
         filter.dim(0).constant() >= kLeastChannels;
}

// Whether its last two spatial axes have 3 taps and a stride of 1.
bool is_three_by_three(const Node& node) {
  const Ints& strides = node.primitive->as<Conv>().window.strides;
  return node.inputs[1].dim(-2) == 3 && node.inputs[1].dim(-3) == 3 && strides.back() == 1 && strides.end()[-2] == 1;
}

// All three are channels-last.
Value plain_conv(const Value& images, const Value& filter, const Shape& before, const Shape& output) {
  const Sliding sliding = {{{1, 1}, {1, 1}}, before, {0, 0}, output};
  return move_axis(conv(move_axis(images, -1, 1), move_axis(filter, -1, 1), sliding, 1), 1, -1);
}

// Of a volume: the sheets under each window are laid side by side as channels.
std::optional<Value> by_sheets(const Node& node) {
  const auto& conv = node.primitive->as<Conv>();
  const Shape& output = node.outputs[0].shape;
  const Value& input = node.inputs[0];
  const Value& filter = node.inputs[1];
  const int64_t taps = filter.shape[1].constant();
  const int64_t channels = taps * filter.shape[4].constant();
  const Dim& before = conv.before[0];
  if (conv.window.dilations != Ints{1, 1, 1} || before.lower() < 0 || before.upper() >= kMostSheets ||
      taps > kMostSheets || channels < kLeastChannels || (output[2] * output[3]).upper() < kLeastPixels) {
    return std::nullopt;
  }
  const Dim stride = conv.window.strides[0];
  const Dim after = max_of((output[1] - 1) * stride + taps - before - input.shape[1], 0);
  const Value sheets = windows(pad(input, 1, before, after, 0), 1, output[1], taps, stride);
  const Value images =
      reshape(move_axis(sheets, 2, 4), {output[0] * output[1], input.shape[2], input.shape[3], channels});
  const Value weights = reshape(move_axis(filter, 1, 3), {filter.shape[0], 3, 3, channels});
  return reshape(plain_conv(images, weights, sub_shape(conv.before, 1, 3), sub_shape(output, 2, 4)), output);
}

// Of a dilated one: the pixels that are a multiple of the dilation apart make an image of their own.
std::optional<Value> by_phases(const Node& node) {
  constexpr int64_t kMostPhasesOfAnySize = 16;
  const auto& conv = node.primitive->as<Conv>();
  const Ints& apart = conv.window.dilations;
  const Shape& output = node.outputs[0].shape;
  const int64_t phases = apart[0] * apart[1];
  const Dim pixels = output[1] * output[2];
  const std::optional<Ints> before = fixed_sizes(conv.before);
  if (phases == 1 || pixels.upper() / phases < kLeastPixels ||
      (!pixels.is_constant() && phases > kMostPhasesOfAnySize) ||
      node.inputs[1].shape[3].constant() < 2 * kLeastChannels || !before || std::ranges::min(*before) < 0) {
    return std::nullopt;
  }
  Value x = node.inputs[0];
  Shape inner_before, inner_output;
  for (const int axis : {1, 0}) {
    const int64_t front = (*before)[axis] % apart[axis];
    const Dim count = ceil_div(x.shape[axis + 1] + front, Dim(apart[axis]));
    const Dim back = count * apart[axis] - front - x.shape[axis + 1];
    x = windows(pad(x, axis + 1, front, max_of(back, 0), 0), axis + 1, count, apart[axis], apart[axis]);
    inner_before = Shape{(*before)[axis] / apart[axis]} + inner_before;
    inner_output = Shape{ceil_div(output[axis + 1], Dim(apart[axis]))} + inner_output;
  }
  const Value images =
      reshape(transpose(x, {0, 2, 4, 1, 3, 5}), {output[0] * phases, x.shape[1], x.shape[3], x.shape[5]});
  const Value results = reshape(plain_conv(images, node.inputs[1], inner_before, inner_output),
                                Shape{output[0], apart[0], apart[1]} + inner_output + Shape{output[3]});
  const Value joined = reshape(transpose(results, {0, 3, 1, 4, 2, 5}),
                               {output[0], inner_output[0] * apart[0], inner_output[1] * apart[1], output[3]});
  return slice(slice(joined, 1, 0, output[1]), 2, 0, output[2]);
}

// With taps along one axis only, as a video's time: that and the later axes make one line, along which it is dilated.
std::optional<Value> as_line(const Node& node) {
  constexpr int64_t kLongestStep = 1 << 16;
  const auto& conv = node.primitive->as<Conv>();
  const Shape& output = node.outputs[0].shape;
  const Value& input = node.inputs[0];
  const Value& filter = node.inputs[1];
  const int last = input.rank() - 1;
  int along = 1;
  while (along + 1 < last && filter.dim(along) == 1) ++along;
  for (int axis = 1; axis < last; ++axis) {
    const bool is_kept = filter.dim(axis) == 1 && conv.before[axis - 1] == 0 && output[axis] == input.dim(axis);
    if (conv.window.strides[axis - 1] != 1 || (axis != along && !is_kept)) return std::nullopt;
  }
  const Dim step = product(sub_shape(output, along + 1, last));
  const int64_t dilation = conv.window.dilations[along - 1];
  if ((along == 2 && last == 3) || filter.dim(along).constant() < 3 || filter.dim(last).constant() < kLeastChannels ||
      !step.is_constant() || step.constant() < 1 || step.constant() > kLongestStep / dilation)
    return std::nullopt;
  const Shape lines = {product(sub_shape(output, 0, along)), input.dim(along) * step, input.dim(last)};
  const Value taps = reshape(filter, {filter.dim(0), filter.dim(along), filter.dim(last)});
  const Sliding sliding = {
      {{1}, {step.constant() * dilation}}, {conv.before[along - 1] * step}, {0}, {output[along] * step}};
  return reshape(
      move_axis(omnifer::conv(move_axis(reshape(input, lines), -1, 1), move_axis(taps, -1, 1), sliding, 1), 1, -1),
      output);
}

}  // namespace

void make_convolutions_plain(Graph& graph) {
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    if (!has_plain_filter(*node) || node->inputs[0].rank() > 5) continue;
    const InsertBefore insert(graph, node);
    const auto rewrite = !is_three_by_three(*node) ? as_line : node->inputs[0].rank() == 5 ? by_sheets : by_phases;
    if (const std::optional<Value> plain = rewrite(*node)) become_copy(*node, *plain);
  }
}

}  // namespace omnifer::passes
