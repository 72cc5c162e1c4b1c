"""Generates Julia's raw layer from omnifer.h."""

import re

from dev.shell import ROOT, Failure

PLAIN = {
    "void": "Cvoid",
    "char": "UInt8",
    "int": "Cint",
    "double": "Cdouble",
    "size_t": "Csize_t",
    "int64_t": "Int64",
    "uint64_t": "UInt64",
}
START = """# Generated from omnifer.h by `./dev format julia`.
module Raw

# Its path, which is set before the first call.
global libomnifer::String = ""
"""


def _type(written: str, name: str = "") -> str:
    base, stars = re.findall(r"^(?:const )?(\w+)(\**)$", written)[0]
    if written == "const char*" and name not in ("", "bytes"):
        return "Cstring"
    if base not in PLAIN and not base.startswith("omf_"):
        raise Failure(f"Julia's generator does not know the type {written}")
    result = "Ptr{Cvoid}" if base.endswith("_callback") else PLAIN.get(base, base)
    return str("Ptr{" * len(stars) + result + "}" * len(stars))


def _function(result: str, name: str, parameters: str, *, blocks: bool) -> str:
    pairs = re.findall(r"\s*([^,]+) (\w+)", parameters)
    names = ", ".join(parameter for _, parameter in pairs)
    typed = ", ".join(f"{parameter}::{_type(written, parameter)}" for written, parameter in pairs)
    return f"{name}({names}) = @ccall {'gc_safe=true ' if blocks else ''}libomnifer.{name}({typed})::{_type(result)}"


def generate() -> str:
    header = re.sub(r"(?s)/\*.*?\*/", "", (ROOT / "capi" / "include" / "omnifer.h").read_text())
    blocking = re.findall(r"(?m)^OMF_BLOCKING\((\w+)\)", (ROOT / "bindings" / "swig" / "omnifer.i").read_text())
    constants = [f"const {name} = {value}" for name, value in re.findall(r"#define (OMF_\w+) (\d+)", header)]
    handles = [f"struct {name} end" for name in re.findall(r"typedef struct (\w+)", header)]
    enumerations = [
        f"@enum {name}::Cint begin\n" + "".join(f"    {item}\n" for item in re.findall(r"\w+ = \d+", body)) + "end"
        for name, body in re.findall(r"(?s)typedef enum (\w+) {(.*?)}", header)
    ]
    functions = [
        _function(result, name, parameters, blocks=name in blocking)
        for result, name, parameters in re.findall(r"(?m)^OMF_API (.*?) (\w+)\(([^)]*)\);", header)
    ]
    exports = [
        f"export {name}"
        for name in dict.fromkeys(
            re.findall(r"\b(?:omf|OMF)_\w+", "\n".join([*constants, *handles, *enumerations, *functions]))
        )
    ]
    return "\n".join(
        [START, *("\n".join(part) + "\n" for part in (constants, handles, enumerations, functions, exports)), "end\n"]
    )
