"""A custom operator in Python: example.Roll shifts the last axis round by its attribute `shift`."""

from typing import Any

import numpy as np
import onnx.parser
from numpy.typing import NDArray

import omnifer

MODEL = """
<ir_version: 8, opset_import: ["" : 17, "example" : 1]>
rolled (float[n] x) => (float[n] y) {
    shifted = example.Roll <shift = 2> (x)
    y = Add(shifted, shifted)
}
"""


def shape_rule(node: omnifer.Node, x: omnifer.TensorType) -> list[omnifer.TensorType]:
    return [x]


def compute(node: omnifer.Node, x: NDArray[Any]) -> list[NDArray[Any]]:
    return [np.roll(x, node.attribute("shift", 1), axis=-1)]


model = onnx.parser.parse_model(MODEL).SerializeToString()
session = omnifer.Session(model, operators=[omnifer.Operator("example", "Roll", shape_rule, compute)])
print(session.run({"x": [1, 2, 3, 4, 5]})["y"])
