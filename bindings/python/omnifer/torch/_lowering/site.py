"""What a lowering is given, and the table in which a family of them stands."""

from __future__ import annotations

import functools
from typing import Any, Callable, NamedTuple, Sequence, TypeVar

import torch
from torch.fx import Node

from .._graph import Graph, Size, UnsupportedFormError, Value
from .._layout import expression_of

Lowering = Callable[..., Any]
_Lowering = TypeVar("_Lowering", bound=Lowering)


class Site(NamedTuple):
    """A node that is being lowered. What a lowering returns is converted to the types of the node's results."""

    graph: Graph
    node: Node
    results: Sequence[Any]

    @property
    def dtype(self) -> torch.dtype:
        return self.results[0].dtype

    @property
    def shape(self) -> list[Size]:
        return self.shape_of(0)

    def shape_of(self, result: int) -> list[Size]:
        return [*map(expression_of, self.results[result].shape)]


class Family:
    def __init__(self) -> None:
        self.table: dict[Any, Lowering] = {}

    def __call__(self, *operators: Any) -> Callable[[_Lowering], _Lowering]:
        """Enters a lowering for some overloads. ATen's are named in strings, as in "add.Tensor neg"."""

        def enter(lowering: _Lowering) -> _Lowering:
            for operator in operators:
                for name in operator.split() if isinstance(operator, str) else [operator]:
                    self.table[_overload(name) if isinstance(name, str) else name] = lowering
            return lowering

        return enter


def _overload(name: str) -> Any:
    return functools.reduce(getattr, (name if "." in name else f"{name}.default").split("."), torch.ops.aten)


def fixed(sizes: Sequence[Size], what: str) -> list[int]:
    """For what an ONNX node takes as an attribute."""
    if not all(isinstance(size, int) for size in sizes):
        raise UnsupportedFormError(f"a changing {what}")
    return list(sizes)


def axis_of(x: Value, dim: Size) -> int:
    return fixed([dim], "axis")[0] % max(x.rank, 1)


def axes_of(x: Value, dims: Sequence[int] | None) -> list[int]:
    """No axes stand for all."""
    return sorted(axis_of(x, dim) for dim in dims) if dims and x.rank else list(range(x.rank))


def along(values: Value, axis: int, rank: int) -> Value:
    """A vector, made to broadcast along that axis."""
    return values.unsqueeze(*range(1, rank - axis))
