// Convolving an upsampled picture without making it. Each output pixel sees only two of three taps' sources along an
// axis, so the four kinds of pixel are four convolutions of the small picture, with 4 taps in place of 9.
#include <algorithm>

#include "graph/build.h"
#include "graph/fold.h"
#include "graph/views.h"
#include "passes/rewrite.h"

namespace omnifer::passes {
namespace {

// Under this many multiplications, four launches and a copy take longer than what they save.
constexpr double kLeastWork = 1e10;         // for one picture
constexpr double kUsualPixels = 256 * 256;  // where their number is free

// The picture [N, H, W, C], if `large` is a copy of it with each pixel twice each way.
std::optional<Value> before_doubling(const Value& large) {
  const std::optional<Dim> height = exact_div(large.dim(1), 2);
  const std::optional<Dim> width = exact_div(large.dim(2), 2);
  if (!is_copy(*large.node) || !height || !width) return std::nullopt;
  const std::optional<Value> pairs = reshape_view(large, {large.dim(0), *height, 2, *width, 2, large.dim(3)});
  const std::optional<Value> source = pairs ? compose(*pairs, large.node->inputs[0]) : std::nullopt;
  if (!source || source->strides[2] != 0 || source->strides[4] != 0 || source->strides[5] != 1) return std::nullopt;
  return pick(pick(*source, 4, 0), 2, 0);
}

bool is_large_and_keeps_its_size(const Node& node) {
  if (node.kind() != Kind::kConv || node.inputs[0].rank() != 4 || !is_float(node.inputs[0].dtype())) return false;
  const auto& conv = node.primitive->as<Conv>();
  const Value& filter = node.inputs[1];
  const Shape& output = node.outputs[0].shape;
  if (filter.constant() == nullptr || !is_fixed(filter) || filter.dim(1) != 3 || filter.dim(2) != 3) return false;
  const Dim pixels = output[1] * output[2];
  const double work =
      (pixels.is_constant() ? pixels.typical() : kUsualPixels) * static_cast<double>(product(filter.shape).constant());
  return conv.window.strides == Ints{1, 1} && conv.window.dilations == Ints{1, 1} && conv.before == Shape{1, 1} &&
         sub_shape(output, 1, 3) == sub_shape(node.inputs[0].shape, 1, 3) && work >= kLeastWork;
}

// The two taps along an axis for the even (0) or the odd (1) pixels.
Value taps_of_phase(const Value& filter, int axis, int phase) {
  const auto tap = [&](int number) { return slice(filter, axis, number, 1); };
  return concat(phase == 0 ? Values{tap(0), tap(1) + tap(2)} : Values{tap(0) + tap(1), tap(2)}, axis);
}

Value convolve_phase(const Node& node, const Value& small, const Value& filter, int y, int x) {
  const auto conv = std::make_shared<Conv>(node.primitive->as<Conv>());
  conv->before = {1 - y, 1 - x};
  Values inputs = {small, filter};
  for (Value operand : std::span(node.inputs).subspan(2)) {
    operand.offset = operand.offset + operand.strides[1] * y + operand.strides[2] * x;
    for (const int axis : {1, 2}) {
      operand.shape[axis] = small.dim(axis);
      operand.strides[axis] = operand.strides[axis] * 2;
    }
    inputs.push_back(operand);
  }
  const Shape shape = sub_shape(small.shape, 0, 3) + Shape{filter.dim(0)};
  return small.graph().add(conv, std::move(inputs), {Type::tensor(node.outputs[0].dtype, shape)})[0];
}

}  // namespace

void convolve_before_upsampling(Graph& graph) {
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    const std::optional<Value> small =
        is_large_and_keeps_its_size(*node) ? before_doubling(node->inputs[0]) : std::nullopt;
    if (!small) continue;
    const InsertBefore insert(graph, node);
    Values pixels;
    for (const int y : {0, 1}) {
      const Value rows = taps_of_phase(node->inputs[1], 1, y);
      for (const int x : {0, 1}) pixels.push_back(convolve_phase(*node, *small, taps_of_phase(rows, 2, x), y, x));
    }
    const Value joined = reshape(concat(pixels, 3), sub_shape(small->shape, 0, 3) + Shape{2, 2, pixels[0].dim(3)});
    become_copy(*node, transpose(joined, {0, 1, 3, 2, 4, 5}));
  }
}

}  // namespace omnifer::passes
