// The attention operators of com.microsoft, and its rotary embedding.
#include "ops/contrib/attention.h"

#include "graph/pages.h"
#include "ops/arguments.h"
#include "ops/arrays.h"
#include "ops/contrib/caches.h"
#include "ops/normalization.h"
#include "ops/quantization.h"
#include "ops/registry.h"

namespace omnifer::ops {
namespace {

void refuse(bool asked, const char* what) {
  if (asked) fail(Code::kUnsupported, what, " is not supported");
}

// Which keys a padding mask keeps, as bools that broadcast to [batch, heads, queries, keys].
Value unpadded(const Value& mask, const Dim& batch, const Dim& queries, const Dim& keys) {
  Graph& graph = mask.graph();
  if (mask.rank() == 2) return insert_axes(less(0, mask), 1, 2);
  if (mask.rank() == 3) return unsqueeze(less(0, mask), 1);
  if (mask.rank() == 4) return less(0, slice(slice(mask, 2, keys - queries, queries), 3, 0, keys));
  // A vector has where each sequence ends, and if it is twice as long, then where each begins.
  const Value bounds = cast(expect_rank(mask, 1, "the mask"), DType::kInt64);
  const auto bound = [&](const Dim& first) { return extend_rank(slice(bounds, 0, first, batch), 4); };
  Value before_end = less(iota(graph, keys), bound(0));
  if (graph.decide(is_equal(mask.dim(0), batch), true)) return before_end;
  if (graph.decide(is_equal(mask.dim(0), 3 * batch + 2), false)) return before_end;
  expect_shape(mask, {2 * batch}, "the mask");
  return before_end & less_equal(bound(batch), iota(graph, keys));
}

// Attention under the attribute `unidirectional`, over keys that include `past` old ones.
Attention attention_of(const Op& op, const Value& q, const Dim& past) {
  Attention attention;
  attention.scale = scale_of(op, q);
  attention.first_place = past;
  if (op.get_flag("unidirectional")) attention.ahead = 0;
  attention.order = heads_side_by_side();
  return attention;
}

// With the bias that a padding mask and an added term make together. Both may be null.
AttentionInputs with_bias(const Op& op, AttentionInputs inputs, const Value& mask, const Value& added) {
  const double filter = op.get_float("mask_filter_value", -10000);
  inputs.bias = added;
  if (!mask) return inputs;
  const Value& q = inputs.q;
  const Value zero = scalar(q.graph(), compute_type(q.dtype()), 0);
  const Value padding = where(unpadded(mask, q.dim(0), q.dim(2), inputs.k.dim(2)), zero, filter);
  inputs.bias = added ? cast(added, zero.dtype()) + padding : padding;
  return inputs;
}

// Self-attention over Q, K and V side by side, with the past keys and values stacked in one tensor.
Values attend_projected(Op& op, const Value& projected, const Value& mask, const Value& past, const Value& added) {
  refuse(op.get_flag("do_rotary"), "do_rotary");
  refuse(op.get_flag("past_present_share_buffer"), "past_present_share_buffer");
  expect_rank(projected, 3, "the input");
  const Shape widths = op.has("qkv_hidden_sizes") ? shape_of(get_counts(op, "qkv_hidden_sizes", 3))
                                                  : Shape(3, floor_div(projected.dim(2), 3));
  op.graph().same_size(widths[0] + widths[1] + widths[2], projected.dim(2),
                       "the hidden sizes and the weights' columns");
  const auto part = [&](const Dim& start, const Dim& width) {
    return with_heads(op, slice(projected, 2, start, width), "num_heads", "the input");
  };
  Value k = part(widths[0], widths[1]);
  Value v = part(widths[0] + widths[1], widths[2]);
  if (past) {
    k = concat({pick(expect_rank(past, 5, "past"), 0, 0), k}, 2);
    v = concat({pick(past, 0, 1), v}, 2);
  }
  const Value q = part(0, widths[0]);
  const Attention attention = attention_of(op, q, past ? past.dim(3) : 0);
  const Value y = without_heads(attend_mixed(attention, with_bias(op, {q, k, v}, mask, added)));
  return {y, op.wants_output(1) ? concat({unsqueeze(k, 0), unsqueeze(v, 0)}, 0) : Value{}};
}

Values attention(Op& op) {
  // These count only under do_rotary and past_present_share_buffer, which are refused.
  op.ignore("rotary_embedding_dim");
  op.ignore_input(6);
  Value projected = matmul(float_input(op, 0), expect_rank(op.input(1), 2, "the weights"));
  if (op.has_input(2)) projected = projected + broadcast_to(op.input(2), projected.shape);
  return attend_projected(op, projected, op.optional_input(3), op.optional_input(4), op.optional_input(5));
}

Values quantized_attention(Op& op) {
  const Value product = quantized_matmul(quantized_input(op, 0, 3, 6), quantized_input(op, 1, 4, 7));
  const Value bias = float_input(op, 2);
  const Value projected = cast(product + broadcast_to(widen(bias), product.shape), bias.dtype());
  return attend_projected(op, projected, op.optional_input(5), op.optional_input(8), {});
}

Values multi_head_attention(Op& op) {
  refuse(op.has_input(8), "past_sequence_length, for a cache that past and present share,");
  refuse(op.has_input(9), "cache_indirection");
  op.ignore("num_heads");  // packed operands show their heads
  // Packed operands are [batch, length, heads, parts, size].
  const auto unpacked = [&](int index, int part) { return move_axis(pick(op.input(index), 3, part), 2, 1); };
  const auto separate = [&](int index, const char* what) {
    return with_heads(op, float_input(op, index), "num_heads", what);
  };
  Values qkv;
  if (op.input(0).rank() == 5) {
    qkv = {unpacked(0, 0), unpacked(0, 1), unpacked(0, 2)};
  } else if (op.input(1).rank() == 5) {
    qkv = {separate(0, "the query"), unpacked(1, 0), unpacked(1, 1)};
  } else {
    qkv = {separate(0, "the query"), separate(1, "the key"), separate(2, "the value")};
  }
  // Keys and values that come with their heads are a cache, and have had their bias.
  const int biased = !op.has_input(3) ? 0 : op.has_input(1) && op.input(1).rank() == 4 ? 1 : 3;
  Dim start = 0;
  for (int i = 0; i < biased; ++i) {
    const Shape shape = {qkv[i].dim(1), 1, qkv[i].dim(3)};
    qkv[i] = qkv[i] + reshape(slice(expect_rank(op.input(3), 1, "the bias"), 0, start, product(shape)), shape);
    start = start + product(shape);
  }
  const Dim past = op.has_input(6) ? expect_rank(op.input(6), 4, "past_key").dim(2) : 0;
  for (int i = 1; op.has_input(6) && i < 3; ++i) qkv[i] = concat({op.input(5 + i), qkv[i]}, 2);
  const Attention attention = attention_of(op, qkv[0], past);
  const AttentionInputs inputs = with_bias(op, {qkv[0], qkv[1], qkv[2]}, op.optional_input(4), op.optional_input(5));
  Values outputs = {without_heads(attend_mixed(attention, inputs)), inputs.k, inputs.v};
  if (op.wants_output(3)) outputs.push_back(cast(scores_of(attention, inputs).scaled, inputs.q.dtype()));
  return outputs;
}

Value rotary_embedding(Op& op) {
  refuse(op.get_flag("is_packed_batching"), "is_packed_batching");
  refuse(op.get_float("scale", 1) != 1, "a scale other than 1");
  const Value input = expect_least_rank(float_input(op, 0), 3, "the input");
  Value x = input;
  if (input.rank() == 3 && op.get_int("num_heads", 0) == 0) {
    // The tables then say how large a head is.
    x = move_axis(split_groups(input, 2, floor_div(input.dim(2), 2 * op.input(2).dim(-1)), "the hidden size"), 2, 1);
  }
  x = with_heads(op, x, "num_heads", "the input");
  // One number alone is the first position.
  const Value places =
      op.input(1).rank() == 2 ? op.input(1) : cast(scalar_input(op, 1), DType::kInt64) + iota(op.graph(), x.dim(2));
  const Value y = rotate_at(op, x, places, 2, op.get_flag("interleaved"), get_count(op, "rotary_embedding_dim", 0, 0));
  return input.rank() == 3 ? without_heads(y) : y;
}

// Each head of x at a root mean square of 1, times the input `weight`, if the node has that.
Value normalised(Op& op, const Value& x, int weight, const char* what, const char* own_epsilon) {
  const double epsilon = op.get_float(own_epsilon, op.get_float("qk_norm_epsilon", 1e-6));
  if (!op.has_input(weight)) return x;
  const Value wide = widen(x);
  const Value scale = expect_shape(float_input(op, weight), {x.dim(3)}, what);
  return cast(scale_and_shift(wide * inverse_rms(wide, {3}, epsilon), scale, {}), x.dtype());
}

Attention grouped_attention_of(const Op& op, const Value& q) {
  Attention attention;
  attention.scale = scale_of(op, q);
  attention.soft_cap = op.get_float("softcap", 0);
  attention.order = heads_side_by_side();
  const int64_t window = op.get_int("local_window_size", -1);
  if (op.get_flag("causal", true)) {
    attention.ahead = 0;
    if (window >= 0) attention.behind = std::min(window - 1, Attention::kUnbounded);
  } else if (window != -1) {
    invalid("local_window_size must be -1 when causal is 0, got ", window);
  }
  return attention;
}

std::optional<WindowedCache> windowed_cache(Op& op, const Attention& attention, bool appends) {
  if (!op.get_flag("sliding_window_cache")) return std::nullopt;
  refuse(!appends, "a sliding_window_cache without new keys");
  refuse(op.wants_output(3), "the scores of a sliding_window_cache");
  if (attention.behind < 0 || attention.behind == Attention::kUnbounded || !op.has_input(3) || !op.has_input(4))
    invalid("sliding_window_cache needs a local_window_size and a past");
  WindowedCache cache = {expect_rank(op.input(3), 4, "the past").dim(2), attention.behind + 1};
  op.graph().same_size(cache.capacity, expect_rank(op.input(4), 4, "the past").dim(2), "the past keys and values");
  op.graph().require(is_at_most(cache.window, cache.capacity), "a sliding_window_cache needs room for its window of ",
                     cache.window, " tokens, and the past has ", cache.capacity);
  return cache;
}

// Those of the queries, the keys and the values, from a first input that holds them all.
Value packed_heads(Op& op) {
  const int64_t count = get_count(op, "num_heads") + 2 * get_count(op, "kv_num_heads");
  return move_axis(split_groups(op.input(0), 2, count, "the hidden size"), 2, 1);
}

}  // namespace

// Each sequence of the batch has a length of its own, so its new tokens follow its own old ones.
Values group_query_attention(Op& op, const Value& table) {
  Graph& graph = op.graph();
  AttentionInputs inputs = grouped_heads(op);
  if (op.has_input(14) != op.has_input(15)) invalid("q_norm_weight and k_norm_weight must be given together");
  Value q = normalised(op, inputs.q, 14, "q_norm_weight", "q_norm_epsilon");
  Value k = normalised(op, inputs.k, 15, "k_norm_weight", "k_norm_epsilon");
  // A layer that shares another's cache brings no keys of its own.
  const bool appends = graph.decide(is_equal(k.dim(2), q.dim(2)), true);
  graph.require(appends ? 1 : is_equal(k.dim(2), 0), "there are ", q.dim(2), " queries but ", k.dim(2), " new keys");

  const Dim total = size_input(op, 6);
  graph.require(is_at_most(q.dim(2), total), "total_sequence_length (", total, ") is less than the ", q.dim(2),
                " new tokens");
  const auto for_sequences = [&](int index) {
    return cast(reshape(integer_input(op, index), {q.dim(0), 1}), DType::kInt64);
  };
  const Value lengths = for_sequences(5) + 1;
  const bool is_padded = op.has_input(16);
  const Value first = maximum(lengths - (is_padded ? for_sequences(16) : size_scalar(graph, q.dim(2))), 0);
  const Value places = first + iota(graph, q.dim(2));  // [batch, length]

  const bool interleaved = op.get_flag("rotary_interleaved");
  if (op.get_flag("do_rotary")) {
    // The tables need no rows for padding.
    Value turns = is_padded ? minimum(places, lengths - 1) : places;
    if (op.has_input(9)) turns = expect_rank(op.input(9), 2, "position_ids");
    if (op.has_input(1) || op.has_input(14)) {
      q = rotate_at(op, q, turns, 7, interleaved);
      if (appends) k = rotate_at(op, k, turns, 7, interleaved);
    } else {
      // Packed side by side, they are turned in one step.
      const Value both = rotate_at(op, slice(packed_heads(op), 1, 0, q.dim(1) + k.dim(1)), turns, 7, interleaved);
      k = slice(both, 1, q.dim(1), k.dim(1));
      q = slice(both, 1, 0, q.dim(1));
    }
  } else {
    for (const int input : {7, 8, 9}) op.ignore_input(input);  // the tables and the positions are the rotation's
  }
  const Attention attention = grouped_attention_of(op, q);
  const std::optional<WindowedCache> windowed = windowed_cache(op, attention, appends);
  // The step works on so many rows, of which the first is that of the token `start`.
  const Dim rows = windowed ? windowed->capacity + q.dim(2) : total;
  const Value start = windowed ? windowed->evicted(first) : Value();
  const Value own_first = windowed ? first - start : first;
  const Value own_places = windowed ? places - start : places;
  // The output, and what attention reads.
  const auto renew = [&](int past, const char* kind, int scale, const Value& fresh) {
    const CacheCoding coding = CacheCoding::of(op, past, kind, scale, fresh);
    UpdatedCache cache;
    if (appends) {
      cache = updated_cache(op, past, table, coding.encode(fresh), own_places, rows);
    } else {
      cache.whole = expect_rank(op.input(past), 4, "the past");
      cache.filled = table ? read_pages(cache.whole, table, rows) : slice(cache.whole, 2, 0, rows);
    }
    return std::pair(windowed ? windowed->kept(cache.whole, windowed->evicted(lengths) - start) : cache.whole,
                     coding.decode(cache.filled));
  };
  const auto [present_key, keys] = renew(3, "k_quant_type", 12, k);
  const auto [present_value, values] = renew(4, "v_quant_type", 13, inputs.v);

  inputs = {.q = q, .k = keys, .v = values};
  if (attention.has_window()) {
    inputs.places = squeeze(own_first, 1);
  } else {
    inputs.lengths = squeeze(lengths, 1);
  }
  if (op.has_input(10)) inputs.bias = slice(op.input(10), -1, 0, total);
  if (op.has_input(10) && windowed) {
    const Value columns = insert_axes(clamped(start + iota(graph, rows), total), 1, 2);
    inputs.bias = take_along(expect_rank(inputs.bias, 4, "attention_bias"), 3, columns);
  }
  if (op.get_int("smooth_softmax", 0) == 1) inputs.sinks = full(graph, compute_type(q.dtype()), {q.dim(1)}, 0);
  if (op.has_input(11)) inputs.sinks = expect_shape(op.input(11), {q.dim(1)}, "head_sink");

  Values outputs = {without_heads(attend_mixed(attention, inputs)), present_key, present_value};
  const bool wants_weights = op.get_int("qk_output", 0) == 2;
  if (op.wants_output(3)) {
    const Scores scores = scores_of(attention, inputs);
    outputs.push_back(cast(wants_weights ? scores.weights : where(scores.seen, scores.masked, 0), q.dtype()));
  }
  return outputs;
}

double scale_of(const Op& op, const Value& q) {
  const double scale = op.get_float("scale", 0);
  return scale == 0 ? usual_scale(q) : scale;
}

Value rotate_at(Op& op, const Value& x, const Value& places, int tables, bool interleaved, int64_t turned) {
  const auto rows = [&](int index, const char* what) {
    const Value table = expect_rank(float_input(op, index), 2, what);
    return take(turned == 0 ? table : slice(table, 1, 0, turned / 2), 0, places);
  };
  const Value cosines = rows(tables, "cos_cache");
  return move_axis(rotate(move_axis(x, 1, 2), cosines, rows(tables + 1, "sin_cache"), cosines.dim(-1), interleaved), 2,
                   1);
}

UpdatedCache updated_cache(Op& op, int index, const Value& table, const Value& rows, const Value& places,
                           const Dim& total) {
  if (!op.has_input(index)) {
    const Value padded = pad(rows, 2, 0, total - rows.dim(2), 0);
    return {padded, padded};
  }
  const Value past = expect_rank(op.input(index), 4, "the past");
  if (table) {
    const Value pool = write_pages(past, table, rows, places);
    return {pool, read_pages(pool, table, total)};
  }
  expect_shape(past, {rows.dim(0), rows.dim(1), past.dim(2), rows.dim(3)}, "the past");
  Shape room = past.shape;
  room[2] = at_least(op.graph(), total, past.dim(2)) - past.dim(2);
  const Value longer = concat({past, full(op.graph(), past.dtype(), room, 0)}, 2);
  const Value cache = scatter(Combine::kAssign, longer, rows, {unsqueeze(unsqueeze(places, 1), 3)}, {2}, {0, 1, -1, 3});
  return {cache, slice(cache, 2, 0, total)};
}

AttentionInputs grouped_heads(Op& op) {
  const Value query = expect_rank(float_input(op, 0), 3, "the query");
  if (op.has_input(1)) {
    return {with_heads(op, query, "num_heads", "the query"), with_heads(op, op.input(1), "kv_num_heads", "the key"),
            with_heads(op, op.input(2), "kv_num_heads", "the value")};
  }
  const int64_t heads = get_count(op, "num_heads");
  const int64_t groups = get_count(op, "kv_num_heads");
  const Value all = packed_heads(op);
  return {slice(all, 1, 0, heads), slice(all, 1, heads, groups), slice(all, 1, heads + groups, groups)};
}

Table contrib_attention_operators() {
  return {
      {"Attention", attention},
      {"GroupQueryAttention", +[](Op& op) { return group_query_attention(op, {}); }},
      {"MultiHeadAttention", multi_head_attention},
      {"QAttention", quantized_attention},
      {"RotaryEmbedding", rotary_embedding},
  };
}

}  // namespace omnifer::ops
