"""Normalisations, softmax and cross-entropy, with their gradients."""

from __future__ import annotations

import functools
import math
from typing import Any, Sequence

import torch

from .._composites import CROSS_ENTROPY_BACKWARD, LAYER_NORM_BACKWARD, LOG_SUM_EXP
from .._graph import Size, Value
from .site import Family, Site, along, axes_of

lowers = Family()

_FOLDS = 8
_LEAST_FOLDED = 1024  # classes


def _moments(x: Value, axes: Sequence[int]) -> tuple[Value, Value]:
    mean = x.wide().reduce("Mean", axes)
    centered = x.wide() - mean
    return mean, (centered * centered).reduce("Mean", axes)


def _inverse_root(variance: Value, epsilon: Any) -> Value:
    return 1 / (variance + epsilon).then("Sqrt")


def _affine(x: Value, weight: Value | None, bias: Value | None) -> Value:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _wanted(values: Sequence[Value], mask: Sequence[bool]) -> list[Value | None]:
    return [value if wanted else None for value, wanted in zip(values, mask)]


@lowers("native_layer_norm")
def _layer_norm(_at: Site, x: Value, shape: Sequence[Size], weight: Any, bias: Any, epsilon: Any) -> Sequence[Value]:
    mean, variance = _moments(x, range(x.rank - len(shape), x.rank))
    scale = _inverse_root(variance, epsilon)
    return _affine((x.wide() - mean) * scale, weight, bias), mean, scale


@lowers(LAYER_NORM_BACKWARD)
def _layer_norm_backward(_at: Site, grad: Value, x: Value, weight: Any, axes: int, epsilon: float) -> Sequence[Value]:
    outer, inner = range(x.rank - axes), range(x.rank - axes, x.rank)
    mean, variance = _moments(x, inner)
    scale = _inverse_root(variance, epsilon)
    standard, weighted = (x.wide() - mean) * scale, _affine(grad.wide(), weight, None)
    of_x = (weighted - weighted.reduce("Mean", inner) - standard * (weighted * standard).reduce("Mean", inner)) * scale
    # From sums, not means: the engine would store statistics that two kernels share, in steps of their own.
    count = math.prod(x.shape[axis] for axis in inner)
    centered = x.wide() - x.wide().reduce("Sum", inner) / count
    terms = grad.wide() * centered * _inverse_root((centered * centered).reduce("Sum", inner) / count, epsilon)
    return of_x, terms.reduce("Sum", outer, False), grad.wide().reduce("Sum", outer, False)


def _per_channel(x: Value, *vectors: Any) -> list[Any]:
    return [None if vector is None else along(vector.to(x.wide().dtype), 1, x.rank) for vector in vectors]


def _other_axes(x: Value) -> list[int]:
    return [0, *range(2, x.rank)]


@lowers("_native_batch_norm_legit_functional")
def _batch_norm(
    at: Site, x: Value, weight: Any, bias: Any, means: Any, variances: Any, training: bool, momentum: Any, epsilon: Any
) -> Sequence[Value | None]:
    channels = [x.shape[1]]
    if training:
        mean, variance = (moment.reshape(channels) for moment in _moments(x, _other_axes(x)))
    else:
        mean, variance = means.to(x.wide().dtype), variances.to(x.wide().dtype)
    scale = _inverse_root(variance, epsilon)
    center, factor, shift = _per_channel(x, mean, _affine(scale, weight, None), bias)
    y = _affine(x.wide() - center, factor, shift)
    if training and means is not None:
        count = at.graph.operand(math.prod(x.shape[axis] for axis in _other_axes(x)), mean.dtype)
        means = mean * momentum + means.to(mean.dtype) * (1 - momentum)
        variances = variance * (count / (count - 1)) * momentum + variances.to(mean.dtype) * (1 - momentum)
    if at.shape_of(1) == [0]:  # Outside training the CPU's kernel saves nothing.
        mean = scale = at.graph.full([0], 0, mean.dtype)
    return y, mean, scale, means, variances


@lowers("_native_batch_norm_legit_no_training")
def _fixed_batch_norm(at: Site, x: Value, weight: Any, bias: Any, means: Any, variances: Any, *others: Any) -> Any:
    return _batch_norm(at, x, weight, bias, means, variances, False, *others)


@lowers("_native_batch_norm_legit.no_stats")
def _untracked_batch_norm(at: Site, x: Value, weight: Any, bias: Any, *others: Any) -> Any:
    return _batch_norm(at, x, weight, bias, None, None, *others)


@lowers("native_batch_norm_backward")
def _batch_norm_backward(
    _at: Site, grad: Value, x: Value, weight: Any, means: Any, variances: Any, mean: Any, scale: Any, *others: Any
) -> Sequence[Value | None]:
    training, epsilon, mask = others
    axes, grad = _other_axes(x), grad.wide()
    if not training:
        mean, scale = means, _inverse_root(variances.to(grad.dtype), epsilon)
    mean, scale, weight = _per_channel(x, mean, scale, weight)
    standard = (x.wide() - mean) * scale
    of_bias, of_weight = grad.reduce("Sum", axes), (grad * standard).reduce("Sum", axes)
    if training:
        count = math.prod(x.shape[axis] for axis in axes)
        grad = grad - of_bias / count - standard * (of_weight / count)
    channels = [x.shape[1]]
    return _wanted([grad * _affine(scale, weight, None), of_weight.reshape(channels), of_bias.reshape(channels)], mask)


@lowers("_softmax")
def _softmax(at: Site, x: Value, dim: int, _to_float: bool) -> Value:
    return (x if x.rank else x.reshape([1])).to(at.dtype).then("Softmax", axis=dim).reshape(at.shape)


def safe_softmax(x: Value, axes: Sequence[int]) -> Value:
    """A row in which all is masked gives zeros."""
    limits = torch.finfo(x.dtype)
    powers = (x - x.reduce("Max", axes).maximum(limits.min)).then("Exp")
    return powers / powers.reduce("Sum", axes).maximum(limits.tiny)


lowers("_safe_softmax")(lambda at, x, dim, _dtype: safe_softmax(x.to(at.dtype).wide(), axes_of(x, [dim])))


@lowers("_log_softmax")
def _log_softmax(_at: Site, x: Value, dim: int, _to_float: bool) -> Value:
    axes = axes_of(x, [dim])
    shifted = x.wide() - x.wide().reduce("Max", axes)
    return shifted - shifted.then("Exp").reduce("Sum", axes).then("Log")


@lowers("_softmax_backward_data")
def _softmax_backward(_at: Site, grad: Value, y: Value, dim: int, _dtype: Any) -> Value:
    return (grad.wide() - (grad.wide() * y).reduce("Sum", axes_of(y, [dim]))) * y


@lowers("_log_softmax_backward_data")
def _log_softmax_backward(_at: Site, grad: Value, y: Value, dim: int, _dtype: Any) -> Value:
    return grad.wide() - y.wide().then("Exp") * grad.wide().reduce("Sum", axes_of(y, [dim]))


@lowers(LOG_SUM_EXP)
def _log_sum_exp(_at: Site, x: Value) -> tuple[Value, Value]:
    """The engine stores what it sums. So the powers of a long row are first added up in folds, as they are computed."""
    x, count = x.narrow(), x.shape[1]
    largest = x.reduce("Max", [1]).wide()

    def powers(start: Size, end: Size) -> Value:
        return (x.slice(1, start, end).wide() - largest).then("Exp")

    if not isinstance(count, int) or count < _LEAST_FOLDED:
        return largest, powers(0, count).reduce("Sum", [1]).then("Log")
    width = (count - 1) // (8 * _FOLDS) * 8  # Whole vectors, and something left over.
    folded = functools.reduce(Value.__add__, (powers(fold * width, (fold + 1) * width) for fold in range(_FOLDS)))
    return largest, (folded.reduce("Sum", [1]) + powers(_FOLDS * width, count).reduce("Sum", [1])).then("Log")


@lowers(CROSS_ENTROPY_BACKWARD)
def _cross_entropy_backward(at: Site, grad: Value, x: Value, target: Value, largest: Value, rest: Value) -> Value:
    is_target = along(at.graph.arange(x.shape[1]), 1, x.rank).equals(target.unsqueeze(1))
    return ((x.wide() - largest - rest).then("Exp") - is_target) * grad.unsqueeze(1)
