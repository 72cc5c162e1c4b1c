"""Convolutions and pooling, with their gradients."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Sequence

import torch

from .._graph import Size, UnsupportedFormError, Value
from .site import Family, Site, along, fixed

lowers = Family()


class _Window(NamedTuple):
    taps: list[int]
    strides: list[int]
    pads: list[int]
    dilations: list[int]

    @staticmethod
    def of(rank: int, *lists: Sequence[Size]) -> _Window:
        """One number stands for all axes."""
        return _Window(*(fixed(sizes, "window") * (rank if len(sizes) == 1 else 1) for sizes in lists))

    def attributes(self) -> dict[str, Any]:
        return {"kernel_shape": self.taps, "strides": self.strides, "pads": self.pads * 2, "dilations": self.dilations}


def _transposed(x: Value, weight: Value, window: _Window, groups: int, wanted: Sequence[Size]) -> Value:
    """`wanted` is the size of the output along each spatial axis."""
    spans = [(taps - 1) * dilation + 1 for taps, dilation in zip(window.taps, window.dilations)]
    natural = [
        (size - 1) * step + span - 2 * pad
        for size, step, span, pad in zip(x.shape[2:], window.strides, spans, window.pads)
    ]
    extra = [size - given for size, given in zip(wanted, natural)]
    if all(isinstance(size, int) and size >= 0 for size in extra):
        return x.then("ConvTranspose", weight, group=groups, output_padding=extra, **window.attributes())
    most = [max(step, dilation) for step, dilation in zip(window.strides, window.dilations)]
    y = x.then("ConvTranspose", weight, group=groups, output_padding=most, **window.attributes())
    for axis, size in enumerate(wanted):
        y = y.slice(2 + axis, 0, size)
    return y


def _check(x: Value, weight: Value) -> None:
    if not x.dtype.is_floating_point or 0 in (*x.shape[1:], *weight.shape):
        raise UnsupportedFormError("no channels" if x.dtype.is_floating_point else str(x.dtype))


@lowers("convolution")
def _convolution(at: Site, x: Value, weight: Value, bias: Value | None, *others: Any) -> Value:
    strides, pads, dilations, transposed, _, groups = others
    _check(x, weight)
    window, groups = _Window.of(x.rank - 2, weight.shape[2:], strides, pads, dilations), fixed([groups], "group")[0]
    if not transposed:
        return x.then("Conv", weight, bias and bias.to(x.dtype), group=groups, **window.attributes())
    y = _transposed(x, weight, window, groups, at.shape[2:])
    return y if bias is None else y + along(bias, 1, x.rank)


def _filter_gradient(image: Value, grad: Value, window: _Window, groups: int, shape: Sequence[Size]) -> Value:
    """For each group, one product of the gradient, [outputs, places], and the image's windows, [places, depth]."""
    graph, rank = image.graph, image.rank - 2
    last = [0, *range(2, rank + 2), 1]
    patches = image.permute(last)
    if any(window.pads):
        patches = patches.pad([*window.pads, 0], [*window.pads, 0])
    # The engine makes a view of each lookup: [batch, place, tap, place, tap, ..., channel].
    for axis in reversed(range(rank)):
        places = graph.arange(grad.shape[2 + axis]).unsqueeze(1) * window.strides[axis]
        patches = patches.then(
            "Gather", places + graph.arange(window.taps[axis]) * window.dilations[axis], axis=1 + axis
        )
    rows, taps = grad.shape[0] * math.prod(grad.shape[2:]), math.prod(window.taps)
    sizes = [size for pair in zip(grad.shape[2:], window.taps) for size in pair]
    patches = patches.reshape([grad.shape[0], *sizes, groups, shape[1]])
    order = [2 * rank + 1, 0, *range(1, 2 * rank, 2), *range(2, 2 * rank + 1, 2), 2 * rank + 2]
    patches = patches.permute(order).reshape([groups, rows, taps * shape[1]])
    grads = grad.permute(last).reshape([rows, groups, shape[0] // groups]).permute([1, 2, 0])
    sums = grads.then("MatMul", patches).reshape([shape[0], *window.taps, shape[1]])
    return sums.permute([0, rank + 1, *range(1, rank + 1)])


@lowers("convolution_backward")
def _convolution_backward(_at: Site, grad: Value, x: Value, weight: Value, *others: Any) -> list[Value | None]:
    _, strides, pads, dilations, transposed, _, groups, mask = others
    _check(x, weight)
    window, groups = _Window.of(x.rank - 2, weight.shape[2:], strides, pads, dilations), fixed([groups], "group")[0]
    if transposed:
        of_x = grad.then("Conv", weight, group=groups, **window.attributes())
        for axis in range(2, x.rank):  # A large output padding makes room for further windows.
            of_x = of_x.slice(axis, 0, x.shape[axis])
        of_weight = _filter_gradient(grad, x, window, groups, weight.shape)
    else:
        of_x = _transposed(grad, weight, window, groups, x.shape[2:])
        of_weight = _filter_gradient(x, grad, window, groups, weight.shape)
    of_bias = grad.reduce("Sum", [0, *range(2, x.rank)], False)
    return [value if wanted else None for value, wanted in zip((of_x, of_weight, of_bias), mask)]


def _batched(x: Value, rank: int) -> Value:
    return x if x.rank == rank + 2 else x.reshape([1, *x.shape])


def _max_pool(rank: int) -> None:
    @lowers(f"max_pool{rank}d_with_indices")
    def forward(at: Site, x: Value, taps: Any, strides: Any, pads: Any, dilations: Any, ceil: bool) -> Sequence[Value]:
        x, window = _batched(x, rank), _Window.of(rank, taps, strides or taps, pads, dilations)
        dtypes = (x.dtype, torch.int64)
        y, places = at.graph.add_several("MaxPool", [x], dtypes, ceil_mode=int(ceil), **window.attributes())
        planes = at.graph.arange(x.shape[0] * x.shape[1]).reshape([*x.shape[:2], *[1] * rank])
        return y.reshape(at.shape), (places - planes * math.prod(x.shape[2:])).reshape(at.shape)

    @lowers(f"max_pool{rank}d_with_indices_backward")
    def backward(at: Site, grad: Value, x: Value, *others: Any) -> Value:
        x, last = _batched(x, rank), [0, *range(2, rank + 2), 1]

        def by_place(y: Value) -> Value:
            y = _batched(y, rank)
            return y.permute(last).reshape([y.shape[0], math.prod(y.shape[2:]), y.shape[1]])

        zeros = at.graph.full([x.shape[0], math.prod(x.shape[2:]), x.shape[1]], 0, grad.wide().dtype)
        sums = zeros.then("ScatterElements", by_place(others[-1]), by_place(grad.wide()), axis=1, reduction="add")
        return (
            sums.reshape([x.shape[axis] for axis in last]).permute([0, rank + 1, *range(1, rank + 1)]).reshape(at.shape)
        )


def _window_sizes(x: Value, counts: Sequence[Size], window: _Window, with_padding: bool) -> Value:
    """How many elements each window of an average counts."""
    sizes = x.graph.operand(1, torch.int64)
    for axis, (count, size, pad) in enumerate(zip(counts, x.shape[2:], window.pads)):
        start = x.graph.arange(count) * window.strides[axis] - pad
        end = (start + window.taps[axis]).minimum(size + pad if with_padding else size)
        sizes = sizes * along(end - (start if with_padding else start.maximum(0)), axis, len(counts))
    return sizes


def _average_pool(rank: int) -> None:
    @lowers(f"avg_pool{rank}d")
    def forward(at: Site, x: Value, taps: Any, strides: Any, pads: Any, *others: Any) -> Value:
        ceil, with_padding, divisor = others
        if not x.dtype.is_floating_point:
            raise UnsupportedFormError(str(x.dtype))
        x, window = _batched(x, rank), _Window.of(rank, taps, strides or taps, pads, [1])
        y = x.then("AveragePool", ceil_mode=int(ceil), count_include_pad=int(with_padding), **window.attributes())
        if divisor is not None:
            y = y.wide() * _window_sizes(x, at.shape[-rank:], window, with_padding) / divisor
        return y.reshape(at.shape)

    @lowers(f"avg_pool{rank}d_backward")
    def backward(at: Site, grad: Value, x: Value, taps: Any, strides: Any, pads: Any, *others: Any) -> Value:
        _, with_padding, divisor = others
        x, grad, window = _batched(x, rank), _batched(grad, rank), _Window.of(rank, taps, strides or taps, pads, [1])
        shares = grad.wide() / (divisor or _window_sizes(x, grad.shape[2:], window, with_padding))
        planes = shares.reshape([grad.shape[0] * grad.shape[1], 1, *grad.shape[2:]])
        ones = at.graph.full([1, 1, *window.taps], 1, planes.dtype)
        return _transposed(planes, ones, window, 1, x.shape[2:]).reshape(at.shape)


for _rank in (2, 3):
    _max_pool(_rank)
    _average_pool(_rank)


@lowers("_adaptive_avg_pool2d_backward")
def _adaptive_pool_backward(at: Site, grad: Value, x: Value) -> Value:
    """A product along each axis, with the share that each element has in each window."""

    def shares(count: Size, size: Size) -> Value:
        windows, places = at.graph.arange(count).unsqueeze(1), at.graph.arange(size)
        start, end = windows * size / count, ((windows + 1) * size + (count - 1)) / count
        return ((start <= places) & (places < end)).to(grad.wide().dtype) / (end - start)

    rows, columns = (shares(grad.shape[axis], x.shape[axis]) for axis in (-2, -1))
    return rows.permute([1, 0]).then("MatMul", grad.wide().then("MatMul", columns))
