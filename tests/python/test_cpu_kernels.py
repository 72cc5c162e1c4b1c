"""The forms that the CPU runs in ways of their own, as whole models."""

import numpy as np
import onnx
import pytest
from onnx_text import assert_matches_onnxruntime, floats, open_in_onnxruntime, open_model, parse


def with_weights(text, opset=21, **weights):
    model = parse(text, opset=opset)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def kernels_of(session):
    return {event["args"]["kernel"] for event in session.profile()["traceEvents"]}


@pytest.mark.parametrize(("taps", "stride", "pads"), [(3, 1, (1, 1)), (3, 2, (1, 0)), (2, 1, (0, 2)), (1, 2, (0, 0))])
def test_a_volume_is_convolved_as_images(taps, stride, pads):
    model = with_weights(
        f"""g (float[n, 16, t, h, 12] x) => (y) {{
            c = Conv<strides=[{stride}, 1, 1], pads=[{pads[0]}, 1, 0, {pads[1]}, 1, 2]>(x, w, b) y = Relu(c) }}""",
        w=floats(20, 16, taps, 3, 3) / 20,
        b=floats(20),
    )
    session, peer = open_model(model, profile=True), open_in_onnxruntime(model)
    for shape in ((1, 16, 4, 11, 12), (2, 16, 7, 3, 12), (1, 16, 3, 20, 12)):
        feed = {"x": floats(*shape)}
        np.testing.assert_allclose(session.run(feed)["y"], peer.run(None, feed)[0], atol=2e-5)
    assert "winograd 4x4" in kernels_of(session)


@pytest.mark.parametrize("pads", [[2, 3, 2, 3], [0, 0, 0, 0], [3, 1, 5, 0]])
def test_a_dilated_convolution_is_split_into_plain_ones(pads):
    model = with_weights(
        f"g (float[n, 32, h, w] x) => (y) {{ c = Conv<dilations=[2, 3], pads={pads}>(x, f, b) y = Relu(c) }}",
        f=floats(20, 32, 3, 3) / 20,
        b=floats(20),
    )
    session, peer = open_model(model, profile=True), open_in_onnxruntime(model)
    for shape in ((1, 32, 24, 30), (2, 32, 25, 31), (1, 32, 5, 7), (1, 32, 11, 41)):
        feed = {"x": floats(*shape)}
        np.testing.assert_allclose(session.run(feed)["y"], peer.run(None, feed)[0], atol=2e-5)
    assert "winograd 4x4" in kernels_of(session)
    assert session.statistics()["programs"] == 1


@pytest.mark.parametrize(("taps", "dilation"), [(3, 1), (7, 3), (11, 5), (4, 20)])
def test_a_long_signal_is_convolved_in_tiles(taps, dilation):
    model = with_weights(
        f"g (float[n, 24, t] x) => (y) {{ c = Conv<dilations=[{dilation}], pads=[40, 30]>(x, f, b) y = Tanh(c) }}",
        f=floats(40, 24, taps) / 20,
        b=floats(40),
    )
    session, peer = open_model(model, profile=True), open_in_onnxruntime(model)
    for shape in ((1, 24, 1001), (3, 24, 400), (1, 24, 2)):
        feed = {"x": floats(*shape)}
        np.testing.assert_allclose(session.run(feed)["y"], peer.run(None, feed)[0], atol=2e-5)
    assert "winograd 4" in kernels_of(session)


@pytest.mark.parametrize("taps", [(3, 1, 1), (1, 7, 1), (5, 1)])
def test_taps_along_another_axis_make_a_line(taps):
    sizes = (8, 17, 6)[-len(taps) :]
    pads = [side // 2 for side in taps] * 2
    declared = ", ".join(map(str, sizes))
    model = with_weights(
        f"g (float[n, 16, {declared}] x) => (y) {{ c = Conv<pads={pads}>(x, f, b) y = Add(c, x) }}",
        f=floats(16, 16, *taps) / 9,
        b=floats(16),
    )
    session, feed = open_model(model, profile=True), {"x": floats(2, 16, *sizes)}
    np.testing.assert_allclose(session.run(feed)["y"], open_in_onnxruntime(model).run(None, feed)[0], atol=2e-5)
    assert "winograd 4" in kernels_of(session)


@pytest.mark.parametrize(
    ("pads", "fill", "is_absorbed"),
    [
        ([0, 0, 1, 2, 0, 0, 3, 0], 0, True),
        ([0, 0, 0, 0, 0, 0, 1, 1], 0, True),
        ([0, 0, -1, 2, 0, 0, 1, -2], 0, False),
        ([0, 0, 4, 0, 0, 0], 0, True),
        ([0, 0, 1, 1, 0, 0, 1, 1], 1, False),
        ([1, 0, 0, 0, 0, 0, 0, 0], 0, False),
    ],
)
@pytest.mark.parametrize("source", ["Identity(x)", "Conv(x, f)"])
def test_a_convolution_takes_over_the_zeros_of_a_pad(pads, fill, is_absorbed, source):
    axes = len(pads) // 2 - 2
    model = with_weights(
        f"""g (float[n, 4, {"h, " * (axes - 1)} w] x) => (y) {{
            a = {source} p = Pad(a, pads, fill) y = Conv<strides={[2] * axes}, pads={[1] * 2 * axes}>(p, f) }}""",
        f=floats(4, 4, *[3] * axes),
        pads=np.array(pads),
        fill=np.array(fill, np.float32),
    )
    session, peer = open_model(model, profile=True), open_in_onnxruntime(model)
    for sizes in ((9, 12), (6, 6)):
        feed = {"x": floats(2, 4, *sizes[:axes])}
        np.testing.assert_allclose(session.run(feed)["y"], peer.run(None, feed)[0], atol=1e-4)
    assert ("concat" not in kernels_of(session)) == is_absorbed


@pytest.mark.parametrize(
    ("nodes", "kernel"),
    [
        ("y = Attention<is_causal=1>(x, x, x)", "attention"),
        ('y = Resize<mode="linear">(x, , scales)', "resample"),
        ("y = ConvTranspose<strides=[2, 2]>(x, f)", "overlap add"),
        ("m, y = MaxPool<kernel_shape=[2, 2]>(x)", "place pool"),
        ("c = Conv(x, f) y = InstanceNormalization(c, s, s)", "rows"),
        ("a = Squeeze(x) y = LSTM<hidden_size=6>(a, w, w)", "recurrence"),
    ],
)
def test_float64_has_kernels_of_its_own(nodes, kernel):
    model = with_weights(
        f"g (double[1, 4, 5, 6] x) => (y) {{ {nodes} }}",
        opset=23,
        scales=np.array([1, 1, 1.5, 2], np.float32),
        f=floats(4, 4, 3, 3).astype(float),
        s=floats(4).astype(float),
        w=floats(1, 24, 6).astype(float),
    )
    session, feed = open_model(model, profile=True), {"x": floats(1, 4, 5, 6).astype(float)}
    np.testing.assert_allclose(session.run(feed)["y"], open_model(model, optimize=False).run(feed)["y"], atol=1e-13)
    assert kernel in (kernels := kernels_of(session))
    assert "plain" not in kernels


def test_a_faint_signal_keeps_its_digits_beside_a_loud_one():
    model = with_weights("g (float[1, 16, 400] x) => (y) { y = Conv(x, f) }", f=floats(16, 16, 3))
    feed = {"x": floats(1, 16, 400) * np.where(np.arange(400) % 101 == 100, 1e6, 1e-3).astype(np.float32)}
    expected = open_in_onnxruntime(model).run(None, feed)[0]
    errors = np.linalg.norm(open_model(model).run(feed)["y"] - expected, axis=1)
    assert (errors < 1e-5 * np.linalg.norm(expected, axis=1)).all()


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize(("channels", "side", "stride"), [(19, 3, 1), (32, 3, 2), (24, 5, 1), (16, 5, 2), (130, 4, 1)])
def test_a_quantised_network_stays_in_bytes(channels, side, stride, dtype):
    window = f"group={channels}, strides=[{stride}, {stride}], pads=[1, 2, 2, 1]"
    random = np.random.default_rng(0)
    # Scales are powers of two, so that every sum is exact.
    model = with_weights(
        f"""g (float[n, 12, h, w] x) => (y) {{
            xq = QuantizeLinear(x, step, zero) xd = DequantizeLinear(xq, step, zero)
            wide = DequantizeLinear<axis=0>(wq, steps) a = Conv(xd, wide, bias)
            aq = QuantizeLinear(a, step, zero) ad = DequantizeLinear(aq, step, zero)
            deep = DequantizeLinear<axis=0>(dq, steps) b = Conv<{window}>(ad, deep, bias)
            bq = QuantizeLinear(b, step, zero) y = Transpose<perm=[0, 2, 3, 1]>(bq) }}""",
        step=np.array(1 / 32, np.float32),
        zero=np.array(np.iinfo(dtype).min + 101, dtype),
        wq=random.integers(-60, 60, (channels, 12, 1, 1), np.int8),
        dq=random.integers(-60, 60, (channels, 1, side, side), np.int8),
        steps=2.0 ** -random.integers(7, 9, channels).astype(np.float32),
        bias=random.integers(-9, 9, channels).astype(np.float32) / 8,
    )
    session, plain = open_model(model, profile=True), open_model(model, optimize=False)
    for shape in ((1, 12, 9, 33), (2, 12, 4, 5)):
        feed = {"x": floats(*shape)}
        np.testing.assert_array_equal(session.run(feed)["y"], plain.run(feed)["y"])
    steps = [event["args"] for event in session.profile()["traceEvents"]]
    assert {"integer conv", "depthwise"} <= {step["kernel"] for step in steps}
    assert all(step["shape"].startswith(np.dtype(dtype).name) for step in steps)


CONVOLUTIONS = [
    ((20, 20, 1, 1), "", "conv"),
    ((20, 20, 3, 3), "<pads=[1, 1, 1, 1]>", "winograd 4x4"),
    ((20, 20, 1, 5), "<pads=[0, 2, 0, 2]>", "winograd 4"),
    ((20, 1, 3, 3), "<pads=[1, 1, 1, 1], group=20>", "depthwise"),
    ((20, 4, 3, 3), "<pads=[1, 1, 1, 1], group=5>", "planar conv"),
]


@pytest.mark.parametrize(("shape", "attributes", "kernel"), CONVOLUTIONS)
@pytest.mark.parametrize("activation", ["Relu", "Tanh"])
def test_a_convolution_writes_straight_into_a_concatenation(shape, attributes, kernel, activation):
    model = with_weights(
        f"""g (float[n, 20, 7, 70] x) => (y) {{
            a = Conv(x, first) c = Conv{attributes}(a, f) b = {activation}(c) d = Mul(a, b)
            all = Concat<axis=1>(a, b, d) y = Conv(all, last) }}""",
        first=floats(20, 20, 1, 1) / 4,
        f=floats(*shape) / 9,
        last=floats(16, 60, 1, 1) / 9,
    )
    session, feed = open_model(model, profile=True), {"x": floats(2, 20, 7, 70)}
    np.testing.assert_allclose(session.run(feed)["y"], open_in_onnxruntime(model).run(None, feed)[0], atol=1e-4)
    assert kernel in (kernels := kernels_of(session))
    assert "concat" not in kernels


@pytest.mark.parametrize(("shape", "attributes", "kernel"), CONVOLUTIONS)
@pytest.mark.parametrize("ending", ["Identity(c)", "Relu(c)", "Mul(c, x)"])
def test_a_convolution_writes_channels_first(shape, attributes, kernel, ending):
    text = f"g (float[n, 20, 7, 70] x) => (y) {{ c = Conv{attributes}(x, f, b) y = {ending} }}"
    model = with_weights(text, f=floats(*shape) / 9, b=floats(20))
    session, feed = open_model(model, profile=True), {"x": floats(2, 20, 7, 70)}
    np.testing.assert_allclose(session.run(feed)["y"], open_in_onnxruntime(model).run(None, feed)[0], atol=1e-4)
    assert session.profile()["traceEvents"][-1]["args"]["kernel"] == kernel


@pytest.mark.parametrize("operator", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize("sizes", [(9, 70), (9, 7), (1, 1), (300,), (3, 4, 40)])
def test_a_pool_writes_channels_first(operator, sizes):
    axes = len(sizes)
    window = f"kernel_shape={[3] * axes}, strides={[2] * axes}, pads={[1] * 2 * axes}"
    model = parse(f"g (float{[2, 19, *sizes]} x) => (y) {{ y = {operator}<{window}>(x) }}")
    session, feed = open_model(model, profile=True), {"x": floats(2, 19, *sizes)}
    np.testing.assert_allclose(session.run(feed)["y"], open_in_onnxruntime(model).run(None, feed)[0], atol=1e-6)
    assert kernels_of(session) <= {"pool", "line pool"}


@pytest.mark.parametrize("ending", ["y = Relu(c)", "d = Relu(c) all = Concat<axis=1>(d, c) y = ReduceMax(all, axes)"])
def test_the_plain_kernel_writes_where_a_tuned_one_would(ending):
    model = with_weights(
        f"g (float[2, 3, 301, 601] x) => (y) {{ c = Conv<strides=[300, 300]>(x, f) {ending} }}",
        f=floats(16, 3, 1, 1),
        axes=np.array([3]),
    )
    session, feed = open_model(model, profile=True), {"x": floats(2, 3, 301, 601)}
    np.testing.assert_allclose(session.run(feed)["y"], open_in_onnxruntime(model).run(None, feed)[0], atol=1e-5)
    assert "plain" in kernels_of(session)


@pytest.mark.parametrize(("groups", "height"), [(1, 20), (4, 30), (8, 500)])
def test_statistics_over_several_last_axes_are_one_step(groups, height):
    model = with_weights(
        f"g (float[n, 8, {height}, 30] x) => (y) {{ y = GroupNormalization<num_groups={groups}>(x, s, s) }}",
        s=floats(8),
    )
    session = open_model(model, profile=True)
    feed = {"x": floats(2, 8, height, 30)}
    np.testing.assert_allclose(session.run(feed)["y"], open_in_onnxruntime(model).run(None, feed)[0], atol=1e-5)
    assert kernels_of(session) == {"rows"}
    assert session.statistics()["peak_memory_bytes"] < 1.1 * feed["x"].nbytes


def test_a_large_product_of_constants_is_the_same_in_every_run():
    a, b = floats(600, 512), floats(512, 500)
    session = open_model(
        with_weights("g (float[1] x) => (y, p) { p = MatMul(a, b) y = Add(p, x) }", a=a, b=b), profile=True
    )
    for offset in range(3):
        y, product = session.run({"x": np.float32([offset])}).values()
        np.testing.assert_allclose(y, a @ b + offset, atol=1e-3)
        product[:] = 0
    assert "once" in kernels_of(session)


def test_an_output_that_is_kept_is_not_written_by_later_runs():
    session = open_model("g (float[n] x) => (y) { y = Neg(x) }")
    kept = []
    for number in range(12):
        y = session.run({"x": np.full(1 << 20, number, np.float32)})["y"]
        if number % 3 == 0:
            kept.append(y[5:])
    session.close()
    assert [(part.min(), part.max()) for part in kept] == [(-number, -number) for number in range(0, 12, 3)]


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
@pytest.mark.parametrize("pads", [[(0, 0), (0, 0), (3, 2)], [(0, 0), (0, 4), (0, 0)], [(1, 0), (2, 3), (4, 1)]])
def test_padding_repeats_elements_at_any_size(mode, pads, device):
    model = with_weights(f'g (float[a, b, c] x) => (y) {{ y = Pad<mode="{mode}">(x, p) }}', p=np.array(pads).T.ravel())
    session = open_model(model, device=device)
    for shape in ((2, 9, 40), (3, 2, 2), (2, 5, 4), (2, 4, 3)):
        np.testing.assert_array_equal(session.run({"x": floats(*shape)})["y"], np.pad(floats(*shape), pads, mode))


@pytest.mark.parametrize("mode", ["DCR", "CRD"])
@pytest.mark.parametrize("order", [[0, 1, 2, 3], [0, 3, 1, 2]])
def test_space_to_depth_undoes_depth_to_space_in_either_layout(mode, order, device):
    text = f"""g (float[2, 6, 6, 6] x) => (y) {{ t = Transpose<perm={order}>(x)
        d = SpaceToDepth<blocksize=3, mode="{mode}">(t) y = DepthToSpace<blocksize=3, mode="{mode}">(d) }}"""
    x = floats(2, 6, 6, 6)
    np.testing.assert_array_equal(open_model(parse(text, 28), device=device).run({"x": x})["y"], x.transpose(order))


@pytest.mark.parametrize("scale", [2.0, 3.0, 8.0])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_enlarging_by_whole_factors(mode, scale, device):
    text = f'g (float[1, 21, h, w] x) => (y) {{ t = Conv(x, f) y = Resize<mode="{mode}">(t, , s) }}'
    scales = np.float32([1, 1, scale, scale])
    for source in ("x", "t"):
        model = with_weights(text.replace("(t, ,", f"({source}, ,"), f=floats(21, 21, 1, 1), s=scales)
        assert_matches_onnxruntime(model, [{"x": floats(1, 21, 5, 11)}, {"x": floats(1, 21, 1, 3)}], device)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
def test_ordinary_types_need_no_plain_kernel(dtype):
    name = {"float32": "float", "float64": "double"}.get(dtype, dtype)
    session = open_model(
        f"""g ({name}[40, 40] x, int64[40, 40] i) => (a, b, c, d, e, f) <int64 one = {{1}}> {{
            a = MatMul(x, x) b = ReduceProd(x) c = ReduceMean(x) d = ArgMin(x) e = CumSum(x, one)
            f = ScatterElements<reduction="max">(x, i, x) }}""",
        profile=True,
    )
    session.run({"x": np.ones((40, 40), dtype), "i": np.zeros((40, 40), np.int64)})
    assert "plain" not in kernels_of(session)
