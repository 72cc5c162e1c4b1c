// LinearAttention: a matrix of state for each head, updated token by token.
#include "ops/linear_attention.h"

#include <cmath>

#include "ops/arguments.h"
#include "ops/arrays.h"
#include "ops/registry.h"

namespace omnifer::ops {

LinearRecurrence update_rule(const Op& op) {
  const std::string_view name = get_choice(op, "update_rule", {"gated_delta", "gated", "delta", "linear"});
  LinearRecurrence rule;
  rule.decays = name.starts_with("gated");
  rule.corrects = name.ends_with("delta");
  if (op.has_input(4) != rule.decays) invalid("the rule ", name, rule.decays ? " needs" : " takes no", " decay");
  if (op.has_input(5) != rule.corrects) invalid("the rule ", name, rule.corrects ? " needs" : " takes no", " beta");
  op.ignore("chunk_size");  // a hint for kernels
  return rule;
}

double linear_scale(Op& op, const Dim& key_size) {
  const double given = op.get_float("scale", 0);
  return given != 0 ? given : 1 / std::sqrt(static_cast<double>(op.graph().pin(key_size)));
}

Value repeat_heads(const Value& x, const Dim& heads, const char* what) {
  Graph& graph = x.graph();
  graph.require(is_at_most(1, x.dim(2)), what, " has no heads");
  const Dim times = floor_div(heads, x.dim(2));
  graph.require(is_equal(times * x.dim(2), heads), what, "'s ", x.dim(2), " heads do not divide the value's ", heads);
  return merge_axes(broadcast_to(unsqueeze(x, 3), {x.dim(0), x.dim(1), x.dim(2), times, x.dim(3)}), 2, 4);
}

Values linear_attention(Op& op, bool shares_heads) {
  Graph& graph = op.graph();
  const LinearRecurrence rule = update_rule(op);
  const Value query = expect_rank(float_input(op, 0), 3, "the query");
  const int64_t heads = get_count(op, "kv_num_heads");
  // [batch, time, count, size]
  const auto by_head = [&](int index, const Dim& count, const char* what) {
    const Value x = expect_rank(float_input(op, index), 3, what);
    return split_groups(widen(expect_shape(x, {query.dim(0), query.dim(1), x.dim(2)}, what)), 2, count, what);
  };
  const int64_t query_heads = get_count(op, "q_num_heads");
  Value queries = by_head(0, query_heads, "the query");
  if (shares_heads && query_heads < heads) queries = repeat_heads(queries, heads, "the query");
  queries = split_groups(queries, 2, heads, "q_num_heads");
  graph.require(is_at_most(1, queries.dim(4)), "the query's heads are empty");
  const Dim key_heads = shares_heads ? floor_div(expect_rank(op.input(1), 3, "the key").dim(2), queries.dim(4)) : heads;
  graph.require(is_at_most(1, key_heads), "the key is narrower than a head of the query");
  const Value key = repeat_heads(by_head(1, key_heads, "the key"), heads, "the key");
  const Value value = by_head(2, heads, "the value");
  const Dim keys = graph.same_size(queries.dim(4), key.dim(3), "the head sizes of query and key");
  const Shape shape = {query.dim(0), heads, keys, value.dim(3)};
  const Value past =
      op.has_input(3) ? expect_shape(float_input(op, 3), shape, "past_state") : full(graph, query.dtype(), shape, 0);

  Values inputs = {widen(past), queries, key, value};
  if (rule.decays) inputs.push_back(broadcast_to(exp(by_head(4, heads, "the decay")), key.shape));
  if (rule.corrects) inputs.push_back(broadcast_to(squeeze(by_head(5, 1, "beta"), 2), sub_shape(key.shape, 0, 3)));
  const Values results = recur(rule, inputs);
  return {merge_axes(cast(results[1] * linear_scale(op, keys), query.dtype()), 2, 5), cast(results[0], past.dtype())};
}

Table linear_attention_operators() {
  return {{"LinearAttention", +[](Op& op) { return linear_attention(op, false); }}};
}

}  // namespace omnifer::ops
