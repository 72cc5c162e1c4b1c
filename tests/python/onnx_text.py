"""Small models written in ONNX's text syntax."""

import numpy as np
import onnx
import onnxruntime
from onnx_cases import assert_same

import omnifer


def parse(text, opset=21, ir_version=10):
    return onnx.parser.parse_model(f'<ir_version: {ir_version}, opset_import: ["": {opset}, "local": 1]> {text}')


def open_model(model, **options):
    model = parse(model) if isinstance(model, str) else model
    return omnifer.Session(model.SerializeToString(), **{"device": "cpu", **options})


def open_in_onnxruntime(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_reuse = False  # It would trust that sizes of one name are equal.
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


def assert_matches_onnxruntime(model, feeds, device="cpu"):
    """Runs each feed in one session, and returns that."""
    model = parse(model) if isinstance(model, str) else model
    session, peer = open_model(model, device=device, precision="strict"), open_in_onnxruntime(model)
    for feed in feeds:
        assert_same(list(session.run(feed).values()), peer.run(None, feed), 1e-4, 1e-5)
    return session


def floats(*shape):
    return np.random.default_rng([len(shape), *shape]).standard_normal(shape, np.float32)


def ints(values):
    return np.array(values, np.int64)
