"""Seeded random graphs, each valid for several sets of input shapes.

A size is a tuple with its value in each set, so two sizes are interchangeable exactly if the tuples are equal.
"""

import math
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper, numpy_helper

MOST_ELEMENTS = 20_000  # of a value that is built on
SETS = 3
ONE = (1,) * SETS


def fixed(number):
    return (int(number),) * SETS


def is_fixed(size):
    return len(set(size)) == 1


def each(function, *sizes):
    return tuple(function(*values) for values in zip(*sizes, strict=True))


def product(shape):
    return each(lambda *values: math.prod(values), ONE, *shape)


def replaced(shape, axis, *sizes):
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


@dataclass(frozen=True)
class Value:
    """A float32 tensor whose elements are not much larger than `scale`."""

    name: str
    shape: tuple
    scale: float = 2

    @property
    def rank(self):
        return len(self.shape)


class Builder:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.initialisers, self.inputs, self.values = [], [], [], []
        self.feeds = [{} for _ in range(SETS)]
        self.dynamic = self.chance(0.7)

    def chance(self, probability):
        return self.random.random() < probability

    def choose(self, items):
        return items[self.random.integers(len(items))]

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def size(self):
        if self.dynamic and self.chance(0.4):
            return tuple(self.choose([1, 2, 3, 5, 8, 13]) for _ in range(SETS))
        return fixed(self.choose([1, 1, 2, 2, 3, 3, 4, 4, 4, 6, 7, 8, 8, 16, 19, 32, 48, 67, 130]))

    def axis(self, x):
        return self.between(0, x.rank - 1)

    def either_end(self, axis, rank):
        return axis - rank if self.chance(0.5) else axis

    def node(self, operator, *inputs, outputs=1, **attributes):
        names = [f"v{len(self.nodes)}" + (f"_{index}" if index else "") for index in range(outputs)]
        self.nodes.append(helper.make_node(operator, [self.name_of(item) for item in inputs], names, **attributes))
        return names[0] if outputs == 1 else names

    def name_of(self, item):
        """Floats, lists of integers and arrays become initialisers."""
        if isinstance(item, (Value, str)):
            return getattr(item, "name", item)
        array = np.asarray(item, {float: np.float32, list: np.int64, int: np.int64}.get(type(item)))
        self.initialisers.append(numpy_helper.from_array(array, f"c{len(self.initialisers)}"))
        return self.initialisers[-1].name

    def input(self, shape, draw=None):
        draw = draw or (lambda sizes, _: self.random.standard_normal(sizes, np.float32))
        name = f"x{len(self.inputs)}"
        for index, feed in enumerate(self.feeds):
            feed[name] = np.asarray(draw([size[index] for size in shape], index))
        # Free sizes have their own name, none, or one that they share with sizes that may differ.
        names = [size[0] if is_fixed(size) else self.choose([str(size)] * 6 + [None, "n"]) for size in shape]
        dtype = helper.np_dtype_to_tensor_dtype(self.feeds[0][name].dtype)
        self.inputs.append(helper.make_tensor_value_info(name, dtype, names))
        return Value(name, tuple(shape))

    def weight(self, shape, spread=1.0):
        """Usually a constant, where the shape allows one."""
        if all(map(is_fixed, shape)) and self.chance(0.8):
            array = np.asarray(self.random.standard_normal([size[0] for size in shape]) * spread, np.float32)
            return Value(self.disguised(array), tuple(shape))
        return self.input(shape, lambda sizes, _: np.float32(self.random.standard_normal(sizes) * spread))

    def disguised(self, array):
        """A constant, or nodes that fold to it."""
        how = self.between(0, 11) if array.ndim else None
        if how == 0:
            return self.node("Transpose", array.T)
        if how == 1:
            return self.node("Slice", array[::-1], [-1], [-(2**63)], [0], [-1])
        if how == 2:
            return self.node("Cast", array.astype(np.float16), to=TensorProto.FLOAT)
        if how == 3:
            return self.node("Mul", self.node("Cast", np.int8(array * 16), to=TensorProto.FLOAT), 1 / 16)
        if how == 4:
            return self.node("Expand", array[:1], list(array.shape))
        return self.name_of(array)

    def partner(self, shape):
        """A value that broadcasts to `shape`: one of the graph's if there is one, or a new one."""
        fitting = [
            value
            for value in self.values
            if value.rank <= len(shape)
            and all(a in (b, ONE) for a, b in zip(value.shape[::-1], shape[::-1], strict=False))
        ]
        if fitting and self.chance(0.5):
            return self.choose(fitting)
        sizes = [ONE if self.chance(0.3) else size for size in shape[self.between(0, len(shape)) :]]
        if self.dynamic and self.chance(0.15):  # sizes that broadcast only in some of the sets
            sizes = [each(lambda value: self.choose([1, value]), size) for size in sizes]
        return self.weight(sizes)

    def sizes(self, x, items):
        """An int64 vector, as exporters compute one: an integer is itself, and a tuple the product of those axes."""
        if all(isinstance(item, int) for item in items):
            return list(items)
        shape, parts = self.node("Shape", x), []
        for item in items:
            if isinstance(item, int):
                parts.append([item])
            elif len(item) == 1:
                parts.append(self.node("Unsqueeze", self.node("Gather", shape, item[0]), [0]))
            else:
                parts.append(self.node("ReduceProd", self.node("Gather", shape, list(item))))
        return self.node("Concat", *parts, axis=0)

    def model(self, outputs):
        declared = [helper.make_tensor_value_info(value.name, TensorProto.FLOAT, None) for value in outputs]
        graph = helper.make_graph(self.nodes, "random", self.inputs, declared, self.initialisers)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)


def generate(seed, moves):
    """A model, and a feed for each set of shapes. A move takes a builder and a value, and gives a value or None."""
    b = Builder(seed)
    shape = [b.size() for _ in range(b.choose([1, 2, 2, 3, 3, 3, 4, 4, 4]))]
    while max(product(shape)) > MOST_ELEMENTS:
        shape[b.between(0, len(shape) - 1)] = b.size()
    b.values.append(b.input(shape))
    leaves = []
    for _ in range(b.between(2, 12)):
        x = b.values[-1] if b.chance(0.8) else b.choose(b.values)
        y = None
        while y is None:
            y = b.choose(moves)(b, x)
        if y.scale > 20:
            y = Value(b.node("Tanh", b.node("Mul", y, 1 / y.scale)), y.shape, 1)
        leaves = [leaf for leaf in leaves if leaf != x or b.chance(0.1)] + [y]
        if max(product(y.shape)) <= MOST_ELEMENTS and y.rank <= 5:
            b.values.append(y)
    return b.model(leaves), b.feeds
