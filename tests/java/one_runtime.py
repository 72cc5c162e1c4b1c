"""Python, Java and Rust in one process map one libomnifer, and pass a tensor on with no copy.

Each carries a copy of its own, and FIRST says which of them starts: one_runtime.py FIRST JDK JAR ROLL CASES
"""

import ctypes
import os
import sys
import tempfile
from pathlib import Path

import jpype
import numpy as np

first, jdk, jar, roll, cases = sys.argv[1:]
cache = tempfile.TemporaryDirectory()
os.environ["OMNIFER_CACHE_DIR"] = cache.name
os.environ.pop("OMNIFER_LIBRARY", None)
jpype.startJVM("-XX:TieredStopAtLevel=1", jvmpath=f"{jdk}/lib/server/libjvm.so", classpath=[jar])
java = jpype.JPackage("omnifer")
rust = ctypes.CDLL(roll)
rust.roll_library_path.restype = ctypes.c_char_p
rust.roll_negate.restype = ctypes.c_void_p

starters = {
    "python": lambda: __import__("omnifer").library_path(),
    "java": lambda: str(java.Omnifer.libraryPath()),
    "rust": lambda: rust.roll_library_path().decode(),
}
path = starters[first]()
assert path.startswith(cache.name) == (first != "python"), path
assert {start() for start in starters.values()} == {path}
maps = Path("/proc/self/maps").read_text().splitlines()
assert {line.split(maxsplit=5)[5] for line in maps if "/libomnifer.so" in line} == {os.path.realpath(path)}

import omnifer  # noqa: E402

api = ctypes.pythonapi
api.PyCapsule_GetPointer.restype = ctypes.c_void_p
api.PyCapsule_New.restype = ctypes.py_object
NAME, USED = b"dltensor", b"used_dltensor"

# From Python to Java through DLPack, on to Rust and back as an omf_value, and home through DLPack.
array = np.array([1, -2, 3], np.float32)
capsule = ctypes.py_object(omnifer.Tensor(array).__dlpack__())
in_java = java.Interop.fromDlpack(api.PyCapsule_GetPointer(capsule, NAME), False)
api.PyCapsule_SetName(capsule, USED)
in_java.asFloatBuffer().put(0, 5.0)

given, taken = java.Interop.toHandle(in_java), ctypes.c_void_p()
assert rust.roll_negate(ctypes.c_void_p(given), ctypes.byref(taken)) is None
back_in_java = java.Interop.fromHandle(taken.value)
for handle in (given, taken.value):
    java.Interop.releaseHandle(handle)


class Exported:
    def __dlpack_device__(self):
        return 1, 0

    def __dlpack__(self):
        return api.PyCapsule_New(ctypes.c_void_p(java.Interop.toDlpack(back_in_java, False, 0)), NAME, None)


home = omnifer.Tensor(Exported())
assert home.address == back_in_java.address() == array.ctypes.data
assert array.tolist() == [-5, 2, -3]
assert omnifer.Session(f"{cases}/roll.onnx", operators=[roll]).run({"x": home})["y"].tolist() == [2, -3, -5]
session = java.Session.open(Path(cases, "relu.onnx"))
assert list(session.run({"x": back_in_java}).tensor("y").toFloatArray()) == [0, 2, 0]
print(f"one runtime, started by {first}")
