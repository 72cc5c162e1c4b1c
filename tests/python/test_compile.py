"""`omnifer compile` and its Python form, with an NVRTC and a driver that pretend: see tests/cuda_setup."""

import json
import sys

import numpy as np
import onnx
import pytest
import samples
import tiny_models

import omnifer

sys.path.append(str(samples.ROOT / "tests" / "cuda_setup"))
import pretenders
from standins import StandIns

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the stand-ins are Linux's")

COMMAND = "import runpy; runpy.run_module('omnifer', run_name='__main__')"
BY_VALUE = "(float[n, 4, 8] x, int64[1] axes) => (float[] y) { s = ReduceSum(x, axes) y = Softmax<axis=0>(s) }"


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("pretenders")
    standins = StandIns(root)
    return root, pretenders.nvrtc(standins, root / "nvrtc"), pretenders.driver(standins, root / "driver", (90,))


@pytest.fixture
def build(folders):
    root, nvrtc, driver = folders
    variables = {"OMNIFER_CUDA_PATH": f"{nvrtc}:{driver}", "OMNIFER_CACHE_DIR": root / "cache"}
    return lambda *words, code=COMMAND: samples.python(code, *words, **variables)


@pytest.fixture
def deploy(folders):
    """The wrong folder keeps every NVRTC of this machine out of reach."""

    def run(code, *words):
        variables = {"LD_LIBRARY_PATH": folders[2], "OMNIFER_CUDA_PATH": "/nowhere"}
        return samples.python(f"import pickle, sys, numpy as np, omnifer\n{code}", *words, **variables)

    return run


def test_the_command_writes_a_file_that_serves_its_settings_alone(build, deploy, tmp_path):
    model = tmp_path / "my digits.onnx"
    model.write_bytes(samples.DIGITS.read_bytes())
    done = build("compile", model, "--gpu", "sm_80", "--gpu", "sm_90", "--precision", "fp16", "--fix", "batch=4")
    assert done.stdout.startswith(f"wrote {model}.kernels"), done.stderr
    assert [line.split()[0] for line in done.stdout.splitlines()[1:]] == ["sm_80", "sm_90", "sm_80", "sm_90"]
    opening = "session = omnifer.Session(sys.argv[1], device='cuda', precision='fp16', sizes={'batch': %d})"
    assert deploy(opening % 4, model).stderr == ""
    assert f'compile "{model}" --gpu sm_90 --precision fp16 --fix "batch=5"' in deploy(opening % 5, model).stderr


def test_a_session_from_bytes_keeps_its_file_when_it_is_pickled(build, deploy, tmp_path):
    file = tmp_path / "elsewhere"
    assert json.loads(build("compile", samples.DIGITS, "-o", file, "--json").stdout)["file"] == str(file)
    code = """
model, kernels = (open(path, "rb").read() for path in sys.argv[1:])
for compiled in (kernels, sys.argv[2]):
    print(pickle.loads(pickle.dumps(omnifer.Session(model, compiled=compiled))).device)
"""
    assert deploy(code, samples.DIGITS, file).stdout.split() == ["cuda:0"] * 2


def test_an_example_fills_a_gap(build, deploy, tmp_path):
    model = tmp_path / "model.onnx"
    onnx.save(samples.proto(BY_VALUE), model)
    run = "omnifer.Session(sys.argv[1], device='cuda').run({'x': np.ones((3, 4, 8), 'f'), 'axes': [%d]})"
    assert "give example inputs" in build("compile", model).stdout
    assert "lacks a kernel" in deploy(run % 2, model).stderr
    assert "unlike the example" in build("compile", model, "axes=[2]", "--dim", "n=5").stdout
    assert deploy(run % 2, model).stderr == ""
    examples = "[{'x': [[[1] * 8] * 4], 'axes': [axis]} for axis in (0, 1)]"
    build(model, code=f"import sys, omnifer; omnifer.compile(sys.argv[1], ['sm_90'], examples={examples})")
    assert deploy(f"{run % 0}, {run % 1}", model).stderr == ""


GENERATE = """
generator = omnifer.Generator(sys.argv[1], device="cuda")
generations = [generator.complete([5] * length, max_tokens=3, temperature=0) for length in (1, 2, 40, 600)]
print([len(list(generation)) for generation in generations])
"""


@pytest.mark.parametrize(
    ("form", "source"), [("joined", None), ("genai", None), ("merged", None), ("split", None), ("merged", "tokens")]
)
def test_a_generators_folder(build, deploy, tmp_path, form, source):
    folder = tiny_models.transformer(tmp_path / "model", form, source)
    assert "has no compiled file" in deploy(GENERATE, folder).stderr
    assert json.loads(build("compile", folder, "--json").stdout)["gaps"] == []
    done = deploy(GENERATE, folder)
    assert (done.stdout, done.stderr) == ("[3, 3, 3, 3]\n", "")


def test_a_decoders_file_serves_a_generator_and_a_session(build, deploy, tmp_path):
    variant = tiny_models.transformer(tmp_path / "model", "nested") / "onnx" / "model_q4.onnx"
    assert build("compile", variant).returncode == 0
    assert deploy(GENERATE + "omnifer.Session(sys.argv[1], device='cuda')", variant).stderr == ""


def test_the_cpu_does_not_read_the_file():
    session = omnifer.Session(samples.DIGITS, device="cpu", compiled=b"nonsense")
    assert np.argmax(session.run({"pixels": samples.SEVEN})["probabilities"]) == 7
    with pytest.raises(omnifer.InvalidArgumentError, match="compiled cannot be 3"):
        omnifer.Session(samples.DIGITS, device="cpu", compiled=3)
