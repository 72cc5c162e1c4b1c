"""Exports the benchmark models to ONNX, with batch and length free. A file is kept until zoo.py changes.

Usage: python benchmarks/export.py [NAME...]
"""

import hashlib
import multiprocessing
import os
import sys
import warnings
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import catalog

ZOO = Path(__file__).with_name("zoo.py")
LAYERS, HEADS, HEAD_SIZE = 12, 12, 64
CACHE_NAMES = [f"{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]

# The example arguments, and the free axes of each input and of each output by name.
Signature = tuple[tuple[Any, ...], dict[str, dict[int, str]], dict[str, dict[int, str]]]


def _signature(model: str) -> Signature:
    import torch

    text = {0: "batch", 1: "sequence"}
    if model == "gpt2_cache":
        tokens = torch.arange(6).reshape(2, 3)
        past = [torch.zeros(2, HEADS, 5, HEAD_SIZE) for _ in CACHE_NAMES]
        inputs = {"input_ids": text, "attention_mask": {0: "batch", 1: "total"}, "position_ids": text}
        inputs |= {f"past_key_values.{name}": {0: "batch", 2: "past"} for name in CACHE_NAMES}
        outputs = {"logits": text} | {f"present.{name}": {0: "batch", 2: "total"} for name in CACHE_NAMES}
        return (tokens, torch.ones(2, 8, dtype=torch.int64), tokens.clone(), past), inputs, outputs
    example = catalog.inputs(model, batch=2, length=16)
    arguments = tuple(torch.from_numpy(array) for array in example.values())
    if model in catalog.TEXT_MODELS:
        return arguments, dict.fromkeys(example, text), {"last_hidden_state": text}
    return arguments, {"image": {0: "batch"}}, {"logits": {0: "batch"}}


def _recipe(*sources: Path) -> str:
    """A file's weights must be those that PyTorch gets from the zoo now."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in (ZOO, *sources))).hexdigest()


def is_current(name: str, *sources: Path) -> bool:
    record = catalog.path(name).with_suffix(".recipe")
    return catalog.path(name).exists() and record.exists() and record.read_text() == _recipe(*sources)


def keep(made: Path, name: str, *sources: Path) -> None:
    """Makes it the model's file, until the zoo or one of `sources` changes."""
    made.replace(catalog.path(name))
    catalog.path(name).with_suffix(".recipe").write_text(_recipe(*sources))
    print(f"made {catalog.path(name)}", file=sys.stderr, flush=True)


def _export(export: str) -> None:
    import torch
    import zoo

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.backends.mha.set_fastpath_enabled(False)  # The older exporter does not know its fused operator.
    model = catalog.model_of(export)
    arguments, inputs, outputs = _signature(model)
    options: dict[str, Any]
    if export == model:
        axes = list(inputs.values())
        shapes = (*axes[:3], axes[3:]) if model == "gpt2_cache" else tuple(axes)
        options = {"dynamo": True, "dynamic_shapes": shapes, "external_data": False, "verbose": False}
    else:
        options = {"dynamo": False, "dynamic_axes": inputs | outputs, "opset_version": 17}
    partial = catalog.path(export).with_suffix(f".{os.getpid()}.partial")
    torch.onnx.export(
        zoo.build(model), arguments, str(partial), input_names=list(inputs), output_names=list(outputs), **options
    )
    keep(partial, export)


def ensure(exports: Sequence[str]) -> None:
    """Exports those that are missing or stale, each in a process of its own."""
    missing = [export for export in exports if not is_current(export)]
    if not missing:
        return
    catalog.FOLDER.mkdir(parents=True, exist_ok=True)
    jobs = int(os.environ.get("OMNIFER_JOBS") or os.cpu_count() or 1)
    with ProcessPoolExecutor(min(jobs, len(missing)), multiprocessing.get_context("spawn")) as pool:
        list(pool.map(_export, missing))


if __name__ == "__main__":
    ensure(sys.argv[1:] or catalog.EXPORTS)
