// MoE and QMoE: a mixture of experts, each a network of two layers. A token goes only through the k that its router
// ranks first.
#include "graph/grouped_matmul.h"
#include "graph/select.h"
#include "ops/activations.h"
#include "ops/arguments.h"
#include "ops/arrays.h"
#include "ops/contrib/blocks.h"
#include "ops/quantization.h"
#include "ops/registry.h"

namespace omnifer::ops {
namespace {

constexpr int kFirstLayer = 0;
constexpr int kSecondLayer = 1;
constexpr int kLinearLayer = 2;  // beside the first, whose activation it scales

// QMoE's inputs.
constexpr int kFirstZeroPoints = 11;
constexpr int kRouterWeights = 14;

struct Routing {
  bool is_quantized = false;
  Dim experts;
  Value chosen;           // [tokens, k]
  Value weights;          // of each one's result
  bool is_tiled = false;  // the quantised matrices are in CUTLASS's order

  // A layer's inputs are its weights, their scales if they are quantised, and its bias.
  int weights_input(int layer) const { return 2 + layer * (is_quantized ? 3 : 2); }
  int bias_input(int layer) const { return weights_input(layer + 1) - 1; }
};

Routing route(Op& op, const Dim& tokens, bool is_quantized) {
  if (op.get_flag("use_sparse_mixer")) fail(Code::kUnsupported, "the sparse mixer is not supported");
  const Value given = expect_rank(float_input(op, 1), 2, "router_probs");
  const Value scores = widen(expect_shape(given, {tokens, given.dim(1)}, "router_probs"));
  const bool has_own_weights = is_quantized && op.has_input(kRouterWeights);
  const Selected best = select_largest(has_own_weights ? scores : softmax(scores, 1), 1, get_count(op, "k", 1));
  Value weights = best.values;
  if (has_own_weights) {
    const Value all = expect_shape(float_input(op, kRouterWeights), scores.shape, "router_weights");
    weights = widen(take_along(all, 1, best.positions));
  }
  if (op.get_flag("normalize_routing_weights")) weights = weights / reduce(Reduction::kSum, weights, {1});
  return {is_quantized, scores.dim(1), best.positions, weights};
}

// `shape` is [experts, columns, depth].
Value float_product(Op& op, int layer, const Value& rows, const Routing& routing, const Shape& shape) {
  const int input = routing.weights_input(layer);
  const Value given = expect_rank(float_input(op, input), 3, "an expert's weights");
  // Older models declare the last two sizes the other way round, for the same bytes.
  const Dim fits = either(is_equal(given.dim(1), shape[1]) * is_equal(given.dim(2), shape[2]),
                          is_equal(given.dim(1), shape[2]) * is_equal(given.dim(2), shape[1]));
  op.graph().require(is_equal(given.dim(0), shape[0]) * fits, "input ", input, " must have shape ", shape, ", got ",
                     given.shape);
  return grouped_matmul(rows, move_axis(reshape(given, shape), 1, 2), routing.chosen);
}

int bits_of_layer(const Op& op, int layer) {
  return checked_bits(op.get_int(cat("fc", layer + 1, "_expert_weight_bits"), op.get_int("expert_weight_bits", 4)));
}

// A model that is built for onnxruntime's CUDA provider need not say so, but declares its matrices as [depth, columns].
bool has_tiled_weights(Op& op, const Routing& routing, const Dim& hidden) {
  if (const int64_t stated = op.get_int("weights_prepacked", -1); stated >= 0) return stated > 0;
  const auto given = [&](int layer) {
    return expect_rank(op.input(routing.weights_input(layer)), 3, "an expert's weights");
  };
  const auto width = [&](int layer) { return given(layer).dim(2) * (8 / bits_of_layer(op, layer)); };
  const Dim fits_plain = is_equal(width(kFirstLayer), hidden) * is_equal(given(kSecondLayer).dim(1), hidden);
  const Dim fits_tiled = is_equal(given(kFirstLayer).dim(1), hidden) * is_equal(width(kSecondLayer), hidden);
  return op.graph().decide(fits_tiled * (1 - fits_plain), false);
}

// From the order of CUTLASS's mixed products on sm_80, to `shape`. A tile has 64 rows of `lanes` columns, and each
// 32-bit word in it has pairs of rows that lie 8 apart: the first of each pair, and then the second.
Value untiled(const Value& weights, int bits, const Shape& shape) {
  const int64_t lanes = 16 / bits;
  const Dim tiles = floor_div(shape[2], 64);
  const Dim groups = floor_div(shape[1], lanes);
  weights.graph().require(is_equal(tiles * 64, shape[2]) * is_equal(groups * lanes, shape[1]),
                          "prepacked weights come in tiles of 64 by ", lanes, ", which do not fill ", shape);
  const Value parts = reshape(weights, {shape[0] * groups, tiles, lanes, 8 / lanes, 4, 2, lanes});
  return reshape(transpose(parts, {0, 2, 1, 3, 6, 4, 5}), shape);
}

// The weights stay packed, and a run expands no more matrices than it has rows: those of the rows, or else all.
Value quantized_product(Op& op, int layer, const Value& rows, const Routing& routing, const Shape& shape) {
  Graph& graph = op.graph();
  const int input = routing.weights_input(layer);
  const int bits = bits_of_layer(op, layer);
  const Value bytes = expect_rank(op.input(input), 3, "an expert's weights");
  const Dim width = shape[routing.is_tiled ? 1 : 2];
  graph.require(is_equal(bytes.dim(2) * 8, width * bits), "input ", input, " must have rows of ", width, " weights of ",
                bits, " bits, got ", bytes.shape);
  expect_shape(bytes, {shape[0], shape[routing.is_tiled ? 2 : 1], bytes.dim(2)}, "an expert's weights");
  const int64_t block_size = get_count(op, "block_size", 0, 0);
  Shape scale_shape = {shape[0], shape[1]};
  if (block_size > 0) scale_shape.push_back(ceil_div(shape[2], Dim(block_size)));
  const Value scales = expect_shape(float_input(op, input + 1), scale_shape, "an expert's scales");
  const Value zeros = zero_points(op.optional_input(kFirstZeroPoints + layer), scales, bits);

  const Value chosen = flatten(routing.chosen);
  const Dim count = min_of(chosen.dim(0), shape[0]);
  const Value are_few = less(size_scalar(graph, chosen.dim(0)), size_scalar(graph, shape[0]));
  const Value expanded = where(are_few, slice(chosen, 0, 0, count), iota(graph, count));
  const Value places = where(are_few, iota(graph, chosen.dim(0)), chosen);

  const auto parameters = [&](const Value& x) { return extend_rank(take(x, 0, expanded), 3); };
  const Value weights = unpacked(take(bytes, 0, expanded), bits);
  const Shape expanded_shape = {count, shape[1], shape[2]};
  const Quantized x = {routing.is_tiled ? untiled(weights, bits, expanded_shape) : reshape(weights, expanded_shape),
                       parameters(scales), parameters(zeros)};
  const auto real = [&](const Quantized& part) { return cast(dequantize(part), rows.dtype()); };
  const Value matrices = block_size > 0 ? by_blocks(x, 2, block_size, real) : real(x);
  return grouped_matmul(rows, move_axis(matrices, 1, 2), reshape(places, routing.chosen.shape));
}

// Each row of [tokens, k or 1, depth] through one layer of its expert. The result is widened.
Value through_layer(Op& op, int layer, const Value& rows, const Routing& routing, const Dim& columns) {
  const auto multiply = routing.is_quantized ? quantized_product : float_product;
  Value sums =
      widen(multiply(op, layer, cast(rows, op.input(0).dtype()), routing, {routing.experts, columns, rows.dim(-1)}));
  const int input = routing.bias_input(layer);
  if (!op.has_input(input)) return sums;
  const Value bias = expect_shape(float_input(op, input), {routing.experts, columns}, "an expert's bias");
  return sums + widen(take(bias, 0, routing.chosen));
}

Value swiglu(const Op& op, Value gate, Value linear) {
  const double limit = op.get_float("swiglu_limit", kInfinity);
  const bool limits_afterwards = op.get_flag("swiglu_limit_after_activation");
  if (!limits_afterwards) gate = minimum(gate, limit);
  gate = gate * sigmoid(gate * op.get_float("activation_alpha", 1));
  if (limits_afterwards) gate = minimum(gate, limit);
  linear = clamp(linear, -limit, limit) + op.get_float("activation_beta", 0);
  return gate * linear;
}

Value activate(std::string_view name, const Value& x) {
  if (name == "gelu" || name == "geglu") return gelu_tanh(x);
  if (name == "silu") return x * sigmoid(x);
  if (name == "relu") return maximum(x, 0);
  return name == "relu2" ? pow(maximum(x, 0), 2) : x;
}

// What the second layer takes: [tokens, k, inner].
Value activations(Op& op, const Value& rows, const Routing& routing, const Dim& inner) {
  const std::string_view name =
      get_choice(op, "activation_type", {"relu", "gelu", "silu", "identity", "relu2", "swiglu", "geglu"});
  const bool is_gated = name.ends_with("glu");
  const int64_t fusion = op.get_int("swiglu_fusion", 0);
  if (fusion < 0 || fusion > 2) invalid("attribute \"swiglu_fusion\" must be 0, 1 or 2, got ", fusion);

  const bool has_linear_layer = op.has_input(routing.weights_input(kLinearLayer));
  Value gate;
  Value linear;
  if (is_gated && fusion != 0) {
    // The two halves alternate, or one follows the other.
    const Value both = through_layer(op, kFirstLayer, rows, routing, 2 * inner);
    gate = slice(both, -1, 0, inner, fusion == 1 ? 2 : 1);
    linear = fusion == 1 ? slice(both, -1, 1, inner, 2) : slice(both, -1, inner, inner);
  } else {
    if (is_gated && !has_linear_layer) invalid(name, " needs fc3_experts_weights, or swiglu_fusion");
    gate = through_layer(op, kFirstLayer, rows, routing, inner);
    if (has_linear_layer) linear = through_layer(op, kLinearLayer, rows, routing, inner);
  }

  if (name == "swiglu") return swiglu(op, gate, linear);
  // These are parameters of SwiGLU alone.
  op.ignore("activation_alpha", "activation_beta", "swiglu_limit");
  if (op.get_flag("swiglu_limit_after_activation")) invalid("swiglu_limit_after_activation needs swiglu, not ", name);
  return linear ? activate(name, gate) * linear : activate(name, gate);
}

// The width between an expert's layers.
Dim inner_size(Op& op, const Routing& routing, const Dim& hidden) {
  const Value second = expect_rank(op.input(routing.weights_input(kSecondLayer)), 3, "fc2_experts_weights");
  if (routing.is_tiled) return second.dim(1);
  if (routing.is_quantized) return second.dim(2) * (8 / bits_of_layer(op, kSecondLayer));
  return second.dim(op.graph().decide(is_equal(second.dim(1), hidden), true) ? 2 : 1);
}

Value mixture(Op& op, bool is_quantized) {
  const Value x = expect_least_rank(float_input(op, 0), 2, "the input");
  const Value rows = unsqueeze(merge_axes(x, 0, x.rank() - 1), 1);
  Routing routing = route(op, rows.dim(0), is_quantized);
  routing.is_tiled = is_quantized && has_tiled_weights(op, routing, x.dim(-1));
  const Value inner = activations(op, rows, routing, inner_size(op, routing, x.dim(-1)));
  const Value results = through_layer(op, kSecondLayer, inner, routing, x.dim(-1));
  const Value mixed = reduce(Reduction::kSum, results * unsqueeze(routing.weights, 2), {1}, false);
  return reshape(cast(mixed, x.dtype()), x.shape);
}

Value mixture_of_experts(Op& op) { return mixture(op, false); }

Value quantized_mixture_of_experts(Op& op) {
  if (const std::string type = op.get_string("quant_type", "int"); type != "int") {
    fail(Code::kUnsupported, "attribute \"quant_type\" is ", quote(type), ", and only \"int\" is supported");
  }
  op.ignore("accuracy_level");  // it only permits less accuracy
  // A layer that is fused into the first has the first's bits, and one that is absent has none.
  op.ignore("fc3_expert_weight_bits");
  return mixture(op, true);
}

}  // namespace

Table expert_operators() { return {{"MoE", mixture_of_experts}, {"QMoE", quantized_mixture_of_experts}}; }

}  // namespace omnifer::ops
