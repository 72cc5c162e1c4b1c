"""The test cases of the onnx package, which 1.22 ships as files and later versions generate in memory."""

import functools
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

KINDS = ("node", "simple", "pytorch-converted", "pytorch-operator")


@functools.cache
def all_cases():
    """By name."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The generators overflow and divide by zero on purpose.
        cases = [case for kind in KINDS for case in load_model_tests(kind=kind)]
    return {case.name: case for case in sorted(cases, key=lambda case: case.name)}


def _read(path, declared):
    message, convert = {
        "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
    }.get(declared.type.WhichOneof("value"), (onnx.TensorProto, numpy_helper.to_array))
    return convert(message.FromString(path.read_bytes()))


def _plain(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return None if value is None else np.asarray(value)


def load(case):
    """The model, and a list of (inputs by name, expected outputs)."""
    model = case.model or onnx.load(Path(case.model_dir, "model.onnx"))
    initialisers = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in initialisers]
    if case.model:
        sets = [(_plain(list(given)), _plain(list(expected))) for given, expected in case.data_sets]
    else:
        sets = [
            [
                [_read(folder / f"{role}_{index}.pb", value) for index, value in enumerate(values)]
                for role, values in (("input", inputs), ("output", model.graph.output))
            ]
            for folder in sorted(Path(case.model_dir).glob("test_data_set_*"))
        ]
    names = [value.name for value in inputs]
    return model, [(dict(zip(names, given, strict=True)), expected) for given, expected in sets]


def assert_same(actual, expected, rtol=1e-5, atol=1e-6):
    """Compares tensors, sequences and empty optionals: kinds, types, shapes and values."""
    if expected is None:
        assert actual is None
    elif isinstance(expected, (list, tuple)):
        assert isinstance(actual, (list, tuple))
        assert len(actual) == len(expected)
        for item, wanted in zip(actual, expected, strict=True):
            assert_same(item, wanted, rtol, atol)
    elif expected.dtype.kind in "OSU":
        assert actual.shape == expected.shape
        assert actual.ravel().tolist() == [text.decode() if isinstance(text, bytes) else text for text in expected.flat]
    else:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if "float" in expected.dtype.name:
            # The onnx package's own runner allows bfloat16 two units in the last place.
            rtol = max(rtol, 2**-6) if expected.dtype.name == "bfloat16" else rtol
            np.testing.assert_allclose(actual.astype(np.float64), expected.astype(np.float64), rtol=rtol, atol=atol)
        else:
            np.testing.assert_array_equal(actual, expected)
