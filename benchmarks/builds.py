"""Holds one build of libomnifer against another: builds.py USUAL OTHER. It fails if OTHER is clearly slower.

The two take turns, each in a new process on one thread, and the best time of each counts.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download

import omnifer

ROUNDS = 6
SECONDS = 0.4
# Two runs of one build differ by some percent on a busy machine.
MOST_RATIO = 1.1


def convolutions() -> bytes:
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 18]> net (float[1, 64, 56, 56] x) => (y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, full)  b = Relu(a)  c = Conv<group = 64>(b, depthwise)
        d = Conv(c, point)  e = HardSwish(d)  y = MaxPool<kernel_shape = [3, 3]>(e) }""")
    for name, shape in {"full": (64, 64, 3, 3), "depthwise": (64, 1, 3, 3), "point": (256, 64, 1, 1)}.items():
        weights = np.random.default_rng(0).standard_normal(shape, np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    return bytes(model.SerializeToString())


def workloads() -> Iterator[tuple[str, Callable[[], object]]]:
    def load(model: str | bytes | Path) -> omnifer.Session:
        return omnifer.Session(model, device="cpu", threads=1)

    digits = load(Path(__file__).parents[1] / "examples/digits/digits.onnx")
    pixels = {"pixels": np.ones((1, 64), np.float32)}
    yield "digits", lambda: digits.run(pixels)
    network = load(convolutions())
    image = {"x": np.ones((1, 64, 56, 56), np.float32)}
    yield "convolutions", lambda: network.run(image)
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    minilm = load(path)
    tokens = {port.name: np.ones((1, 128), np.int64) for port in minilm.inputs}
    yield "MiniLM", lambda: minilm.run(tokens)
    yield "opening MiniLM", lambda: load(path)


def best_time(work: Callable[[], object]) -> float:
    times: list[float] = []
    end = time.perf_counter() + SECONDS
    while (start := time.perf_counter()) < end or len(times) < 3:
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    if not sys.argv[1:]:
        print(json.dumps({name: best_time(work) for name, work in workloads()}))
        return
    rounds: dict[str, list[dict[str, float]]] = {library: [] for library in sys.argv[1:3]}
    for library in [*rounds] * ROUNDS:
        printed = subprocess.check_output([sys.executable, __file__], env={**os.environ, "OMNIFER_LIBRARY": library})
        rounds[library].append(json.loads(printed))
    usual, other = ({name: min(one[name] for one in times) for name in times[0]} for times in rounds.values())
    for name in usual:
        print(f"{name:16}{usual[name] * 1e3:10.4f} ms{other[name] * 1e3:10.4f} ms{other[name] / usual[name]:7.2f}")
    if slower := [name for name in usual if other[name] > MOST_RATIO * usual[name]]:
        sys.exit(f"{sys.argv[2]} is slower at: {', '.join(slower)}")


if __name__ == "__main__":
    main()
