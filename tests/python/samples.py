"""Small models, written in ONNX's text format, and other things that several test files use."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx.parser

import omnifer

ROOT = Path(__file__).resolve().parents[2]
DIGITS = ROOT / "examples" / "digits" / "digits.onnx"
SEVEN = np.loadtxt(DIGITS.with_name("seven.txt"), dtype=np.float32).reshape(1, 64)

ARITHMETIC = (
    "(float[n, 3] a, float[n, 3] b) => (float[n, 3] sum, float[n, 3] product) { sum = Add(a, b) product = Mul(a, b) }"
)
# Counts to `count`, one step at a time.
COUNTER = """(int64 count) => (float total) <float zero = {0}, float one = {1}> {
    total = Loop(count, "", zero) <body = step (int64 i, bool go, float sum) => (bool again, float next) {
        again = Identity(go)
        next = Add(sum, one)
    }>
}"""
FOREVER = {"count": np.array(2**62)}


def proto(graph, opset=21):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "ai.onnx.ml" : 3, "example" : 1]>'
    return onnx.parser.parse_model(f"{header} sample {graph}")


def model(graph, opset=21):
    return proto(graph, opset).SerializeToString()


def session(graph, device="cpu", opset=21, **options):
    return omnifer.Session(model(graph, opset), device=device, **options)


def operands(rows=2):
    a = np.arange(rows * 3, dtype=np.float32).reshape(rows, 3)
    return {"a": a, "b": a + 1}


def python(code, *arguments, timeout=120, **environment):
    """Runs a script in a new interpreter that finds the same package and this file."""
    path = os.pathsep.join([str(Path(omnifer.__file__).parents[1]), str(Path(__file__).parent)])
    env = {**os.environ, "PYTHONPATH": path, **{name: str(value) for name, value in environment.items()}}
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=timeout, check=False)
