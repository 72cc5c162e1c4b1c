"""The library can share a process with anything: it needs only the C library, and exports only the C API."""

import os
import re
import subprocess
from pathlib import Path

HEADER = Path(__file__).resolve().parents[2] / "capi/include/omnifer.h"


def look(*command):
    return subprocess.run([*command, os.environ["OMNIFER_LIBRARY"]], capture_output=True, text=True, check=True).stdout


def test_it_needs_only_the_c_library():
    needed = re.findall(r"NEEDED\s+(\S+)", look("objdump", "--private-headers"))
    assert "libc.so.6" in needed
    assert [name for name in needed if not re.match(r"(lib(c|m|dl|rt|pthread)\.so|ld-linux)", name)] == []


def test_it_exports_just_what_the_header_declares():
    exported = {line.split()[-1] for line in look("nm", "--dynamic", "--defined-only").splitlines()}
    assert exported == set(re.findall(r"^OMF_API [^(]*\b(omf_\w+)\(", HEADER.read_text(), re.M))
