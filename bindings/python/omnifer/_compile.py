"""compile: writing the file with which a model runs on a GPU that has only the driver."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any, Iterable, Sequence

from . import _raw
from ._operators import Operator
from ._port import declared_port
from ._process import inspect
from ._session import make_options
from ._values import to_handle


def compile(
    model: str | os.PathLike[str],
    gpus: str | Sequence[str] = (),
    *,
    file: str | os.PathLike[str] | None = None,
    examples: Iterable[Mapping[str, Any]] = (),
    device: str = "auto",
    precision: str = "model",
    optimize: bool = True,
    operators: Iterable[Operator | str | os.PathLike[str]] = (),
    sizes: Mapping[str, int] | None = None,
    weights: Mapping[str, Any] | None = None,
    external_data: Mapping[str, bytes] | None = None,
    external_folder: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Writes a model's GPU kernels to a file, with which it needs no NVIDIA library but the driver.

    It takes NVRTC but no GPU. The options from `precision` on are those of the `Session` that is to use the file.

    Args:
        model: An ONNX file, or a generator's folder.
        gpus: Such as ["sm_80", "sm_90"]; by default this machine's. Later GPUs get PTX.
        file: Where to write; by default beside the model, where a session looks.
        examples: Inputs of runs. If this machine has one of the GPUs, the file keeps what `warm_up` chooses for them.
        device: Where the examples run.

    Returns:
        "file", "bytes", "nvrtc", "sections", "tuned_on", "choices", and "gaps": where a run that is unlike the examples
        may need a kernel that the file lacks.
    """
    settings = {"device": device, "precision": precision, "optimize": optimize, "operators": operators, "seed": None}
    settings.update(sizes=sizes, weights=weights, external_data=external_data, external_folder=external_folder)
    options = make_options(settings)
    runs = list(examples)
    declared = inspect(model)["inputs"] if runs and not os.path.isdir(model) else []
    ports = {entry["name"]: declared_port(entry) for entry in declared}
    for index, example in enumerate(runs):
        for name, value in example.items():
            _raw.omf_options_set_example(options, index, name, to_handle(value, ports.get(name)))
    names = gpus if isinstance(gpus, str) else ",".join(gpus)
    report: dict[str, Any] = json.loads(_raw.omf_compile(os.fspath(model), names, os.fspath(file or ""), options))
    return report
