"""Elementwise operators, conversions and fills."""

from __future__ import annotations

import math
from typing import Any, Callable

import sympy
import torch

from .._graph import UnsupportedFormError, Value, widened
from .site import Family, Site

lowers = Family()


def _operands(at: Site, *operands: Any) -> list[Value]:
    """In the result's type. Numbers keep their digits beside a half, as in PyTorch's kernels."""
    is_plain = all(isinstance(x, Value) and (x.dtype == at.dtype or x.dtype == torch.bool) for x in operands)
    return [at.graph.operand(x, at.dtype if is_plain else widened(at.dtype)) for x in operands]


def _formula(names: str, formula: Callable[..., Value], count: int = 1) -> None:
    """Its first `count` arguments are tensors of the result's type, or of float32 for a half."""

    def lowering(at: Site, *arguments: Any) -> Value:
        if at.dtype == torch.bool:
            raise UnsupportedFormError("torch.bool")
        return formula(*(at.graph.operand(x, widened(at.dtype)) for x in arguments[:count]), *arguments[count:])

    lowers(names)(lowering)


def _unary(operator: str) -> Callable[[Site, Value], Value]:
    return lambda at, x: x.to(at.dtype).then(operator)


for _name in [
    "Abs",
    "Acos",
    "Acosh",
    "Asin",
    "Asinh",
    "Atan",
    "Atanh",
    "Cos",
    "Cosh",
    "Erf",
    "Exp",
    "Log",
    "Neg",
    "Reciprocal",
    "Relu",
]:
    lowers(_name.lower())(_unary(_name))
for _name in ["Sigmoid", "Sin", "Sinh", "Sqrt", "Tan", "Tanh"]:
    lowers(_name.lower())(_unary(_name))


def _rounding(operator: str) -> Callable[[Site, Value], Value]:
    return lambda at, x: x.then(operator) if x.dtype.is_floating_point else x


for _name in ("Ceil", "Floor", "Round"):
    lowers(_name.lower())(_rounding(_name))


def _truncated(x: Value) -> Value:
    return x.then("Ceil").where(x < 0, x.then("Floor")) if x.dtype.is_floating_point else x


def _log1p(x: Value) -> Value:
    """The quotient undoes the rounding of 1 + x."""
    total = x + 1
    return x.where(total.equals(1) | x.equals(math.inf), total.then("Log") * (x / (total - 1)))


def _expm1(x: Value) -> Value:
    half = (x * 0.5).then("Tanh")
    return (half * 2 / (1 - half)).where(x.then("Abs") < 0.5, x.then("Exp") - 1)


_GELU_SCALE, _GELU_CUBE = math.sqrt(2 / math.pi), 0.044715


def _gelu_backward(grad: Value, x: Value, approximate: str) -> Value:
    if approximate == "none":
        density = (x * x * -0.5).then("Exp") * (1 / math.sqrt(2 * math.pi))
        return grad * (((x * math.sqrt(0.5)).then("Erf") + 1) * 0.5 + x * density)
    square = x * x
    curve = (x * (square * _GELU_CUBE + 1) * _GELU_SCALE).then("Tanh")
    return grad * 0.5 * (curve + 1 + x * (1 - curve * curve) * (square * (3 * _GELU_CUBE) + 1) * _GELU_SCALE)


def _silu_backward(grad: Value, x: Value) -> Value:
    gate = x.then("Sigmoid")
    return grad * gate * (x * (1 - gate) + 1)


_formula("trunc", _truncated)
_formula("log1p", _log1p)
_formula("expm1", _expm1)
_formula("rsqrt", lambda x: 1 / x.then("Sqrt"))
_formula("log2", lambda x: x.then("Log") / math.log(2))
_formula("log10", lambda x: x.then("Log") / math.log(10))
_formula("exp2", lambda x: x.graph.operand(2, x.dtype).then("Pow", x))
_formula("sign", lambda x: (x > 0).to(x.dtype) - (x < 0))
_formula("silu", lambda x: x * x.then("Sigmoid"))
_formula("silu_backward", _silu_backward, 2)
_formula("gelu_backward", _gelu_backward, 2)
_formula("tanh_backward", lambda grad, y: grad * (1 - y * y), 2)
_formula("sigmoid_backward", lambda grad, y: grad * (1 - y) * y, 2)
_formula("remainder.Tensor remainder.Scalar", lambda x, y: _remainder(x, y), 2)
_formula("fmod.Tensor fmod.Scalar", lambda x, y: x.then("Mod", _divisor(y), fmod=1), 2)
lowers("gelu")(lambda at, x, approximate: x.then("Gelu", approximate=approximate))
lowers("threshold_backward")(lambda at, grad, x, limit: at.graph.operand(0, grad.dtype).where(x <= limit, grad))
lowers("native_dropout_backward")(lambda at, grad, kept, scale: grad.wide() * kept * scale)


def _divisor(y: Value) -> Value:
    """PyTorch refuses an integer 0, where the engine gives a number. A lookup in a table of one entry refuses it."""
    known = y.graph.constants.get(y.name)
    if y.dtype.is_floating_point or (known is not None and known != 0):
        return y
    return y * y.graph.constant(torch.ones(1, dtype=y.dtype)).then("Gather", y.equals(0).to(torch.int64))


def _remainder(x: Value, y: Value) -> Value:
    rest = x.then("Mod", _divisor(y), fmod=1)
    return (rest + y).where(~rest.equals(0) & (rest < 0).then("Xor", y < 0), rest)


@lowers("pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar")
def _pow(at: Site, x: Any, exponent: Any) -> Value:
    if at.dtype == torch.bool:
        raise UnsupportedFormError("torch.bool")
    base, power = (at.graph.operand(one, widened(at.dtype)) for one in (x, exponent))
    if not isinstance(exponent, Value) and exponent in (0.5, -0.5, -1):
        root = base if exponent == -1 else base.then("Sqrt")
        return root if exponent > 0 else 1 / root
    return base.then("Pow", power)


@lowers("add.Tensor add.Scalar")
def _add(at: Site, x: Any, y: Any, alpha: Any) -> Value:
    if at.dtype == torch.bool:
        return at.graph.operand(x, at.dtype) | (at.graph.operand(y, at.dtype) & alpha)
    left, right, *scale = _operands(at, x, y, *([] if alpha == 1 else [alpha]))
    return left + (right * scale[0] if scale else right)


@lowers("sub.Tensor sub.Scalar")
def _sub(at: Site, x: Any, y: Any, alpha: Any) -> Value:
    left, right, *scale = _operands(at, x, y, *([] if alpha == 1 else [alpha]))
    return left - (right * scale[0] if scale else right)


lowers("rsub.Tensor rsub.Scalar")(lambda at, x, y, alpha: _sub(at, y, x, alpha))


def _binary(names: str, of_numbers: str, of_bools: str) -> None:
    lowers(names)(
        lambda at, x, y: at.graph.add(of_bools if at.dtype == torch.bool else of_numbers, *_operands(at, x, y))
    )


_binary("mul.Tensor mul.Scalar", "Mul", "And")
_binary("maximum", "Max", "Or")
_binary("minimum", "Min", "And")
for _name in ("And", "Or", "Xor"):
    _binary(f"bitwise_{_name.lower()}.Tensor bitwise_{_name.lower()}.Scalar", f"Bitwise{_name}", _name)
lowers("bitwise_not")(lambda at, x: x.then("Not" if x.dtype == torch.bool else "BitwiseNot"))
lowers("logical_not")(lambda at, x: ~x.to(torch.bool))
lowers("logical_and")(lambda at, x, y: x.to(torch.bool) & y)
lowers("logical_or")(lambda at, x, y: x.to(torch.bool) | y)
lowers("logical_xor")(lambda at, x, y: x.to(torch.bool).then("Xor", y.to(torch.bool)))
lowers("isnan")(lambda at, x: ~x.equals(x))
lowers("isinf")(
    lambda at, x: x.to(torch.float32 if not x.dtype.is_floating_point else x.dtype).then("Abs").equals(math.inf)
)


@lowers("div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode")
def _div(at: Site, x: Any, y: Any, rounding: str | None = None) -> Value:
    if rounding is None:
        return at.graph.add("Div", *_operands(at, x, y))
    top, bottom = (at.graph.operand(one, widened(at.dtype)) for one in (x, y))
    if rounding == "trunc":
        return _truncated((top / _divisor(bottom)).to(at.dtype))
    if not at.dtype.is_floating_point:
        return top / _divisor(bottom) - ~_remainder(top, bottom).equals(top.then("Mod", bottom, fmod=1))
    return (top / bottom).where(bottom.equals(0), ((top - _remainder(top, bottom)) / bottom).then("Round"))


def _comparison(name: str, compare: Callable[[Value, Value], Value]) -> None:
    def lowering(at: Site, x: Value, y: Any) -> Value:
        fakes = [argument.meta["val"] if isinstance(argument, torch.fx.Node) else argument for argument in at.node.args]
        if isinstance(y, sympy.Basic):
            fakes[1] = 1 if getattr(y, "is_integer", True) else 1.0
        dtype = torch.result_type(*(_like(fake) for fake in fakes))
        dtype = torch.uint8 if dtype == torch.bool else dtype
        return compare(x.to(dtype), at.graph.operand(y, dtype))

    lowers(f"{name}.Tensor {name}.Scalar")(lowering)


def _like(fake: Any) -> Any:
    """What counts for the promotion of types."""
    return torch.empty([0] * min(fake.dim(), 1), dtype=fake.dtype) if isinstance(fake, torch.Tensor) else fake


_comparison("eq", Value.equals)
_comparison("ne", lambda x, y: ~x.equals(y))
for _name in ("lt", "le", "gt", "ge"):
    _comparison(_name, getattr(Value, f"__{_name}__"))


@lowers("clamp clamp.Tensor")
def _clamp(at: Site, x: Value, low: Any, high: Any) -> Value:
    x = x.to(at.dtype)
    x = x if low is None else x.maximum(low)
    return x if high is None else x.minimum(high)


lowers("clamp_min clamp_min.Tensor")(lambda at, x, low: _clamp(at, x, low, None))
lowers("clamp_max clamp_max.Tensor")(lambda at, x, high: _clamp(at, x, None, high))
lowers("where.self")(lambda at, condition, x, y: x.to(at.dtype).where(condition.to(torch.bool), y))
lowers("masked_fill.Scalar masked_fill.Tensor")(
    lambda at, x, mask, fill: at.graph.operand(fill, x.dtype).where(mask, x)
)

# Types, layouts and devices follow from the node's result.
lowers("clone _to_copy lift_fresh_copy", torch.ops.prims.convert_element_type.default)(lambda at, x, *_: x)
lowers("copy")(lambda at, x, source, _: source.to(at.dtype).expand(at.shape))


def _fill(names: str, value: Callable[..., Any]) -> None:
    lowers(names)(lambda at, *arguments: at.graph.full(at.shape, value(*arguments), at.dtype))


_fill("empty.memory_format empty_strided empty_permuted empty_like new_empty new_empty_strided", lambda *_: 0)
_fill("zeros zeros_like new_zeros zero", lambda *_: 0)
_fill("ones ones_like new_ones", lambda *_: 1)
_fill("scalar_tensor", lambda value, *_: value)
_fill("full full_like fill.Scalar fill.Tensor", lambda _, value, *__: value)
_fill("new_full", lambda _, __, value, *___: value)


@lowers("arange.start_step")
def _arange(at: Site, start: Any, _end: Any, step: Any, *_: Any) -> Value:
    counts = at.graph.arange(at.shape[0])
    if at.dtype.is_floating_point and not (isinstance(start, int) and isinstance(step, int)):
        counts = counts.to(torch.float64)
    return counts * step + start


lowers("arange")(lambda at, end, *_: _arange(at, 0, end, 1))
lowers("arange.start")(lambda at, start, end, *_: _arange(at, start, end, 1))
