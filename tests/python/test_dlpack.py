"""Other libraries' memory: DLPack's flags, and what a producer on a GPU is told."""

import contextlib
import ctypes
import mmap
import sys
import types

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx_text import open_model, parse

import omnifer
from omnifer import Tensor, _raw, ort

READ_ONLY, COPIED = 1, 2
NEGATION = parse("g (float[4] x) => (float[4] y) { y = Neg(x) }")
ONES = np.ones(4, np.float32)


class Producer:
    """Offers an array through DLPack alone."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def flags_of(capsule):
    pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    managed = pointer_in(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    return ctypes.c_uint64.from_address(managed + 24).value


@pytest.fixture(params=["bytes", "mapping"])
def frozen(request):
    """Zeros that must not be written. Writing to the mapping would end the process."""
    memory = bytes(16) if request.param == "bytes" else mmap.mmap(-1, 16, access=mmap.ACCESS_READ)
    yield np.frombuffer(memory, np.float32)
    assert not any(memory[:])


WRAPPERS = {
    "producer": Producer,
    "tensor": lambda array: Tensor(Producer(array)),
    "tensor of a tensor": lambda array: Tensor(Tensor(Producer(array))),
    "producer over a tensor": lambda array: Producer(Tensor(array)),
    "ortvalue": lambda array: ort.OrtValue.from_dlpack(Producer(array)),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_read_only_memory_is_an_input_but_no_destination(frozen, wrapper):
    session, given = open_model(NEGATION), WRAPPERS[wrapper](frozen)
    assert_array_equal(session.run({"x": given})["y"], 0)
    for inputs in ({"x": ONES}, {"x": given}):
        with pytest.raises(omnifer.InvalidArgumentError, match='output "y": expected a writable'):
            session.run(inputs, into={"y": given})


def test_the_c_api_refuses_a_read_only_destination_that_came_through_a_sequence(frozen):
    sequence = _raw.omf_sequence_create()
    _raw.omf_sequence_append(sequence, Tensor(Producer(frozen))._handle)
    run = _raw.omf_run_create(open_model(NEGATION)._handle)
    with pytest.raises(omnifer.InvalidArgumentError, match='the tensor given for output "y" is read-only'):
        _raw.omf_run_bind_output(run, "y", _raw.omf_sequence_item(sequence, 0))


def test_the_c_api_exports_read_only_memory_with_the_flag_or_as_a_copy(frozen):
    handle = Tensor(Producer(frozen))._handle
    assert flags_of(_raw.to_dlpack(handle, True, 0, False, False)) == READ_ONLY
    unversioned = _raw.from_dlpack(_raw.to_dlpack(handle, False, 0, False, False))
    assert _raw.omf_tensor_data(unversioned) != frozen.ctypes.data


def test_onnxruntimes_interface_writes_to_no_read_only_value(frozen):
    session = ort.InferenceSession(NEGATION.SerializeToString(), providers=["CPUExecutionProvider"])
    value, binding = ort.OrtValue.from_dlpack(Producer(frozen)), session.io_binding()
    binding.bind_cpu_input("x", ONES)
    binding.bind_ortvalue_output("y", value)
    with pytest.raises(Exception, match="expected a writable"):
        session.run_with_iobinding(binding)
    with pytest.raises(ValueError, match="read-only"):
        value.update_inplace(ONES)


def test_views_of_read_only_memory_are_read_only_and_copies_are_not(frozen):
    tensor = Tensor(Producer(frozen))
    assert not tensor.numpy().flags.writeable
    assert not np.asarray(tensor).flags.writeable
    assert not np.from_dlpack(tensor, copy=False).flags.writeable
    np.from_dlpack(tensor)[:] = 1
    tensor.to("cpu").numpy()[:] = 1
    open_model(parse("g (float[4] x) => (y) { y = Identity(x) }")).run({"x": tensor})["y"][:] = 1
    with pytest.raises(BufferError):
        tensor.__dlpack__(copy=False)


def test_a_custom_operators_own_memory_does_not_reach_the_caller(frozen):
    operator = omnifer.Operator("mine", "Frozen", lambda node, x: [x], lambda node, x: [frozen])
    model = parse("g (float[4] x) => (y) { y = mine.Frozen(x) }")
    model.opset_import.add(domain="mine", version=1)
    open_model(model, operators=[operator]).run({"x": ONES})["y"][:] = 1


@pytest.mark.parametrize(
    ("writable", "copy", "flags"),
    [
        (True, None, 0),
        (True, False, 0),
        (True, True, COPIED),
        (False, None, COPIED),
        (False, False, READ_ONLY),
        (False, True, COPIED),
    ],
)
def test_an_export_says_whether_it_is_a_copy_or_read_only(writable, copy, flags):
    array = ONES.copy()
    array.flags.writeable = writable
    for tensor in (Tensor(array), Tensor(Producer(array))):
        assert flags_of(tensor.__dlpack__(max_version=(1, 0), copy=copy)) == flags


class GpuProducer:
    """Claims to lie on GPU 1, and keeps what it was told. Like PyTorch, it exports only from the current device."""

    current = 0

    def __init__(self, kind=2):
        self.kind = kind

    def __dlpack_device__(self):
        return self.kind, 1

    def __dlpack__(self, stream=None, **options):
        self.told = (stream, GpuProducer.current)
        return ONES.__dlpack__(**options)

    @staticmethod
    @contextlib.contextmanager
    def made_current(index):
        before, GpuProducer.current = GpuProducer.current, index
        yield
        GpuProducer.current = before


@pytest.fixture
def intake_stream(monkeypatch):
    monkeypatch.setattr(_raw, "omf_intake_stream", {"cuda:1": 1234}.__getitem__)
    return 1234


@pytest.mark.parametrize("kind", [2, 13], ids=["device memory", "managed memory"])
def test_a_producer_on_a_gpu_is_given_the_intake_stream(intake_stream, kind):
    producer = GpuProducer(kind)
    Tensor(producer)
    assert producer.told[0] == intake_stream


class Subclass(GpuProducer):
    pass


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_a_tensors_gpu_is_current_while_its_library_exports_it(intake_stream, monkeypatch, library):
    cuda = types.SimpleNamespace(device=GpuProducer.made_current, Device=GpuProducer.made_current)
    monkeypatch.setitem(sys.modules, library, types.SimpleNamespace(Tensor=GpuProducer, ndarray=GpuProducer, cuda=cuda))
    producer = Subclass()
    Tensor(producer)
    assert (producer.told, GpuProducer.current) == ((intake_stream, 1), 0)


def test_runs_wait_for_cupys_stream_on_the_arrays_own_gpu(monkeypatch):
    waits = []
    cuda = types.SimpleNamespace(get_current_stream=lambda index: types.SimpleNamespace(ptr=100 + index))
    monkeypatch.setitem(sys.modules, "cupy", types.SimpleNamespace(ndarray=GpuProducer, cuda=cuda))
    monkeypatch.setattr(_raw, "omf_intake_wait", lambda *arguments: waits.append(arguments))
    producer = GpuProducer()
    Tensor(producer)
    assert (waits, producer.told[0]) == ([("cuda:1", 101)], -1)
