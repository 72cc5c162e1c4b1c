"""The default precision gives float32's answers wherever a narrow product would change them, on every device."""

import numpy as np
import onnx
import pytest
from onnx_text import open_model, parse

import omnifer

RANDOM = np.random.default_rng(0)


def normal(*shape, scale=1.0):
    return RANDOM.normal(0, scale, shape).astype(np.float32)


def run(body, x, weights, device, **options):
    sizes = ", ".join(["rows", *map(str, x.shape[1:])])
    model = parse(f"g (float[{sizes}] x) => (y) {{ {body} }}")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(w), name) for name, w in weights.items())
    return open_model(model, device=device, **options).run({"x": x})["y"]


@pytest.mark.parametrize("width", [16, 64, 700])
def test_a_one_hot_product_gives_the_ids_themselves(width, device):
    ids = RANDOM.integers(0, 2**24, (width, 300)).astype(np.float32)
    assert (run("y = MatMul(x, w)", np.eye(width, dtype=np.float32), {"w": ids}, device) == ids).all()


@pytest.mark.parametrize("precision", ["model", "fp16", "bf16"])
@pytest.mark.parametrize(("count", "width"), [(16, 64), (512, 384)])
def test_a_centre_is_nearest_to_itself(count, width, precision, device):
    centres = 10 + normal(width, count, scale=0.1)
    body = "p = MatMul(x, w) twice = Add(p, p) distance = Sub(n, twice) y = ArgMin<axis=1, keepdims=0>(distance)"
    weights = {"w": centres, "n": (centres.astype(float) ** 2).sum(0).astype(np.float32)}
    assert run(body, centres.T.copy(), weights, device, precision=precision).tolist() == list(range(count))


@pytest.mark.parametrize("precision", ["model", "fp16"])
@pytest.mark.parametrize("width", [1, 32])
def test_angles_keep_their_digits(width, precision, device):
    x, w = RANDOM.uniform(0, 8000 / width, (999, width)).astype(np.float32), RANDOM.random((width, 600), np.float32)
    y = run("t = MatMul(x, w) y = Cos(t)", x, {"w": w}, device, precision=precision)
    np.testing.assert_allclose(y, np.cos(x.astype(float) @ w), atol=5e-3)


def test_points_stay_on_their_pixels(device):
    x, w = RANDOM.uniform(0, 4000, (5000, 3)).astype(np.float32), normal(3, 3)
    np.testing.assert_allclose(run("y = MatMul(x, w)", x, {"w": w}, device), x.astype(float) @ w, atol=5e-3)


def test_a_filter_finds_small_slopes_at_a_great_height(device):
    x = 3000 + normal(2, 8, 40, 40, scale=0.1)
    w = normal(8, 8, 3, 3)
    w -= w.mean((2, 3), keepdims=True)
    windows = np.lib.stride_tricks.sliding_window_view(x.astype(float), (3, 3), (2, 3))
    expected = np.einsum("ncyxij,ocij->noyx", windows, w)
    np.testing.assert_allclose(run("y = Conv(x, w)", x, {"w": w}, device), expected, atol=0.03)


def test_a_network_reads_its_raw_input_whole(device):
    """Only the last digits of these longitudes differ."""
    x = RANDOM.uniform(-122.5, -122.4, (200, 128)).astype(np.float32)
    w = [normal(128, 256), normal(256, 256, scale=0.06), normal(256, 256, scale=0.06)]
    offset = (-x.astype(float).mean(0) @ w[0]).astype(np.float32)
    body = "a = Gemm(x, w0, offset) b = Relu(a) c = MatMul(b, w1) d = Relu(c) y = MatMul(d, w2)"
    y = run(body, x, {"w0": w[0], "w1": w[1], "w2": w[2], "offset": offset}, device)
    expected = np.maximum(np.maximum(x.astype(float) @ w[0] + offset, 0) @ w[1], 0) @ w[2]
    assert np.linalg.norm(y - expected) < 5e-3 * np.linalg.norm(expected)


def test_float16_holds_a_residual_stream_that_passes_its_range(device):
    block = "n{0} = LayerNormalization(s{0}, gain) h{0} = MatMul(n{0}, up) r{0} = Relu(h{0}) o{0} = MatMul(r{0}, down)"
    layers = " ".join(block.format(i) + f" s{i + 1} = Add(s{i}, o{i})" for i in range(4))
    body = f"s0 = Identity(x) {layers} y = LayerNormalization(s4, gain)"
    weights = {"gain": np.ones(128, np.float32), "up": normal(128, 256, scale=20), "down": normal(256, 128, scale=30)}
    x = normal(50, 128)
    expected = run(body, x, weights, "cpu", precision="strict")
    assert np.abs(run(body.replace("LayerNormalization(s4, gain)", "Identity(s4)"), x, weights, "cpu")).max() > 3e5
    np.testing.assert_allclose(run(body, x, weights, device, precision="fp16"), expected, atol=0.02)


@pytest.mark.parametrize("rows", [1, 300])
def test_no_input_overflows_float8(rows, device):
    """Some rows have all their weight in one place, and others point along a column of the first layer."""
    up, down, gain = normal(256, 512, scale=3), normal(512, 256), np.full(256, 7, np.float32)
    x = np.concatenate([up.T[:50] * 1e3, np.eye(256, dtype=np.float32)[:50] * 1e6, normal(200, 256)])[:rows]
    body = """n = LayerNormalization(x, gain) h = MatMul(n, up) r = Relu(h) o = MatMul(r, down)
        y = LayerNormalization(o, gain)"""
    weights = {"gain": gain, "up": up, "down": down}
    y, expected = run(body, x, weights, device, precision="fp8"), run(body, x, weights, "cpu")
    error = np.linalg.norm(y - expected, axis=1) / np.linalg.norm(expected, axis=1)
    assert error.max() < 0.1


@pytest.mark.parametrize("rows", [1, 300])
def test_float8_finds_the_scales_that_no_bound_gives(rows, device):
    """A gate has no bound. Its rows differ by a factor of thousands, and the last is zeros."""
    x = (normal(300, 256) * np.append(np.geomspace(5, 2e-2, 299), 0)[:, None]).astype(np.float32)[:rows]
    body = """e = MatMul(x, first) r = Relu(e) a = MatMul(r, up) b = MatMul(r, gate) g = Relu(b) h = Mul(a, g)
        o = MatMul(h, down) p = Relu(o) y = MatMul(p, last)"""
    weights = {name: normal(256, 256, scale=0.1) for name in ("first", "up", "gate")}
    weights |= {"down": normal(256, 2048, scale=0.1), "last": normal(2048, 256, scale=0.02)}
    y, expected = run(body, x, weights, device, precision="fp8"), run(body, x, weights, "cpu")
    error, size = np.linalg.norm(y - expected, axis=1), np.linalg.norm(expected, axis=1)
    assert np.all(error <= 0.1 * size)
    if device != "cpu" and omnifer.devices()["devices"][1]["compute_capability"] in ("8.9", "9.0"):
        assert error[0] > 0.01 * size[0]


def test_a_model_that_is_quantised_to_float8(device):
    body = """q = QuantizeLinear(x, step, zero) a = DequantizeLinear(q, step, zero)
        b = DequantizeLinear <axis = 1> (w, steps) y = MatMul(a, b)"""
    float8 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.FLOAT8E4M3FN)
    x, w, steps = normal(70, 128), normal(128, 96, scale=30).astype(float8), np.abs(normal(96))
    weights = {"step": np.float32(1 / 64), "zero": np.zeros((), float8), "w": w, "steps": steps}
    expected = (x * 64).astype(float8).astype(float) / 64 @ (w.astype(float) * steps)
    assert np.linalg.norm(run(body, x, weights, device) - expected) < 1e-3 * np.linalg.norm(expected)
