"""Totals, extremes, running sums and sorting."""

from __future__ import annotations

import math
from typing import Any, Sequence

import torch

from .._graph import Size, Value, widened
from .site import Family, Site, axes_of, axis_of

lowers = Family()


def _terms(at: Site, x: Value) -> Value:
    """The engine sums halves in float32 by itself."""
    return x.to(at.dtype).to(at.dtype if at.dtype.is_floating_point else torch.int64)


def _total(kind: str, whole: str, along_axes: str) -> None:
    def lowering(at: Site, x: Value, dims: Any = None, keep: bool = False, _dtype: Any = None) -> Value:
        return _terms(at, x).reduce(kind, axes_of(x, [dims] if isinstance(dims, int) else dims), keep)

    lowers(whole)(lambda at, x, _dtype: lowering(at, x))
    lowers(along_axes)(lowering)


_total("Sum", "sum", "sum.dim_IntList")
_total("Mean", "mean", "mean.dim")
_total("Prod", "prod", "prod.dim_int")
lowers("amax max")(lambda at, x, dims=None, keep=False: x.reduce("Max", axes_of(x, dims), keep))
lowers("amin min")(lambda at, x, dims=None, keep=False: x.reduce("Min", axes_of(x, dims), keep))


@lowers("any any.dim any.dims")
def _any(_at: Site, x: Value, dims: Any = None, keep: bool = False) -> Value:
    axes = [] if dims == [] else axes_of(x, [dims] if isinstance(dims, int) else dims)
    return x.to(torch.bool).reduce("Max", axes, keep)


def _position(kind: str, x: Value, dim: int | None, keep: bool) -> Value:
    numbers = x.to(torch.uint8) if x.dtype == torch.bool else x
    if dim is None or x.rank == 0:
        flat = numbers.reshape([math.prod(x.shape)]).then(f"Arg{kind}", keepdims=0, dtype=torch.int64)
        return flat.reshape([1] * x.rank) if keep else flat
    return numbers.then(f"Arg{kind}", axis=axis_of(x, dim), keepdims=int(keep), dtype=torch.int64)


lowers("argmax")(lambda at, x, dim, keep: _position("Max", x, dim, keep))
lowers("argmin")(lambda at, x, dim, keep: _position("Min", x, dim, keep))
lowers("max.dim")(lambda at, x, dim, keep: (x.reduce("Max", axes_of(x, [dim]), keep), _position("Max", x, dim, keep)))
lowers("min.dim")(lambda at, x, dim, keep: (x.reduce("Min", axes_of(x, [dim]), keep), _position("Min", x, dim, keep)))


@lowers("var_mean.correction")
def _var_mean(at: Site, x: Value, dims: Sequence[int] | None, correction: Any, keep: bool) -> tuple[Value, Value]:
    axes, wide = axes_of(x, dims), widened(at.dtype)
    mean = x.to(wide).reduce("Mean", axes)
    centered = x.to(wide) - mean
    count = at.graph.operand(math.prod(x.shape[axis] for axis in axes), wide)
    freedom = (count - (1 if correction is None else correction)).maximum(0)
    return (centered * centered).reduce("Sum", axes, keep) / freedom, mean.reshape(at.shape)


lowers("var.correction")(lambda at, *arguments: _var_mean(at, *arguments)[0])


@lowers("cumsum")
def _cumsum(at: Site, x: Value, dim: int, _dtype: Any) -> Value:
    return _terms(at, x).wide().then("CumSum", at.graph.size(axis_of(x, dim))) if x.rank else x


@lowers("topk")
def _topk(at: Site, x: Value, count: Size, dim: int, largest: bool, _sorted: bool = True) -> Sequence[Value]:
    if x.rank == 0:
        return x, at.graph.size(0)
    numbers = x.to(torch.uint8) if x.dtype == torch.bool else x
    inputs, dtypes = (numbers, at.graph.sizes([count])), (numbers.dtype, torch.int64)
    return at.graph.add_several("TopK", inputs, dtypes, axis=axis_of(x, dim), largest=int(largest))


@lowers("sort")
def _sort(at: Site, x: Value, dim: int, descending: bool) -> Sequence[Value]:
    return _topk(at, x, x.shape[dim] if x.rank else 1, dim, descending)


lowers("sort.stable")(lambda at, x, _stable, dim, descending: _sort(at, x, dim, descending))
