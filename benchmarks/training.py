"""A training step through torch.compile's back end "omnifer", beside eager PyTorch and its own back end."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from report import Table

# The model, the batch and the length.
CASES = {
    "cuda": {"bert-32x128": ("bert", 32, 128), "bert-8x512": ("bert", 8, 512), "gpt2-8x1024": ("gpt2", 8, 1024)},
    "cpu": {"bert-4x128": ("bert", 4, 128), "gpt2-2x256": ("gpt2", 2, 256)},
}
ENGINES = ("eager", "inductor", "omnifer")


def build(name: str, rows: int, length: int, device: str) -> tuple[Any, dict[str, Any]]:
    """transformers' default configuration, with its dropout and its fused attention."""
    import torch
    import transformers

    torch.manual_seed(0)
    with torch.device(device):
        if name == "bert":
            model = transformers.BertForMaskedLM(transformers.BertConfig())
        else:
            model = transformers.GPT2LMHeadModel(transformers.GPT2Config(use_cache=False))
            model.loss_type = "ForCausalLM"  # Else it logs that it takes that one, which breaks the graph.
        tokens = torch.randint(model.config.vocab_size, (rows, length))
    return model.train(), {"input_ids": tokens, "labels": tokens}


def stepper(model: Any, given: dict[str, Any], device: str) -> Callable[[], Any]:
    import torch

    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

    def step() -> Any:
        with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
            loss = model(**given).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    return step


def measure(device: str, case: str, engine: str, rounds: int) -> dict[str, float]:
    import torch

    model, given = build(*CASES[device][case], device)
    step = stepper(model if engine == "eager" else torch.compile(model, backend=engine), given, device)

    def seconds(count: int) -> tuple[float, float]:
        """For a step, and the last one's loss. Reading that waits for the GPU."""
        start = time.perf_counter()
        loss = [step() for _ in range(count)][-1].item()
        return (time.perf_counter() - start) / count, loss

    first, _ = seconds(1)
    _, loss = seconds(4)
    ms = 1e3 * statistics.median(seconds(10 if device == "cuda" else 1)[0] for _ in range(rounds))
    if device == "cuda":
        peak = torch.cuda.max_memory_allocated()
        if engine == "omnifer":
            import omnifer.torch

            peak += sum(session.statistics()["peak_memory_bytes"] for session in omnifer.torch.sessions())
    else:
        import resource

        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return {"ms": ms, "first step s": first, "MB": peak / 1e6, "fifth loss": loss}


def _in_new_process(*arguments: str) -> dict[str, float]:
    """With every cache of kernels empty."""
    with tempfile.TemporaryDirectory() as folder:
        caches = dict.fromkeys(("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "OMNIFER_CACHE_DIR"), folder)
        printed = subprocess.check_output([sys.executable, __file__, *arguments], env=os.environ | caches, text=True)
    return dict(json.loads(printed.splitlines()[-1]))


def _table(device: str, arguments: Namespace) -> list[Table]:
    columns = {"case": "", "engine": "", "ms": ".1f", "times eager": ".2f", "first step s": ".1f", "MB": ".0f"}
    kind = "on the GPU under bfloat16 autocast" if device == "cuda" else "on the CPU in float32"
    table = Table(f"A training step {kind}", {**columns, "fifth loss": ".3f"})
    for case in CASES[device]:
        results = {}
        for engine in [engine for engine in ENGINES if engine != "inductor" or arguments.gpu_peer != "none"]:
            own = results[engine] = _in_new_process(device, case, engine, str(arguments.rounds))
            table.add({"case": case, "engine": engine, "times eager": results["eager"]["ms"] / own["ms"], **own})
        # Each engine drops other elements.
        if not abs(results["omnifer"]["fifth loss"] / results["eager"]["fifth loss"] - 1) < 0.02:
            table.fault(f"{case}: the loss is not eager PyTorch's")
    return [table]


def on_cpu(arguments: Namespace) -> list[Table]:
    return _table("cpu", arguments)


def on_gpu(arguments: Namespace) -> list[Table]:
    return _table("cuda", arguments)


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4]))))
