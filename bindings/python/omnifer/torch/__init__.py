"""A back end for `torch.compile`, for training and for inference. It needs the extra "torch".

model = torch.compile(model, backend="omnifer")
"""

try:
    import onnx  # noqa: F401
    import torch  # noqa: F401
except ImportError as error:
    raise ImportError(
        f'omnifer.torch needs PyTorch and onnx ({error}). Install Omnifer with its extra "torch".'
    ) from error

from ._backend import backend
from ._program import sessions
from ._splitting import FallbackWarning

__all__ = ["FallbackWarning", "backend", "sessions"]
FallbackWarning.__module__ = backend.__module__ = sessions.__module__ = __name__
