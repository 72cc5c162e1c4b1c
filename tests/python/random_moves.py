"""Elementwise steps, views and reductions for random graphs. Each extends a value or gives None."""

import math

import numpy as np
from onnx import TensorProto
from random_graphs import ONE, Value, each, fixed, is_fixed, product, replaced

# ---- Elementwise


def unary(b, x):
    plain = ["Relu", "Neg", "Abs", "Sigmoid", "Tanh", "Erf", "Gelu", "HardSwish", "LeakyRelu", "Softplus", "Identity"]
    operator = b.choose([*plain, "Clip"])
    return Value(b.node(operator, x, *([-0.5, 1.5] if operator == "Clip" else [])), x.shape, x.scale)


def binary(b, x):
    y, operator = b.partner(x.shape), b.choose(["Add", "Add", "Sub", "Mul", "Mul", "Max", "Min", "Div"])
    if operator == "Div":
        return Value(b.node("Div", x, b.node("Add", b.node("Abs", y), 1.0)), x.shape, x.scale)
    scale = x.scale * y.scale if operator == "Mul" else x.scale + y.scale
    return Value(b.node(operator, *b.choose([(x, y), (y, x)])), x.shape, scale)


def with_number(b, x):
    operator, number = b.choose(["Add", "Sub", "Mul", "Div"]), b.choose([0.0, 1.0, 1.0, -1.0, 0.5, 2.0])
    inputs = (x, number or 1.0) if operator == "Div" else b.choose([(x, number), (number, x)])
    return Value(b.node(operator, *inputs), x.shape, x.scale * 2)


def select(b, x):
    mask = b.input(
        [ONE if b.chance(0.3) else size for size in x.shape], lambda sizes, _: b.random.integers(0, 3, sizes)
    )
    if b.chance(0.3):
        return Value(b.node("Mul", x, b.node("Cast", mask, to=TensorProto.FLOAT)), x.shape, x.scale * 2)
    y = b.partner(x.shape)
    return Value(b.node("Where", b.node(b.choose(["Equal", "Less"]), mask, 1), x, y), x.shape, max(x.scale, y.scale))


def add_positions(b, x):
    if x.rank:
        count = b.node("Gather", b.node("Shape", x), -1)
        ramp = b.node("Range", 0, count, 1) if b.chance(0.5) else b.node("Range", count, 0, -1)
        return Value(b.node("Add", x, b.node("Sin", b.node("Cast", ramp, to=TensorProto.FLOAT))), x.shape, x.scale + 1)


def through_integers(b, x):
    """Integer arithmetic, in a type that may wrap, as a term of a float formula."""
    dtype = b.choose([TensorProto.INT64, TensorProto.INT32, TensorProto.UINT8, TensorProto.INT8])
    sizes = [ONE if b.chance(0.3) else size for size in x.shape]
    numbers = b.node("Cast", b.input(sizes, lambda sizes, _: b.random.integers(-300, 300, sizes)), to=dtype)
    for _ in range(b.between(1, 3)):
        other = b.node("Cast", b.choose([3, 7, b.node("Add", b.node("Mod", b.node("Size", x), 100), 1)]), to=dtype)
        numbers = b.node(b.choose(["Add", "Sub", "Mul", "Div", "Mod", "BitwiseXor"]), numbers, other)
    return Value(b.node("Add", x, b.node("Sin", b.node("Cast", numbers, to=TensorProto.FLOAT))), x.shape, x.scale + 1)


def triangle(b, x):
    if x.rank >= 2:
        return Value(b.node("Trilu", x, b.between(-1, 2), upper=b.between(0, 1)), x.shape, x.scale)


# ---- Views and moves


def transpose(b, x):
    if x.rank > 1:
        order = b.random.permutation(x.rank).tolist()
        return Value(b.node("Transpose", x, perm=order), tuple(x.shape[axis] for axis in order), x.scale)


def merge_axes(b, x):
    if x.rank > 1:
        first = b.between(0, x.rank - 2)
        last = b.between(first + 1, x.rank - 1)
        merged = b.choose([-1, tuple(range(first, last + 1))])
        target = [*(b.choose([0, (axis,)]) for axis in range(first)), merged, *((a,) for a in range(last + 1, x.rank))]
        shape = (*x.shape[:first], product(x.shape[first : last + 1]), *x.shape[last + 1 :])
        return Value(b.node("Reshape", x, b.sizes(x, target)), shape, x.scale)


def split_axis(b, x):
    if x.rank:
        axis = b.axis(x)
        factor = b.choose([n for n in (1, 2, 3, 4, 8) if math.gcd(*x.shape[axis]) % n == 0][-2:])
        parts = [(factor, fixed(factor)), (-1, each(lambda size: size // factor, x.shape[axis]))][:: b.choose([1, -1])]
        target = replaced([(a,) for a in range(x.rank)], axis, parts[0][0], parts[1][0])
        return Value(
            b.node("Reshape", x, b.sizes(x, target)), replaced(x.shape, axis, parts[0][1], parts[1][1]), x.scale
        )


def reshape_across(b, x):
    if x.rank > 1:
        order = b.random.permutation(x.rank).tolist()
        return Value(b.node("Reshape", x, b.sizes(x, [(a,) for a in order])), tuple(x.shape[a] for a in order), x.scale)


def expand(b, x):
    axis, size = b.between(0, x.rank), b.size()
    shape = (*x.shape[:axis], size, *x.shape[axis:])
    target = b.node("Shape", b.weight([size] + [ONE] * (x.rank - axis)))
    return Value(b.node("Expand", b.node("Unsqueeze", x, [axis]), target), shape, x.scale)


def take_slice(b, x):
    if x.rank:
        axis, step = b.axis(x), b.choose([1, 1, 1, 2, 3, -1, -2])
        start, end = b.choose([0, 1, 2, -1, -2, -3]), b.choose([1, 3, 5, -1, 2**63 - 1] if step > 0 else [0, -(2**63)])
        size = each(lambda n: len(range(n)[start:end:step]), x.shape[axis])
        if min(size) > 0:
            return Value(b.node("Slice", x, [start], [end], [axis], [step]), replaced(x.shape, axis, size), x.scale)


def split_and_gate(b, x):
    axis = b.axis(x) if x.rank else None
    if x.rank and math.gcd(*x.shape[axis]) % 2 == 0:
        first, second = b.node("Split", x, axis=axis, num_outputs=2, outputs=2)
        if b.chance(0.3):
            return Value(b.node("Concat", b.node("Neg", second), first, axis=axis), x.shape, x.scale)
        shape = replaced(x.shape, axis, each(lambda size: size // 2, x.shape[axis]))
        return Value(b.node("Mul", first, b.node("Sigmoid", second)), shape, x.scale)


def concat(b, x):
    if x.rank:
        axis = b.axis(x)
        others = [x, b.weight(replaced(x.shape, axis, b.size())), unary(b, x)]
        parts = [x, *(b.choose(others) for _ in range(b.between(1, 2)))][:: b.choose([1, -1])]
        size = each(lambda *sizes: sum(sizes), *(part.shape[axis] for part in parts))
        return Value(b.node("Concat", *parts, axis=b.either_end(axis, x.rank)), replaced(x.shape, axis, size), x.scale)


def pad(b, x):
    if x.rank:
        amounts = [b.choose([0, 0, 0, 1, 2]) for _ in range(2 * x.rank)]
        shape = tuple(each(lambda n, a=a: n + amounts[a] + amounts[a + x.rank], x.shape[a]) for a in range(x.rank))
        mode = b.choose(["constant", "constant", "edge"])
        return Value(b.node("Pad", x, amounts, b.choose([0.0, 0.0, 1.5]), mode=mode), shape, x.scale)


def tile(b, x):
    if x.rank:
        repeats = [b.choose([1, 1, 2]) for _ in x.shape]
        shape = tuple(product([size, fixed(count)]) for size, count in zip(x.shape, repeats, strict=True))
        return Value(b.node("Tile", x, repeats), shape, x.scale)


def gather(b, x):
    if x.rank:
        axis = b.axis(x)
        if b.chance(0.4):
            return Value(b.node("Gather", x, b.choose([0, -1]), axis=axis), replaced(x.shape, axis), x.scale)
        limits = x.shape[axis]
        indices = b.input([b.size()], lambda sizes, index: b.random.integers(-limits[index], limits[index], sizes))
        return Value(b.node("Gather", x, indices, axis=axis), replaced(x.shape, axis, *indices.shape), x.scale)


def move_elements(b, x):
    if x.rank:
        axis = b.axis(x)
        limits = x.shape[axis]
        if b.chance(0.5):
            indices = b.input(x.shape, lambda sizes, index: b.random.integers(-limits[index], limits[index], sizes))
            if b.chance(0.5):
                return Value(b.node("GatherElements", x, indices, axis=axis), x.shape, x.scale)
            result = b.node("ScatterElements", x, indices, unary(b, x), axis=axis, reduction=b.choose(["add", "max"]))
            return Value(result, x.shape, x.scale * 3)
        update = b.node("Neg", b.node("Slice", x, [0], [1], [0]))
        return Value(b.node("ScatterND", x, np.int64([[-1]]), update), x.shape, x.scale)


def positions_as_indices(b, x):
    if x.rank and min(x.shape[axis := b.axis(x)]) > 1:
        count, step = b.node("Gather", b.node("Shape", x), axis), b.choose([1, 2])
        indices = b.node("Add", b.node("Range", 0, b.node("Sub", count, 1), step), b.choose([0, 1, -1]))
        size = each(lambda n: len(range(0, n - 1, step)), x.shape[axis])
        return Value(b.node("Gather", x, indices, axis=axis), replaced(x.shape, axis, size), x.scale)


def enlarge(b, x):
    if x.rank == 4:
        shape = (*x.shape[:2], *(product([size, fixed(2)]) for size in x.shape[2:]))
        if is_fixed(x.shape[1]) and x.shape[1][0] % 4 == 0 and b.chance(0.6):
            result = b.node("DepthToSpace", x, blocksize=2, mode=b.choose(["DCR", "CRD"]))
            return Value(result, replaced(shape, 1, fixed(x.shape[1][0] // 4)), x.scale)
        return Value(
            b.node("Resize", x, "", np.float32([1, 1, 2, 2]), mode=b.choose(["nearest", "linear"])), shape, x.scale
        )


# ---- Along axes


def some_axes(b, x):
    if b.chance(0.6):
        return list(range(x.rank - b.between(1, min(2, x.rank)), x.rank))
    return sorted({b.axis(x), b.axis(x)})


def reduce(b, x):
    if x.rank:
        axes, keep = some_axes(b, x), b.chance(0.6)
        operator = b.choose(["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2", "ReduceLogSumExp"])
        scale = x.scale * (max(product([x.shape[a] for a in axes])) if operator in ("ReduceSum", "ReduceL2") else 1)
        result = b.node(operator, x, axes, keepdims=int(keep))
        if keep and b.chance(0.5):
            return Value(b.node(b.choose(["Sub", "Add", "Max"]), x, result), x.shape, x.scale + scale)
        shape = tuple(ONE if a in axes else size for a, size in enumerate(x.shape) if keep or a not in axes)
        return Value(result, shape, scale)


def softmax(b, x):
    if x.rank:
        operator = b.choose(["Softmax", "Softmax", "LogSoftmax"])
        return Value(b.node(operator, x, axis=b.choose([-1, b.axis(x)])), x.shape, x.scale * 2)


def running_sum_or_top(b, x):
    if x.rank:
        axis = b.axis(x)
        if b.chance(0.5):
            result = b.node("CumSum", x, axis, reverse=b.between(0, 1), exclusive=b.between(0, 1))
            return Value(result, x.shape, x.scale * max(x.shape[axis]))
        count = b.between(1, min(x.shape[axis]))
        top, _ = b.node("TopK", x, [count], axis=axis, largest=b.between(0, 1), outputs=2)
        return Value(top, replaced(x.shape, axis, fixed(count)), x.scale)


def normalise(b, x):
    """A layer or RMS normalisation: as one operator, as its arithmetic, or as arithmetic that is nearly that."""
    if x.rank:
        axes = some_axes(b, x)
        if b.chance(0.3):
            shape = x.shape[axes[0] :]
            return Value(
                b.node("LayerNormalization", x, b.weight(shape), b.weight(shape), axis=axes[0], epsilon=0.1), x.shape, 6
            )
        centred = b.node("Sub", x, b.node("ReduceMean", x, axes)) if b.chance(0.7) else x
        squares = b.node("Pow", centred, 2.0) if b.chance(0.5) else b.node("Mul", centred, centred)
        variance = b.node("ReduceMean", squares, some_axes(b, x) if b.chance(0.2) else axes)
        result = b.node("Div", centred, b.node("Sqrt", b.node("Add", variance, 0.1)))
        if b.chance(0.2):
            b.values.append(Value(b.name_of(centred), x.shape, x.scale * 2))
        return binary(b, Value(result, x.shape, 3))


def normalise_channels(b, x):
    if x.rank >= 3 and is_fixed(x.shape[1]):
        scale, bias, mean = (b.weight([x.shape[1]]) for _ in range(3))
        if b.chance(0.4):
            return Value(b.node("InstanceNormalization", x, scale, bias, epsilon=0.1), x.shape, 6)
        variance = np.float32(b.random.uniform(0.5, 2, x.shape[1][0]))
        return Value(b.node("BatchNormalization", x, scale, bias, mean, variance), x.shape, x.scale * 2 + 2)


MOVES = [
    *[unary, binary, transpose] * 3,
    *[normalise, reduce, merge_axes, split_axis, take_slice] * 2,
    *[with_number, select, add_positions, through_integers, triangle, reshape_across, expand, split_and_gate, concat],
    *[pad, tile, gather, move_elements, positions_as_indices, enlarge, softmax, running_sum_or_top, normalise_channels],
]
