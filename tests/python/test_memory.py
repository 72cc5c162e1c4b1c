"""A process's memory stays flat over many runs and sessions of a model with control flow."""

import os
from pathlib import Path

import numpy as np
import pytest
from onnx import numpy_helper
from onnx_text import floats, ints, open_model, parse

import omnifer

STATM = Path("/proc/self/statm")
pytestmark = pytest.mark.skipif(not STATM.exists(), reason="reads Linux's /proc")

# A product, a size that only a run tells, a branch and a loop.
MODEL = parse("""g (float[n, 64] x, bool c, int64 trips) => (float[] y) <float zero = {0}> {
    product = MatMul(x, w) weights = Softmax(product) positive = Greater(x, zero) kept = NonZero(positive)
    size = Size(kept) count = Cast <to = 1> (size)
    z = If(c) <then_branch = a () => (r) { r = Mul(weights, count) }, else_branch = b () => (r) { r = Neg(weights) }>
    y = Loop(trips, "", z) <body = b (i, go, v) => (go, next) { next = Tanh(v) }> }""")
MODEL.graph.initializer.append(numpy_helper.from_array(floats(64, 16), "w"))


def growth(work, times):
    """Resident bytes gained over `times` calls, after as many as a tenth of that have filled the caches."""

    def resident_after(count):
        for index in range(count):
            work(index)
        return int(STATM.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    before = resident_after(times // 10)
    return resident_after(times) - before


@pytest.mark.full
def test_100000_runs_on_1000_shapes(device):
    session, rows = open_model(MODEL, device=device), floats(1000, 64)

    def work(index):
        session.run({"x": rows[: 1 + index * 37 % 1000], "c": np.array(index % 3 == 0), "trips": ints(index % 2)})

    assert growth(work, 100_000) < 2**21


def test_1000_sessions(device):
    data, feed = MODEL.SerializeToString(), {"x": floats(5, 64), "c": np.array(True), "trips": ints(1)}
    assert growth(lambda _: omnifer.Session(data, device=device).run(feed), 1000) < 2**21
