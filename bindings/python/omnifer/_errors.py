"""One exception class for each error code of the C API."""

from __future__ import annotations

from typing import ClassVar


class Error(Exception):
    """The base of every error that Omnifer raises."""

    code: ClassVar[int] = 9
    """The C API's `omf_code`."""


class InvalidArgumentError(Error, ValueError):
    """A wrong option, input name, type, shape or value."""

    code = 1


class NotFoundError(Error, FileNotFoundError):
    """A file is missing or cannot be read."""

    code = 2


class InvalidModelError(Error):
    """The file is not a well-formed ONNX model."""

    code = 3


class UnsupportedError(Error):
    """The model needs an operator or a type that this build lacks."""

    code = 4


class DeviceError(Error):
    """A GPU cannot be used, or failed."""

    code = 5


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed or would pass the memory limit."""

    code = 6


class CancelledError(Error):
    """The run was cancelled."""

    code = 7


class TimedOutError(Error, TimeoutError):
    """The run outlasted its timeout."""

    code = 8


class InternalError(Error):
    """A fault in Omnifer."""


_BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}


def from_code(code: int, message: str) -> Error:
    """Called by the extension. A newer library may have codes that this package does not know."""
    return _BY_CODE.get(code, Error)(message)
