"""Runs pdoc on the Python package, with the arguments that it is given."""

import ast
import runpy
from pathlib import Path

import omnifer
import omnifer.ray
import omnifer.torch

# The packages call their public names their own, and pdoc needs the module that holds the source.
for package in (omnifer, omnifer.ray, omnifer.torch):
    for statement in ast.parse(Path(str(package.__file__)).read_text(encoding="utf-8")).body:
        if isinstance(statement, ast.ImportFrom) and statement.level == 1 and statement.module:
            for alias in statement.names:
                getattr(package, alias.name).__module__ = f"{package.__name__}.{statement.module}"

runpy.run_module("pdoc", run_name="__main__")
