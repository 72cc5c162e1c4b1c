"""One cuDNN a process, beside PyTorch and without it. It means most on a machine that has both pip's and a system's."""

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
from samples import ROOT

import omnifer

pytestmark = pytest.mark.gpu

# Of a 3 x 3 filter of ones from 16 channels to 32, over 10 x 10 ones.
SUM = 32 * 8 * 8 * (16 * 3 * 3)

STEPS = {
    "torch": """
import torch
y = torch.nn.functional.conv2d(torch.ones(1, 16, 10, 10, device="cuda"), torch.ones(32, 16, 3, 3, device="cuda"))
assert torch.backends.cudnn.is_acceptable(y) and y.sum().item() == SUM
""",
    "import": "import omnifer",
    "omnifer": """
import numpy, omnifer
session = omnifer.Session(sys.argv[1], device="cuda")
inputs = {"x": numpy.ones((1, 16, 10, 10), numpy.float32)}
session.warm_up(inputs)
total = session.run(inputs)["y"].sum()
report = omnifer.doctor()
""",
}
PRINT = "print(int(total), json.dumps(report), open('/proc/self/maps').read(), sep='\\n')"


@pytest.fixture
def model(tmp_path):
    proto = samples.proto("(float[1, 16, 10, 10] x) => (float[1, 32, 8, 8] y) { y = Conv(x, w) }")
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((32, 16, 3, 3), np.float32), "w"))
    onnx.save(proto, tmp_path / "convolution.onnx")
    return tmp_path / "convolution.onnx"


def cudnn_of(done):
    """Checks a program's sum and its doctor's trials, and returns the one cuDNN that it had mapped."""
    assert done.returncode == 0, done.stderr
    total, report, maps = done.stdout.split("\n", 2)
    report = json.loads(report)
    print(report["text"])
    assert int(total) == SUM
    assert (report["ok"], report["problems"]) == (True, [])
    assert [trial["outcome"] for trial in report["gpus"][0]["trials"]] == ["passed"] * 3
    chosen = Path(report["libraries"][2]["path"]).resolve()
    assert {Path(path).parent for path in re.findall(r"(/.*/libcudnn[^/]*)$", maps, re.MULTILINE)} == {chosen.parent}
    for name in ("libcublasLt", "libnvrtc"):
        assert len(set(re.findall(rf"(/.*/{name}\.so.*)$", maps, re.MULTILINE))) == 1
    return chosen


@pytest.mark.parametrize("order", ["omnifer", "torch omnifer torch", "omnifer torch omnifer", "import torch omnifer"])
def test_python_maps_one_cudnn(model, tmp_path, order):
    if "torch" in order:
        pytest.importorskip("torch")
    code = "\n".join([f"import json, sys\nSUM = {SUM}", *(STEPS[step] for step in order.split()), PRINT])
    cudnn_of(samples.python(code, model, OMNIFER_CACHE_DIR=tmp_path))


@pytest.mark.parametrize("with_wheels", [False, True])
def test_c_maps_one_cudnn(model, tmp_path, with_wheels):
    library = Path(omnifer.library_path())
    program = tmp_path / "convolution"
    source = Path(__file__).with_name("gpu_convolution.c")
    flags = [f"-I{ROOT}/capi/include", f"-Wl,-rpath,{library.parent}"]
    subprocess.run(["cc", source, library, *flags, "-o", program], check=True)
    env = {**os.environ, "VIRTUAL_ENV": sys.prefix if with_wheels else "", "OMNIFER_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([program, model], env=env, capture_output=True, text=True, timeout=120, check=False)
    if not with_wheels and "was not found" in done.stderr + done.stdout:
        pytest.skip("this machine has CUDA only in its Python environment")
    chosen = cudnn_of(done)
    if not with_wheels:
        assert "site-packages" not in chosen.parts


def test_the_doctor_command_passes():
    done = samples.python("import runpy; runpy.run_module('omnifer', run_name='__main__')", "doctor")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "kernel passed" in done.stdout
