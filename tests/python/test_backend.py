"""omnifer.backend."""

import numpy as np
import pytest
from onnx import helper
from onnx_cases import assert_same
from onnx_text import floats, parse

import omnifer
from omnifer import backend

X = floats(2, 3)


def test_inputs_come_as_a_list_a_dict_or_one_array():
    prepared = backend.prepare(parse("g (float w, float[2, 3] x) => (y) <float w = {2}> { y = Mul(x, w) }"))
    for inputs in ([X], {"x": X}, X, [np.float32(2), X]):
        outputs = prepared.run(inputs)
        assert_same([outputs[0], outputs["y"]], [2 * X, 2 * X])
    with pytest.raises(omnifer.InvalidArgumentError, match="expected the inputs"):
        prepared.run([X, X, X])


def test_run_node():
    assert_same(
        backend.run_node(helper.make_node("Clip", ["x", "", "top"], ["y"]), [X, np.float32(0)]), [X.clip(None, 0)]
    )
    assert_same(backend.run_node(helper.make_node("Clip", ["x"], ["y"], min=0.0), [X], opset_version=6), [X.clip(0)])


def test_supports_device():
    assert backend.supports_device("CPU")
    assert not backend.supports_device("CUDA:99")
