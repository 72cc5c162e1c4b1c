"""Every node test of the onnx package, and its small model tests, on each device.

OMNIFER_TEST_SHARD=2/8 keeps the third of eight shares, for running them in several processes.
"""

import os

import pytest
from onnx_cases import all_cases, assert_same, load

from omnifer import backend

# Each case that does not pass, and why. One that starts to pass fails the run until it is taken out.
KNOWN_FAILURES = {}


def cases():
    shard, shards = map(int, os.environ.get("OMNIFER_TEST_SHARD", "0/1").split("/"))
    for name in list(all_cases())[shard::shards]:
        known = [pytest.mark.xfail(reason=KNOWN_FAILURES[name], strict=True)] if name in KNOWN_FAILURES else []
        yield pytest.param(name, marks=known)


@pytest.mark.parametrize("name", list(cases()))
def test_case(device, name):
    case = all_cases()[name]
    model, data_sets = load(case)
    prepared = backend.prepare(model, device, precision="strict" if device == "cuda" else "model")
    for inputs, expected in data_sets:
        assert_same(prepared.run(inputs), expected, case.rtol, case.atol)
