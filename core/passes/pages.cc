// Having attention read a cache's pages where they lie, in place of the copy that `read_pages` makes.
#include "graph/pages.h"

#include <algorithm>

#include "graph/attention.h"
#include "graph/views.h"
#include "passes/rewrite.h"

namespace omnifer::passes {
namespace {

struct Paged {
  Value pool;
  Value table;
};

Value with_axes(const Value& x, const Ints& axes) {
  Value view = {x.node, x.output, {}, {}, x.offset};
  for (const int64_t axis : axes) {
    view.shape.push_back(x.shape[axis]);
    view.strides.push_back(x.strides[axis]);
  }
  return view;
}

// If the keys or values are the first rows of a gather of pages, [batch, heads, pages, rows, size].
std::optional<Paged> pages_under(const Value& rows) {
  const Node& gather = *rows.node;
  if (gather.kind() != Kind::kGather || gather.inputs.size() != 2 || gather.inputs[1].rank() != 5) return std::nullopt;
  const Value& data = gather.inputs[0];
  const Value& index = gather.inputs[1];
  const auto are_constant = [](const Value& x, const Ints& axes) {
    return std::ranges::all_of(axes, [&](int64_t axis) { return is_constant_along(x, static_cast<int>(axis)); });
  };
  if (!are_constant(data, {0, 2}) || !are_constant(index, {1, 3, 4}) || data.dtype() != rows.dtype())
    return std::nullopt;
  const Value all = with_axes(rows.node->value(), {0, 1, 3, 4});
  for (int axis = 0; axis < 4; ++axis) {
    if (axis != 2 && rows.shape[axis] != all.shape[axis]) return std::nullopt;
    if (rows.shape[axis] != 1 && rows.strides[axis] != all.strides[axis]) return std::nullopt;
  }
  if (rows.offset != 0) return std::nullopt;
  return Paged{with_axes(data, {5, 1, 3, 4}), with_axes(index, {0, 2})};
}

}  // namespace

void attend_to_pages(Graph& graph) {
  Paged last;
  Value checked;  // its table, which all layers have
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    if (node->kind() != Kind::kAttention || node->primitive->as<Attention>().has(Attention::Extra::kPages)) continue;
    const std::optional<Paged> keys = pages_under(node->inputs[1]);
    const std::optional<Paged> values = pages_under(node->inputs[2]);
    if (!keys || !values || keys->table != values->table ||
        sub_shape(keys->pool.shape, 0, 3) != sub_shape(values->pool.shape, 0, 3)) {
      continue;
    }
    if (!checked || keys->table != last.table || keys->pool.dim(0) != last.pool.dim(0)) {
      const InsertBefore insert(graph, node);
      last = *keys;
      checked = checked_pages(keys->table, keys->pool.dim(0));
    }
    auto attention = std::make_shared<Attention>(node->primitive->as<Attention>());
    attention->extras[static_cast<size_t>(Attention::Extra::kPages)] = true;
    attention->paged_keys = node->inputs[1].dim(2);
    node->primitive = std::move(attention);
    node->inputs[1] = keys->pool;
    node->inputs[2] = values->pool;
    node->inputs.push_back(checked);
  }
}

}  // namespace omnifer::passes
