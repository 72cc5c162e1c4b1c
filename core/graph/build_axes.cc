// Building operations along axes: reductions, scans and sorts, and the moving of elements.
#include <algorithm>
#include <utility>

#include "graph/build.h"
#include "graph/known.h"
#include "graph/views.h"

namespace omnifer {
namespace {

void require_numbers(const Value& x, bool bool_will_do) {
  if (is_float(x.dtype()) || is_integer(x.dtype()) || (bool_will_do && x.dtype() == DType::kBool)) return;
  fail(Code::kInvalidArgument, "expected numbers, got ", x.dtype());
}

// Reduces the trailing axes of known sizes to `shape`.
std::optional<Value> symbolic_reduce(Reduction reduction, const Value& x, const Shape& shape) {
  const std::optional<std::vector<Shape>> known = symbolic_operands({x});
  if (!known || (*known)[0].empty() || reduction == Reduction::kMean || reduction >= Reduction::kArgMin)
    return std::nullopt;
  const Fn fn = reduction == Reduction::kSum       ? Fn::kAdd
                : reduction == Reduction::kProduct ? Fn::kMul
                : reduction == Reduction::kMin     ? Fn::kMin
                                                   : Fn::kMax;
  const Shape& elements = (*known)[0];
  const size_t length = elements.size() / product(shape).constant();
  Shape results;
  for (size_t i = 0; i < elements.size(); ++i) {
    if (i % length == 0) {
      results.push_back(elements[i]);
    } else if (const std::optional<Dim> next = apply_to_sizes(fn, x.dtype(), {results.back(), elements[i]})) {
      results.back() = *next;
    } else {
      return std::nullopt;
    }
  }
  return sizes_value(x.graph(), x.dtype(), shape, std::move(results));
}

Value as_index(const Value& indices) {
  if (!is_integer(indices.dtype())) fail(Code::kInvalidArgument, "indices must be integers, not ", indices.dtype());
  return indices.dtype() == DType::kInt32 ? indices : cast(indices, DType::kInt64);
}

Dim from_either_end(Graph& graph, const Dim& index, const Dim& size) {
  graph.require(is_at_most(-size, index) * is_less(index, size), "index ", index,
                " is out of range for an axis of size ", size);
  return index + is_less(index, 0) * size;
}

// A lookup that needs no kernel: of one known index, of a run of positions, or among known sizes.
std::optional<Value> take_in_place(const Value& data, int axis, const Value& indices) {
  Graph& graph = data.graph();
  const Dim& size = data.shape[axis];
  const Shape shape = sub_shape(data.shape, 0, axis) + indices.shape + sub_shape(data.shape, axis + 1, data.rank());
  const std::optional<Shape> known = known_sizes(indices);
  if (known && known->size() == 1) return reshape(pick(data, axis, from_either_end(graph, (*known)[0], size)), shape);
  if (known && !known->empty() && symbolic_operands({data})) {
    Values parts;
    for (const Dim& index : *known) parts.push_back(slice(data, axis, from_either_end(graph, index, size), 1));
    return reshape(concat(parts, axis), shape);
  }
  const auto ascends = [](const Dim& step) { return step.lower() >= 0; };
  if (indices.node->kind() != Kind::kIndex || indices.offset.lower() < 0 ||
      !std::all_of(indices.strides.begin(), indices.strides.end(), ascends)) {
    return std::nullopt;
  }
  Dim last = indices.offset;
  Shape strides;
  for (int i = 0; i < indices.rank(); ++i) {
    last = last + (indices.shape[i] - 1) * indices.strides[i];
    strides.push_back(indices.strides[i] * data.strides[axis]);
  }
  graph.require(either(is_less(last, size), is_equal(product(indices.shape), 0)), "index ", last,
                " is out of range for an axis of size ", size);
  check_rank(shape);
  return Value{data.node, data.output, shape,
               sub_shape(data.strides, 0, axis) + strides + sub_shape(data.strides, axis + 1, data.rank()),
               data.offset + indices.offset * data.strides[axis]};
}

}  // namespace

Value reduce(Reduction reduction, const Value& x, const Ints& axes, bool keep) {
  const bool finds_position = reduction >= Reduction::kArgMin;
  require_numbers(x, reduction >= Reduction::kMin);
  std::vector<char> reduced(x.rank(), 0);
  for (const int64_t axis : axes) reduced[x.axis(axis)] = 1;
  const auto drop_reduced = [&](Value result) {
    for (int axis = x.rank(); !keep && axis-- > 0;) {
      if (reduced[axis] != 0) result = squeeze(result, axis);
    }
    return result;
  };
  Ints order = memory_order(x, x.rank());
  const auto split =
      std::stable_partition(order.begin(), order.end(), [&](int64_t axis) { return reduced[axis] == 0; });
  if (finds_position) std::sort(split, order.end());
  const int kept = static_cast<int>(split - order.begin());

  Value input = transpose(x, order);
  Shape shape = input.shape;
  coalesce(shape, {&input, 1}, kept, x.rank());
  if (input.rank() == kept && !finds_position) return drop_reduced(x);
  if (input.rank() == kept) input = unsqueeze(input, kept);
  shape.resize(kept);

  std::optional<Value> result = symbolic_reduce(reduction, input, shape);
  if (!result) {
    auto primitive = std::make_shared<Reduce>();
    primitive->reduction = reduction;
    primitive->axes = input.rank() - kept;
    const Type type = Type::tensor(finds_position ? DType::kInt64 : x.dtype(), shape);
    result = x.graph().add(std::move(primitive), {input}, {type})[0];
  }
  result->shape.resize(x.rank(), 1);
  result->strides.resize(x.rank(), 0);
  return drop_reduced(transpose(*result, inverse(order)));
}

Value softmax(const Value& x, int64_t axis) { return move_axis(apply(Fn::kSoftmax, move_axis(x, axis, -1)), -1, axis); }

Value scan(Reduction reduction, const Value& x, int64_t axis) {
  require_numbers(x, false);
  if (reduction != Reduction::kSum && reduction != Reduction::kProduct) fail(Code::kInternal, "no such scan");
  auto primitive = std::make_shared<Scan>();
  primitive->reduction = reduction;
  const Value input = move_axis(x, axis, -1);
  return move_axis(x.graph().add(std::move(primitive), {input}, {Type::tensor(x.dtype(), input.shape)})[0], -1, axis);
}

Sorted sort(const Value& x, int64_t axis, bool descending, const Dim& keep) {
  require_numbers(x, true);
  x.graph().require(is_at_most(0, keep) * is_at_most(keep, x.dim(axis)), "cannot keep ", keep, " of ", x.dim(axis),
                    " elements");
  auto primitive = std::make_shared<Sort>();
  primitive->descending = descending;
  const Value input = move_axis(x, axis, -1);
  const Shape shape = sub_shape(input.shape, 0, -1) + Shape{keep};
  const Values sorted = x.graph().add(std::move(primitive), {input},
                                      {Type::tensor(x.dtype(), shape), Type::tensor(DType::kInt64, shape)});
  return {move_axis(sorted[0], -1, axis), move_axis(sorted[1], -1, axis)};
}

Value concat(const Values& parts, int64_t axis) {
  if (parts.empty()) fail(Code::kInvalidArgument, "there is nothing to concatenate");
  Graph& graph = parts[0].graph();
  const DType dtype = parts[0].dtype();
  const int along = parts[0].axis(axis);
  Shape shape = parts[0].shape;
  for (const Value& part : parts) {
    graph.require(part.dtype() == dtype && part.rank() == parts[0].rank() ? 1 : 0, "cannot concatenate ", dtype,
                  parts[0].shape, " with ", part.dtype(), part.shape);
    for (int i = 0; i < part.rank(); ++i) {
      if (i == along || part.shape[i] == shape[i]) continue;
      graph.require(is_equal(part.shape[i], shape[i]), "cannot concatenate ", parts[0].shape, " with ", part.shape,
                    " along axis ", along);
      shape[i] = simpler(shape[i], part.shape[i]);
    }
  }
  Values inputs;
  Dim total = 0;
  for (const Value& part : parts) {
    shape[along] = part.shape[along];
    total = total + shape[along];
    if (shape[along] != 0) inputs.push_back(with_shape(part, shape));
  }
  if (inputs.size() <= 1) return inputs.empty() ? parts[0] : inputs[0];
  shape[along] = total;

  // Known sizes are joined along their first axis, where that is one list after another.
  const bool symbolic = symbolic_operands(inputs).has_value();
  Ints order = memory_order(layout_leader(inputs), parts[0].rank());
  auto place = std::find(order.begin(), order.end(), along);
  if (symbolic) std::swap(*std::exchange(place, order.begin()), order[0]);
  for (Value& input : inputs) input = transpose(input, order);
  Shape stored;
  for (const int64_t i : order) stored.push_back(shape[i]);
  if (const std::optional<std::vector<Shape>> known = symbolic_operands(inputs)) {
    Shape elements;
    for (const Shape& part : *known) elements = std::move(elements) + part;
    return transpose(sizes_value(graph, dtype, stored, std::move(elements)), inverse(order));
  }
  auto primitive = std::make_shared<Concat>();
  primitive->axis = static_cast<int>(place - order.begin());
  return transpose(graph.add(std::move(primitive), std::move(inputs), {Type::tensor(dtype, stored)})[0],
                   inverse(order));
}

Value pad(const Value& x, int64_t axis, const Dim& before, const Dim& after, const Term& fill) {
  const Value number = fill.value ? reshape(fill.value, {}) : scalar(x.graph(), x.dtype(), fill.number);
  const auto filler = [&](const Dim& amount) {
    Shape shape = x.shape;
    shape[x.axis(axis)] = amount - min_of(amount, 0);  // in this form the parts' sizes add up to a plain sum
    return broadcast_to(number, shape);
  };
  const Dim start = -min_of(before, 0);
  return concat({filler(before), slice(x, axis, start, x.dim(axis) - start + min_of(after, 0)), filler(after)}, axis);
}

Value take(const Value& data, int64_t axis, const Value& indices) {
  const int along = data.axis(axis);
  Value index = as_index(indices);
  if (std::optional<Value> view = take_in_place(data, along, index)) return std::move(*view);
  Value table = move_axis(data, along, -1);
  for (int i = 0; i < indices.rank(); ++i) table = unsqueeze(table, along);
  for (int i = along + 1; i < data.rank(); ++i) index = unsqueeze(index, -1);
  return gather(table, {index});
}

Value gather(const Value& data, const Values& indices) {
  const int leading = data.rank() - static_cast<int>(indices.size());
  if (leading < 0) fail(Code::kInvalidArgument, indices.size(), " indices are too many for rank ", data.rank());
  if (indices.empty()) return data;
  Shape shape = sub_shape(data.shape, 0, leading);
  for (const Value& index : indices) shape = broadcast_shapes(data.graph(), shape, index.shape);
  Values inputs = {broadcast_to(data, shape + sub_shape(data.shape, leading, data.rank()))};
  for (const Value& index : indices) inputs.push_back(broadcast_to(as_index(index), shape));
  return data.graph().add(std::make_shared<Primitive>(Kind::kGather), std::move(inputs),
                          {Type::tensor(data.dtype(), shape)})[0];
}

Value scatter(Combine combine, const Value& data, const Value& updates, const Values& indices, const Ints& indexed_axes,
              const Ints& update_axes) {
  Graph& graph = data.graph();
  if (updates.dtype() != data.dtype())
    fail(Code::kInvalidArgument, "the data is ", data.dtype(), " and the updates are ", updates.dtype());
  if (combine != Combine::kAssign) require_numbers(data, combine >= Combine::kMin);
  auto primitive = std::make_shared<Scatter>();
  primitive->combine = combine;
  primitive->update_axes = update_axes;
  // Each of the output's axes is addressed exactly once.
  Ints uses(data.rank(), 0);
  for (const int64_t axis : indexed_axes) ++uses[primitive->indexed_axes.emplace_back(data.axis(axis))];
  bool valid = indexed_axes.size() == indices.size() && std::ssize(update_axes) == updates.rank();
  for (int i = 0; valid && i < updates.rank(); ++i) {
    if (update_axes[i] < 0) continue;
    ++uses[data.axis(update_axes[i])];
    graph.require(is_at_most(updates.shape[i], data.shape[update_axes[i]]), "the updates ", updates.shape,
                  " do not fit in the data ", data.shape);
  }
  valid = valid && std::count(uses.begin(), uses.end(), 1) == data.rank();
  graph.require(valid ? 1 : 0, "the updates ", updates.shape, " and their indices do not match the data ", data.shape);
  Values inputs = {data, updates};
  for (const Value& index : indices) inputs.push_back(broadcast_to(as_index(index), updates.shape));
  return graph.add(std::move(primitive), std::move(inputs), {Type::tensor(data.dtype(), data.shape)})[0];
}

}  // namespace omnifer
