"""Complex numbers, which operators only move, and the 6-bit floats."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_cases import assert_same
from onnx_text import open_model, parse

import omnifer

MOVES = {
    "y = Transpose(x)": lambda x: x.T,
    "y = Concat<axis=1>(x, w)": lambda x: np.hstack([x, 2 * x]),
    "i = Constant<value_ints=[2, 0, 2]>() y = Gather<axis=1>(x, i)": lambda x: x[:, [2, 0, 2]],
    "c = Constant<value = bool[3] {1, 0, 1}>() y = Where(c, x, w)": lambda x: x * np.int8([1, 2, 1]),
    "p = Constant<value_ints=[0, 1, 1, 0]>() y = Pad(x, p)": lambda x: np.pad(x, [(0, 1), (1, 0)]),
    "y = Trilu(x)": np.triu,
    "i = Constant<value = int64[2, 3] {1, 1, 1, 0, 0, 0}>() y = ScatterElements(x, i, w)": lambda x: 2 * x[::-1],
    'n = Constant<value_int=3>() y = Loop(n, "", x) <body = b (i, c, v) => (c, t) { t = Transpose(v) }>': lambda x: x.T,
}


def complex_model(body, dtype):
    """With an input x and a weight w that is twice x."""
    x = (np.arange(6).reshape(2, 3) / 7 * (1 - 3j)).astype(dtype)
    model = parse(f"g ({x.dtype}[n, m] x) => (y) {{ {body} }}")
    model.graph.initializer.append(numpy_helper.from_array(2 * x, "w"))
    return model, x


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("body", MOVES)
def test_complex_numbers_are_moved(body, dtype, device):
    model, x = complex_model(body, dtype)
    session, expected = open_model(model, device=device), MOVES[body](x)
    assert_same(session.run({"x": x})["y"], expected)
    assert_same(session.run({"x": np.asfortranarray(x)}, into={"y": np.empty(expected.shape, dtype)})["y"], expected)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize(
    "node",
    [
        "Add(x, w)",
        "Equal(x, w)",
        "Cast<to=1>(x)",
        "Cast<to=8>(x)",
        "ReduceMax(x)",
        "Unique(x)",
        "NonZero(x)",
        "MatMul(x, x)",
    ],
)
def test_complex_numbers_are_not_computed_on(node, dtype):
    model, x = complex_model(f"y = {node}", dtype)
    with pytest.raises(omnifer.Error, match=str(x.dtype)):
        open_model(model).run({"x": x})


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_a_complex_tensor_goes_through_dlpack(dtype):
    x = np.array([1 + 2j, 3 - 4j], dtype)
    assert_same(np.from_dlpack(omnifer.Tensor(x)), x)
    assert_same(omnifer.Tensor.zeros((3,), dtype).numpy(), np.zeros(3, dtype))


SIX_BITS = {27: ml_dtypes.float6_e2m3fn, 28: ml_dtypes.float6_e3m2fn}


@pytest.mark.parametrize("number", SIX_BITS)
def test_6_bit_floats_round_as_ml_dtypes_does(number, device):
    x = np.arange(-2001, 2002, dtype=np.float32) / 64
    expected = x.astype(SIX_BITS[number])
    narrowed = open_model(f"g (float[n] x) => (y) {{ y = Cast<to={number}>(x) }}", device=device).run({"x": x})["y"]
    assert_same(narrowed, expected, 0, 0)
    model = parse("g (float[n] x) => (y) { y = Cast<to=1>(x) }")
    model.graph.input[0].type.tensor_type.elem_type = number
    assert_same(open_model(model, device=device).run({"x": expected})["y"], expected.astype(np.float32), 0, 0)


@pytest.mark.parametrize("number", SIX_BITS)
@pytest.mark.parametrize("data", [{"int32_data": [1, 62, 35, 20, 63]}, {"raw_data": bytes([0x81, 0x3F, 0x52, 0x3F])}])
def test_6_bit_floats_are_read_from_either_field(number, data):
    tensor = TensorProto(name="w", dims=[5], data_type=number, **data)
    model = helper.make_model(helper.make_graph([], "g", [], [helper.make_empty_tensor_value_info("w")], [tensor]))
    assert open_model(model).run({})["w"].view(np.uint8).tolist() == [1, 62, 35, 20, 63]
