"""Lets Hugging Face's accelerate, and so its Trainer, take "omnifer" as the name of a back end.

accelerate checks the name against an enum of its own, before PyTorch looks it up. `import torch` calls `install`
through an entry point, so this stands outside the package omnifer, and loads nothing.
"""

from __future__ import annotations

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_MODULE = "accelerate.utils.dataclasses"


def _add_name(module: ModuleType) -> None:
    names = getattr(module, "DynamoBackend", None)
    if names is not None and "OMNIFER" not in names.__members__:
        member = str.__new__(names, "OMNIFER")
        member._name_ = member._value_ = "OMNIFER"
        names._member_map_["OMNIFER"] = names._value2member_map_["OMNIFER"] = member


class _Finder:
    """Leaves the search for the module to the other finders, and adds the name once the module has run."""

    def __init__(self) -> None:
        self._is_searching = False

    def find_spec(self, name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        if name != _MODULE or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_add(module: ModuleType) -> None:
                execute(module)
                _add_name(module)

            loader.exec_module = execute_and_add
        return spec


def install() -> None:
    sys.meta_path.insert(0, _Finder())
