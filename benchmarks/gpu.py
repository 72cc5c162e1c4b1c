"""Omnifer beside PyTorch on the GPU, with the inputs on the device and each call's synchronisation counted."""

import os
import warnings
from argparse import Namespace
from contextlib import ExitStack, closing
from typing import Any

import catalog
import export
import gpu_chart
from gpu_judge import allowed_error
from numpy.typing import NDArray
from report import Table
from worker import Engine, Worker, WorkerError, alternate

# For each of Omnifer's precisions, PyTorch's type and whether it may use TF32.
PRECISIONS = {
    "fp16": ("float16", False),
    "bf16": ("bfloat16", False),
    "model": ("float32", True),
    "strict": ("float32", False),
}
COLUMNS = {
    "model": "",
    "batch": "d",
    "no warm_up": ".3f",
    "omnifer": ".3f",
    "pytorch": ".3f",
    "x pytorch": ".2f",
    "its error": ".1e",
    "pytorch's": ".1e",
    "host steps": "d",
}


class OmniferEngine(Engine):
    def __init__(self, name: str, batch: int, precision: str) -> None:
        import omnifer

        self._session = omnifer.Session(catalog.path(name), device="cuda", precision=precision)
        self._inputs = {key: omnifer.Tensor(array).to("cuda") for key, array in catalog.inputs(name, batch).items()}
        self.run()

    def run(self) -> dict[str, Any]:
        return self._session.run(self._inputs)

    def output(self) -> NDArray[Any]:
        array: NDArray[Any] = next(iter(self.run().values())).numpy()
        return array

    def warm_up(self) -> None:
        self._session.warm_up(self._inputs)

    def placement(self) -> list[dict[str, str]]:
        return self._session.placement()


class TorchEngine(Engine):
    """torch.compile with frozen weights, channels-last, replayed as a CUDA graph."""

    def __init__(self, name: str, batch: int, precision: str, compiled: bool) -> None:
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")  # The cores are shared out by process.
        warnings.simplefilter("ignore")
        import torch
        import torch._inductor.config
        import zoo

        torch.set_num_threads(1)
        torch.set_grad_enabled(False)
        model = zoo.build(catalog.model_of(name)).cuda()
        inputs = [torch.from_numpy(array).cuda() for array in catalog.inputs(name, batch).values()]
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
        exact = model(*inputs)

        type_name, tf32 = PRECISIONS[precision]
        layout = {"dtype": getattr(torch, type_name), "memory_format": torch.channels_last}
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = tf32
        self._model = model.to(**layout)
        self._inputs = [tensor.to(**layout) if tensor.is_floating_point() else tensor for tensor in inputs]
        self._references = [tensor.float().cpu().numpy() for tensor in (exact, self._model(*self._inputs))]
        self._synchronize = torch.cuda.synchronize
        if compiled:
            torch._inductor.config.freezing = True
            self._model = torch.compile(self._model, dynamic=False)
            self._model(*self._inputs)

    def references(self) -> list[NDArray[Any]]:
        """Eager PyTorch's output in fp32 without TF32, and at the precision under test."""
        return self._references

    def warm_up(self) -> None:
        """Lets cuDNN time its candidates, and captures the graph. The GPU must be otherwise idle."""
        import torch

        torch.backends.cudnn.benchmark = True
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(3):
                self._model(*self._inputs)
        self._synchronize()
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            self._output = self._model(*self._inputs)

    def run(self) -> None:
        self._graph.replay()
        self._synchronize()

    def output(self) -> NDArray[Any]:
        self.run()
        array: NDArray[Any] = self._output.float().cpu().numpy()
        return array


def _compare(table: Table, name: str, batch: int, ours: Worker, peer: Worker, arguments: Namespace) -> None:
    exact, rounded = peer.call("references")
    allowed = allowed_error(rounded, exact)
    workers = {"omnifer": ours} if arguments.no_peer else {"omnifer": ours, "pytorch": peer}
    errors = {"omnifer without warm_up": catalog.norm_error(ours.call("output"), exact)}
    untuned = min(ours.call("time", arguments.seconds / 8) for _ in range(2))
    for engine, worker in list(workers.items()):
        try:
            worker.call("warm_up")
        except WorkerError as error:
            if worker is ours:
                raise
            table.fault(f"{name} at batch {batch}, the peer: {error}")
            del workers[engine]
    row: dict[str, Any] = {"model": name, "batch": batch, **alternate(workers, arguments.rounds, arguments.seconds / 4)}
    for engine, worker in workers.items():
        errors[engine] = catalog.norm_error(worker.call("output"), exact)
    row["no warm_up"] = untuned
    if "pytorch" in row:
        row["x pytorch"] = row["pytorch"] / row["omnifer"]
    on_host = ours.call("placement")
    table.add(
        row
        | {"its error": errors["omnifer"], "pytorch's": catalog.norm_error(rounded, exact), "host steps": len(on_host)}
    )
    for engine, error_size in errors.items():
        if not error_size <= allowed:
            table.fault(f"{name} at batch {batch}: {engine}'s error is {error_size:.1e}, over twice eager PyTorch's")
    if on_host:
        table.fault(f"{name} at batch {batch} runs steps on the host: {on_host[:3]}")


def _draw(table: Table, arguments: Namespace) -> None:
    if table.faults or arguments.no_peer:
        table.fault("no chart is drawn of a run that has faults or no peer")
        return
    title = f"Times faster than torch.compile in a CUDA graph, precision {arguments.precision}"
    arguments.chart.write_text(gpu_chart.draw(title, table.rows, "x pytorch"))


def models(arguments: Namespace) -> list[Table]:
    cases = [(name, batch) for batch in arguments.batches or [1, 64] for name in arguments.models]
    with ExitStack() as stack:

        def start(engine: type[Engine], *more: Any) -> list[Worker]:
            return [stack.enter_context(closing(Worker(engine, *case, arguments.precision, *more))) for case in cases]

        # Everything compiles side by side, and is then timed alone.
        peers = start(TorchEngine, not arguments.no_peer)
        export.ensure(arguments.models)
        ours = start(OmniferEngine)
        for worker in (*ours, *peers):
            worker.wait()
        table = Table(
            f"GPU, precision {arguments.precision}: ms a call. x is how many times faster Omnifer is.", COLUMNS
        )
        for (name, batch), our_worker, peer in zip(cases, ours, peers, strict=True):
            try:
                _compare(table, name, batch, our_worker, peer, arguments)
            except WorkerError as error:
                table.fault(f"{name} at batch {batch}: {error}")
    table.print_mean("x pytorch")
    if arguments.chart:
        _draw(table, arguments)
    return [table]
