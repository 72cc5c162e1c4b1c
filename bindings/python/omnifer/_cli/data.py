"""A command's inputs and outputs: NumPy files, and inputs that are made up."""

from __future__ import annotations

import os
import zipfile
from typing import Any, Mapping, Sequence

import numpy as np

from omnifer import InvalidArgumentError, Port
from omnifer._arrays import numpy_dtype


def _load(path: str) -> Any:
    try:
        loaded = np.load(path)
        return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InvalidArgumentError(f"{path} is not a .npy or .npz file of numbers or strings") from error


def load_inputs(arguments: Sequence[str], ports: Sequence[Port]) -> dict[str, Any]:
    required = [port.name for port in ports if port.required]
    inputs = {}
    for argument in arguments:
        name, _, path = (
            ("", "", argument) if os.path.exists(argument) or "=" not in argument else argument.partition("=")
        )
        loaded = _load(path)
        if isinstance(loaded, dict):
            if name:
                raise InvalidArgumentError(f"{path} names its own arrays: give it without {name}=")
            inputs.update(loaded)
        elif name or len(required) == 1:
            inputs[name or required[0]] = loaded
        else:
            raise InvalidArgumentError(
                f"say which input {path} is, as NAME={path}; the model has {', '.join(required)}"
            )
    return inputs


def save_outputs(outputs: Mapping[str, Any], path: str) -> None:
    for name, output in outputs.items():
        if not isinstance(output, np.ndarray):
            raise InvalidArgumentError(f'output "{name}" is no tensor, so a NumPy file cannot hold it; use --json')
    # NumPy's format has no place for ml_dtypes' types, all of which float32 holds exactly.
    arrays = {
        name: array.astype(str if array.dtype == object else np.float32 if array.dtype.isbuiltin == 2 else array.dtype)
        for name, array in outputs.items()
    }
    if path.endswith(".npz"):
        # np.savez takes the names as keywords, which clash with its own.
        with zipfile.ZipFile(path, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
    elif path.endswith(".npy") and len(arrays) == 1:
        np.save(path, *arrays.values())
    else:
        raise InvalidArgumentError(f"cannot write {', '.join(arrays)} to {path}: give a .npz, or a .npy for one output")


def _default_size(port: Port, axis: int) -> int:
    """A batch of one, sequences of 128 and pictures of 224 by 224."""
    shape = port.shape or ()
    if axis == 0:
        return 1
    if "past" in str(shape[axis]):
        return 128 if "+" in str(shape[axis]) else 0
    if len(shape) == 4:
        return 3 if axis == 1 else 224
    return 128


def _shape(port: Port, sizes: dict[str, int]) -> tuple[int, ...]:
    if port.shape is None:
        raise InvalidArgumentError(f'the model gives no shape for "{port.name}": add --shape {port.name}=AxB')
    return tuple(
        size
        if isinstance(size, int)
        else _default_size(port, axis)
        if size is None
        else sizes.setdefault(size, _default_size(port, axis))
        for axis, size in enumerate(port.shape)
    )


def make_up_inputs(
    ports: Sequence[Port], given: Mapping[str, Any], sizes: dict[str, int], shapes: Mapping[str, tuple[int, ...]]
) -> dict[str, Any]:
    """`given`, and the other required inputs: random floats, and ones where integers may be indices or masks."""
    free = {size for port in ports for size in port.shape or () if isinstance(size, str)}
    for option, names, known in (("--dim", sizes, free), ("--shape", shapes, {port.name for port in ports})):
        for name in names.keys() - known:
            raise InvalidArgumentError(
                f'{option}: the model has no "{name}"; it has {", ".join(sorted(known)) or "none"}'
            )
    for port in ports:
        shape = given[port.name].shape if port.name in given else shapes.get(port.name, ())
        sizes = {**{name: size for name, size in zip(port.shape or (), shape) if isinstance(name, str)}, **sizes}

    random = np.random.default_rng(0)
    inputs = dict(given)
    for port in ports:
        if port.name in given or not (port.required or port.name in shapes):
            continue
        if port.kind != "tensor" or port.dtype is None:
            raise InvalidArgumentError(f'cannot make up input "{port.name}" of type {port.type}')
        shape = shapes[port.name] if port.name in shapes else _shape(port, sizes)
        values = random.random(shape) if "float" in port.dtype else np.full(shape, "a" if port.dtype == "string" else 1)
        inputs[port.name] = np.asarray(values, numpy_dtype(port.dtype))
    return inputs
