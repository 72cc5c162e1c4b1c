"""Whole models on the GPU, beside torch.compile or onnxruntime's CUDA build."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import Any

import architectures.catalog
import catalog
import export
import gpu_chart
from gpu_engines import Case, OmniferEngine, OnnxruntimeEngine, TorchEngine
from gpu_judge import allowed_error
from report import Table
from worker import Engine, Worker, WorkerError, alternate

FLOAT8_COARSENESS = 128  # It has seven binary digits fewer than float16, which is what the peer runs in.
COLUMNS = {
    "model": "",
    "batch": "d",
    "no warm_up": ".3f",
    "omnifer": ".3f",
    "peer": ".3f",
    "x peer": ".2f",
    "x with no warm_up": ".2f",
    "its error": ".1e",
    "pytorch's": ".1e",
    "host steps": "d",
}


def _compare(table: Table, case: Case, workers: dict[str, Worker], judge: Worker, arguments: Namespace) -> None:
    exact, rounded = judge.call("references")
    ours = workers["omnifer"]
    errors = {"omnifer without warm_up": catalog.norm_error(ours.call("output"), exact)}
    untuned = min(ours.call("time", arguments.seconds / 8) for _ in range(2))
    for engine, worker in list(workers.items()):
        try:
            worker.call("warm_up")
        except WorkerError as error:
            if worker is ours:
                raise
            table.fault(f"{case}, the peer: {error}")
            del workers[engine]
    row: dict[str, Any] = {"model": case.name, **alternate(workers, arguments.rounds, arguments.seconds / 4)}
    for engine, worker in workers.items():
        errors[engine] = catalog.norm_error(worker.call("output"), exact)
    row |= {"no warm_up": untuned, "its error": errors["omnifer"], "pytorch's": catalog.norm_error(rounded, exact)}
    if case.batch is not None:
        row["batch"] = case.batch
    if "peer" in row:
        row |= {"x peer": row["peer"] / row["omnifer"], "x with no warm_up": row["peer"] / untuned}
    on_host = ours.call("placement")
    table.add(row | {"host steps": len(on_host)})
    for engine, error_size in errors.items():
        is_float8 = arguments.precision == "fp8" and engine != "peer"
        allowed = allowed_error(rounded, exact) * (FLOAT8_COARSENESS if is_float8 else 1)
        if not error_size <= allowed:
            table.fault(f"{case}: {engine}'s error is {error_size:.1e}, over the {allowed:.1e} that PyTorch's allows")
    if on_host:
        table.fault(f"{case} runs steps on the host: {on_host[:3]}")


def _draw(table: Table, arguments: Namespace) -> None:
    if table.faults or arguments.gpu_peer != "pytorch":
        table.fault("a chart is drawn only of a run beside PyTorch that has no faults")
        return
    title = f"Times faster than torch.compile in a CUDA graph, precision {arguments.precision}"
    arguments.chart.write_text(gpu_chart.draw(title, table.rows, "x peer"))


def _race(cases: Sequence[Case], ensure_files: Callable[[], None], arguments: Namespace) -> list[Table]:
    peer = arguments.gpu_peer
    with ExitStack() as stack:

        def start(engine: type[Engine], *more: Any) -> list[Worker]:
            return [stack.enter_context(closing(Worker(engine, case, *more))) for case in cases]

        # Everything compiles side by side, and is then timed alone.
        judges = start(TorchEngine, arguments.precision, peer == "pytorch")
        ensure_files()
        engines = {"omnifer": start(OmniferEngine, arguments.precision)}
        if peer != "none":
            engines["peer"] = judges if peer == "pytorch" else start(OnnxruntimeEngine)
        for workers in (judges, *engines.values()):
            for worker in workers:
                worker.wait()
        title = f"GPU, precision {arguments.precision}, peer {peer}: ms a call. x is how many times faster Omnifer is."
        table = Table(title, COLUMNS)
        for i, case in enumerate(cases):
            try:
                _compare(table, case, {name: workers[i] for name, workers in engines.items()}, judges[i], arguments)
            except WorkerError as error:
                table.fault(f"{case}: {error}")
    table.print_mean("x peer")
    table.print_mean("x with no warm_up")
    if arguments.chart:
        _draw(table, arguments)
    return [table]


def models(arguments: Namespace) -> list[Table]:
    cases = [Case(name, batch) for batch in arguments.batches or [1, 64] for name in arguments.models]
    return _race(cases, lambda: export.ensure(arguments.models), arguments)


def other_architectures(arguments: Namespace) -> list[Table]:
    names = arguments.architectures or list(architectures.catalog.INPUTS)
    return _race([Case(name) for name in names], lambda: architectures.catalog.ensure(names), arguments)
