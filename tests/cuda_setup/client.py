"""A bare user of the C API, which adds no folders of its own. `Machine.run` runs code with these names in scope."""

import ctypes
import json
import math
import os
import sys

library = ctypes.CDLL(sys.argv[1])
library.omf_error_message.restype = library.omf_text_data.restype = library.omf_session_device.restype = ctypes.c_char_p
library.omf_tensor_data.restype = ctypes.c_void_p


class OmniferError(Exception):
    pass


def call(name, *arguments):
    function = getattr(library, name)
    function.restype = ctypes.c_void_p
    if error := function(*(word.encode() if isinstance(word, str) else word for word in arguments)):
        raise OmniferError(library.omf_error_message(ctypes.c_void_p(error)).decode())


def make(name, *arguments):
    out = ctypes.c_void_p()
    call(name, *arguments, ctypes.byref(out))
    return out


def add_path(folder):
    call("omf_add_cuda_path", folder)


def devices():
    return json.loads(library.omf_text_data(make("omf_devices")))


def doctor(language="python"):
    return json.loads(library.omf_text_data(make("omf_doctor", language)))


def options_of(device="cuda", precision="model", file=None, contents=None, examples=()):
    options = make("omf_options_create")
    call("omf_options_set_device", options, device)
    call("omf_options_set_precision", options, precision)
    if file is not None:
        call("omf_options_set_compiled_file", options, file)
    if contents is not None:
        call("omf_options_set_compiled_bytes", options, contents, ctypes.c_size_t(len(contents)))
    for index, example in enumerate(examples):
        for name, value in values_of(example).items():
            call("omf_options_set_example", options, ctypes.c_size_t(index), name, value)
    return options


def open_session(**options):
    return make("omf_session_open", sys.argv[2], options_of(**options))


def or_error(work):
    try:
        return work()
    except OmniferError as error:
        return str(error)


def open_on(device, **options):
    """Where the model runs, or the error."""
    return or_error(lambda: library.omf_session_device(open_session(device=device, **options)).decode())


def compile_for(gpus, output="", **options):
    report = make("omf_compile", sys.argv[2], gpus, output, options_of(**{"device": "auto", **options}))
    return json.loads(library.omf_text_data(report))


def values_of(inputs):
    """Each is the shape of float32 zeros, or ("int64", elements) or ("bool", element)."""
    values = {}
    for name, given in inputs.items():
        if given[:1] == ("int64",):
            dtype, shape, contents = 7, [len(given[1])], bytes(sizes(*given[1]))
        else:
            dtype, shape, contents = (9, [], bytes(given[1:])) if given[:1] == ("bool",) else (1, given, b"")
        values[name] = make("omf_tensor_create", dtype, sizes(*shape), ctypes.c_size_t(len(shape)), "cpu")
        ctypes.memmove(library.omf_tensor_data(values[name]), contents, len(contents))
    return values


def execute(session, inputs, *outputs, warm_up=False):
    """The pretending driver's count of launches, or the error."""
    started = make("omf_run_create", session)
    for name, value in values_of(inputs).items():
        call("omf_run_set_input", started, name, value)
    for name in outputs:
        call("omf_run_want_output", started, name)
    take_trace()
    error = or_error(lambda: call("omf_run_warm_up" if warm_up else "omf_run_execute", started))
    return error or sum(word in ("kernel", "graph") for word in take_trace())


def outcome(session, inputs, *outputs, warm_up=False):
    """Either "ran", if a kernel was launched, or the error."""
    count = execute(session, inputs, *outputs, warm_up=warm_up)
    return "ran" if isinstance(count, int) and count > 0 else count


def last_loaded():
    return (ctypes.c_char * 16).in_dll(ctypes.CDLL("libcuda.so.1"), "last_loaded").value.decode()


def sizes(*numbers):
    return (ctypes.c_int64 * len(numbers))(*numbers)


def run(session, shape, strides=None, warm_up=False):
    """Runs the model on float32s as its input "x". Returns the pretending driver's trace of that."""
    elements = (ctypes.c_float * math.prod(shape))(*range(1, math.prod(shape) + 1))
    layout = (sizes(*shape), ctypes.c_size_t(len(shape)), strides and sizes(*strides))
    started = make("omf_run_create", session)
    call("omf_run_set_input", started, "x", make("omf_tensor_wrap", 1, *layout, elements, "cpu", None, None))
    take_trace()
    call("omf_run_warm_up" if warm_up else "omf_run_execute", started)
    return take_trace()


def export(stream):
    """A DLPack tensor on the GPU, which alone holds its memory."""
    tensor = make("omf_tensor_create", 1, sizes(4), ctypes.c_size_t(1), "cuda")
    take_trace()
    managed = make("omf_tensor_to_dlpack", tensor, 1, ctypes.c_uint64(stream))
    library.omf_value_release(tensor)
    return managed


def take_trace():
    trace = (ctypes.c_char * 65536).in_dll(ctypes.CDLL("libcuda.so.1"), "trace")
    words, trace.value = trace.value.decode().split(), b""
    return words


def variable(name, file="libcuda.so.1"):
    return ctypes.c_int.in_dll(ctypes.CDLL(file), name)


def set_variable(name, value):
    variable(name).value = value


def _modules():
    kernel = ctypes.WinDLL("kernel32")
    handles, size, name = (ctypes.c_void_p * 1024)(), ctypes.c_ulong(), ctypes.create_unicode_buffer(4096)
    kernel.K32EnumProcessModules(ctypes.c_void_p(-1), handles, ctypes.sizeof(handles), ctypes.byref(size))
    for handle in handles[: size.value // 8]:
        kernel.GetModuleFileNameW(ctypes.c_void_p(handle), name, len(name))
        yield name.value


def mapped():
    """The files of CUDA's libraries in this process."""
    if sys.platform == "win32":
        return sorted(path for path in _modules() if os.path.basename(path).startswith(("cu", "nvrtc")))
    with open("/proc/self/maps") as maps:
        paths = {line.split(maxsplit=5)[-1].strip() for line in maps}
    return sorted(path for path in paths if os.path.basename(path).startswith(("libcu", "libnvrtc")))


def in_fork(work):
    reader, writer = os.pipe()
    if os.fork() == 0:
        os.write(writer, json.dumps(work()).encode())
        os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        return json.load(pipe)


if __name__ == "__main__":
    for statement in sys.argv[3:-1]:
        exec(statement)
    print(json.dumps(eval(sys.argv[-1])))
