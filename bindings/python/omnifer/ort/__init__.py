"""onnxruntime's Python interface on top of Omnifer: `import omnifer.ort as ort`."""

from __future__ import annotations

import omnifer

from ._options import ExecutionMode, ExecutionOrder, GraphOptimizationLevel, RunOptions, SessionOptions
from ._providers import get_all_providers, get_available_providers, get_device
from ._session import InferenceSession, ModelMetadata, NodeArg
from ._values import IOBinding, OrtValue

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "install",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]
# The release of onnxruntime whose interface this follows, which is what libraries compare.
__version__ = "1.26.0"


def install() -> None:
    """Makes `import onnxruntime` give this module, in every library that is imported afterwards."""
    from . import _install

    _install.install()


def preload_dlls(cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None) -> None:
    """Omnifer finds CUDA by itself; `directory` is added to its search."""
    if directory:
        omnifer.add_cuda_path(directory)


def set_default_logger_severity(severity: int) -> None:
    """From 0 (verbose) to 4 (fatal)."""
    if severity not in range(5):
        raise ValueError(f"the severity is from 0 to 4, not {severity!r}")
    omnifer.set_log_level(("debug", "info", "warning", "error", "off")[severity])


def set_default_logger_verbosity(verbosity: int) -> None:
    """Has no effect."""


def disable_telemetry_events() -> None:
    """Has no effect: Omnifer sends nothing."""


def enable_telemetry_events() -> None:
    """Has no effect: Omnifer sends nothing."""
