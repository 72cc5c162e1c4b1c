"""The less common parts of omnifer.ort, beside onnxruntime itself, and its tools after `install`."""

import importlib
import json

import numpy as np
import onnx
import onnxruntime
import pytest
import samples
from numpy.testing import assert_array_equal
from test_amendments import W, X, scaled

from omnifer import ort
from omnifer.ort import _absent, _options
from omnifer.ort.capi import onnxruntime_pybind11_state as errors

CPU = ["CPUExecutionProvider"]
both = pytest.mark.parametrize("module", [onnxruntime, ort], ids=["onnxruntime", "omnifer"])


def answer(module, model, options):
    return module.InferenceSession(model, options, CPU).run(None, {"x": X})[0]


def test_every_public_name_is_there():
    plumbing = {"contextlib", "import_capi_exception", "onnxruntime_validation"}
    public = {name for name, item in vars(onnxruntime).items() if name[0] != "_" and not hasattr(item, "__file__")}
    assert [name for name in public - plumbing if not hasattr(ort, name)] == []
    ours = [
        ort.InferenceSession(scaled()),
        ort.SessionOptions(),
        ort.RunOptions(),
        ort.OrtValue(X),
        ort.IOBinding(None),
    ]
    for item in ours:
        members = dir(getattr(onnxruntime, type(item).__name__))
        assert [name for name in members if name[0] != "_" and not hasattr(item, name)] == []


@pytest.mark.parametrize("name", _absent.ADVICE)
def test_what_is_absent_says_what_to_use(name):
    ours, theirs = ort, onnxruntime if hasattr(onnxruntime, name.split(".")[0]) else onnxruntime.capi._pybind_state
    for part in name.split("."):
        ours, theirs = getattr(ours, part), getattr(theirs, part)
    with pytest.raises(errors.NotImplemented, match=f"Omnifer has no {name}. [A-Z]"):
        ours()


@both
def test_an_initializer_serves_the_models_that_have_it(module):
    options, array = module.SessionOptions(), -W
    values = [module.OrtValue.ortvalue_from_numpy(array) for _ in range(2)]
    options.add_initializer("w", values[0])
    options.add_initializer("of another model", values[1])
    assert_array_equal(answer(module, scaled(), options), X * -W)


@both
def test_external_initializers_come_as_values_as_files_or_from_a_folder(module, tmp_path):
    contents, value = bytes(8) + W.tobytes(), module.OrtValue.ortvalue_from_numpy(W)
    (tmp_path / "w.bin").write_bytes(contents)
    as_values, as_files, in_folder = (module.SessionOptions() for _ in range(3))
    as_values.add_external_initializers(["w"], [value])
    as_files.add_external_initializers_from_files_in_memory(["w.bin"], [contents], [len(contents)])
    in_folder.add_session_config_entry("session.model_external_initializers_file_folder_path", str(tmp_path))
    for options in (as_values, as_files, in_folder):
        assert_array_equal(answer(module, scaled("w.bin"), options), X * W)


@both
def test_overrides_show_in_the_inputs_and_the_outputs_are_inferred(module):
    model = samples.proto("(float[batch, channels, n] x) => (float[] y) { y = Transpose(x) }")
    model.graph.input[0].type.tensor_type.shape.dim[1].denotation = "DATA_CHANNEL"
    options = module.SessionOptions()
    options.add_free_dimension_override_by_name("batch", 4)
    options.add_free_dimension_override_by_denotation("data_channel", 6)
    session = module.InferenceSession(model.SerializeToString(), options, CPU)
    assert (session.get_inputs()[0].shape, session.get_outputs()[0].shape) == ([4, 6, "n"], ["n", 6, 4])


@both
def test_a_seed_repeats_in_the_next_session(module, monkeypatch):
    monkeypatch.setattr(_options, "_seed", None)
    model = samples.model("(float[2, 300] x) => (float[2, 300] y) { y = RandomNormalLike(x) }")
    draws = []
    for seed in (3, 3, 4):
        module.set_seed(seed)
        draws.append(answer(module, model, None).tolist())
    assert draws[0] == draws[1] != draws[2]


def test_devices_and_memory_are_described_as_onnxruntime_does():
    def describe(module):
        facts = []
        for name in ("OrtAllocatorType", "OrtMemType", "OrtDeviceMemoryType", "OrtDeviceVendorId"):
            facts.append({key: int(value) for key, value in getattr(module, name).__members__.items()})
        for device in (module.OrtDevice.make("cpu", 0), module.OrtDevice.make("cuda", 1)):
            facts.append((device.device_id(), device.device_type(), device.device_vendor_id()))
        (info,) = module.InferenceSession(scaled(), providers=CPU).get_input_memory_infos()
        facts.append((info.device_id, int(info.mem_type), info.device_vendor_id))
        for arena in (module.OrtArenaCfg(8, 0, 4, 2), module.OrtArenaCfg({"initial_chunk_size_bytes": 16})):
            facts.append((arena.max_mem, arena.initial_chunk_size_bytes, arena.max_dead_bytes_per_chunk))
        return facts

    assert describe(ort) == describe(onnxruntime)


def test_a_value_is_updated_in_place_on_its_device(device):
    value = ort.OrtValue.ortvalue_from_shape_and_type(X.shape, np.float32, device)
    address, back = value.data_ptr(), ort.OrtValue.ortvalue_from_shape_and_type(X.shape, np.float32)
    value.update_inplace(X.ravel())
    ort.copy_tensors([value], [back])
    assert value.data_ptr() == address
    assert_array_equal(back.numpy(), X)


@both
def test_classes_are_found_under_their_inner_names(module):
    compiled, collection = (
        importlib.import_module(f"{module.__name__}.capi.onnxruntime_{name}")
        for name in ("pybind11_state", "inference_collection")
    )
    assert (compiled.SessionOptions, collection.InferenceSession) == (module.SessionOptions, module.InferenceSession)
    normalize, known = collection.check_and_normalize_provider_args, ["a", "b"]
    assert normalize([("a", {1: 2}), "b"], None, known) == normalize(known, [{1: 2}, {}], known)
    for providers, options in [(3, None), ([3], None), (["a"], ["b"]), (known, [{}]), ([("a", {})], [{3: 4}])]:
        with pytest.raises(ValueError, match="provider"):
            normalize(providers, options, known)
    value = module.OrtValue.ortvalue_from_numpy(np.uint8([1, 0]))  # onnxruntime's capsule does not keep the array
    assert_array_equal(compiled.OrtValue.from_dlpack(value._ortvalue.to_dlpack()).numpy(), [1, 0])


@both
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_callback_gets_the_log_and_may_fail(module):
    severities = []

    def note(severity, category, logid, location, message):
        severities.append(severity)
        raise KeyError(message)

    module.set_default_logger_callback(note, severity=0)
    try:
        assert_array_equal(answer(module, scaled(), None), X * W)
    finally:
        module.set_default_logger_callback(None)
        module.set_default_logger_severity(2)
    assert severities
    assert set(severities) <= {0, 1}
    with pytest.raises(RuntimeError):
        module.set_default_logger_callback(note, severity=5)


@both
def test_a_profile_has_a_line_for_each_event(module, tmp_path):
    options = module.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "trace")
    session = module.InferenceSession(scaled(), options, CPU)
    session.run(None, {"x": X})
    with open(session.end_profiling()) as file:
        lines = file.readlines()
    assert len(json.loads("".join(lines))) == len(lines) - 2 > 0


TOOLS = {
    "quant_pre_process": """
from onnxruntime.quantization import quant_pre_process, quantize_dynamic
quant_pre_process(source, result)
assert [node.op_type for node in onnx.load(result).graph.node] == ["MatMul"]
quantize_dynamic(result, result)
""",
    "MatMulNBits": """
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32)
quantizer.process()
quantizer.model.save_model_to_file(result)
assert "MatMulNBits" in [node.op_type for node in onnx.load(result).graph.node]
""",
    "optimize_model": """
from onnxruntime.transformers.optimizer import optimize_model
optimize_model(source, opt_level=1, only_onnxruntime=True).save_model_to_file(result)
assert [node.op_type for node in onnx.load(result).graph.node] == ["MatMul"]
""",
}


@pytest.mark.full
@pytest.mark.parametrize("tool", TOOLS)
def test_onnxruntimes_tools_work_after_install(tool, tmp_path):
    weight = np.random.default_rng(0).normal(size=(64, 8)).astype(np.float32)
    model = samples.proto("(float[1, 64] x) => (float[1, 8] y) { t = Identity(x) y = MatMul(t, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    onnx.save(model, tmp_path / "source.onnx")
    start = "import sys, onnx, omnifer.ort\nomnifer.ort.install()\nsource, result = sys.argv[1:]\n"
    end = "import onnxruntime\nassert onnxruntime is omnifer.ort"
    done = samples.python(start + TOOLS[tool] + end, tmp_path / "source.onnx", tmp_path / "result.onnx")
    assert done.returncode == 0, done.stderr
    (actual,) = ort.InferenceSession(tmp_path / "result.onnx").run(None, {"x": np.eye(1, 64, dtype=np.float32)})
    np.testing.assert_allclose(actual[0], weight[0], atol=0.25)
