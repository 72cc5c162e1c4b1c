"""Compiled files: made with a pretending NVRTC and no driver, and used with a pretending driver and nothing else."""

import zlib

import numpy as np
import onnx
import pretenders
import pytest

LAYER = "(float[n, 256] x) => (float[n, 256] y) { p = MatMul(x, w) s = Sigmoid(p) y = MatMul(s, w) }"
OTHER = LAYER.replace("Sigmoid", "Relu")
WEIGHTS = {"w": (256, 256), "wide": (256, 4096), "k": (32, 32, 3, 3), "gates": (1, 1024, 256)}


class Site:
    def __init__(self, machine, standins):
        self.machine, self.standins = machine, standins
        machine.model = machine.root / "model.onnx"
        self.file = machine.root / "model.onnx.kernels"
        self.save(LAYER)

    def save(self, graph):
        model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 18]> g {graph}')
        for name, shape in WEIGHTS.items():
            if any(name in node.input for node in model.graph.node):
                model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(shape, np.float32), name))
        onnx.save(model, self.machine.model)

    def build(self, expression):
        """On a machine with NVRTC and no driver."""
        return self.machine.run(expression, CUDA_HOME=pretenders.nvrtc(self.standins, self.machine.root / "nvrtc"))

    def deploy(self, *statements, gpu=90, libraries=None, **facts):
        """On one with a driver. `libraries` is "nvrtc" or "all"."""
        root = self.machine.root
        variables = {"LD_LIBRARY_PATH": pretenders.driver(self.standins, root / "driver", (gpu,), **facts)}
        if libraries:
            variables["CUDA_HOME"] = pretenders.nvrtc(self.standins, self.standins.toolkit(root / libraries, 13))
        if libraries == "nvrtc":
            for path in (root / libraries).glob("libcu*"):
                path.unlink()
        return self.machine.run(*statements, OMNIFER_CACHE_DIR=root / "cache", **variables)


@pytest.fixture
def site(machine, standins):
    return Site(machine, standins)


@pytest.mark.parametrize("libraries", [None, "all"])
@pytest.mark.parametrize("gpu", [75, 80, 90])
def test_a_session_finds_the_file_and_opens_only_the_driver(site, gpu, libraries):
    report = site.build("compile_for('sm_75,sm_80,sm_90')")
    assert (report["file"], report["bytes"], report["gaps"]) == (str(site.file), site.file.stat().st_size, [])
    runs = "[outcome(session, {'x': (n, 256)}, warm_up=n == 70) for n in (1, 3, 70, 5000)]"
    outcomes, code, files = site.deploy(
        "session = open_session(device='auto')", f"[{runs}, last_loaded(), mapped()]", gpu=gpu, libraries=libraries
    )
    assert outcomes == ["ran"] * 4
    assert (code, files, site.machine.standard_error) == ("machine", [f"{site.machine.root}/driver/libcuda.so.1"], "")


def test_it_may_be_named_or_given_as_bytes_or_turned_off(site):
    elsewhere = site.machine.root / "elsewhere"
    site.build(f"[compile_for('sm_90', '{elsewhere}'), compile_for('sm_90')]")
    assert "the model has no compiled file" in site.deploy("open_on('cuda', file='')")
    assert '"gone" is not there' in site.deploy("open_on('cuda', file='gone')")
    site.file.unlink()
    assert site.deploy(f"open_on('cuda', file='{elsewhere}')") == "cuda:0"
    in_memory = "make('omf_session_open_bytes', model, ctypes.c_size_t(len(model)), options_of(contents=kernels))"
    read = f"model, kernels = (open(path, 'rb').read() for path in (sys.argv[2], '{elsewhere}'))"
    assert site.deploy(read, f"outcome({in_memory}, {{'x': (2, 256)}})") == "ran"


def with_release(site):
    contents = site.file.read_bytes()
    body = contents[24:32] + b"9" + contents[33:]
    site.file.write_bytes(contents[:16] + zlib.crc32(body).to_bytes(8, "little") + body)


def with_one_bit_wrong(site):
    contents = bytearray(site.file.read_bytes())
    contents[-40] ^= 1
    site.file.write_bytes(contents)


@pytest.mark.parametrize(
    ("spoil", "objection"),
    [
        (with_one_bit_wrong, "is damaged"),
        (lambda site: site.file.write_bytes(site.file.read_bytes()[:-1]), "is damaged"),
        (lambda site: site.file.write_bytes(b""), "is damaged"),
        (lambda site: site.file.write_text("<html>"), "is no compiled file"),
        (with_release, 'was made by Omnifer "9.'),
        (lambda site: site.save(OTHER), "was made for another model"),
        (lambda site: site.build("compile_for('sm_80', precision='fp16')"), "was made with --precision fp16"),
        (lambda site: site.build("compile_for('sm_90')"), "was made for sm_90, and this is Stand-in (sm_80)"),
    ],
)
def test_a_file_that_does_not_fit_is_never_used(site, spoil, objection):
    site.build("compile_for('sm_80')")
    spoil(site)
    asked, automatic = site.deploy("[open_on('cuda'), open_on('auto')]", gpu=80)
    refusal = site.machine.standard_error
    assert automatic == "cpu"
    outcomes, files = site.deploy("[outcome(open_session(), {'x': (2, 256)}), mapped()]", gpu=80, libraries="nvrtc")
    assert outcomes == "ran"
    assert any("libnvrtc" in path for path in files)
    for text in (asked, refusal, site.machine.standard_error):
        assert f'"{site.file}" {objection}' in text
        assert f'omnifer compile "{site.machine.model}" --gpu sm_80' in text


def test_no_damage_gets_past_the_checksum_or_crashes_the_reader(site):
    """The second kind has a right checksum over a file that ends too soon."""
    site.build("compile_for('sm_90')")
    cases = """
import zlib
whole = open(sys.argv[2] + '.kernels', 'rb').read()
flipped = [whole[:i] + bytes([whole[i] ^ 4]) + whole[i + 1:] for i in range(0, len(whole), 7)]
short = [whole[:16] + zlib.crc32(whole[24:i]).to_bytes(8, 'little') + whole[24:i] for i in range(24, len(whole), 11)]
"""
    errors = site.deploy(cases, "list({open_on('cuda', contents=one).split('. Make')[0] for one in flipped + short})")
    assert {error.split("that was given ")[1] for error in errors} == {"is damaged", "is no compiled file"}


@pytest.mark.parametrize("gpu", [86, 89, 90, 120, 150])
def test_a_later_gpu_takes_ptx_unless_it_can_compile(site, gpu):
    site.build("compile_for('sm_80')")
    run = "[outcome(open_session(), {'x': (70, 256)}), last_loaded()]"
    assert site.deploy(run, gpu=gpu) == ["ran", "ptx"]
    assert site.deploy(run, gpu=gpu, libraries="nvrtc") == ["ran", "ptx" if gpu == 150 else "machine"]


def test_the_driver_must_know_the_code(site):
    site.build("compile_for('sm_80')")
    assert site.deploy("open_on('cuda')", gpu=80, cuda=13000) == "cuda:0"
    assert "needs a driver for CUDA 13.0" in site.deploy("open_on('cuda')", gpu=80, cuda=12080)
    assert "needs a driver for CUDA 13.4" in site.deploy("open_on('cuda')", gpu=89, cuda=13000)


@pytest.mark.parametrize("multiprocessors", [2, 30, 78, 132, 300])
def test_it_serves_any_count_of_multiprocessors(site, multiprocessors):
    site.save("(float[n, 256] x) => (float[n, 4096] y) { y = MatMul(x, wide) }")
    site.build("compile_for('sm_90')")
    assert site.deploy("outcome(open_session(), {'x': (1, 256)})", multiprocessors=multiprocessors) == "ran"


BRANCHES = """(float[n, 8] x, bool c) => (float[] y) {
    z = If(c) <then_branch = t () => (float[n] a) { a = ReduceSum<keepdims=0>(x, one) },
               else_branch = e () => (float[n, 8] b) { b = Exp(x) }>
    y = Softmax(z) }"""
GROWING = """(float[n, 8] x, int64[1] trips) => (float[m, 8] y) {
    count = Squeeze(trips)
    y = Loop(count, "", x) <body = step (int64 i, bool go, float[k, 8] rows) => (bool again, float[l, 8] more) {
        again = Identity(go) t = Tanh(rows) more = Concat<axis=0>(rows, t) }> }"""
DETECTOR = """(float[1, n, 4] x, float[1, 1, n] s) => (float[m, 3, 4] y) {
    kept = NonMaxSuppression(x, s, many) boxes = Squeeze(x, zero) picked = Gather(boxes, kept) y = Sigmoid(picked) }"""
CONSTANTS = "<int64[1] zero = {0}, int64[1] one = {1}, int64[1] many = {100}> {"
# Each model, with runs that take different programs or kernels.
CASES = {
    "broadcast": (
        "(float[a, 8] x, float[b, 8] z) => (float[c, 8] y) { s = Add(x, z) y = Softmax(s) }",
        [{"x": (a, 8), "z": (b, 8)} for a, b in [(5, 5), (1, 5), (5, 1)]],
    ),
    "rank by size": (
        "(float[a, b, 8] x) => (float[] y) { s = Squeeze(x) y = Softmax<axis=0>(s) }",
        [{"x": (a, b, 8)} for a in (1, 3) for b in (1, 3)],
    ),
    "slice past the end": (
        "(float[n, 8] x) => (float[m, 8] y) { s = Slice(x, one, many, zero) y = Softmax<axis=0>(s) }",
        [{"x": (n, 8)} for n in (2, 50, 500)],
    ),
    "branches of two ranks": (BRANCHES, [{"x": (3, 8), "c": ("bool", c)} for c in (0, 1)]),
    "a loop that grows": (GROWING, [{"x": (3, 8), "trips": ("int64", [3])}]),
    "suppression": (DETECTOR, [{"x": (1, n, 4), "s": (1, 1, n)} for n in (1, 20)]),
    "a convolution": (
        "(float[n, 32, h, v] x) => (float[] y) { c = Conv<pads=[200, 1, 200, 1]>(x, k) r = Relu(c) y = Conv(r, k) }",
        [{"x": (n, 32, side, side)} for n, side in [(1, 3), (4, 50)]],
    ),
    "kernels within a kernel": (
        "(float[t, n, 256] x) => (float[] y) { y = LSTM<hidden_size=256>(x, gates, gates) }",
        [{"x": (2, n, 256)} for n in (1, 300)],
    ),
    "a long or a short transform": (
        "(float[1, n, 2] x) => (float[1, n, 2] y) { y = DFT(x) }",
        [{"x": (1, n, 2)} for n in (8, 1 << 16)],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_it_has_the_kernels_of_every_size_and_branch(site, case):
    graph, runs = CASES[case]
    site.save(graph.replace("{", CONSTANTS, 1))
    assert site.build("compile_for('sm_90')")["gaps"] == []
    outcomes = site.deploy("session = open_session()", f"[outcome(session, inputs) for inputs in {runs}]")
    assert outcomes == ["ran"] * len(runs)


def test_it_serves_an_output_alone_and_says_what_an_inner_tensor_needs(site):
    site.save("(float[n] x) => (float[n] y, float[n] z) { e = Exp(x) y = Sin(e) t = Cos(y) z = Tanh(t) }")
    site.build("compile_for('sm_90')")
    runs = "[outcome(open_session(), {'x': (9,)}, name) for name in 'yzt']"
    *alone, inner = site.deploy(runs)
    assert alone == ["ran"] * 2
    assert "lacks a kernel for" in inner
    assert "omnifer compile" in inner
    assert site.deploy(runs, libraries="nvrtc") == ["ran"] * 3
    assert "so NVRTC compiles it" in site.machine.standard_error


def test_what_depends_on_values_is_reported_and_an_example_covers_it(site):
    site.save("(float[n, 4, 8] x, int64[1] axes) => (float[] y) { s = ReduceSum(x, axes) y = Softmax<axis=0>(s) }")
    inputs = {"x": (3, 4, 8), "axes": ("int64", [1])}
    (gap,) = site.build("compile_for('sm_90')")["gaps"]
    assert "(ReduceSum) is compiled for the elements of a tensor" in gap
    assert "with these inputs as an example" in site.deploy(f"outcome(open_session(), {inputs})")
    assert site.build(f"compile_for('sm_90', examples=[{inputs}])")["tuned_on"] is None
    assert site.deploy(f"outcome(open_session(), {inputs | {'x': (70, 4, 8)}})") == "ran"


def test_it_keeps_the_choices_of_a_warm_up_so_that_the_next_times_nothing(site):
    inputs = {"x": (700, 256)}
    warm_up = f"execute(open_session(), {inputs}, warm_up=True)"
    site.save("(float[n, 256] x) => (float[n, 256] y) { r = Relu(x) p = MatMul(r, w) s = Relu(p) y = MatMul(s, w) }")
    site.build("compile_for('sm_90')")
    assert site.deploy(warm_up) > 10
    report = site.deploy(f"compile_for('', examples=[{inputs}])", libraries="all")
    assert (report["tuned_on"], report["choices"] > 0) == ("Stand-in", True)
    for path in (site.machine.root / "cache").rglob("*.entry"):
        path.unlink()
    assert site.deploy(warm_up) == site.deploy(f"execute(open_session(), {inputs})")


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ("'sm_91'", 'unknown GPU "sm_91": expected one of sm_50'),
        ("'sm_70'", "has no code for sm_70. Compile with the NVRTC of CUDA 12"),
        ("''", "this machine has no GPU to compile for. Name the GPUs"),
        ("'sm_90', sys.argv[2]", "is there, and is no compiled file"),
        ("'sm_90', 'no/folder'", 'cannot write "no/folder"'),
        ("'sm_90', examples=[{'z': (1,)}]", 'the model has no input "z"'),
        ("'sm_90', examples=[{'x': (1,)}]", 'input "x": expected float32[n, 256]'),
    ],
)
def test_a_wrong_request_is_refused_and_nothing_is_lost(site, arguments, error):
    site.build("compile_for('sm_80')")
    before = {path: path.read_bytes() for path in site.machine.root.glob("model*")}
    assert error in site.build(f"or_error(lambda: compile_for({arguments}))")
    assert {path: path.read_bytes() for path in site.machine.root.glob("model*")} == before


def test_compiling_needs_nvrtc(site):
    assert "NVRTC was not found. Run: pip install" in site.deploy("or_error(lambda: compile_for('sm_90'))")


@pytest.mark.parametrize("gpu", [75, 90])
@pytest.mark.parametrize("precision", ["model", "strict"])
def test_nvrtc_alone_is_enough_and_nothing_warns(site, gpu, precision):
    site.save("(float[n, 32, 8, 256] x) => (float[] y) { c = Conv<pads=[1, 1, 1, 1]>(x, k) y = MatMul(c, w) }")
    run = f"outcome(open_session(precision='{precision}'), {{'x': (9, 32, 8, 256)}}, warm_up=True)"
    assert site.deploy(run, gpu=gpu, libraries="nvrtc") == "ran"
    assert site.machine.standard_error == ""


def test_the_doctor_knows_what_the_driver_alone_can_do(site):
    report = site.deploy("doctor()")
    assert (report["ok"], report["gpus"][0]["usable"], report["gpus"][0]["runs_compiled"]) == (False, False, True)
    assert report["problems"] == [
        {"cause": "NVRTC was not found", "cure": 'Run: pip install "nvidia-cuda-nvrtc==13.*"'}
    ]
    assert "omnifer compile MODEL --gpu sm_90" in report["text"]
    assert site.deploy("doctor()", copies=False)["gpus"][0]["runs_compiled"] is False


@pytest.mark.parametrize("compiled", [False, True])
def test_eight_sessions_share_their_weights(site, compiled):
    site.save("(float[n, 256] x, int64[m] i) => (float[] y, float[] z) { y = MatMul(x, wide) z = Gather(gates, i) }")
    if compiled:
        site.build("compile_for('sm_90')")
    sizes = "[(open_session(), variable('allocated').value)[1] for _ in range(8)]"
    assert site.deploy(sizes, libraries=None if compiled else "nvrtc") == [5 << 20] * 8
