"""The name under which onnxruntime's tools import its compiled routines, and programs its classes."""

from __future__ import annotations

from typing import Any

from omnifer.ort import _tools
from omnifer.ort.capi import onnxruntime_pybind11_state


def __getattr__(name: str) -> Any:
    if not name.startswith("_"):
        if hasattr(onnxruntime_pybind11_state, name):
            return getattr(onnxruntime_pybind11_state, name)
        if real := _tools.real_extension():
            return getattr(real, name)
    raise AttributeError(f"{name} is a part of the real onnxruntime, which must be installed for it")
