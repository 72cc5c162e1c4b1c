"""The steps that random graphs are made of. Each extends a value, or gives None if it does not suit."""

import math

import numpy as np
from onnx import TensorProto, helper
from random_graphs import ONE, Value, each, fixed, is_fixed, product


def replaced(shape, axis, *sizes):
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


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


# ---- Products and windows


def project(b, x, columns):
    y = b.node("MatMul", x, b.weight([x.shape[-1], columns], max(x.shape[-1]) ** -0.5))
    return Value(b.node("Add", y, b.weight([columns])) if b.chance(0.6) else y, (*x.shape[:-1], columns), x.scale + 1)


def matmul(b, x):
    if x.rank == 2 and b.chance(0.4):
        columns, flip_a, flip_b = b.size(), b.between(0, 1), b.between(0, 1)
        rows, depth = x.shape[::-1] if flip_a else x.shape
        weight, bias = (
            b.weight([depth, columns][:: -1 if flip_b else 1], max(depth) ** -0.5),
            b.partner((rows, columns)),
        )
        result = b.node("Gemm", x, weight, bias, transA=flip_a, transB=flip_b, alpha=0.5, beta=b.choose([1.0, -2.0]))
        return Value(result, (rows, columns), x.scale + 2 * bias.scale)
    if x.rank >= 2 and b.chance(0.4):
        batch, size = [ONE if b.chance(0.3) else size for size in x.shape[b.between(0, x.rank - 2) : -2]], b.size()
        if b.chance(0.5):
            weight = b.weight([*batch, size, x.shape[-2]], max(x.shape[-2]) ** -0.5)
            return Value(b.node("MatMul", weight, x), replaced(x.shape, x.rank - 2, size), x.scale * 2)
        weight = b.weight([*batch, x.shape[-1], size], max(x.shape[-1]) ** -0.5)
        return Value(b.node("MatMul", x, weight), (*x.shape[:-1], size), x.scale * 2)
    if x.rank and b.chance(0.3):
        columns = b.size()
        gate = b.node("Sigmoid", project(b, x, columns))
        return Value(b.node("Mul", project(b, x, columns), gate), (*x.shape[:-1], columns), x.scale + 1)
    return project(b, x, b.size()) if x.rank else None


def attention(b, x):
    """Attention as exporters write it, often with one thing changed that a fusion must notice."""
    if x.rank != 3 or max(x.shape[1]) > 64:
        return None
    heads, depth, (batch, length, _) = b.choose([1, 2, 3]), b.choose([2, 4, 8, 16, 64]), x.shape
    memory = x if b.chance(0.7) else b.input([batch, b.size(), b.size()])
    groups = b.choose([heads, heads, 1])

    def split(source, count, order):
        rows = b.node("Reshape", project(b, source, fixed(count * depth)), b.sizes(source, [(0,), (1,), count, depth]))
        return b.node("Transpose", rows, perm=order)

    q, k, v = split(x, heads, [0, 2, 1, 3]), split(memory, groups, [0, 2, 3, 1]), split(memory, groups, [0, 2, 1, 3])
    shape, factor = (batch, fixed(heads), length, memory.shape[1]), 1 / (depth**0.5 * x.scale)
    early = b.chance(0.3)
    scores = b.node("MatMul", b.node("Mul", q, factor) if early else q, k)
    if not early:
        scores = (
            b.node("Div", scores, 1 / factor) if b.chance(0.5) else b.node("Mul", scores, b.choose([factor, -factor]))
        )
    for change in b.random.choice(8, b.between(0, 2)):
        if change < 4:
            scores = b.node(["Add", "Add", "Sub", "Mul"][change], *[scores, b.partner(shape)][:: b.choose([1, -1])])
        elif change < 6:
            keep = b.input(
                [batch, ONE, b.choose([ONE, length]), shape[3]], lambda sizes, _: b.random.random(sizes) < 0.7
            )
            scores = b.node("Where", keep, scores, b.choose([-1e4, -3.4e38, 0.0]))
        elif change == 6:
            scores = b.node("Tanh", scores)
    weights = b.node("Softmax", scores, axis=b.choose([-1, -1, -1, 3, 3, 2, 1]))
    if b.chance(0.1):
        b.values.append(Value(weights, shape, 1))
    if b.chance(0.1):
        weights = b.node("Mul", weights, b.partner(shape))
    result, scale = b.node("MatMul", weights, v), x.scale * 2 + 2
    if b.chance(0.3):
        return Value(result, (*shape[:3], fixed(depth)), scale)
    merged = b.node("Reshape", b.node("Transpose", result, perm=[0, 2, 1, 3]), [0, 0, -1])
    return Value(merged, (batch, length, fixed(heads * depth)), scale)


def window(b, x, dilates):
    """The attributes of a sliding window that fits, and the spatial sizes that it gives."""
    count, square = x.rank - 2, b.chance(0.5)
    taps, strides = ([b.choose(choices) for _ in range(count)] for choices in ([1, 2, 3, 3, 5], [1, 1, 2]))
    taps, strides = ([items[0]] * count if square else items for items in (taps, strides))
    dilations = [b.choose([1, 1, 1, 2]) if dilates else 1 for _ in range(count)]
    pads = [tap // 2 if square else b.between(0, tap - 1) for tap in taps * 2]
    spans = [(taps[a] - 1) * dilations[a] + 1 - pads[a] - pads[a + count] for a in range(count)]
    sizes = [each(lambda n, a=a: (n - spans[a]) // strides[a] + 1, x.shape[2 + a]) for a in range(count)]
    attributes = {"kernel_shape": taps, "strides": strides, "pads": pads, "dilations": dilations}
    return (attributes, sizes) if min(map(min, sizes)) > 0 else (None, None)


def convolve(b, x):
    if x.rank in (3, 4, 5) and is_fixed(x.shape[1]):
        (attributes, sizes), channels = window(b, x, True), x.shape[1][0]
        if attributes:
            groups = b.choose([1, 1, channels, math.gcd(channels, 2)])
            filters = fixed(groups * b.choose([1, 1, 2] if groups > 2 else [1, 3, 8, 17, channels]))
            shape = [filters, fixed(channels // groups), *map(fixed, attributes["kernel_shape"])]
            inputs = [b.weight(shape, product(shape[1:])[0] ** -0.5), b.weight([filters])][: b.between(1, 2)]
            return Value(
                b.node("Conv", x, *inputs, group=groups, **attributes), (x.shape[0], filters, *sizes), x.scale + 1
            )


def pool(b, x):
    if x.rank in (3, 4):
        attributes, sizes = window(b, x, False)
        if not attributes or b.chance(0.2):
            return Value(b.node("GlobalAveragePool", x), (*x.shape[:2], *[ONE] * (x.rank - 2)), x.scale)
        operator = b.choose(["MaxPool", "AveragePool"])
        extra = {"count_include_pad": b.between(0, 1)} if operator == "AveragePool" else {}
        return Value(b.node(operator, x, **attributes, **extra), (*x.shape[:2], *sizes), x.scale)


# ---- What only a run tells


def branch(b, x):
    def arm(operator):
        name = f"{operator}{len(b.nodes)}"
        output = helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
        return helper.make_graph([helper.make_node(operator, [x.name], [name])], name, [], [output])

    if b.chance(0.5):
        condition = b.node("Less", b.node("Size", x), b.choose(product(x.shape)))
    else:
        condition = b.input([], lambda *_: b.chance(0.5))
    return Value(b.node("If", condition, then_branch=arm("Neg"), else_branch=arm("Relu")), x.shape, x.scale)


def cut_by_input(b, x):
    if x.rank:
        axis = b.axis(x)
        size = each(lambda n: b.between(1, n), x.shape[axis])
        end = b.input([ONE], lambda _, index: np.int64([size[index]]))
        return Value(b.node("Slice", x, [0], end, [axis]), replaced(x.shape, axis, size), x.scale)


MOVES = [
    *[unary, binary, matmul, convolve, attention, transpose] * 3,
    *[normalise, reduce, merge_axes, split_axis, take_slice] * 2,
    *[with_number, select, add_positions, reshape_across, expand, split_and_gate, concat, pad, tile, gather],
    *[softmax, running_sum_or_top, normalise_channels, pool, branch, cut_by_input],
]
