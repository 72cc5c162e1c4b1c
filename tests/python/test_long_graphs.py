"""However long a graph is, opening, running and closing it take little stack."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx_text import ints, open_model, parse

import omnifer

STACK_BYTES = 1 << 19  # half of what a Java thread has


def run_chain(inputs, start, link, count, feed):
    """`start` makes v0, and each `link` makes {next} from {last}."""
    links = " ".join(link.format(last=f"v{index}", next=f"v{index + 1}") for index in range(count))
    model = parse(f"g ({inputs}) => (v{count}) {{ {start} {links} }}")

    def work():
        with open_model(model) as session:
            return session.run(feed)[f"v{count}"].tolist()

    usual = threading.stack_size(STACK_BYTES)
    try:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(work).result()
    finally:
        threading.stack_size(usual)


def test_nodes_in_reverse_order():
    count = 100_000
    model = parse(f"g (float[n] v0) => (float[n] v{count}) <float one = {{1}}> {{}}")
    for index in reversed(range(count)):
        model.graph.node.add(op_type="Add", input=[f"v{index}", "one"], output=[f"v{index + 1}"])
    assert open_model(model).run({"v0": np.float32([0, 5])})[f"v{count}"].tolist() == [count, count + 5]


def test_each_node_waits_for_an_axis_that_the_last_computes():
    link = "c{next} = CumSum({last}, {last}) {next} = Add(c{next}, x)"
    assert run_chain("int64[1] x", "v0 = Identity(x)", link, 20_000, {"x": ints([0])}) == [0]


def test_each_node_has_a_size_that_only_the_run_tells():
    link = "p{next} = Greater({last}, z) {next} = Compress({last}, p{next})"
    feed = {"x": ints([3, 0, 2]), "z": ints(0)}
    assert run_chain("int64[n] x, int64 z", "v0 = Identity(x)", link, 1500, feed) == [3, 2]


def test_powers_of_a_size():
    assert run_chain("float[n] x", "v0 = Shape(x)", "{next} = Mul({last}, v0)", 20_000, {"x": np.float32([0])}) == [1]


def test_quotients_of_a_size():
    link = "{next} = MaxPool <kernel_shape = [2], strides = [2], pads = [1, 1]> ({last})"
    feed = {"x": np.float32([[[1, 4, 3, 2]]])}
    assert run_chain("float[1, 1, n] x", "v0 = Identity(x)", link, 200, feed) == [[[1, 4]]]
    with pytest.raises(omnifer.UnsupportedError, match="too long an expression"):
        run_chain("float[1, 1, n] x", "v0 = Identity(x)", link, 16_000, feed)
