"""Every mistake gets an error of the right class, which says what was expected."""

import io
import pickle
import zipfile

import numpy as np
import onnx
import onnx.printer
import pytest
import samples
from conftest import has_gpu
from samples import ARITHMETIC, DIGITS, operands

import omnifer

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 90387606\n"


def checkpoint():
    """The layout that torch.save writes."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({}, protocol=2))
        archive.writestr("model/version", "3\n")
    return file.getvalue()


NOT_MODELS = {
    "empty": (b"", "empty"),
    "truncated": (DIGITS.read_bytes()[:5000], "truncated|cut short"),
    "text": (b"hello, world\n", "ONNX"),
    "textproto": (str(samples.proto(ARITHMETIC)).encode(), "protobuf's text form"),
    "onnxtxt": (onnx.printer.to_text(samples.proto(ARITHMETIC)).encode(), "ONNX's textual syntax"),
    "html": (b"<!DOCTYPE html>", "HTML"),
    "lfs": (LFS_POINTER, "Git LFS"),
    "checkpoint": (checkpoint(), "PyTorch"),
}


@pytest.mark.parametrize("name", NOT_MODELS)
def test_names_what_a_file_is_if_it_is_no_model(name, tmp_path):
    content, message = NOT_MODELS[name]
    path = tmp_path / "model.onnx"
    path.write_bytes(content)
    for attempt in (lambda: omnifer.Session(path), lambda: omnifer.Session(content), lambda: omnifer.inspect(path)):
        with pytest.raises(omnifer.InvalidModelError) as raised:
            attempt()
        assert any(word in str(raised.value).replace(str(tmp_path), "") for word in message.split("|"))


def test_every_truncation_is_an_error():
    content = samples.model(ARITHMETIC)
    graph_end = len(content) - sum(2 + opset.ByteSize() for opset in samples.proto(ARITHMETIC).opset_import)
    for size in range(graph_end):
        with pytest.raises(omnifer.InvalidModelError):
            omnifer.Session(content[:size])


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.onnx"):
        omnifer.Session(tmp_path / "absent.onnx")
    with pytest.raises(omnifer.Error, match=tmp_path.name):
        omnifer.Session(tmp_path)


def test_a_zero_does_not_cut_a_path_short():
    with pytest.raises(ValueError, match="null"):
        omnifer.Session(f"{DIGITS}\0.txt")


def test_external_data_that_is_missing_or_short_is_named(tmp_path):
    path, weights = tmp_path / "model.onnx", tmp_path / "weights.bin"
    onnx.save(onnx.load(DIGITS), path, save_as_external_data=True, location=weights.name)
    assert omnifer.Session(path).run({"pixels": samples.SEVEN})["probabilities"].argmax() == 7
    with pytest.raises(omnifer.Error, match="by its path"):
        omnifer.Session(path.read_bytes())
    weights.write_bytes(weights.read_bytes()[:100])
    with pytest.raises(omnifer.InvalidModelError, match=r"weights\.bin"):
        omnifer.Session(path)
    weights.unlink()
    with pytest.raises(omnifer.NotFoundError, match=r"weights\.bin"):
        omnifer.Session(path)


def test_lists_every_unsupported_operator_at_once():
    with pytest.raises(omnifer.UnsupportedError) as raised:
        samples.session("(float[1] x) => (float[1] z) { y = example.Frob(x) w = Relu(y) z = Twiddle(w) }")
    assert "Frob" in str(raised.value)
    assert "Twiddle" in str(raised.value)
    assert "Relu" not in str(raised.value)


A = operands()["a"]
WRONG_INPUTS = {
    "missing": ({"a": A}, r'"b"'),
    "unknown": ({"a": A, "b": A, "c": A}, r'"c".*\ba\b.*\bb\b'),
    "unknown list": ({"a": A, "b": A, "c": [1]}, r'"c".*\ba\b.*\bb\b'),
    "type": ({"a": A, "b": A.astype(np.float64)}, r'"b": expected float32\[n, 3\], got float64\[2, 3\]'),
    "rank": ({"a": A, "b": A[0]}, r'"b": expected float32\[n, 3\], got float32\[3\]'),
    "size": ({"a": A, "b": A.T}, r'"b": expected float32\[n, 3\], got float32\[3, 2\]'),
    "disagreeing sizes": ({"a": A, "b": operands(5)["b"]}, r"\[2, 3\].*\[5, 3\]"),
    "none": ({"a": A, "b": None}, r'"b"'),
    "map": ({"a": A, "b": {1: 2}}, r'"b"'),
    "ragged": ({"a": A, "b": [[1], [2, 3]]}, r'"b"'),
    "complex": ({"a": A, "b": A.astype(np.complex64)}, r'"b".*complex64'),
    "object": ({"a": A, "b": object()}, r'"b"'),
}


@pytest.mark.parametrize("name", WRONG_INPUTS)
def test_a_wrong_input_is_described_and_harms_nothing(name, device):
    inputs, message = WRONG_INPUTS[name]
    session = samples.session(ARITHMETIC, device)
    with pytest.raises(omnifer.InvalidArgumentError, match=message):
        session.run(inputs)
    assert session.run(operands())["sum"][1, 2] == 11


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outputs": ["difference"]}, "difference.*sum.*product"),
        ({"outputs": "sum"}, "list"),
        ({"outputs": []}, "list"),
        ({"output_device": "moon"}, "moon"),
        ({"into": {"difference": A.copy()}}, "difference"),
        ({"timeout": -1}, "timeout"),
    ],
    ids=str,
)
def test_a_wrong_option_of_a_run_is_named(options, message):
    with pytest.raises(omnifer.InvalidArgumentError, match=message):
        samples.session(ARITHMETIC).run(operands(), **options)


def test_inputs_must_be_named():
    with pytest.raises(TypeError, match=r"\['a', 'b'\]"):
        samples.session(ARITHMETIC).run([A, A])


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("device", "gpu", "cuda"),
        ("device", "cuda:x", "cuda:x"),
        ("device", None, "device"),
        ("precision", "fp4", "fp16"),
        ("threads", -1, "thread"),
        ("threads", "2", "threads"),
        ("memory_limit", -1, "memory_limit"),
    ],
)
def test_a_wrong_option_of_a_session_is_named(option, value, message):
    with pytest.raises(omnifer.InvalidArgumentError, match=message):
        omnifer.Session(DIGITS, **{option: value})


def test_a_gpu_that_cannot_be_used_is_an_error():
    with pytest.raises(omnifer.DeviceError):
        omnifer.Session(DIGITS, device="cuda:99" if has_gpu() else "cuda")


def test_errors_survive_pickling():
    error = pickle.loads(pickle.dumps(omnifer.NotFoundError("gone")))
    assert (type(error), str(error), error.code) == (omnifer.NotFoundError, "gone", 2)
