"""onnxruntime's exception classes, under the name by which programs import them and its other classes."""

from __future__ import annotations

import sys
from typing import Any

import omnifer


class Fail(Exception):
    """Any failure that has no class of its own."""


class InvalidArgument(ValueError):
    """A wrong input or option. onnxruntime raises a plain ValueError for some of these, so it is one too."""


class NoSuchFile(Exception):
    """The model or its external data is missing."""


class InvalidProtobuf(Exception):
    """The file is not a well-formed ONNX model."""


class NotImplemented(Exception):
    """The model needs an operator or a type that Omnifer lacks."""


class EPFail(Exception):
    """The GPU failed."""


class RuntimeException(Exception):
    """A fault in Omnifer, or no memory."""


class InvalidGraph(Exception):
    """Never raised; programs name it in `except`."""


class EngineError(Exception):
    """Never raised; programs name it in `except`."""


class ModelLoaded(Exception):
    """Never raised; programs name it in `except`."""


class NoModel(Exception):
    """Never raised; programs name it in `except`."""


class NotFound(Exception):
    """Never raised; programs name it in `except`."""


class DeviceReset(Exception):
    """Never raised; programs name it in `except`."""


class ModelLoadCanceled(Exception):
    """Never raised; programs name it in `except`."""


class ModelRequiresCompilation(Exception):
    """Never raised; programs name it in `except`."""


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(sys.modules["omnifer.ort"], name)


_CLASSES: dict[type[omnifer.Error], type[Exception]] = {
    omnifer.InvalidArgumentError: InvalidArgument,
    omnifer.NotFoundError: NoSuchFile,
    omnifer.InvalidModelError: InvalidProtobuf,
    omnifer.UnsupportedError: NotImplemented,
    omnifer.DeviceError: EPFail,
    omnifer.OutOfMemoryError: RuntimeException,
    omnifer.InternalError: RuntimeException,
}


def translate(error: omnifer.Error) -> Exception:
    return _CLASSES.get(type(error), Fail)(str(error))
