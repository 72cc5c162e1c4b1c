"""Omnifer and its peers on the GPU, with the inputs on the device and each call's synchronisation counted."""

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import architectures.catalog
import catalog
from numpy.typing import NDArray
from worker import Engine

# For each of Omnifer's precisions, PyTorch's type and whether it may use TF32.
PRECISIONS = {
    "fp16": ("float16", False),
    "bf16": ("bfloat16", False),
    "fp8": ("float16", False),
    "model": ("float32", True),
    "strict": ("float32", False),
}


@dataclass(frozen=True)
class Case:
    """One of the six models at a batch, or with no batch one of the architectures."""

    name: str
    batch: int | None = None

    def __str__(self) -> str:
        return self.name if self.batch is None else f"{self.name} at batch {self.batch}"

    def inputs(self) -> catalog.Arrays:
        return architectures.catalog.inputs(self.name) if self.batch is None else catalog.inputs(self.name, self.batch)

    def tensors(self) -> dict[str, Any]:
        import torch

        return {key: torch.from_numpy(array).cuda() for key, array in self.inputs().items()}

    def module(self) -> Any:
        import torch
        import zoo
        from architectures.builders import build

        if self.batch is not None:
            return zoo.build(catalog.model_of(self.name))
        return build(self.name, [torch.from_numpy(array) for array in self.inputs().values()])


class OmniferEngine(Engine):
    """It is given PyTorch's tensors."""

    def __init__(self, case: Case, precision: str) -> None:
        import omnifer

        self._inputs = case.tensors()
        self._session = omnifer.Session(catalog.path(case.name), device="cuda", precision=precision)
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

    def __init__(self, case: Case, precision: str, compiled: bool) -> None:
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")  # The cores are shared out by process.
        warnings.simplefilter("ignore")
        import torch
        import torch._inductor.config

        torch.set_num_threads(1)
        torch.set_grad_enabled(False)
        model = case.module().cuda()
        inputs = list(case.tensors().values())
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
        exact = model(*inputs)

        type_name, tf32 = PRECISIONS[precision]
        dtype = getattr(torch, type_name)
        layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = tf32
        rank = max(weight.dim() for weight in model.parameters())
        self._model = model.to(dtype=dtype, memory_format=layouts.get(rank, torch.preserve_format))
        self._inputs = [
            x.to(dtype=dtype, memory_format=layouts.get(x.dim(), torch.preserve_format)) if x.is_floating_point() else x
            for x in inputs
        ]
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


class OnnxruntimeEngine(Engine):
    """Its CUDA build, with inputs and outputs bound on the device, in the fastest of three settings."""

    SETTINGS: tuple[dict[str, str], ...] = (
        {},
        {"enable_cuda_graph": "1"},
        {"enable_cuda_graph": "1", "prefer_nhwc": "1"},
    )

    def __init__(self, case: Case) -> None:
        self._inputs = case.tensors()  # PyTorch also brings NVIDIA's libraries into the process.
        self._ways = []
        for setting in self.SETTINGS:
            try:
                self._ways.append(self._open(case, setting))
            except Exception:  # Not every model can be captured.
                if not setting:
                    raise
        self._run, self._binding = self._ways[0]

    def _open(self, case: Case, setting: dict[str, str]) -> tuple[Callable[[], None], Any]:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = 1
        providers = [("CUDAExecutionProvider", setting)]
        session = onnxruntime.InferenceSession(catalog.path(case.name), options, providers=providers)
        if session.get_providers()[0] != "CUDAExecutionProvider":
            raise RuntimeError("this onnxruntime is not its CUDA build")
        binding = session.io_binding()
        for (name, array), tensor in zip(case.inputs().items(), self._inputs.values(), strict=True):
            binding.bind_input(name, "cuda", 0, array.dtype, array.shape, tensor.data_ptr())
        for port in session.get_outputs():
            binding.bind_output(port.name, "cuda")
        run = partial(session.run_with_iobinding, binding)
        for _ in range(3):
            run()
        return run, binding

    def warm_up(self) -> None:
        """Takes the fastest setting. The GPU must be otherwise idle."""

        def time_of(way: tuple[Callable[[], None], Any]) -> float:
            self._run = way[0]
            return self.time(0.03)

        self._run, self._binding = min(self._ways, key=time_of)

    def run(self) -> None:
        self._run()

    def output(self) -> NDArray[Any]:
        self.run()
        array: NDArray[Any] = self._binding.copy_outputs_to_cpu()[0]
        return array
