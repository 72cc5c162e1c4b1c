"""`omnifer compile`: its examples, and its report as text."""

from __future__ import annotations

import functools
import os
from argparse import Namespace
from typing import Any

import omnifer
from omnifer._port import declared_port

from . import data, hub, hub_folders, made_up
from .layout import table


def _example(arguments: Namespace, path: str) -> made_up.Inputs:
    model = omnifer.inspect(path)
    ports = [declared_port(entry) for entry in model["inputs"]]
    given = data.load_inputs(arguments.inputs, ports)
    forced = {**model["sizes"], **dict(arguments.fix)}
    return made_up.Inputs(ports, given, dict(arguments.dim), dict(arguments.shape), forced)


def write(arguments: Namespace) -> dict[str, Any]:
    path = (hub_folders if hub.is_repository(arguments.model) else hub).resolve(arguments.model)
    settings = {"device": arguments.device, "precision": arguments.precision, "optimize": not arguments.no_optimize}
    compile_with = functools.partial(
        omnifer.compile, path, arguments.gpu, file=arguments.output, sizes=dict(arguments.fix), **settings
    )
    if not (arguments.inputs or arguments.dim or arguments.shape):
        return compile_with()
    if os.path.isdir(path):
        raise omnifer.InvalidArgumentError("a generator's folder takes no examples")
    example = _example(arguments, path)
    with example.explaining():
        return compile_with(examples=[example.arrays])


def describe(report: dict[str, Any], has_example: bool) -> str:
    rows = [
        (section["gpu"] + (" and later, as PTX" if section["code"] == "ptx" else ""), f"{section['kernels']} kernels")
        for section in report["sections"]
    ]
    text = f"wrote {report['file']}, {report['bytes'] / 1e6:.1f} MB, with NVRTC {report['nvrtc']}\n{table(rows, '<>')}"
    if report["tuned_on"]:
        text += f"with {report['choices']} choices of a warm-up on {report['tuned_on']}\n"
    if report["gaps"]:
        advice = "a run that is unlike the example" if has_example else "give example inputs, or a run"
        text += f"{advice} may need NVRTC all the same:\n{table([[gap] for gap in report['gaps']], '<')}"
    return text
