"""Single parts on the GPU: attention beside PyTorch's back ends, and the cost of another library's tensor."""

import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import catalog
from gpu_judge import Measures, allowed_error
from onnx import TensorProto, helper
from report import Table

BATCH, TOKENS, WIDTH = 4, 4096, 2048


def _session(operator: str, inputs: str, dtype: int, shape: list[int], **attributes: Any) -> Any:
    import omnifer

    ports = [helper.make_tensor_value_info(name, dtype, shape) for name in (*inputs, "y")]
    graph = helper.make_graph([helper.make_node(operator, inputs, "y", **attributes)], "part", ports[:-1], ports[-1:])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)])
    return omnifer.Session(model.SerializeToString(), device="cuda")


def _best(calls: dict[str, Callable[[], Any]], rounds: int, count: int) -> dict[str, float]:
    """Each one's least median of `count` calls, in seconds. They take turns."""
    best = dict.fromkeys(calls, float("inf"))
    for _, (name, call) in product(range(rounds), calls.items()):
        times = []
        for _ in range(count):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
        best[name] = min(best[name], sorted(times)[count // 2])
    return best


def _attention(arguments: Namespace) -> Table:
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel

    def attend(backend: SDPBackend, operands: list[Any], causal: bool) -> Any:
        with sdpa_kernel(backend):
            result = torch.nn.functional.scaled_dot_product_attention(*operands, is_causal=causal)
        torch.cuda.synchronize()
        return result

    peers = {"cudnn": SDPBackend.CUDNN_ATTENTION, "flash": SDPBackend.FLASH_ATTENTION}
    columns = {"head": "", **dict.fromkeys(["omnifer", *peers], ".3f"), "x the faster": ".2f", "TFLOP/s": ".0f"}
    table = Table(f"Attention in fp16, {BATCH} sequences of {TOKENS} tokens of width {WIDTH}: ms a call.", columns)
    for depth, causal in product((64, 128), (False, True)):
        shape = [BATCH, WIDTH // depth, TOKENS, depth]
        operands = [torch.randn(shape, device="cuda", dtype=torch.float16) for _ in "qkv"]
        session = _session("Attention", "qkv", TensorProto.FLOAT16, shape, is_causal=int(causal))
        calls: dict[str, Callable[[], Any]] = {"omnifer": partial(session.run, dict(zip("qkv", operands, strict=True)))}
        calls |= {name: partial(attend, backend, operands, causal) for name, backend in peers.items()}
        times = _best(calls, arguments.rounds, 9)
        name = f"{depth}, causal" if causal else str(depth)
        row = {"head": name, **{engine: seconds * 1e3 for engine, seconds in times.items()}}
        work = (2 if causal else 4) * BATCH * TOKENS**2 * WIDTH / 1e12
        faster = min(times[peer] for peer in peers)
        table.add(row | {"x the faster": faster / times["omnifer"], "TFLOP/s": work / times["omnifer"]})
        exact = attend(SDPBackend.MATH, [x[-1:, -2:].float() for x in operands], causal).cpu().numpy()
        answers = (torch.from_dlpack(calls["omnifer"]()["y"]), calls["flash"]())
        ours, theirs = (answer[-1:, -2:].float().cpu().numpy() for answer in answers)
        if not catalog.norm_error(ours, exact) <= allowed_error(theirs, exact):
            table.fault(f"heads of {name}: the error is over twice PyTorch's")
    return table


def _inputs(arguments: Namespace) -> Table:
    import cupy
    import torch

    import omnifer

    names = "abcdefgh"
    session = _session("Sum", names, TensorProto.FLOAT, [4])
    makers: dict[str, Callable[[], Any]] = {
        "Omnifer": lambda: omnifer.Tensor(torch.ones(4)).to("cuda"),
        "PyTorch": lambda: torch.ones(4, device="cuda"),
        "CuPy": lambda: cupy.ones(4, "float32"),
    }
    calls: dict[str, Callable[[], Any]] = {
        library: partial(session.run, {name: make() for name in names}) for library, make in makers.items()
    }
    times = _best(calls, arguments.rounds, 501)
    table = Measures("What an input costs beyond one of Omnifer's own Tensors.")
    for library in ("PyTorch", "CuPy"):
        table.note(f"a tensor of {library}'s", (times[library] - times["Omnifer"]) / len(names) * 1e6, "microseconds")
        if calls[library]()["y"].numpy().tolist() != [len(names)] * 4:
            table.fault(f"the sum of {library}'s tensors is wrong")
    return table


def measures(arguments: Namespace) -> list[Table]:
    return [_attention(arguments), _inputs(arguments)]
