"""What a service on the GPU meets besides the steady call: starting, new shapes, decoding, host copies and memory."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import catalog
import export
import numpy as np
from report import Table

Figures = Iterator[tuple[str, float, str]]

FIRST_RESULT = """
import os, sys, catalog, omnifer
session = omnifer.Session(catalog.path("bert"), device="cuda", precision="fp16")
session.run(catalog.inputs("bert"))
os._exit(0)
"""


def _open(name: str) -> Any:
    import omnifer

    return omnifer.Session(catalog.path(name), device="cuda", precision="fp16")


def _on_gpu(arrays: catalog.Arrays) -> dict[str, Any]:
    import omnifer

    return {key: omnifer.Tensor(array).to("cuda") for key, array in arrays.items()}


def _ms(call: Callable[[], Any], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def _start() -> Figures:
    with tempfile.TemporaryDirectory() as cache:
        search = os.pathsep.join([os.path.dirname(__file__), os.environ.get("PYTHONPATH", "")])
        environment = os.environ | {"OMNIFER_CACHE_DIR": cache, "PYTHONPATH": search}
        for state in ("empty", "filled"):
            run = partial(subprocess.run, [sys.executable, "-c", FIRST_RESULT], env=environment, check=True)
            yield f"bert, a process up to its first result, {state} kernel cache", _ms(run) / 1e3, "s"


def _new_shapes() -> Figures:
    session = _open("minilm")
    random = np.random.default_rng(0)
    extra = []
    for batch, length in zip(random.integers(1, 33, 200), random.permutation(np.arange(5, 513)), strict=False):
        run = partial(session.run, _on_gpu(catalog.inputs("minilm", batch, length)))
        first = _ms(run)
        extra.append(first - _ms(run, 5))
    yield "minilm, 200 new shapes: a first call above the steady one, median", statistics.median(extra), "ms"
    yield "the same, the largest after the first 10", max(extra[10:]), "ms"


def _decoding() -> Figures:
    session = _open("gpt2_cache")
    past = np.random.default_rng(0).standard_normal((1, export.HEADS, 127, export.HEAD_SIZE), np.float32)
    cache = _on_gpu({f"past_key_values.{name}": past for name in export.CACHE_NAMES})
    start = time.perf_counter()
    for position in range(127, 384):
        mask = np.ones((1, position + 1), np.int64)
        inputs = {"input_ids": np.array([[position]]), "attention_mask": mask, "position_ids": np.array([[position]])}
        outputs = session.run(inputs | cache)
        outputs.pop("logits").numpy().argmax()
        cache = dict(zip(cache, outputs.values(), strict=True))
    yield (
        "gpt2, decoding from 128 to 384 tokens, logits to the host, mean",
        (time.perf_counter() - start) * 1e3 / 257,
        "ms",
    )


def _host_copies() -> Figures:
    session = _open("resnet50")
    arrays = catalog.inputs("resnet50", 64)
    resident = _on_gpu(arrays)
    added = _ms(lambda: session.run(arrays), 15) - _ms(lambda: session.run(resident), 15)
    yield "resnet50 at batch 64, what NumPy in and out adds", added, "ms"
    yield "a plain copy of that input", _ms(lambda: _on_gpu(arrays), 15), "ms"


def _memory() -> Figures:
    session = _open("bert")
    inputs = _on_gpu(catalog.inputs("bert", 64))
    yield "bert, GPU memory once open", session.statistics()["memory_bytes"] / 1e6, "MB"
    session.run(inputs)
    yield "the same, peak at batch 64", session.statistics()["peak_memory_bytes"] / 1e6, "MB"


def measures(arguments: Namespace) -> list[Table]:
    export.ensure(["bert", "minilm", "gpt2_cache", "resnet50"])
    table = Table("GPU, fp16, no warm_up.", {"measure": "", "figure": ".2f", "unit": ""})
    for figures in (_start, _new_shapes, _decoding, _host_copies, _memory):
        for measure, figure, unit in figures():
            table.add({"measure": measure, "figure": figure, "unit": unit})
    return [table]
