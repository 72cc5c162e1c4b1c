"""What onnxruntime's tools write, where its own CPU gives no exact answer for one node, and what is refused."""

import dataclasses
import math

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
import samples
from contrib_cases import KEEP, i32, w
from onnx.reference import ReferenceEvaluator
from operator_cases import Weight, case, x
from quantized_cases import contrib, scales, u8
from test_operator_families import run
from test_operators import assert_same, oracle
from tool_cases import BEAMS, DIFFUSION, ENCODED, SEEN, bnb4, cached, lstm

import omnifer


def by_onnxruntime(row):
    model, feed = row.build()
    return oracle(model).run(None, feed)


def group_norm(image, gamma, beta, skip=0, bias=0, *, groups, activation, epsilon=1e-5, channels_last=1):
    order = (0, 1, 2, 3) if channels_last else (0, 2, 3, 1)
    total = image.transpose(order) + (skip[:, None, None] if np.ndim(skip) == 2 else skip) + bias
    split = total.reshape(len(total), -1, groups, len(gamma) // groups)
    y = (split - split.mean((1, 3), keepdims=True)) / np.sqrt(split.var((1, 3), keepdims=True) + epsilon)
    y = y.reshape(total.shape) * gamma + beta
    return [result.transpose(np.argsort(order)) for result in (y / (1 + np.exp(-y)) if activation else y, total)]


def nhwc_conv(image, taps, *bias, **attributes):
    (y,) = by_onnxruntime(case("Conv", 11, np.moveaxis(image, 3, 1), np.moveaxis(taps, 3, 1), *bias, **attributes))
    return [np.moveaxis(y, 1, 3)]


def bias_split_gelu(hidden, bias):
    linear, gate = np.split(hidden + bias, 2, axis=-1)
    return [linear * gate * (1 + np.vectorize(math.erf, [np.float32])(gate / 2**0.5)) / 2]


FORMULAS = {
    "GroupNorm": group_norm,
    "SkipGroupNorm": group_norm,
    "NhwcConv": nhwc_conv,
    "BiasAdd": lambda hidden, bias, skip: [hidden + bias + skip],
    "BiasSplitGelu": bias_split_gelu,
}


@pytest.mark.parametrize("row", DIFFUSION, ids=str)
def test_a_diffusion_operator_matches_its_formula(row, device):
    expected = FORMULAS[row.op.rpartition(".")[2]](*map(np.asarray, row.inputs), **row.attributes)[: row.outputs]
    for freedom in ({}, {"free_sizes": True}, {"free_sizes": True, "free_parameters": True}):
        assert_same(run(row, device, **freedom), expected)


@pytest.mark.parametrize("per_column", [False, True])
def test_a_quantised_lstm_rounds_its_input_but_not_its_state(per_column, device):
    optional = (w(2, 40), i32(9, 4), x(2, 2, 5), x(2, 2, 5), w(2, 15))
    (row,) = lstm(9, 2, signed=False, per_column=per_column, optional=optional, direction="bidirectional")
    steps, scale, zero = by_onnxruntime(case("DynamicQuantizeLinear", 11, row.inputs[0], outputs=3))

    def real(index):
        values, factors, zeros = (np.float32(np.asarray(row.inputs[i])) for i in (index, 6 + 2 * index, 7 + 2 * index))
        return ((values - zeros.reshape(2, 1, -1)) * factors.reshape(2, 1, -1)).transpose(0, 2, 1)

    floats = ((np.float32(steps) - zero) * scale, real(1), real(2), *optional)
    outputs = run(row, device, free_sizes=True)
    assert_same(outputs, by_onnxruntime(case("LSTM", 14, *floats, outputs=3, **row.attributes)))
    # onnxruntime rounds the state too, to one of 256 steps.
    assert np.abs(outputs["y0"] - by_onnxruntime(row)[0]).max() < 0.05


def test_the_quantisers_float8_product_runs(tmp_path, device):
    from onnxruntime import quantization

    feed = {"x": x(4, 8)}
    model = samples.proto("(float[4, 8] x) => (float[4, 6] y) { y = MatMul(x, w) }", 19)
    model.graph.initializer.append(onnx.numpy_helper.from_array(x(8, 6), "w"))
    onnx.save(model, tmp_path / "float.onnx")

    class Reader(quantization.CalibrationDataReader):
        batches = iter([feed])

        def get_next(self):
            return next(self.batches, None)

    eight = quantization.QuantType.QFLOAT8E4M3FN
    options = {"activation_type": eight, "weight_type": eight, "quant_format": quantization.QuantFormat.QOperator}
    method = quantization.CalibrationMethod.Distribution
    quantization.quantize_static(
        tmp_path / "float.onnx", tmp_path / "8.onnx", Reader(), calibrate_method=method, **options
    )

    # Nothing else runs it, so it is held against its meaning, with the quantiser's scales.
    quantised = onnx.load(tmp_path / "8.onnx")
    (node,) = (node for node in quantised.graph.node if node.op_type == "QLinearMatMul")
    assert node.domain == "com.microsoft"
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in quantised.graph.initializer}
    x_scale, weights, w_scale, y_scale = (np.float32(constants[node.input[i]]) for i in (1, 3, 4, 6))

    def rounded(values, scale):
        return np.float32(np.clip(values / scale, -448, 448).astype(ml_dtypes.float8_e4m3fn)) * scale

    expected = rounded(rounded(feed["x"], x_scale) @ (weights * w_scale), y_scale)
    assert_same(omnifer.Session(tmp_path / "8.onnx", device=device, precision="strict").run(feed), [expected])


def test_a_packed_token_attends_as_a_separate_one():
    (packed,) = cached(None, None, *BEAMS, bias=w(48), packed=True)
    separate = dataclasses.replace(packed, inputs=(*np.split(packed.inputs[0], 3, axis=2), *packed.inputs[3:]))
    assert_same(run(packed), by_onnxruntime(separate))


@pytest.mark.parametrize(
    "row",
    [
        *cached(SEEN, x(4, 2, 1, 4), output_qk=1, outputs=4),
        *cached(SEEN, x(1, 2, 1, 4), *BEAMS, output_qk=1, outputs=4),
        *contrib("DecoderMaskedMultiHeadAttention", *ENCODED, KEEP, num_heads=2, output_qk=1, outputs=4),
    ],
    ids=["self", "beams", "cross"],
)
def test_a_decoders_scores_match_onnxruntime(row, device):
    data, feed = row.build()
    model = onnx.load_from_string(data)
    # onnxruntime cannot infer their type.
    model.graph.output[3].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    model.graph.node[0].output[1:3] = ["y1", "y2"] if len(row.inputs) > 5 else ["", ""]
    del model.graph.output[1:3]
    data = model.SerializeToString()
    assert_same(omnifer.Session(data, device=device, precision="strict").run(feed), oracle(data).run(None, feed))


def test_bitsandbytes_weights_may_be_taken_as_they_lie(device):
    # onnxruntime's CPU transposes them whatever the node says, so it is only asked what they are.
    (row,) = bnb4(32, 8, 64, depth=8, quant_type=1)
    (turned,) = by_onnxruntime(changed([row], 0, np.eye(32, dtype=np.float32)))
    plain = dataclasses.replace(row, attributes={**row.attributes, "transB": 0})
    assert_same(run(plain, device), [row.inputs[0] @ turned.T])


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("quant_type", [0, 1])
def test_bitsandbytes_weights_stay_packed(quant_type, dtype, device):
    (row,) = bnb4(1024, 600, 64, quant_type=quant_type)
    (expected,) = by_onnxruntime(row)
    given, fields, factors = row.inputs
    typed = dataclasses.replace(row, inputs=(given.astype(dtype), fields, Weight(factors.array.astype(dtype))))
    model, feed = typed.build()
    session = omnifer.Session(model, device=device, profile=True)
    (found,) = session.run(feed).values()
    assert np.linalg.norm(found - expected) < 2e-3 * np.linalg.norm(expected)
    assert session.statistics()["peak_memory_bytes"] < 1024 * 600
    assert "gather" not in {event["name"] for event in session.profile()["traceEvents"]}


def test_a_rows_distance_from_itself_is_never_nan():
    rows = 100 * x(50, 7)
    assert (np.diag(run(*contrib("CDist", rows, rows, metric="euclidean"))["y0"]) < 1).all()


def test_a_model_saved_for_one_machine_is_told_how_to_be_portable(tmp_path):
    model = samples.proto("(float[1, 16, 8, 8] x) => (float[1, 16, 6, 6] y) { c = Conv(x, w) y = Relu(c) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(x(16, 16, 3, 3), "w"))

    def saved(name, level):
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
        options.optimized_model_filepath = str(tmp_path / name)
        onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
        return tmp_path / name

    feed = {"x": x(1, 16, 8, 8)}
    portable = omnifer.Session(saved("portable.onnx", "ORT_ENABLE_EXTENDED"), device="cpu", precision="strict")
    assert_same(portable.run(feed), ReferenceEvaluator(model).run(None, feed))
    with pytest.raises(omnifer.Error, match=r"\.ort format.*optimized_model_filepath in \.onnx.*ORT_ENABLE_EXTENDED"):
        omnifer.Session(saved("model.ort", "ORT_ENABLE_EXTENDED"))
    # Only some processors have that layout, so the node is written here.
    model.graph.node[0].domain = "com.microsoft.nchwc"
    model.opset_import.add(domain="com.microsoft.nchwc", version=1)
    with pytest.raises(omnifer.Error, match=r"nchwc\.Conv.*save it again.*ORT_ENABLE_EXTENDED"):
        omnifer.Session(model.SerializeToString())


def changed(rows, index, value):
    inputs = list(rows[0].inputs)
    inputs[index] = value
    return dataclasses.replace(rows[0], inputs=tuple(inputs))


REFUSALS = [
    (changed(lstm(2), 1, Weight(u8(1, 6, 20))), "input 1 is uint8, but its zero point is int8"),
    (changed(lstm(2), 10, scales(1, 5)), "a scale must have shape"),
    (*contrib("MatMulBnb4", x(2, 8), u8(9), x(1), K=8, N=2, block_size=16, quant_type=0), "B must have shape"),
    (*contrib("MatMulBnb4", x(2, 8), u8(8), x(2), K=8, N=2, block_size=16, quant_type=0), "scale must have shape"),
    (*contrib("MatMulBnb4", x(2, 8), u8(8), x(1), K=8, N=2, block_size=16, quant_type=2), "must be 0 or 1"),
    (*contrib("GroupNorm", x(1, 2, 2, 6), x(6), x(6), groups=4, activation=0), "multiple of 4"),
    (*contrib("BiasSplitGelu", x(1, 2, 5), x(5)), "multiple of 2"),
    (*contrib("CDist", x(2, 3), x(2, 3), metric="cosine"), "must be one of sqeuclidean, euclidean"),
    (*contrib("MurmurHash3", u8(3)), "32 or 64 bits"),
    (*contrib("Inverse", x(2, 3)), "the input must have shape"),
    (*contrib("UnfoldTensor", x(3), size=4), "does not fit"),
    (changed(cached(), 7, i32(6)), "the cache has room for"),
    (changed(cached(), 8, i32(2)), "needs cache_indirection"),
    (changed(cached(None, None, *BEAMS), 8, i32(4)), "cache_indirection has the shape"),
]


@pytest.mark.parametrize(("row", "message"), REFUSALS, ids=[str(row) for row, _ in REFUSALS])
def test_a_damaged_node_is_refused_with_its_cause(row, message):
    with pytest.raises(omnifer.Error, match=message):
        run(row, free_sizes=True)
