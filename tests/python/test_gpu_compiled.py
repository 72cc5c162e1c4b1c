"""Compiled files on a real GPU, made by a process that sees none and used by one that can find no NVRTC."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import samples
import tiny_models
from samples import ROOT

import omnifer

pytestmark = pytest.mark.gpu

# A layer of each common kind, and a count that only a run tells.
NETWORK = """(float[n, 16, h, v] x) => (float[m, 64] y)
    <int64[2] rows = {-1, 32}, int64[1] axis = {1}, float bar = {0}> {
    c = Conv<pads=[1, 1, 1, 1]>(x, k) r = Relu(c) t = Transpose<perm=[0, 2, 3, 1]>(r) f = Reshape(t, rows)
    p = MatMul(f, w) q = Softmax(p)
    s = ReduceSum<keepdims=0>(x, axis) flat = Flatten<axis=0>(s) kept = Greater(flat, bar) line = Squeeze(kept)
    y = Compress<axis=0>(q, line) }"""
SHAPES = [(1, 16, 1, 2), (2, 16, 9, 7), (5, 16, 64, 64)]
RUNS = """
import sys, numpy as np, omnifer
session = omnifer.Session(sys.argv[1], device="cuda", precision=sys.argv[2])
np.savez(sys.argv[4], *(session.run({"x": x})["y"] for x in np.load(sys.argv[3]).values()))
print(open("/proc/self/maps").read())
"""
COMMAND = "import runpy; runpy.run_module('omnifer', run_name='__main__')"
# With a wrong folder there, no library that the search would find is used.
OUT_OF_REACH = {"OMNIFER_CUDA_PATH": "/nowhere"}


def own_gpu():
    return "sm_" + omnifer.devices()["devices"][1]["compute_capability"].replace(".", "")


def compile_without_gpu(model, *words, gpu=None):
    done = samples.python(
        COMMAND, "compile", model, "--gpu", gpu or own_gpu(), "--json", *words, CUDA_VISIBLE_DEVICES=""
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_only_the_driver(done):
    assert (done.returncode, done.stderr) == (0, "")
    assert set(re.findall(r"/lib((?:cu|nv)[\w-]*)\.so", done.stdout)) - {"cuda"} <= {
        f"nvidia-{part}" for part in ("ptxjitcompiler", "nvvm", "nvvm70", "gpucomp", "ml")
    }
    assert "/libcuda.so" in done.stdout


@pytest.fixture
def network(tmp_path):
    random = np.random.default_rng(0)
    proto = samples.proto(NETWORK)
    for name, shape in {"k": (32, 16, 3, 3), "w": (32, 64)}.items():
        weight = random.standard_normal(shape, np.float32) / 8
        proto.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    onnx.save(proto, tmp_path / "model.onnx")
    # Whole numbers, so that every precision keeps the same rows.
    np.savez(tmp_path / "inputs.npz", *(random.integers(-1, 3, shape).astype(np.float32) for shape in SHAPES))
    return tmp_path / "model.onnx"


def deployed_answers(network, precision="model"):
    inputs, outputs = network.with_name("inputs.npz"), network.with_name("outputs.npz")
    assert_only_the_driver(samples.python(RUNS, network, precision, inputs, outputs, **OUT_OF_REACH))
    return list(np.load(outputs).values())


def answers(network, **options):
    session = omnifer.Session(network, compiled="", **options)
    return [session.run({"x": x})["y"] for x in np.load(network.with_name("inputs.npz")).values()]


def assert_close(ours, theirs):
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(one, other, atol=5e-3, strict=True)


@pytest.mark.parametrize("precision", ["model", "fp16"])
def test_python_runs_it_at_changing_sizes(network, precision):
    assert compile_without_gpu(network, "--precision", precision)["gaps"] == []
    assert_close(deployed_answers(network, precision), answers(network, device="cpu"))


def test_the_driver_compiles_the_ptx_of_an_earlier_gpu(network):
    report = compile_without_gpu(network, gpu="sm_75")
    supported = omnifer.devices()["driver"]["cuda_version"]
    if [*map(int, report["nvrtc"].split("."))] > [*map(int, supported.split("."))]:
        pytest.skip("the driver is older than NVRTC")
    assert_close(deployed_answers(network), answers(network, device="cpu"))


def test_it_keeps_a_warm_ups_choices(network):
    report = omnifer.compile(network, precision="fp16", examples=[{"x": np.ones(SHAPES[-1], np.float32)}])
    assert report["tuned_on"] == omnifer.devices()["devices"][1]["name"]
    assert report["choices"] > 0 or own_gpu() == "sm_75"
    assert_close(deployed_answers(network, "fp16"), answers(network, device="cpu"))


def test_c_runs_a_generator(tmp_path):
    folder = tiny_models.transformer(tmp_path / "model", "genai")
    assert compile_without_gpu(folder)["gaps"] == []
    library, program = Path(omnifer.library_path()), tmp_path / "deployed"
    flags = [f"-I{ROOT}/capi/include", f"-Wl,-rpath,{library.parent}"]
    subprocess.run(["cc", Path(__file__).with_name("gpu_deployed.c"), library, *flags, "-o", program], check=True)
    lengths = [1, 9, 300]
    command = [program, folder, *map(str, lengths)]
    done = subprocess.run(command, env=os.environ | OUT_OF_REACH, capture_output=True, text=True, timeout=120)
    assert_only_the_driver(done)
    generator = omnifer.Generator(folder, device="cuda", compiled="")
    expected = [sum(piece.token for piece in generator.complete([1] * n, max_tokens=8, temperature=0)) for n in lengths]
    assert [int(word) for word in re.findall(r"^result (\d+)", done.stdout, re.MULTILINE)] == expected


GROWTH = """
import ctypes, sys, numpy as np, omnifer
driver, context, free, total = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_size_t()
driver.cuInit(0), driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), driver.cuCtxSetCurrent(context)
sessions = []
for _ in range(8):
    sessions.append(omnifer.Session(sys.argv[1], device="cuda"))
    assert sessions[-1].run({"x": np.ones((1, 4096), np.float32)})["y"][0, -1] == 4096
    driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
    print(free.value)
del sessions[:7]
assert sessions[0].run({"x": np.ones((1, 4096), np.float32)})["y"][0, -1] == 4096
"""


@pytest.mark.skipif(sys.platform != "linux", reason="opens Linux's driver")
def test_eight_sessions_share_their_weights(tmp_path):
    """It reads the whole GPU's free memory, so nothing else may be allocating there."""
    weight = np.ones((4096, 8192), np.float32)
    proto = samples.proto("(float[1, 4096] x) => (float[1, 8192] y) { y = MatMul(x, w) }")
    proto.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    onnx.save(proto, tmp_path / "model.onnx")
    done = samples.python(GROWTH, tmp_path / "model.onnx")
    assert done.returncode == 0, done.stderr
    first, *_, last = map(int, done.stdout.split())
    assert first - last < weight.nbytes / 2


COUNTING = """
import pathlib, sys, numpy as np, omnifer
session = omnifer.Session(sys.argv[1], device="cuda", precision="fp16")
for shape in [(1, 16, 1, 2), (1, 16, 1, 2), (2, 16, 9, 7), (5, 16, 64, 64), (300, 16, 64, 64)]:
    session.run({"x": np.ones(shape, np.float32)})
    print(len(list(pathlib.Path(sys.argv[2]).rglob("*.entry"))))
"""


def test_with_no_file_the_first_sizes_compile_their_own_kernels_and_the_next_all_others(network, tmp_path):
    done = samples.python(COUNTING, network, tmp_path / "cache", OMNIFER_CACHE_DIR=tmp_path / "cache")
    first, again, *later = map(int, done.stdout.split())
    assert 0 < first == again < later[0] == later[1] == later[2]
