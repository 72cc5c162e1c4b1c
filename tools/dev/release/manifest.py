"""What a release promises, and the check that dist/ keeps it."""

import hashlib
import json
import re
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dev import install
from dev.release import rust_toolchain
from dev.release.platforms import GLIBC, MACOS, Platform
from dev.shell import PYTHON, ROOT, Failure, output

LIEF = "lief==1.0.*"
# What every machine of a system has. python3.dll is there for whoever can import an extension.
_SYSTEM_LIBRARIES = {
    "linux": r"lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux-[\w-]+\.so\.\d|libomnifer\.so",
    "windows": r"(kernel32|advapi32|ntdll|bcryptprimitives|api-ms-win-(crt|core-synch)-[\w-]+|python3|omnifer)\.dll",
    "macos": r"/usr/lib/libSystem\.B\.dylib|@rpath/libomnifer\.dylib",
}
_OLDEST_SYSTEMS = {"linux": GLIBC, "windows": "0", "macos": MACOS}
# Rust passes on llguidance's own C functions, and on macOS two symbols of its standard library.
_RUST_EXPORTS = r"llg_\w+|rust_eh_personality|_R\w+EMPTY_PANIC"
_MAGIC_NUMBERS = (b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe\0\0\0\2")


@dataclass(frozen=True)
class Release:
    """What is asked for."""

    platforms: Sequence[Platform]
    base_url: str  # Where the files of dist/ will be served, with no slash at the end.
    repository: str = ""  # The address of the sources, which the registries show.
    maven_group: str = "omnifer"
    signing_key: str = ""  # As gpg names it.


@dataclass(frozen=True)
class Promise:
    """A file in dist/. If it is a zip or tar archive, under any suffix, the rest says what it holds."""

    file: Path
    members: Sequence[str] = ()
    # Native code, which may need only its system's own libraries and libomnifer. There must be none besides.
    binaries: Mapping[str, Platform] = field(default_factory=dict)
    most_bytes: int | None = None


@dataclass(frozen=True)
class Binary:
    system: str  # As Platform has it, or "managed" for a .NET assembly.
    architecture: str
    needs: list[str]
    run_paths: list[str]
    oldest_system: list[int]  # The version of glibc or macOS that it needs.
    exports: list[str]


def _contents(archive: Path) -> dict[str, bytes]:
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            return {name: zipped.read(name) for name in zipped.namelist()}
    if tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tarred:
            return {one.name: file.read() for one in tarred if one.isfile() and (file := tarred.extractfile(one))}
    return {}


def _binaries(contents: Mapping[str, bytes]) -> dict[str, Binary]:
    """The native code among these files."""
    names = [name for name, data in contents.items() if data.startswith(_MAGIC_NUMBERS)]
    if not names:
        return {}
    install.pip(LIEF)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, str(index)) for index in range(len(names))]
        for name, file in zip(names, files, strict=True):
            file.write_bytes(contents[name])
        found = json.loads(output(PYTHON, "-I", Path(__file__).with_name("describe_binary.py"), *files))
    described = zip(names, found, strict=True)
    return {name: Binary(**facts) for name, facts in described if facts and facts["system"] != "managed"}


def _interface(file: str, platform: Platform) -> set[str]:
    """What a library of this name must export. It is empty for a language's own glue."""
    if file == platform.library_file("omnifer_text"):
        return set(rust_toolchain.interface())
    folder = {platform.library_file(): "capi", platform.library_file("onnxruntime"): "compat"}.get(file)
    return set((ROOT / folder / "exports.txt").read_text().split()) if folder else set()


def _faults_of_binary(name: str, binary: Binary, platform: Platform) -> Iterator[str]:
    if (binary.system, binary.architecture) != (platform.system, platform.architecture):
        yield f"is built for {binary.system} on {binary.architecture}, not for {platform.name}"
        return
    for library in binary.needs:
        if not re.fullmatch(_SYSTEM_LIBRARIES[platform.system], library):
            yield f"needs {library}"
    for path in binary.run_paths:
        if not path.startswith(("$ORIGIN", "@loader_path")):
            yield f"looks for libraries in {path}"
    oldest = _OLDEST_SYSTEMS[platform.system]
    if binary.oldest_system > [int(part) for part in oldest.split(".")]:
        yield f"needs version {'.'.join(map(str, binary.oldest_system))} of its system, not {oldest}"
    if interface := _interface(Path(name).name, platform):
        exports = {each for each in binary.exports if not re.fullmatch(_RUST_EXPORTS, each)}
        for verb, names in (("lacks", interface - exports), ("exports", exports - interface)):
            if names:
                yield f"{verb} {', '.join(sorted(names)[:5])}"


def _faults(promise: Promise) -> Iterator[str]:
    if not promise.file.is_file():
        yield "is missing"
        return
    if promise.most_bytes is not None and promise.file.stat().st_size > promise.most_bytes:
        yield f"has {promise.file.stat().st_size:,} bytes, over its limit of {promise.most_bytes:,}"
    contents = _contents(promise.file)
    yield from (f"lacks {name}" for name in (*promise.members, *promise.binaries) if name not in contents)
    binaries = _binaries(contents)
    yield from (f"holds {name}, which it did not promise" for name in binaries if name not in promise.binaries)
    for name, platform in promise.binaries.items():
        if name in binaries:
            yield from (f"holds {name}, which {fault}" for fault in _faults_of_binary(name, binaries[name], platform))
        elif name in contents:
            yield f"holds {name}, which is no library"


def check(promises: Sequence[Promise]) -> None:
    if faults := [f"{promise.file.name} {fault}" for promise in promises for fault in _faults(promise)]:
        raise Failure("\n  ".join(["the release does not keep its manifest:", *faults]))


def write(promises: Sequence[Promise], folder: Path) -> None:
    """manifest.json says what was promised, and SHA256SUMS covers that and each of the files."""
    listed = {
        promise.file.relative_to(folder).as_posix(): {
            "members": sorted(promise.members),
            "binaries": {name: platform.name for name, platform in promise.binaries.items()},
        }
        for promise in promises
    }
    (folder / "manifest.json").write_text(json.dumps(listed, indent=1, sort_keys=True) + "\n")
    names = sorted([*listed, "manifest.json"])
    sums = [f"{hashlib.sha256((folder / name).read_bytes()).hexdigest()}  {name}\n" for name in names]
    (folder / "SHA256SUMS").write_text("".join(sums))
