// A cache in pages.
#include "graph/pages.h"

#include "graph/views.h"

namespace omnifer {

Value table_for(const Value& table, const Dim& batch) {
  table.graph().same_size(table.dim(0), batch, "the batch and its table of pages");
  return with_shape(table, {batch, table.dim(1)});
}

Value read_pages(const Value& pool, const Value& table, const Dim& count) {
  const Dim room = table.dim(1) * pool.dim(2);
  pool.graph().require(is_at_most(count, room), "the cache has no room for ", count, " tokens");
  const Value by_page = unsqueeze(unsqueeze(move_axis(pool, 0, -1), 0), 2);
  const Value pages = gather(by_page, {reshape(table, {table.dim(0), 1, table.dim(1), 1, 1})});
  return slice(reshape(pages, {table.dim(0), pool.dim(1), room, pool.dim(3)}), 2, 0, count);
}

Value write_pages(const Value& pool, const Value& table, const Value& rows, const Value& places) {
  Graph& graph = pool.graph();
  const Shape shape = {table.dim(0), pool.dim(1), rows.dim(2), pool.dim(3)};
  for (int axis = 0; axis < 4; ++axis) graph.same_size(rows.dim(axis), shape[axis], "the cache and its new rows");
  const Value size = size_scalar(graph, pool.dim(2));
  const auto for_rows = [](const Value& x) { return unsqueeze(unsqueeze(x, 1), 3); };
  const Value page = gather(unsqueeze(table, 1), {places / size});
  return scatter(Combine::kAssign, pool, reshape(rows, shape),
                 {for_rows(page), for_rows(apply(Fn::kRem, places, size))}, {0, 2}, {-1, 1, -1, 3});
}

Value checked_pages(const Value& table, const Dim& count) { return take(iota(table.graph(), count), 0, table); }

}  // namespace omnifer
