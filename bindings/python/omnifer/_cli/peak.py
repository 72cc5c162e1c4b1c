"""The machine's peak: how fast Omnifer multiplies large matrices, and streams memory, with a session's settings."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Callable, Sequence

import numpy as np

import omnifer

if TYPE_CHECKING:
    from numpy.typing import NDArray

RUNS = 5
LEAST_STREAMED, MOST_STREAMED = 1 << 8, 1 << 28  # bytes; more is no slower for each
# Each is an operator, its output and its inputs. The later products are hidden layers, which may use TF32.
LAYERS = ["MatMul a x w", "Relu b a", "MatMul c b w", "Relu d c", "MatMul y d w"]
# There are several, since the time of a run's first step includes waking the GPU.
MAPS = ["Neg a x", "Abs b x", "Relu c x", "Floor y x"]


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number: int, content: int | str | bytes) -> bytes:
    """In protobuf's encoding. The package does not depend on onnx."""
    if isinstance(content, int):
        return _varint(number << 3) + _varint(content)
    data = content.encode() if isinstance(content, str) else content
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def model_of(nodes: Sequence[str], x: NDArray[np.float32]) -> bytes:
    """From an input like x to what no node reads, perhaps with x as the weight w. Fixed sizes show what is aligned."""
    graph = b""
    read = {name for node in nodes for name in node.split()[2:]}
    if "w" in read:
        sizes = b"".join(_field(1, size) for size in x.shape)
        graph += _field(5, sizes + _field(2, 1) + _field(8, "w") + _field(9, x.tobytes()))
    for operator, output, *inputs in map(str.split, nodes):
        graph += _field(1, b"".join(_field(1, name) for name in inputs) + _field(2, output) + _field(4, operator))
        graph += b"" if output in read else _field(12, _field(1, output))
    tensor_type = _field(1, 1) + _field(2, b"".join(_field(1, _field(1, size)) for size in x.shape))
    graph += _field(11, _field(1, "x") + _field(2, _field(1, tensor_type)))
    return _field(1, 10) + _field(7, graph) + _field(8, _field(2, 21))


class Peak:
    """`open_model` opens a model's bytes as the profiled one was opened."""

    def __init__(self, open_model: Callable[[bytes], omnifer.Session], device: str) -> None:
        self._open_model = open_model
        self._streaming_rate = functools.lru_cache(maxsize=None)(self._measure_streaming)
        side = 1024 if device == "cpu" else 4096
        self.flops_per_ms = 2 * side**3 / self._best_ms(LAYERS, (side, side), "matmul")

    def _best_ms(self, nodes: Sequence[str], shape: Sequence[int], kind: str) -> float:
        """Of a step of that kind."""
        x = np.full(shape, 1 / shape[0], np.float32)
        with self._open_model(model_of(nodes, x)) as session:
            inputs = {"x": omnifer.Tensor(x).to(session.device)}
            session.warm_up(inputs)
            session.profile()
            for _ in range(RUNS):
                session.run(inputs)
            times: list[float] = [event["dur"] for event in session.profile()["traceEvents"] if event["name"] == kind]
        return max(min(times) / 1e3, 1e-6)

    def _measure_streaming(self, size: int) -> float:
        return size / self._best_ms(MAPS, (size // 8,), "map")

    def bytes_per_ms(self, size: float) -> float:
        """For about so many bytes, read and written, since caches make few of them faster."""
        return self._streaming_rate(min(4 ** round(math.log(max(size, LEAST_STREAMED), 4)), MOST_STREAMED))
