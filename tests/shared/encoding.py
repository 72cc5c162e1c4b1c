"""The VALUE of cases.txt, to and from arrays, lists, dicts and None. The onnx package does the packing."""

import math

import numpy as np
from onnx import TensorProto, numpy_helper


def encode_bytes(data):
    return "x" + data.hex()


def encode(value):
    if value is None:
        return "none"
    if isinstance(value, list):
        return " ".join(["sequence", str(len(value)), *map(encode, value)])
    if isinstance(value, dict):
        keys = sorted(value)
        key_type = object if isinstance(keys[0], str) else np.int64
        return f"map {encode(np.array(keys, key_type))} {encode(np.array([value[key] for key in keys], np.float32))}"
    tensor = numpy_helper.from_array(np.asarray(value))
    elements = tensor.string_data if tensor.data_type == TensorProto.STRING else [tensor.raw_data]
    return " ".join(
        map(str, ["tensor", tensor.data_type, len(tensor.dims), *tensor.dims, *map(encode_bytes, elements)])
    )


def decode(words):
    """Takes one value from an iterator of words."""
    kind = next(words)
    if kind == "none":
        return None
    if kind == "sequence":
        return [decode(words) for _ in range(int(next(words)))]
    if kind == "map":
        return dict(zip(decode(words).tolist(), decode(words).tolist()))
    dtype = int(next(words))
    shape = [int(next(words)) for _ in range(int(next(words)))]
    if dtype == TensorProto.STRING:
        texts = [bytes.fromhex(next(words)[1:]).decode() for _ in range(math.prod(shape))]
        return np.array(texts, object).reshape(shape)
    return numpy_helper.to_array(TensorProto(data_type=dtype, dims=shape, raw_data=bytes.fromhex(next(words)[1:])))
