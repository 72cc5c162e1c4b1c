"""Where onnxruntime defines its classes, and from where some programs import them."""

from __future__ import annotations

from omnifer.ort import InferenceSession, IOBinding, OrtDevice, OrtValue, SparseTensor
from omnifer.ort._providers import check_and_normalize_provider_args

__all__ = [
    "IOBinding",
    "InferenceSession",
    "OrtDevice",
    "OrtValue",
    "Session",
    "SparseTensor",
    "check_and_normalize_provider_args",
]

Session = InferenceSession
