"""Opening, describing, running and closing a Session."""

import gc
import json
import logging
import pickle
import shutil
import weakref
from collections import OrderedDict

import numpy as np
import pytest
import samples
from numpy.testing import assert_array_equal
from samples import ARITHMETIC, DIGITS, SEVEN, operands

import omnifer


@pytest.mark.parametrize("source", [DIGITS, str(DIGITS), DIGITS.read_bytes(), bytearray(DIGITS.read_bytes())], ids=type)
def test_opens_a_path_or_bytes(source, device):
    session = omnifer.Session(source, device=device)
    assert session.device.startswith(device)
    assert session.run({"pixels": SEVEN})["probabilities"].argmax() == 7


def test_opens_a_path_outside_ascii(tmp_path):
    path = shutil.copy(DIGITS, tmp_path / "数字 é.onnx")
    assert omnifer.Session(path).inputs[0].name == "pixels"


def test_describes_ports_and_metadata():
    model = samples.proto(
        """(float[batch, 3, ?] x, seq(int64[2]) items, float[1] scale) => (float[batch, 3, ?] y, int64 count)
        <float[1] scale = {2}> { y = Mul(x, scale) count = SequenceLength(items) }"""
    )
    model.producer_name = "maker"
    model.metadata_props.add(key="labels", value="猫,犬")
    session = omnifer.Session(model.SerializeToString())
    x, items, scale = session.inputs
    assert x == omnifer.Port("x", "tensor(float)", "tensor", "float32", ("batch", 3, None), True)
    assert str(x) == "x: float32[batch, 3, ?]"
    assert (items.type, items.kind, items.dtype) == ("seq(tensor(int64))", "sequence", "int64")
    assert not scale.required
    assert session.outputs[1].shape == ()
    assert session.metadata["labels"] == "猫,犬"
    assert session.metadata["onnx.producer_name"] == "maker"


def test_outputs_come_in_the_models_order_or_as_asked(device):
    session, inputs = samples.session(ARITHMETIC, device), operands()
    assert list(session.run(inputs)) == ["sum", "product"]
    assert list(session.run(OrderedDict(inputs), ["product", "sum"])) == ["product", "sum"]
    (product,) = session.run(inputs, ["product"]).values()
    assert_array_equal(product, inputs["a"] * inputs["b"])


def test_outputs_alias_nothing(device):
    session = samples.session(
        "(float[2] x) => (float[2] y, float[2] z, float[2] w) <float[2] c = {1, 2}> "
        "{ y = Identity(x) z = Identity(x) w = Identity(c) }",
        device,
    )
    x = np.array([5, 6], np.float32)
    for _ in range(2):
        for output, expected in zip(session.run({"x": x}).values(), ([5, 6], [5, 6], [1, 2])):
            assert_array_equal(output, expected)
            output[:] = 0


def test_writes_into_given_arrays_and_tensors(device):
    inputs = operands()
    into = {"sum": np.empty((2, 3), np.float32), "product": omnifer.Tensor.zeros((2, 3), device=device)}
    outputs = samples.session(ARITHMETIC, device).run(inputs, into=into)
    assert outputs["sum"] is into["sum"]
    assert_array_equal(into["sum"], inputs["a"] + inputs["b"])
    assert_array_equal(into["product"].numpy(), inputs["a"] * inputs["b"])


@pytest.mark.parametrize(
    "target",
    [
        np.empty((3, 3), np.float32),
        np.empty((2, 3), np.float64),
        np.empty((2, 3), ">f4"),
        np.empty((3, 2), np.float32).T,
        np.frombuffer(bytes(24), np.float32).reshape(2, 3),
        [[0.0] * 3] * 2,
    ],
    ids=["shape", "type", "byte order", "strided", "read-only", "list"],
)
def test_refuses_an_unfit_array_to_write_into(target):
    with pytest.raises(omnifer.InvalidArgumentError, match="sum"):
        samples.session(ARITHMETIC).run(operands(), into={"sum": target})


def test_a_run_keeps_no_input():
    session, inputs = samples.session(ARITHMETIC), operands()
    reference = weakref.ref(inputs["b"])
    outputs = session.run(inputs)
    del inputs
    assert reference() is None
    assert outputs["sum"][0, 0] == 1


def test_outputs_outlive_a_closed_session(device):
    with samples.session(ARITHMETIC, device) as session:
        outputs = session.run(operands())
    session.close()
    gc.collect()
    assert outputs["sum"][1, 2] == 11
    with pytest.raises(omnifer.InvalidArgumentError, match="closed"):
        session.run(operands())


@pytest.mark.parametrize("source", [DIGITS, DIGITS.read_bytes()], ids=type)
def test_pickles_with_its_options(source):
    session = pickle.loads(pickle.dumps(omnifer.Session(source, device="cpu", profile=True)))
    assert session.run({"pixels": SEVEN})["probabilities"].argmax() == 7
    assert session.profile()["traceEvents"]


def test_a_repeated_shape_is_not_planned_again(device):
    session = samples.session(ARITHMETIC, device)
    session.warm_up(operands())
    before = session.statistics()
    for _ in range(3):
        session.run(operands())
    after = session.statistics()
    assert after["runs"] == before["runs"] + 3
    assert (after["plans"], after["programs"]) == (before["plans"], before["programs"])


def test_trim_gives_memory_back(device):
    session = omnifer.Session(DIGITS, device=device)
    session.run({"pixels": np.zeros((50_000, 64), np.float32)})
    session.trim()
    statistics = session.statistics()
    assert statistics["memory_bytes"] < statistics["peak_memory_bytes"] / 10


def test_obeys_the_memory_limit_and_recovers(device):
    session = omnifer.Session(DIGITS, device=device, memory_limit=4 << 20)
    with pytest.raises(omnifer.OutOfMemoryError, match="limit"):
        session.run({"pixels": np.zeros((200_000, 64), np.float32)})
    assert session.run({"pixels": SEVEN})["probabilities"].argmax() == 7


def test_profile_holds_the_steps_since_the_last_call(device):
    session = omnifer.Session(DIGITS, device=device, profile=True)
    session.run({"pixels": SEVEN})
    steps = [event for event in json.loads(json.dumps(session.profile()))["traceEvents"] if event["ph"] == "X"]
    assert sum(step["args"]["flops"] for step in steps) >= 2 * (64 * 32 + 32 * 10)
    assert not [event for event in session.profile()["traceEvents"] if event["ph"] == "X"]


@pytest.mark.parametrize("options", [{"optimize": False}, {"threads": 1}, {"precision": "strict"}], ids=str)
def test_options_keep_the_answer(options):
    expected = omnifer.Session(DIGITS, device="cpu").run({"pixels": SEVEN})["probabilities"]
    actual = omnifer.Session(DIGITS, device="cpu", **options).run({"pixels": SEVEN})["probabilities"]
    np.testing.assert_allclose(actual, expected, rtol=1e-4)


def test_messages_reach_the_logging_module(caplog):
    newer_opset = samples.model("(float[1] x) => (float[1] y) { y = Relu(x) }", opset=99)
    omnifer.Session(newer_opset, device="cpu")
    assert [(record.name, record.levelno) for record in caplog.records] == [("omnifer", logging.WARNING)]
    assert "99" in caplog.text
    try:
        omnifer.set_log_level("off")
        omnifer.Session(newer_opset, device="cpu")
    finally:
        omnifer.set_log_level("warning")
    assert len(caplog.records) == 1


def test_reports_on_the_machine():
    assert omnifer.devices()["devices"][0]["device"] == "cpu"
    report = omnifer.doctor()
    assert str(report) == report["text"] != ""
    assert omnifer.inspect(DIGITS)["operators"] == {"Div": 1, "Gemm": 2, "Relu": 1, "Softmax": 1}
