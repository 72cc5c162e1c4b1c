"""The types of NumPy and PyTorch for a port's type, which optimum asks for."""

from __future__ import annotations

from typing import Any

from omnifer import _arrays

_SAME = ("bool", "float16", "bfloat16", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
_NAMES = {"tensor(float)": "float32", "tensor(double)": "float64", **{f"tensor({name})": name for name in _SAME}}


def _name(ort_type: str) -> str:
    if ort_type not in _NAMES:
        raise ValueError(f"{ort_type} has no counterpart; these have: {', '.join(_NAMES)}")
    return _NAMES[ort_type]


class TypeHelper:
    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        return _arrays.numpy_dtype(_name(ort_type)).type

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        import torch

        return getattr(torch, _name(ort_type))
