"""Runs the sweep's cases on one thread, and compares time, memory and answers."""

import ctypes
import re
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
from cpu_engines import CpuEngine
from report import Table
from worker import Worker, WorkerError

from . import elementwise, layers, moves, quantized, rare, tables
from .case import Case

CASES = [case for module in (elementwise, moves, layers, quantized, tables, rare) for case in module.CASES]
ENGINES = ("omnifer", "onnxruntime")
# As a share of the largest magnitude. Activations that are rounded to bytes make answers differ more.
TOLERANCE, LOOSE_TOLERANCE = 1e-4, 2e-2
ROUNDED = ("DynamicQuantizeMatMul", "DynamicQuantizeLSTM", "level 4", "float16")
SLOW, MEMORY_RATIO, MEMORY_SLACK = 1.25, 1.5, 16


class Sweeper(CpuEngine):
    """Opens one case after another."""

    def load(self, model: bytes, feed: dict[str, Any]) -> tuple[list[Any], float]:
        """The outputs, and the MB that opening and three runs take at their peak."""
        self.run = list  # type: ignore[method-assign]
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # The peak starts again.
        before = self.peak_memory()
        self.run = self._runner(model, feed, 1)  # type: ignore[method-assign, arg-type]
        self.run()
        self.run()
        outputs = self.run()
        return list(outputs.values()) if isinstance(outputs, Mapping) else outputs, self.peak_memory() - before


def agrees(case: Case, ours: Any, theirs: Any, also_rounded: tuple[str, ...] = ()) -> bool:
    if isinstance(theirs, Mapping):
        return list(ours) == list(theirs) and agrees(case, np.array([*ours.values()]), np.array([*theirs.values()]))
    if isinstance(theirs, list):
        return len(ours) == len(theirs) and all(
            agrees(case, a, b, also_rounded) for a, b in zip(ours, theirs, strict=True)
        )
    if ours.shape != theirs.shape or ours.dtype != theirs.dtype:
        return False
    if case.random:
        return bool(np.allclose([ours.mean(), ours.std()], [theirs.mean(), theirs.std()], atol=0.1 * theirs.std()))
    if ours.dtype.kind not in "fiu":
        return bool((ours == theirs).all())
    share = LOOSE_TOLERANCE if any(word in case.name for word in ROUNDED + also_rounded) else TOLERANCE
    limit = share * np.abs(theirs).max() if ours.dtype.kind == "f" else case.steps
    return bool(np.abs(ours.astype(np.float64) - theirs).max() <= limit)


def _measure(table: Table, case: Case, workers: Mapping[str, Worker], arguments: Namespace) -> None:
    model, feed = case.build()
    (ours, our_peak), (theirs, their_peak) = (worker.call("load", model, feed) for worker in workers.values())
    if not agrees(case, ours, theirs):
        table.fault(f"{case.name}: the answers differ")
    rounds = [[w.call("time", arguments.seconds / 50) for w in workers.values()] for _ in range(arguments.rounds)]
    times = dict(zip(ENGINES, np.min(rounds, axis=0).tolist(), strict=True))
    ratio = times["omnifer"] / times["onnxruntime"]
    table.add({"case": case.name, **times, "ratio": ratio, "MB": our_peak, "onnxruntime's": their_peak})


def operators(arguments: Namespace) -> Iterator[Table]:
    styles = {"case": "", **dict.fromkeys(ENGINES, ".3f"), "ratio": ".2f", "MB": ".0f", "onnxruntime's": ".0f"}
    table = Table("CPU, 1 thread: ms a call. The ratio is Omnifer's time over onnxruntime's.", styles)
    waiting = [case for case in CASES if re.search(arguments.operators, case.name)]
    while waiting:
        # An engine's failure ends its process, and the next case gets new ones.
        with ExitStack() as stack:
            workers = {engine: stack.enter_context(closing(Worker(Sweeper, engine))) for engine in ENGINES}
            try:
                while waiting:
                    _measure(table, waiting[0], workers, arguments)
                    del waiting[0]
            except WorkerError as error:
                table.fault(f"{waiting.pop(0).name}: {str(error).splitlines()[-1]}")
    table.print_mean("ratio")
    slow = [row["case"] for row in table.rows if row["ratio"] > SLOW]
    large = [row["case"] for row in table.rows if row["MB"] > MEMORY_RATIO * row["onnxruntime's"] + MEMORY_SLACK]
    print(f"Over {SLOW} times the time: {slow}\nOver {MEMORY_RATIO} times the memory and {MEMORY_SLACK} MB: {large}")
    yield table
