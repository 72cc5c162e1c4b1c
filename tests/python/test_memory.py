"""A process's memory stays flat over many runs and sessions of a model with control flow."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import samples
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


def bytes_on_gpu():
    """All that the driver charges to this process: its pool, graphs, modules and context."""
    query = ["nvidia-smi", "--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits"]
    rows = [line.split(", ") for line in subprocess.check_output(query, text=True).splitlines()]
    own = [int(mebibytes) << 20 for pid, mebibytes in rows if pid == str(os.getpid())]
    if not own:
        pytest.skip("nvidia-smi does not know this process by its id, as in some containers")
    return sum(own)


def assert_flat(work, times, device):
    """Over `times` calls, after as many as a tenth of that have filled the caches."""

    def resident_after(count):
        for index in range(count):
            work(index)
        on_host = int(STATM.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        return np.array([on_host, bytes_on_gpu() if device == "cuda" else 0])

    before = resident_after(times // 10)
    host_growth, gpu_growth = resident_after(times) - before
    assert host_growth < 2**21, f"the host's memory grew by {host_growth} bytes"
    assert gpu_growth < 2**21, f"the GPU's memory grew by {gpu_growth} bytes"


def in_a_new_process(check, *arguments):
    """The heap that other tests have left may hide a leak, or be paged in meanwhile."""
    done = samples.python(f"from {check.__module__} import {check.__name__} as f; f(*{arguments!r})", timeout=None)
    if skipped := re.search(r"^Skipped: (.*)", done.stderr, re.MULTILINE):
        pytest.skip(skipped[1])
    assert done.returncode == 0, done.stderr


def check_runs(device):
    session, rows = open_model(MODEL, device=device), floats(1000, 64)

    def work(index):
        session.run({"x": rows[: 1 + index * 37 % 1000], "c": np.array(index % 3 == 0), "trips": ints(index % 2)})

    assert_flat(work, 100_000, device)


def check_sessions(device):
    data, feed = MODEL.SerializeToString(), {"x": floats(5, 64), "c": np.array(True), "trips": ints(1)}
    assert_flat(lambda _: omnifer.Session(data, device=device).run(feed), 1000, device)


@pytest.mark.full
def test_100000_runs_on_1000_shapes(device):
    in_a_new_process(check_runs, device)


def test_1000_sessions(device):
    in_a_new_process(check_sessions, device)
