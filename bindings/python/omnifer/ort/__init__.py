"""onnxruntime's Python interface on top of Omnifer: `import omnifer.ort as ort`."""

from __future__ import annotations

from typing import Any

import omnifer

from . import _absent
from ._logging import set_default_logger_callback, set_default_logger_severity, set_default_logger_verbosity
from ._memory import (
    OrtAllocatorType,
    OrtArenaCfg,
    OrtDevice,
    OrtDeviceMemoryType,
    OrtDeviceVendorId,
    OrtMemoryInfo,
    OrtMemoryInfoDeviceType,
    OrtMemType,
)
from ._options import ExecutionMode, ExecutionOrder, GraphOptimizationLevel, RunOptions, SessionOptions, set_seed
from ._providers import get_all_providers, get_available_providers, get_device
from ._session import InferenceSession, ModelMetadata, NodeArg
from ._values import IOBinding, OrtValue, copy_tensors

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtDevice",
    "OrtDeviceMemoryType",
    "OrtDeviceVendorId",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtMemoryInfoDeviceType",
    "OrtValue",
    "RunOptions",
    "SessionIOBinding",
    "SessionOptions",
    "copy_tensors",
    "create_and_register_allocator",
    "create_and_register_allocator_v2",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "has_collective_ops",
    "install",
    "preload_dlls",
    "print_debug_info",
    "set_default_logger_callback",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
]
# The release of onnxruntime whose interface this follows, which is what libraries compare.
__version__ = version = "1.26.0"
package_name = "onnxruntime"
cuda_version = ""  # Omnifer is not built for any one.

SessionIOBinding = IOBinding
_absent.add_absent_methods(InferenceSession, IOBinding, OrtValue, RunOptions, SessionOptions)


def __getattr__(name: str) -> Any:
    return globals().setdefault(name, _absent.absent(name))


def install() -> None:
    """Makes `import onnxruntime` give this module, in every library that is imported afterwards."""
    from . import _install

    _install.install()


def preload_dlls(cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None) -> None:
    """Omnifer finds CUDA by itself; `directory` is added to its search."""
    if directory:
        omnifer.add_cuda_path(directory)


def disable_telemetry_events() -> None:
    """Has no effect: Omnifer sends nothing."""


def enable_telemetry_events() -> None:
    """Has no effect: Omnifer sends nothing."""


def get_version_string() -> str:
    """The release of onnxruntime whose interface this follows."""
    return __version__


def get_build_info() -> str:
    """Says that this is Omnifer, and which."""
    return f"ORT Build Info: Omnifer {omnifer.__version__}, with the interface of onnxruntime {__version__}"


def print_debug_info() -> None:
    """Prints the doctor's report."""
    print(omnifer.doctor())


def has_collective_ops() -> bool:
    """Always False."""
    return False


def set_global_thread_pool_sizes(intra_op_num_threads: int = 0, inter_op_num_threads: int = 0) -> None:
    """Has no effect: all sessions share one pool already, and `intra_op_num_threads` is each one's share."""


def create_and_register_allocator(memory_info: OrtMemoryInfo, arena: OrtArenaCfg | None) -> None:
    """Has no effect: Omnifer plans its own arenas."""


def create_and_register_allocator_v2(
    provider: str, memory_info: OrtMemoryInfo, options: dict[str, str], arena: OrtArenaCfg | None
) -> None:
    """Has no effect: Omnifer plans its own arenas."""
