"""Runs ONNX models on CPUs and NVIDIA GPUs.

```python
session = omnifer.Session("model.onnx")
outputs = session.run({"input": array})
```
"""

from . import _library  # noqa: F401  It loads libomnifer, which the extension needs.

# isort: split
from . import _process, _raw
from ._cancellation import Cancellation
from ._chain import Chain
from ._compile import compile
from ._errors import (
    CancelledError,
    DeviceError,
    Error,
    InternalError,
    InvalidArgumentError,
    InvalidModelError,
    NotFoundError,
    OutOfMemoryError,
    TimedOutError,
    UnsupportedError,
)
from ._generation import Generation, Piece
from ._generator import Generator
from ._operators import Node, Operator, TensorType
from ._port import Port
from ._process import Report, add_cuda_path, devices, doctor, inspect, library_path, set_log_level
from ._session import Session
from ._tensor import Tensor

__all__ = [
    "Cancellation",
    "CancelledError",
    "Chain",
    "DeviceError",
    "Error",
    "Generation",
    "Generator",
    "InternalError",
    "InvalidArgumentError",
    "InvalidModelError",
    "Node",
    "NotFoundError",
    "Operator",
    "OutOfMemoryError",
    "Piece",
    "Port",
    "Report",
    "Session",
    "Tensor",
    "TensorType",
    "TimedOutError",
    "UnsupportedError",
    "add_cuda_path",
    "compile",
    "devices",
    "doctor",
    "inspect",
    "library_path",
    "set_log_level",
]
__version__: str = _raw.omf_version()

# Tracebacks and pickles name these where users find them.
for _name in __all__:
    globals()[_name].__module__ = __name__

_process.start()
