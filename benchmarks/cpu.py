"""Omnifer beside onnxruntime and OpenVINO on the CPU, in fp32."""

import importlib
import re
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import catalog
import export
import numpy as np
from numpy.typing import NDArray
from report import Table
from worker import Engine, Worker, WorkerError, alternate

TOLERANCE = 1e-4
ONE_NODE = '<ir_version: 8, opset_import: ["" : 17]> relu (float[4] x) => (float[4] y) { y = Relu(x) }'


def _omnifer(module: Any, path: Path, inputs: catalog.Arrays, threads: int) -> Callable[[], Any]:
    return partial(module.Session(path, device="cpu", threads=threads).run, inputs)


def _onnxruntime(module: Any, path: Path, inputs: catalog.Arrays, threads: int) -> Callable[[], Any]:
    options = module.SessionOptions()
    options.intra_op_num_threads = threads
    return partial(module.InferenceSession(path, options, ["CPUExecutionProvider"]).run, None, inputs)


def _openvino(module: Any, path: Path, inputs: catalog.Arrays, threads: int) -> Callable[[], Any]:
    core = module.Core()
    model = core.read_model(path)
    model.reshape({name: list(array.shape) for name, array in inputs.items()})  # It is fastest with fixed shapes.
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return partial(request.infer, inputs, share_inputs=True, share_outputs=True)


# By the name of each engine's module.
OPENERS = {"omnifer": _omnifer, "onnxruntime": _onnxruntime, "openvino": _openvino}


class CpuEngine(Engine):
    def __init__(self, name: str, path: Path, inputs: catalog.Arrays, threads: int) -> None:
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # Or importing OpenVINO reports home.
        module = importlib.import_module(name)
        start = time.perf_counter()
        self.run = OPENERS[name](module, path, inputs, threads)  # type: ignore[method-assign]
        self.run()
        self._first_ms = (time.perf_counter() - start) * 1e3

    def output(self) -> NDArray[Any]:
        outputs = self.run()
        return np.array(outputs[0] if isinstance(outputs, list) else next(iter(outputs.values())))

    def costs(self) -> tuple[float, float]:
        """Ms from opening to the first result, and the process's peak memory in MB."""
        (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
        return self._first_ms, int(peak) / 1024


def _compare(table: Table, name: str, path: Path, inputs: catalog.Arrays, arguments: Namespace) -> dict[str, Any]:
    row: dict[str, Any] = {"model": name}
    with ExitStack() as stack:
        workers, outputs = {}, {}
        for engine in ("omnifer", *arguments.peers):
            workers[engine] = stack.enter_context(closing(Worker(CpuEngine, engine, path, inputs, arguments.threads)))
            outputs[engine] = workers[engine].call("output")
        row |= alternate(workers, arguments.rounds, arguments.seconds)
        costs = [worker.call("costs") for worker in workers.values()]
    errors = [catalog.relative_error(outputs["omnifer"], outputs[peer]) for peer in arguments.peers]
    if not all(error < TOLERANCE for error in errors):
        table.fault(f"{name}: Omnifer differs from {arguments.peers} by {errors}")
    return row | {
        **{f"x {peer}": row[peer] / row["omnifer"] for peer in arguments.peers},
        "difference": max(errors),
        "first result, ms": "/".join(f"{first:.0f}" for first, _ in costs),
        "peak memory, MB": "/".join(f"{peak:.0f}" for _, peak in costs),
    }


def _columns(arguments: Namespace, style: str) -> dict[str, str]:
    times = dict.fromkeys(("omnifer", *arguments.peers), style)
    return {"model": "", **times, **{f"x {peer}": ".2f" for peer in arguments.peers}, "difference": ".1e"}


def models(arguments: Namespace) -> list[Table]:
    export.ensure(arguments.models)
    tables = []
    for batch in arguments.batches or [1]:
        title = (
            f"CPU, fp32, batch {batch}, {arguments.threads} threads: ms a call. x is how many times faster Omnifer is."
        )
        table = Table(title, _columns(arguments, ".2f") | {"first result, ms": "", "peak memory, MB": ""})
        for name in arguments.models:
            try:
                table.add(_compare(table, name, catalog.path(name), catalog.inputs(name, batch), arguments))
            except WorkerError as error:
                table.fault(f"{name}: {error}")
        for peer in arguments.peers:
            table.print_mean(f"x {peer}")
        tables.append(table)
    return tables


def overhead(arguments: Namespace) -> list[Table]:
    import onnx.parser

    path = catalog.path("one_node")
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(onnx.parser.parse_model(ONE_NODE), path)
    table = Table("A Python call on a one-node model: ms a call.", _columns(arguments, ".5f"))
    table.add(_compare(table, "one node", path, {"x": np.arange(4, dtype=np.float32)}, arguments))
    return [table]
