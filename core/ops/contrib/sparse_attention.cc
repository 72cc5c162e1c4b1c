// SparseAttention, as Phi-3-small has it.
#include "graph/pages.h"
#include "ops/arguments.h"
#include "ops/arrays.h"
#include "ops/contrib/attention.h"
#include "ops/registry.h"

namespace omnifer::ops {
namespace {

// Which blocks of keys each query sees, as float[batch, layouts, queries, blocks]: 0 or -inf. `blocks` has each query's
// own, and a layout lists each block's as compressed sparse rows.
Value block_bias(Op& op, const Value& blocks) {
  Graph& graph = op.graph();
  const Value starts = cast(expect_rank(integer_input(op, 5), 2, "block_row_indices"), DType::kInt64);
  const Value lists = expect_rank(integer_input(op, 6), 2, "block_col_indices");
  const Dim layouts = graph.same_size(starts.dim(0), lists.dim(0), "the layouts of the rows' and the columns' indices");
  graph.require(is_at_most(2, starts.dim(1)), "block_row_indices describes no block");
  const Dim count = starts.dim(1) - 1;
  const Value entries = unsqueeze(take(starts, 1, blocks), 3) + iota(graph, count);  // [layouts, batch, queries, count]
  const Value is_listed = less(entries, unsqueeze(take(starts, 1, blocks + 1), 3));
  const Value listed = take_along(insert_axes(lists, 1, 2), 3, where(is_listed, entries, 0));
  // What is not listed opens one more block, which is cut off.
  const Value opened = where(is_listed, cast(listed, DType::kInt64), size_scalar(graph, count));
  const Value shut = full(graph, DType::kFloat32, {layouts, blocks.dim(0), blocks.dim(1), count + 1}, -kInfinity);
  const Value open = full(graph, DType::kFloat32, opened.shape, 0);
  return move_axis(slice(scatter(Combine::kAssign, shut, open, {opened}, {3}, {0, 1, 2, -1}), 3, 0, count), 0, 1);
}

// Causal attention in which each head sees only some blocks of the keys. The heads take the layouts in turn.
Values sparse_attention(Op& op, const Value& table) {
  Graph& graph = op.graph();
  AttentionInputs inputs = grouped_heads(op);
  const Dim queries = graph.same_size(inputs.q.dim(2), inputs.k.dim(2), "the queries and the new keys");
  const Dim total = size_input(op, 7);
  graph.require(is_at_most(queries, total), "total_sequence_length (", total, ") is less than the ", queries,
                " new tokens");
  const Value lengths = cast(reshape(integer_input(op, 8), {inputs.q.dim(0), 1}), DType::kInt64);
  const Value first = maximum(lengths - size_scalar(graph, queries), 0);
  const Value places = first + iota(graph, queries);

  const bool interleaved = op.get_flag("rotary_interleaved");
  if (op.get_flag("do_rotary")) {
    for (Value* x : {&inputs.q, &inputs.k}) *x = rotate_at(op, *x, places, 9, interleaved);
  } else {
    for (const int input : {9, 10}) op.ignore_input(input);  // the tables are the rotation's
  }
  const UpdatedCache keys = updated_cache(op, 3, table, inputs.k, places, total);
  const UpdatedCache values = updated_cache(op, 4, table, inputs.v, places, total);
  inputs.k = keys.filled;
  inputs.v = values.filled;
  inputs.places = squeeze(first, 1);

  const auto block_size = static_cast<double>(get_count(op, "sparse_block_size"));
  const Value by_layout = block_bias(op, places / block_size);
  const Value layout_of_head = modulo(iota(graph, inputs.q.dim(1)), size_scalar(graph, by_layout.dim(1)));
  inputs.bias = take(take(by_layout, 1, layout_of_head), 3, iota(graph, total) / block_size);

  Attention attention;
  attention.scale = scale_of(op, inputs.q);
  attention.ahead = 0;
  attention.order = heads_side_by_side();
  return {without_heads(attend_mixed(attention, inputs)), keys.whole, values.whole};
}

}  // namespace

Table paged_forms() {
  static constexpr auto kTableOf = [](Op& op) { return table_for(op.input(kTableInput), op.input(0).dim(0)); };
  return {{"GroupQueryAttention", +[](Op& op) { return group_query_attention(op, kTableOf(op)); }},
          {"SparseAttention", +[](Op& op) { return sparse_attention(op, kTableOf(op)); }}};
}

Table sparse_attention_operators() {
  return {{"SparseAttention", +[](Op& op) { return sparse_attention(op, {}); }}};
}

}  // namespace omnifer::ops
