"""Omnifer beside onnxruntime and OpenVINO on the CPU, in fp32."""

import itertools
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import catalog
import export
import numpy as np
from architectures.catalog import HEAVY, INPUTS
from architectures.catalog import ensure as ensure_architectures
from architectures.catalog import inputs as architecture_inputs
from cpu_engines import AS_ONNXRUNTIME, CpuEngine
from numpy.typing import NDArray
from report import Table
from worker import Worker, WorkerError, alternate

TOLERANCE = 1e-4
ONE_NODE = '<ir_version: 8, opset_import: ["" : 17]> relu (float[4] x) => (float[4] y) { y = Relu(x) }'


class Race:
    """Engines that have opened one model in turn, each in its own process."""

    def __init__(self, workers: dict[str, Worker], name: str, inputs: catalog.Arrays, threads: int) -> None:
        self.workers = workers
        self.outputs: dict[str, NDArray[Any]] = {}
        self.first_ms: dict[str, float] = {}
        for worker in workers.values():
            worker.wait()
        for engine, worker in workers.items():
            self.outputs[engine], self.first_ms[engine] = worker.call("open", catalog.path(name), inputs, threads)
            time.sleep(0.05)  # Its threads stop spinning.

    def peaks(self) -> dict[str, float]:
        return {engine: worker.call("peak_memory") for engine, worker in self.workers.items()}

    def difference(self, table: Table, name: str) -> float:
        """The largest between Omnifer's answer and a peer's."""
        errors = [catalog.relative_error(self.outputs["omnifer"], output) for output in self.outputs.values()]
        if not all(error < TOLERANCE for error in errors):
            table.fault(f"{name}: Omnifer differs from {list(self.outputs)} by {errors}")
        return max(errors)


@contextmanager
def race(
    engines: Sequence[str], name: str, inputs: catalog.Arrays, threads: int, kind: type[CpuEngine] = CpuEngine
) -> Iterator[Race]:
    with ExitStack() as stack:
        workers = {engine: stack.enter_context(closing(Worker(kind, engine))) for engine in engines}
        yield Race(workers, name, inputs, threads)


@contextmanager
def reporting(table: Table, name: str) -> Iterator[None]:
    """An engine's failure costs only its row."""
    try:
        yield
    except WorkerError as error:
        table.fault(f"{name}: {error}")


def columns(peers: Sequence[str], style: str) -> dict[str, str]:
    times = dict.fromkeys(("omnifer", *peers), style)
    return {"model": "", **times, **{f"x {peer}": ".2f" for peer in peers}, "peak memory, MB": ""}


def row_of(name: str, times: dict[str, float], peaks: dict[str, float]) -> dict[str, Any]:
    ratios = {f"x {engine}": ms / times["omnifer"] for engine, ms in times.items() if engine != "omnifer"}
    ratios["x the faster"] = min(ratios.values())
    return {"model": name, **times, **ratios, "peak memory, MB": "/".join(f"{peak:.0f}" for peak in peaks.values())}


def _compare(table: Table, name: str, inputs: catalog.Arrays, threads: int, arguments: Namespace) -> None:
    with reporting(table, name), race(("omnifer", *arguments.peers), name, inputs, threads) as engines:
        times = alternate(engines.workers, arguments.rounds, arguments.seconds)
        table.add(row_of(name, times, engines.peaks()) | {"difference": engines.difference(table, name)})


def models(arguments: Namespace) -> Iterator[Table]:
    export.ensure(arguments.models)
    for threads, batch in itertools.product(arguments.threads, arguments.batches or [1]):
        title = f"CPU, fp32, batch {batch}, {threads} threads: ms a call. x is how many times faster Omnifer is."
        table = Table(title, columns(arguments.peers, ".2f") | {"difference": ".1e"})
        for name in arguments.models:
            _compare(table, name, catalog.inputs(name, batch), threads, arguments)
        for peer in arguments.peers:
            table.print_mean(f"x {peer}")
        yield table


def architectures(arguments: Namespace) -> Iterator[Table]:
    names = arguments.architectures or [name for name in INPUTS if name not in HEAVY]
    ensure_architectures(names)
    for threads in arguments.threads:
        title = f"CPU, fp32, {threads} threads: ms a call. x is how many times faster Omnifer is."
        table = Table(title, columns(arguments.peers, ".2f") | {"x the faster": ".2f", "difference": ".1e"})
        for name in names:
            _compare(table, name, architecture_inputs(name), threads, arguments)
        table.print_mean("x the faster")
        yield table


def opening(arguments: Namespace) -> Iterator[Table]:
    """Each round has new processes. The file is in the system's cache after the first."""
    export.ensure(arguments.models)
    for threads in arguments.threads:
        table = Table(f"CPU, {threads} threads: ms from opening to the first result.", columns(["onnxruntime"], ".0f"))
        for name in arguments.models:
            with reporting(table, name):
                rounds = []
                for _ in range(arguments.rounds):
                    with race(("omnifer", "onnxruntime"), name, catalog.inputs(name), threads) as engines:
                        engines.difference(table, name)
                        rounds.append(engines.first_ms)
                        peaks = engines.peaks()
                table.add(row_of(name, {engine: min(ms[engine] for ms in rounds) for engine in peaks}, peaks))
        table.print_mean("x onnxruntime")
        yield table


def scaling(arguments: Namespace) -> Iterator[Table]:
    """Omnifer at a batch and at ten times that batch, in turns. onnxruntime checks the answers."""
    export.ensure(arguments.models)
    for threads, batch in itertools.product(arguments.threads, arguments.batches or [1]):
        titles = {f"batch {size}": size for size in (batch, 10 * batch)}
        styles = {
            "model": "",
            **dict.fromkeys(titles, ".1f"),
            "ratio": ".1f",
            "peak memory, MB": "",
            "onnxruntime's": "",
        }
        table = Table(f"CPU, fp32, {threads} threads: Omnifer's ms a call.", styles)
        for name in arguments.models:
            with reporting(table, name), ExitStack() as stack:
                races = {
                    title: stack.enter_context(
                        race(("omnifer", "onnxruntime"), name, catalog.inputs(name, size), threads)
                    )
                    for title, size in titles.items()
                }
                ours = {title: engines.workers["omnifer"] for title, engines in races.items()}
                times = alternate(ours, arguments.rounds, arguments.seconds)
                small, large = times.values()
                row: dict[str, Any] = {"model": name, **times, "ratio": large / small}
                for column, engine in (("peak memory, MB", "omnifer"), ("onnxruntime's", "onnxruntime")):
                    row[column] = ", ".join(f"{engines.peaks()[engine]:.0f}" for engines in races.values())
                table.add(row)
                for engines in races.values():
                    engines.difference(table, name)
        yield table


def overhead(arguments: Namespace) -> Iterator[Table]:
    import onnx.parser

    path = catalog.path("one_node")
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(onnx.parser.parse_model(ONE_NODE), path)
    table = Table("A Python call on a one-node model: ms a call.", columns(arguments.peers, ".5f"))
    inputs = {"x": np.arange(-2, 2, dtype=np.float32)}
    ours = ("omnifer", AS_ONNXRUNTIME)
    with (
        reporting(table, "one_node"),
        race((*ours, *arguments.peers), "one_node", inputs, arguments.threads[0]) as engines,
    ):
        engines.difference(table, "one_node")
        times, peaks = alternate(engines.workers, arguments.rounds, arguments.seconds), engines.peaks()
        for interface in ours:
            rivals = {"omnifer": interface} | {peer: peer for peer in arguments.peers}
            own_times, own_peaks = ({title: of[engine] for title, engine in rivals.items()} for of in (times, peaks))
            table.add(row_of(interface, own_times, own_peaks))
    yield table
