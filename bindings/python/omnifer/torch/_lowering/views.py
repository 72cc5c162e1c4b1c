"""Operators that rearrange, cut, join and pad."""

from __future__ import annotations

from typing import Any, Sequence

import sympy
import torch
from torch.utils._sympy.functions import Max, Min

from .._graph import Size, Value
from .site import Family, Site, along, axis_of

lowers = Family()

lowers("alias detach lift_fresh")(lambda at, x: x)
lowers("view _unsafe_view squeeze squeeze.dim squeeze.dims unsqueeze")(lambda at, x, *_: x.reshape(at.shape))
lowers("expand")(lambda at, x, *_: x.expand(at.shape))
lowers("permute")(lambda at, x, order: x.permute([axis_of(x, dim) for dim in order]))
lowers("t")(lambda at, x: x.permute(range(x.rank)[::-1]))
lowers("repeat")(lambda at, x, counts: x.unsqueeze(*range(len(counts) - x.rank)).then("Tile", at.graph.sizes(counts)))
lowers("tril")(lambda at, x, diagonal: x.then("Trilu", at.graph.size(diagonal), upper=0))
lowers("triu")(lambda at, x, diagonal: x.then("Trilu", at.graph.size(diagonal), upper=1))


@lowers("transpose.int")
def _transpose(_at: Site, x: Value, first: int, second: int) -> Value:
    swap = {axis_of(x, first): axis_of(x, second), axis_of(x, second): axis_of(x, first)}
    return x.permute([swap.get(axis, axis) for axis in range(x.rank)])


@lowers("flip")
def _flip(_at: Site, x: Value, dims: Sequence[int]) -> Value:
    for axis in [axis_of(x, dim) for dim in dims if x.rank]:
        x = x.slice(axis, -1, -(1 << 62), -1)
    return x


@lowers("slice.Tensor")
def _slice(_at: Site, x: Value, dim: int, start: Size, end: Size, step: Size) -> Value:
    return x.slice(axis_of(x, dim), start or 0, 1 << 62 if end is None else end, step)


lowers("select.int")(lambda at, x, dim, index: x.then("Gather", at.graph.size(index), axis=axis_of(x, dim)))


@lowers("split.Tensor split_with_sizes unsafe_split.Tensor unsafe_split_with_sizes")
def _split(at: Site, x: Value, _sizes: Any, dim: int) -> list[Value]:
    axis, start, parts = axis_of(x, dim), 0, []
    for index in range(len(at.results)):
        end = start + at.shape_of(index)[axis]
        parts.append(x.slice(axis, start, end))
        start = end
    return parts


@lowers("unbind.int")
def _unbind(at: Site, x: Value, dim: int) -> list[Value]:
    return [x.then("Gather", at.graph.size(index), axis=axis_of(x, dim)) for index in range(len(at.results))]


@lowers("unfold")
def _unfold(at: Site, x: Value, dim: int, size: Size, step: Size) -> Value:
    if x.rank == 0:
        return x.expand(at.shape)
    axis = axis_of(x, dim)
    places = at.graph.arange(at.shape[axis]).unsqueeze(1) * step + at.graph.arange(size)
    return x.then("Gather", places, axis=axis).permute([*range(axis + 1), *range(axis + 2, x.rank + 1), axis + 1])


@lowers("diagonal")
def _diagonal(at: Site, x: Value, offset: Size, first: int, second: int) -> Value:
    axes = [axis_of(x, first), axis_of(x, second)]
    moved = x.permute([*(axis for axis in range(x.rank) if axis not in axes), *axes])
    rows, columns = moved.shape[-2:]
    start = Max(offset, 0) + Max(-offset, 0) * columns
    places = at.graph.arange(at.shape[-1]) * (columns + 1) + start
    return moved.reshape([*moved.shape[:-2], rows * columns]).then("Gather", places, axis=-1)


@lowers("cat")
def _cat(at: Site, parts: Sequence[Value], dim: int) -> Value:
    # A vector of no elements may stand among parts of any rank.
    parts = [part.to(at.dtype) for part in parts if part.rank == len(at.shape)]
    return at.graph.add("Concat", *parts, axis=axis_of(parts[0], dim))


@lowers("constant_pad_nd")
def _pad(_at: Site, x: Value, pads: Sequence[Size], fill: Any) -> Value:
    before, after = pads[-2::-2], pads[::-2]
    if not pads:
        return x
    return x.pad(before, after, fill)


def _start_of(start: Size, size: Size) -> Size:
    """Where a slice begins."""
    start = sympy.sympify(start or 0)
    if start.is_nonnegative:
        return Min(start, size)
    return Max(start + size, 0) if start.is_negative else Min(Max(start + size * Min(Max(-start, 0), 1), 0), size)


@lowers("slice_scatter")
def _slice_scatter(at: Site, x: Value, part: Value, dim: int, start: Size, _end: Size, step: Size) -> Value:
    axis = axis_of(x, dim)
    size, count, first = x.shape[axis], part.shape[axis], _start_of(start, x.shape[axis])
    part = part.to(x.dtype)
    if step == 1:
        return at.graph.add("Concat", x.slice(axis, 0, first), part, x.slice(axis, first + count, size), axis=axis)
    places = along(at.graph.arange(count) * step + first, axis, x.rank).expand(part.shape)
    return x.then("ScatterElements", places, part, axis=axis)


@lowers("slice_backward")
def _slice_backward(at: Site, grad: Value, _shape: Any, *place: Any) -> Value:
    return _slice_scatter(at, at.graph.full(at.shape, 0, at.dtype), grad, *place)


@lowers("select_scatter")
def _select_scatter(at: Site, x: Value, part: Value, dim: int, index: Size) -> Value:
    axis = axis_of(x, dim)
    places = at.graph.arange(x.shape[axis])
    chosen = places.equals(at.graph.operand(_start_of(index, x.shape[axis]), torch.int64))
    return part.to(x.dtype).unsqueeze(axis).where(along(chosen, axis, x.rank), x)


@lowers("select_backward")
def _select_backward(at: Site, grad: Value, _shape: Any, dim: int, index: Size) -> Value:
    return _select_scatter(at, at.graph.full(at.shape, 0, at.dtype), grad, dim, index)
