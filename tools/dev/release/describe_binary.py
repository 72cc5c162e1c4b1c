"""A script for the tools' Python: prints, as JSON, what each of the named files is and needs. See manifest.Binary."""

import json
import sys
from typing import Any

import lief

# On macOS: the linker's marks, and operators new and delete, of which a process is meant to share one weak copy.
_ALWAYS_EXPORTED = ("___dso_handle", "__mh_dylib_header", "__Znw", "__Zna", "__Zdl", "__Zda")


def _elf(binary: Any) -> dict[str, Any]:
    entries = binary.dynamic_entries
    versions = [one.name for need in binary.symbols_version_requirement for one in need.get_auxiliary_symbols()]
    numbered = [name.removeprefix("GLIBC_").split(".") for name in versions if name.startswith("GLIBC_2")]
    return {
        "system": "linux",
        "architecture": binary.header.machine_type.name,
        "needs": list(binary.libraries),
        "run_paths": [path for entry in entries for path in getattr(entry, "paths", [])],
        "oldest_system": max(([int(part) for part in parts] for parts in numbered), default=[]),
        "exports": [symbol.name for symbol in binary.dynamic_symbols if symbol.exported],
    }


def _pe(binary: Any) -> dict[str, Any]:
    managed = binary.data_directory(lief.PE.DataDirectory.TYPES.CLR_RUNTIME_HEADER).size > 0
    return {
        "system": "managed" if managed else "windows",
        "architecture": binary.header.machine.name,
        "needs": [library.name.lower() for library in (*binary.imports, *binary.delay_imports)],
        "run_paths": [],
        "oldest_system": [],
        "exports": [function.name for function in binary.exported_functions],
    }


def _mach_o(binary: Any) -> dict[str, Any]:
    return {
        "system": "macos",
        "architecture": binary.header.cpu_type.name,
        "needs": [library.name for library in binary.libraries if library.command.name != "ID_DYLIB"],
        "run_paths": [command.path for command in binary.rpaths],
        "oldest_system": list(binary.build_version.minos[:2]) if binary.has_build_version else [],
        "exports": [one.name[1:] for one in binary.exported_symbols if not one.name.startswith(_ALWAYS_EXPORTED)],
    }


def describe(path: str) -> dict[str, Any] | None:
    binary: Any = lief.parse(path)
    if binary is None:
        return None
    facts = {"ELF": _elf, "PE": _pe, "MACHO": _mach_o}[binary.format.name](binary)
    architecture = facts["architecture"].lower()
    return facts | {"architecture": {"amd64": "x86_64", "arm64": "aarch64"}.get(architecture, architecture)}


if __name__ == "__main__":
    lief.logging.disable()
    print(json.dumps([describe(path) for path in sys.argv[1:]]))
