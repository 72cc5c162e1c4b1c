"""onnxruntime's default logger, which is Omnifer's log."""

from __future__ import annotations

import contextlib
import logging
from typing import Callable

import omnifer

Callback = Callable[[int, str, str, str, str], None]

_logger = logging.getLogger("omnifer")


class _Handler(logging.Handler):
    def __init__(self, callback: Callback) -> None:
        super().__init__()
        self._callback = callback

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(Exception):  # as onnxruntime does
            self._callback(record.levelno // 10 - 1, "onnxruntime", "Default", "", record.getMessage())


def set_default_logger_severity(severity: int) -> None:
    """From 0 (verbose) to 4 (fatal)."""
    if severity not in range(5):
        raise ValueError(f"the severity is from 0 to 4, not {severity!r}")
    omnifer.set_log_level(("debug", "info", "warning", "error", "off")[severity])


def set_default_logger_callback(callback: Callback | None, severity: int = 2) -> None:
    """Has `callback(severity, category, logid, location, message)` get the messages from that severity on. None ends
    that."""
    if severity not in range(5) or not (callback is None or callable(callback)):
        raise RuntimeError(
            f"expected a function or None, and a severity from 0 to 4, not {callback!r} and {severity!r}"
        )
    for handler in [each for each in _logger.handlers if isinstance(each, _Handler)]:
        _logger.removeHandler(handler)
    if callback is not None:
        _logger.addHandler(_Handler(callback))
    set_default_logger_severity(severity)


def set_default_logger_verbosity(verbosity: int) -> None:
    """Has no effect."""
