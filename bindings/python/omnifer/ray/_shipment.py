"""A model's way to workers that share no file system with the driver."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import Any, Mapping

import numpy as np
import ray

from .._errors import NotFoundError
from .._operators import Operator
from .._process import inspect
from .._session import Session

_DATA = "model/"


def _put(source: str | os.PathLike[str] | bytes | bytearray | memoryview) -> Any:
    """As an array, which a node's workers read from its shared memory without a copy."""
    if isinstance(source, (bytes, bytearray, memoryview)):
        return ray.put(np.frombuffer(source, np.uint8))
    try:
        return ray.put(np.fromfile(source, np.uint8))
    except FileNotFoundError as error:
        raise NotFoundError(f"cannot read {os.fspath(source)}: {error.strerror}") from error


class Shipment:
    """A model's files in Ray's object store, which sends each to a node once, and the options to open it with."""

    def __init__(
        self, model: str | os.PathLike[str] | bytes | bytearray | memoryview, options: Mapping[str, Any]
    ) -> None:
        external = {} if isinstance(model, (bytes, bytearray, memoryview)) else inspect(model)["external_data"]
        for location, path in external.items():
            if path is None:
                raise NotFoundError(f'the external data file "{location}" of {model!s} is missing')
        self._files = {_DATA + location: _put(path) for location, path in external.items()}
        self._model = _DATA + "model.onnx"
        while self._model in self._files:
            self._model += "_"
        self._files[self._model] = _put(model)

        self._options = dict(options)
        compiled = self._options.pop("compiled", None)
        if compiled is None and isinstance(model, (str, os.PathLike)) and os.path.isfile(f"{model}.kernels"):
            compiled = f"{model}.kernels"
        if compiled:
            self._files[f"{self._model}.kernels"] = _put(compiled)
        self._operators: list[Operator | str] = []
        for number, operator in enumerate(self._options.pop("operators", ())):
            if isinstance(operator, Operator):
                self._operators.append(operator)
            else:
                name = f"operators/{number}/{Path(operator).name}"
                self._files[name] = _put(operator)
                self._operators.append(name)

    def open(self) -> tuple[Session, tempfile.TemporaryDirectory[str]]:
        """On a worker. The folder is deleted when it is dropped, if not before."""
        folder = tempfile.TemporaryDirectory(prefix="omnifer-ray-")
        for name, content in self._files.items():
            path = Path(folder.name, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(ray.get(content))
        operators = [each if isinstance(each, Operator) else Path(folder.name, each) for each in self._operators]
        session = Session(Path(folder.name, self._model), operators=operators, **self._options)
        # So a worker that is killed leaves nothing behind. Windows cannot delete a library of operators that is loaded.
        if os.name == "posix":
            folder.cleanup()
        return session, folder
