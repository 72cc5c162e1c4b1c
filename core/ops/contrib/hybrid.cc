// What onnxruntime-genai's builder writes for language models that have linear attention, gates or pictures.
#include "ops/activations.h"
#include "ops/arguments.h"
#include "ops/arrays.h"
#include "ops/attention.h"
#include "ops/linear_attention.h"
#include "ops/normalization.h"
#include "ops/registry.h"

namespace omnifer::ops {
namespace {

void refuse_unless(const Op& op, const char* name, int64_t usual) {
  if (op.get_int(name, usual) != usual) fail(Code::kUnsupported, "attribute ", quote(name), " must be ", usual);
}

Values shared_linear_attention(Op& op) {
  refuse_unless(op, "state_window", 0);
  return linear_attention(op, true);
}

Values causal_conv_with_state(Op& op) {
  for (const char* name : {"channels_last", "input_channel_offset", "input_channels", "state_length",
                           "state_update_capacity", "state_window"}) {
    refuse_unless(op, name, 0);
  }
  for (const char* name : {"dilation", "ndim"}) refuse_unless(op, name, 1);
  refuse_unless(op, "state_channels_last", -1);
  return find_operator("", "CausalConvWithState")->lower(op);
}

Values linear_attention_gate(Op& op) {
  const Value a = expect_rank(float_input(op, 0), 3, "a");
  const auto for_heads = [&](int index, const char* what) {
    return widen(expect_shape(float_input(op, index), {a.dim(2)}, what));
  };
  Values outputs = {cast(softplus(widen(a) + for_heads(1, "dt_bias")) * for_heads(2, "decay_scale"), a.dtype())};
  if (op.has_input(3) || op.wants_output(1)) {
    outputs.push_back(cast(sigmoid(widen(expect_shape(float_input(op, 3), a.shape, "b"))), a.dtype()));
  }
  return outputs;
}

Value gated_add(Op& op) {
  const Value x = expect_least_rank(float_input(op, 0), 1, "X");
  const Value gate = expect_shape(float_input(op, 2), sub_shape(x.shape, 0, -1) + Shape{1}, "the gate");
  return x + expect_shape(float_input(op, 1), x.shape, "Y") * gate;
}

Value gated_rms_norm(Op& op) {
  const Value x = expect_least_rank(float_input(op, 0), 1, "X");
  const Value scale = widen(expect_rank(float_input(op, 1), 1, "the scale"));
  const Dim count = floor_div(x.dim(-1), scale.dim(0));
  const Shape by_heads = sub_shape(x.shape, 0, -1) + Shape{count, scale.dim(0)};
  const Value heads = widen(reshape(x, by_heads));
  const Value gate = widen(reshape(expect_shape(float_input(op, 2), x.shape, "the gate"), by_heads));
  const bool is_sigmoid = get_choice(op, "activation", {"silu", "swish", "sigmoid"}) == "sigmoid";
  const Value normal = heads * inverse_rms(heads, {-1}, op.get_float("epsilon", 1e-5)) * scale;
  return reshape(cast(normal * (is_sigmoid ? sigmoid(gate) : gate * sigmoid(gate)), x.dtype()), x.shape);
}

// For each pair of a head's elements, which of a token's three positions turns it: time, height or width.
Value streams_of_pairs(Op& op, const Ints& sections) {
  const int64_t layout = op.get_int("mrope_layout", 0);
  if (layout != 0 && layout != 1) invalid("attribute \"mrope_layout\" must be 0 or 1, got ", layout);
  const Value pair = iota(op.graph(), sections[0] + sections[1] + sections[2]);
  const auto below = [&](int64_t end) { return cast(less(pair, static_cast<double>(end)), DType::kInt64); };
  if (layout == 0) return 2 - below(sections[0]) - below(sections[0] + sections[1]);
  const Value turn = pair - pair / 3 * 3;
  return turn * where(equal(turn, 1), below(3 * sections[1]), below(3 * sections[2]));
}

Value multimodal_rotary_embedding(Op& op) {
  refuse_unless(op, "is_packed_batching", 0);
  if (op.get_float("scale", 1) != 1) fail(Code::kUnsupported, "a scale other than 1 is not supported");
  const Ints sections = get_counts(op, "mrope_section", 3, 0);
  const int64_t pairs = sections[0] + sections[1] + sections[2];
  const int64_t turned = get_count(op, "rotary_embedding_dim", 0, 0);
  if (pairs == 0 || (turned != 0 && turned != 2 * pairs)) {
    invalid("attribute \"mrope_section\" must add up to half of the elements that are turned");
  }
  const Value input = expect_least_rank(float_input(op, 0), 3, "the input");
  const Value x = move_axis(with_heads(op, input, "num_heads", "the input"), 1, 2);
  if (turned == 0) op.graph().same_size(x.dim(3), 2 * pairs, "a head's size and twice the sum of mrope_section");

  const Value positions = expect_shape(integer_input(op, 1), {3, x.dim(0), x.dim(1)}, "position_ids");
  const Value places = take(move_axis(positions, 0, 2), 2, streams_of_pairs(op, sections));  // [batch, length, pairs]
  const auto rows = [&](int index, const char* what) {
    const Value table = expect_rank(float_input(op, index), 2, what);
    op.graph().require(is_at_most(pairs, table.dim(1)), what, " must have ", pairs, " columns, got ", table.shape);
    return reshape(take_along(slice(table, 1, 0, pairs), 0, merge_axes(places, 0, 2)), places.shape);
  };
  const Value cosines = rows(2, "cos_cache");
  const Value y = move_axis(rotate(x, cosines, rows(3, "sin_cache"), pairs, op.get_flag("interleaved")), 2, 1);
  return input.rank() == 3 ? without_heads(y) : y;
}

}  // namespace

Table hybrid_model_operators() {
  return {
      {"CausalConvWithState", causal_conv_with_state},
      {"GatedAdd", gated_add},
      {"GatedRMSNorm", gated_rms_norm},
      {"LinearAttention", shared_linear_attention},
      {"LinearAttentionGate", linear_attention_gate},
      {"MRotaryEmbedding", multimodal_rotary_embedding},
  };
}

}  // namespace omnifer::ops
