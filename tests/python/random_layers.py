"""Products, windows and control flow for random graphs. Each extends a value, or gives None if it does not suit."""

import math

import numpy as np
from onnx import TensorProto, helper
from random_graphs import ONE, Value, each, fixed, is_fixed, product, replaced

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
    heads, depth, (batch, length, _) = b.choose([1, 2, 3, 4]), b.choose([2, 4, 8, 16, 64]), x.shape
    memory = x if b.chance(0.7) else b.input([batch, b.size(), b.size()])
    groups = b.choose([count for count in (heads, heads, 1, 2) if heads % count == 0])

    def split(source, count, order):
        rows = b.node("Reshape", project(b, source, fixed(count * depth)), b.sizes(source, [(0,), (1,), count, depth]))
        if count == heads or (count == 1 and b.chance(0.5)):
            return b.node("Transpose", rows, perm=order)
        # Each head is repeated for its group, or else the whole list of heads is.
        axis, rows = b.choose([2, 2, 1]), b.node("Transpose", rows, perm=[0, 2, 1, 3])
        rows = b.node("Expand", b.node("Unsqueeze", rows, [axis]), [heads // count, *[1] * (4 - axis)])
        rows = b.node("Reshape", rows, b.sizes(source, [(0,), heads, (1,), depth]))
        return b.node("Transpose", rows, perm=[0, 1, 3, 2]) if order[-1] == 1 else rows

    q, k, v = split(x, heads, [0, 2, 1, 3]), split(memory, groups, [0, 2, 3, 1]), split(memory, groups, [0, 2, 1, 3])
    shape, factor = (batch, fixed(heads), length, memory.shape[1]), 1 / (depth**0.5 * x.scale)
    early = b.chance(0.3)
    scores = b.node("MatMul", b.node("Mul", q, factor) if early else q, k)
    if not early:
        scores = (
            b.node("Div", scores, 1 / factor) if b.chance(0.5) else b.node("Mul", scores, b.choose([factor, -factor]))
        )
    filler = 0.0
    for change in b.random.choice(8, b.between(0, 2)):
        if change < 4:
            # A multiple of the lowest float overflows, and ONNX leaves open what a later Max makes of NaN.
            operator = ["Add", "Add", "Sub", "Mul" if filler > -1e38 else "Add"][change]
            scores = b.node(operator, *[scores, b.partner(shape)][:: b.choose([1, -1])])
        elif change < 6:
            keep = b.input(
                [batch, ONE, b.choose([ONE, length]), shape[3]], lambda sizes, _: b.random.random(sizes) < 0.7
            )
            filler = b.choose([-1e4, -3.4e38, 0.0])
            scores = b.node("Where", keep, scores, filler)
        elif change == 6:
            scores = b.node("Tanh", scores)
    weights = b.node("Softmax", scores, axis=b.choose([-1, -1, -1, 3, 3, 2, 1]))
    if b.chance(0.15):
        weights = b.node("Where", b.node("IsNaN", weights), 0.0, weights)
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


def convolve_transposed(b, x):
    if x.rank in (3, 4) and is_fixed(x.shape[1]):
        count, filters, taps, stride = x.rank - 2, fixed(b.choose([1, 3, 8])), b.between(1, 4), b.between(1, 3)
        padding = b.between(0, (taps - 1) // 2)
        weight = b.weight([x.shape[1], filters, *[fixed(taps)] * count], (x.shape[1][0] * taps) ** -0.5)
        result = b.node("ConvTranspose", x, weight, strides=[stride] * count, pads=[padding] * 2 * count)
        sizes = [each(lambda n: (n - 1) * stride + taps - 2 * padding, size) for size in x.shape[2:]]
        return Value(result, (x.shape[0], filters, *sizes), x.scale + 1)


def pool(b, x):
    if x.rank in (3, 4):
        attributes, sizes = window(b, x, False)
        if not attributes or b.chance(0.2):
            return Value(b.node("GlobalAveragePool", x), (*x.shape[:2], *[ONE] * (x.rank - 2)), x.scale)
        operator = b.choose(["MaxPool", "AveragePool"])
        extra = {"count_include_pad": b.between(0, 1)} if operator == "AveragePool" else {}
        result = b.node(operator, x, **attributes, **extra)
        # Over an empty axis these have a window of padding alone. Its maximum, the lowest float, overflows sums.
        paddings = np.reshape(attributes["pads"], (2, -1)).sum(0)
        if operator == "MaxPool" and any(paddings >= attributes["kernel_shape"]):
            result = b.node("Max", result, -10.0 * x.scale)
        return Value(result, (*x.shape[:2], *sizes), x.scale)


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


def keep_some(b, x):
    if x.rank:
        axis = b.axis(x)
        size = each(lambda n: b.between(1, n), x.shape[axis])
        keep = b.input([x.shape[axis]], lambda sizes, index: b.random.permutation(sizes[0]) < size[index])
        return Value(b.node("Compress", x, keep, axis=axis), replaced(x.shape, axis, size), x.scale)


def loop(b, x):
    trip, going, state, still, total, next_state = (f"{name}{len(b.nodes)}" for name in "tgslon")
    nodes = [
        helper.make_node("Identity", [going], [still]),
        helper.make_node("Add", [state, b.partner(x.shape).name], [total]),
        helper.make_node("Tanh", [total], [next_state]),
    ]
    declare = helper.make_tensor_value_info
    inputs = [declare(trip, TensorProto.INT64, []), declare(going, TensorProto.BOOL, []), declare(state, 1, None)]
    body = helper.make_graph(
        nodes, "body", inputs, [declare(still, TensorProto.BOOL, []), declare(next_state, 1, None)]
    )
    return Value(b.node("Loop", b.between(0, 3), np.array(True), x, body=body), x.shape, x.scale + 1)


LAYERS = [*[matmul, convolve, attention] * 4, convolve_transposed, pool, branch, cut_by_input, keep_some, loop]
