"""Graphs whose steps write into a concatenation or run side by side, and other places where layouts could mix."""

import numpy as np
import onnx
import pytest
from onnx_text import floats, open_in_onnxruntime, open_model, parse

FILTERS = {
    "w16": (16, 16, 3, 3),
    "w32": (16, 32, 3, 3),
    "w48": (16, 48, 1, 1),
    "w64": (16, 64, 3, 3),
    "w19": (16, 19, 3, 3),
}
SAME = "<pads = [1, 1, 1, 1]>"
STEM = f"c = Conv {SAME} (x, w16) a = Relu(c)"
GRAPHS = {
    "dense block": f"""b = Conv {SAME} (a, w16) ab = Concat <axis = 1> (a, b)
        d = Conv {SAME} (ab, w32) abd = Concat <axis = 1> (a, b, d)
        e = Conv(abd, w48) all = Concat <axis = 1> (a, b, d, e) y = Conv {SAME} (all, w64)""",
    "branches": f"""b = Conv {SAME} (a, w16) d0 = Tanh(a) d1 = Conv {SAME} (d0, w16) d = Conv {SAME} (d1, w16)
        e = MaxPool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (a)
        f0 = AveragePool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (a) f = Conv {SAME} (f0, w16)
        all = Concat <axis = 1> (b, d, e, f) y = Conv {SAME} (all, w64)""",
    "a part of two concats": f"""b = Conv {SAME} (a, w16) ab = Concat <axis = 1> (a, b) ba = Concat <axis = 1> (b, a)
        d = Conv {SAME} (ab, w32) e = Conv {SAME} (ba, w32) y = Mul(d, e)""",
    "a part twice": f"aa = Concat <axis = 1> (a, a) y = Conv {SAME} (aa, w32)",
    "an odd width": f"""b, rest = Split <axis = 1> (x, odd) d = Tanh(b) ad = Concat <axis = 1> (a, d)
        y = Conv {SAME} (ad, w19)""",
    "a part that is normalised": f"""b = Conv {SAME} (a, w16) ab = Concat <axis = 1> (a, b) d = Conv {SAME} (ab, w32)
        e = MeanVarianceNormalization <axes = [2, 3]> (b) y = Add(d, e)""",
}


@pytest.mark.parametrize(("precision", "tolerance"), [("strict", 1e-5), ("model", 2e-3), ("fp16", 3e-3)])
@pytest.mark.parametrize("name", GRAPHS)
def test_layout(device, name, precision, tolerance):
    model = parse(f"g (float[n, 16, h, w] x) => (y) <int64[2] odd = {{3, 13}}> {{ {STEM} {GRAPHS[name]} }}")
    for key, shape in FILTERS.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(floats(*shape) / 12, key))
    session, peer = open_model(model, device=device, precision=precision), open_in_onnxruntime(model)
    for shape in [(1, 16, 9, 11), (3, 16, 40, 37), (1, 16, 9, 11)]:
        # The later runs of a shape replay a recording.
        for scale in (1, 0.5, -1):
            feed = {"x": floats(*shape) * scale}
            expected = peer.run(None, feed)[0]
            assert np.linalg.norm(session.run(feed)["y"] - expected) < tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize("precision", ["model", "fp16"])
def test_a_nan_stays_in_its_group(device, precision):
    text = f"{STEM} b = Add(a, z) d = Conv <group = 4> (b, grouped)"
    model = parse(f"g (float[1, 16, 9, 9] x, float[1, 16, 9, 9] z) => (d) {{ {text} }}")
    filters = {"w16": floats(16, 16, 3, 3), "grouped": floats(16, 4, 3, 3)}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in filters.items())
    feed = {"x": floats(1, 16, 9, 9), "z": floats(1, 16, 9, 9)}
    feed["z"][0, 1, 4, 4] = np.nan
    y = open_model(model, device=device, precision=precision).run(feed)["d"]
    assert np.isnan(y).any((0, 2, 3)).tolist() == [True] * 4 + [False] * 12


def test_a_large_identity_matrix(device):
    session = open_model("g (float[768, 768] x) => (y) { y = EyeLike(x) }", device=device)
    np.testing.assert_array_equal(session.run({"x": floats(768, 768)})["y"], np.eye(768))


@pytest.mark.parametrize("precision", ["model", "fp16"])
def test_a_convolution_of_an_upsampled_picture(device, precision):
    body = f"""c = Conv(x, wide) a = Relu(c) u = Resize <mode = "nearest"> (a, , twice)
        d = Conv {SAME} (u, square, bias) y = Add(d, u)"""
    model = parse(f"g (float[n, 16, h, w] x) => (y) <float[4] twice = {{1, 1, 2, 2}}> {{ {body} }}")
    weights = {"wide": floats(136, 16, 1, 1), "square": floats(136, 136, 3, 3) / 30, "bias": floats(136)}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    session, peer = open_model(model, device=device, precision=precision), open_in_onnxruntime(model)
    for shape in [(2, 16, 9, 14), (1, 16, 1, 1)]:
        expected = peer.run(None, {"x": floats(*shape)})[0]
        assert np.linalg.norm(session.run({"x": floats(*shape)})["y"] - expected) < 2e-3 * np.linalg.norm(expected)
