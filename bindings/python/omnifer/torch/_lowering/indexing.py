"""Lookups, and the scatters that are their gradients."""

from __future__ import annotations

import functools
import math
from typing import Any, Sequence

import torch

from .._graph import Size, UnsupportedFormError, Value
from .site import Family, Site, along, axis_of

lowers = Family()


def _from_start(index: Value, size: Size) -> Value:
    """ONNX counts a negative index from the end. Where PyTorch refuses one, it is moved out of range."""
    index = index.to(torch.int64)
    return (index - size).where(index < 0, index).shaped(index.shape)


def _with_an_axis(x: Value) -> Value:
    return x if x.rank else x.reshape([1])


lowers("embedding")(lambda at, table, index, *_: table.then("Gather", _from_start(index, table.shape[0])))


@lowers("embedding_dense_backward")
def _embedding_backward(at: Site, grad: Value, index: Value, rows: Size, padding: Size, by_frequency: bool) -> Value:
    graph, count = at.graph, math.prod(index.shape)
    places, updates = index.to(torch.int64).reshape([count, 1]), grad.wide().reshape([count, at.shape[1]])
    if by_frequency:
        ones = graph.full([count, 1], 1, updates.dtype)
        counts = graph.full([rows, 1], 0, updates.dtype).then("ScatterND", places, ones, reduction="add")
        updates = updates / counts.then("GatherND", places)
    if padding != -1:
        updates = updates.where(~places.equals(padding), 0)
    return graph.full(at.shape, 0, updates.dtype).then("ScatterND", places, updates, reduction="add")


@lowers("index_select")
def _index_select(at: Site, x: Value, dim: int, index: Value) -> Value:
    table, axis = _with_an_axis(x), axis_of(x, dim)
    return table.then("Gather", _from_start(_with_an_axis(index), table.shape[axis]), axis=axis).reshape(at.shape)


@lowers("gather")
def _gather(at: Site, x: Value, dim: int, index: Value, _sparse: bool) -> Value:
    if 0 in at.shape:
        return at.graph.full(at.shape, 0, at.dtype)
    table, axis = _with_an_axis(x.narrow()), axis_of(x, dim)
    places = _from_start(_with_an_axis(index), table.shape[axis])
    return table.then("GatherElements", places, axis=axis).reshape(at.shape)


def _scatter(at: Site, x: Value, dim: int, index: Value, source: Any, reduction: str) -> Value:
    if 0 in index.shape:
        return x
    table, axis, index = _with_an_axis(x), axis_of(x, dim), _with_an_axis(index)
    if isinstance(source, Value):
        source = _with_an_axis(source)
        for one, (size, given) in enumerate(zip(index.shape, source.shape)):
            source = source if size == given else source.slice(one, 0, size)
    else:
        source = at.graph.full(index.shape, source, x.dtype)
    table = table if reduction == "none" else table.wide()
    places = _from_start(index, table.shape[axis])
    result = table.then("ScatterElements", places, source.to(table.dtype), axis=axis, reduction=reduction)
    return result.reshape(at.shape)


lowers("scatter.src scatter.value")(functools.partial(_scatter, reduction="none"))
lowers("scatter_add")(functools.partial(_scatter, reduction="add"))


def _index_tuples(x: Value, indices: Sequence[Value | None]) -> tuple[list[int], list[Size], Value, list[int]]:
    """For PyTorch's advanced indexing: the order of x's axes that puts the indexed ones first, the shape to which the
    indices broadcast, their tuples, and the order that takes the axes of GatherND's result to those of PyTorch's."""
    axes = [axis for axis, index in enumerate(indices) if index is not None]
    given = [index for index in indices if index is not None]
    if any(index.dtype in (torch.bool, torch.uint8) for index in given):
        raise UnsupportedFormError("a mask for an index")
    rank = max(index.rank for index in given)
    padded = [(1,) * (rank - index.rank) + index.shape for index in given]
    shape = [next((size for size in sizes if size != 1), 1) for sizes in zip(*padded)]
    tuples = x.graph.add("Concat", *(index.to(torch.int64).expand(shape).unsqueeze(-1) for index in given), axis=-1)
    others = [axis for axis in range(x.rank) if axis not in axes]
    # The indices' axes take the place of the indexed ones if those are neighbours, and otherwise come first.
    ahead = axes[0] if axes[-1] - axes[0] + 1 == len(axes) else 0
    final = [*range(rank, rank + ahead), *range(rank), *range(rank + ahead, rank + len(others))]
    return axes + others, shape, tuples, final


def _inverse(order: Sequence[int]) -> list[int]:
    return [order.index(axis) for axis in range(len(order))]


@lowers("index.Tensor _unsafe_index.Tensor")
def _index(_at: Site, x: Value, indices: Sequence[Value | None]) -> Value:
    order, _, tuples, final = _index_tuples(x, indices)
    return x.permute(order).then("GatherND", tuples).permute(final)


@lowers("index_put _unsafe_index_put")
def _index_put(at: Site, x: Value, indices: Sequence[Value | None], values: Value, accumulate: bool) -> Value:
    mask = indices[0]
    if len(indices) == 1 and mask is not None and mask.dtype == torch.bool and math.prod(values.shape) == 1:
        fill = values.to(x.dtype).reshape([])
        if accumulate:
            fill = x | fill if x.dtype == torch.bool else x + fill
        return fill.where(mask.unsqueeze(*range(mask.rank, x.rank)), x)
    order, shape, tuples, final = _index_tuples(x, indices)
    table = (x.wide() if accumulate else x).permute(order)
    gathered = [*shape, *table.shape[sum(index is not None for index in indices) :]]
    if values.rank > len(final):
        values = values.reshape(values.shape[values.rank - len(final) :])
    updates = values.to(table.dtype).expand([gathered[axis] for axis in final]).permute(_inverse(final))
    return table.then("ScatterND", tuples, updates, reduction="add" if accumulate else "none").permute(_inverse(order))


@lowers("index_add")
def _index_add(at: Site, x: Value, dim: int, index: Value, source: Value, alpha: Any) -> Value:
    source = _with_an_axis(source)
    places = along(_with_an_axis(index), axis_of(x, dim), source.rank).expand(source.shape)
    if alpha != 1:
        source = (source & alpha if x.dtype == torch.bool else source.wide() * alpha).shaped(source.shape)
    return _scatter(at, x, dim, places, source, "add")
