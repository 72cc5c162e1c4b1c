"""What PyTorch's tracing has recorded of a tensor, and the values of its sizes in a run."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple

import sympy
import torch
from torch._prims_common import is_non_overlapping_and_dense_or_false
from torch.fx.experimental.symbolic_shapes import SYMPY_INTERP, statically_known_true
from torch.utils._sympy.printers import PythonPrinter

from ._graph import Size

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def expression_of(number: Any) -> Size:
    if not isinstance(number, SYMBOLIC):
        return number
    expression = number.node.expr
    if expression.free_symbols:
        return expression
    return {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}[type(number)](expression)


class Evaluator:
    """Evaluates expressions, as Python code that is compiled once for each."""

    def __init__(self) -> None:
        self._code: dict[sympy.Basic, Any] = {}

    def __call__(self, size: Size, symbols: Mapping[str, Any]) -> Any:
        if not isinstance(size, sympy.Basic):
            return size
        if size not in self._code:
            self._code[size] = compile(PythonPrinter().doprint(size), "<size>", "eval")
        return eval(self._code[size], SYMPY_INTERP, symbols)


class Layout(NamedTuple):
    dtype: torch.dtype
    device: torch.device
    shape: tuple[Size, ...]
    strides: tuple[Size, ...]
    offset: Size
    order: tuple[int, ...]
    """The axes, from the outermost in memory. The engine sees the tensor so permuted, and needs no copy of it."""
    dense: bool

    @staticmethod
    def of(fake: torch.Tensor) -> Layout:
        def typical(axis: int) -> int:
            stride = fake.stride(axis)
            return stride if isinstance(stride, int) else stride.node.hint or 1 << 62

        shape = tuple(map(expression_of, fake.shape))
        # An axis of size 1 may have any stride, and keeps its place.
        moving = [axis for axis, size in enumerate(shape) if size != 1]
        by_stride = iter(sorted(moving, key=lambda axis: -typical(axis)))
        order = tuple(next(by_stride) if axis in moving else axis for axis in range(len(shape)))
        dense = statically_known_true(fake.storage_offset() == 0) and is_non_overlapping_and_dense_or_false(fake)
        strides, offset = tuple(map(expression_of, fake.stride())), expression_of(fake.storage_offset())
        return Layout(fake.dtype, fake.device, shape, strides, offset, order, dense)

    @property
    def stored_shape(self) -> list[Size]:
        return [self.shape[axis] for axis in self.order]

    def symbols(self) -> set[sympy.Symbol]:
        sizes = (*self.shape, *self.strides, self.offset)
        return {symbol for size in sizes if isinstance(size, sympy.Basic) for symbol in size.free_symbols}
