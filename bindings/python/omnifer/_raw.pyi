"""The extension: the functions and constants of omnifer.h, and those of src/glue.h."""

from typing import Any

def __getattr__(name: str) -> Any: ...
