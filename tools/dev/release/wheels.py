"""The Python packages of a release, and their trials."""

import json
import re
import shutil
import tempfile
from pathlib import Path

from dev import install, native
from dev.release import emulators, libraries, wine
from dev.release.manifest import Promise
from dev.release.platforms import GLIBC, LINUX, LINUX_ARM, MAC, WINDOWS, Platform
from dev.shell import CACHE, DIST, PYTHON, ROOT, Failure, Word, output, version

BUILDERS = ("build", "scikit-build-core")
MOST_WHEEL_BYTES = 8_000_000
# The oldest and the newest that conda-forge has, with wheels of the dependencies.
PYTHONS = {LINUX: ("3.8", "3.15"), LINUX_ARM: ("3.9", "3.14"), WINDOWS: ("3.8", "3.14"), MAC: ()}
# What the newest runs of the package's own tests: every operator, and the text library.
TESTS = ("tests/python/test_onnx_nodes.py", "tests/python/test_generation_text.py")
# It starts another Python, which would escape the emulator, and reads Linux's /proc.
LEFT_OUT = "test_token_ids_work_without_the_text_library"


def sdist() -> Promise:
    install.pip(*BUILDERS)
    output(PYTHON, "-m", "build", "--sdist", "--no-isolation", "--outdir", DIST)
    top = f"omnifer-{version()}"
    return Promise(DIST / f"{top}.tar.gz", [f"{top}/{name}" for name in ("PKG-INFO", "CMakeLists.txt", "LICENSE")])


def _file(platform: Platform) -> Path:
    return DIST / f"omnifer-{version()}-cp38-abi3-{platform.wheel_tag}.whl"


def wheel(platform: Platform) -> Promise:
    """The backend writes the sources and the metadata. The binaries join them from the platform's one build."""
    install.pip(*BUILDERS, "wheel==0.48.*")
    build = libraries.build(platform, "python_extension", "drop_in")
    extension = build / "bindings/python" / ("_raw.pyd" if platform == WINDOWS else "_raw.abi3.so")
    binaries = [
        *(build / name for name in platform.library_files()),
        build / "drop-in" / platform.library_file("onnxruntime"),
        extension,
    ]
    licences = libraries.licences(platform)
    top = f"omnifer-{version()}"
    with tempfile.TemporaryDirectory() as folder:
        settings = ["-Cwheel.cmake=false", "-Cwheel.platlib=true"]
        output(PYTHON, "-m", "build", "--wheel", "--no-isolation", *settings, "--outdir", folder)
        output(PYTHON, "-m", "wheel", "unpack", "--dest", folder, *Path(folder).glob("*.whl"))
        tree, facts = Path(folder, top), Path(folder, top, f"{top}.dist-info")
        for binary in binaries:
            shutil.copy(binary, tree / "omnifer")
        for licence in licences:
            shutil.copy(licence, facts / "licenses")
        _replace_field(facts / "METADATA", "License-File", [licence.name for licence in licences])
        _replace_field(facts / "WHEEL", "Tag", [f"cp38-abi3-{platform.wheel_tag}"])
        output(PYTHON, "-m", "wheel", "pack", "--dest-dir", DIST, tree)
    members = ["omnifer/__init__.py", "omnifer/py.typed"]
    members += [f"{top}.dist-info/licenses/{licence.name}" for licence in licences]
    return Promise(_file(platform), members, {f"omnifer/{one.name}": platform for one in binaries}, MOST_WHEEL_BYTES)


def _replace_field(path: Path, name: str, values: list[str]) -> None:
    lines = "".join(f"{name}: {value}\n" for value in values)
    text, count = re.subn(rf"(?m)(^{name}: .*\n)+", lines, path.read_text(encoding="utf-8"), count=1)
    if count == 0:
        raise Failure(f"the wheel's {path.name} has no {name}")
    path.write_text(text, encoding="utf-8")


def audit(platform: Platform) -> None:
    install.pip("auditwheel==6.*", "abi3audit==0.0.*")
    output("abi3audit", "--strict", _file(platform))
    if platform.system == "linux":
        report = json.loads(output("auditwheel", "show", "--json", _file(platform)))
        found = re.fullmatch(rf"manylinux_(\d+)_(\d+)_{platform.architecture}", report["overall_tag"])
        if not found or [*map(int, found.groups())] > [*map(int, GLIBC.split("."))]:
            raise Failure(f"auditwheel finds {_file(platform).name} fit only for {report['overall_tag']}")
    print(f"{platform.name}: the wheel passed its audits", flush=True)


def interpreter(platform: Platform, python: str) -> Path:
    # NumPy needs a C++ library, and this machine's own needs a newer glibc than the one that the trial runs on.
    specs = [f"--platform={platform.conda_name}", f"python={python}", *(["libstdcxx"] if platform == LINUX else [])]
    prefix = install.conda(f"python-{python}-{platform.name}", *specs)
    if platform != WINDOWS:
        return prefix / f"bin/python{python}"
    # micromamba puts pip there, where Wine would look for what is in Lib.
    shutil.rmtree(prefix / "lib", ignore_errors=True)
    return prefix / "python.exe"


def _pip_target(platform: Platform, python: str) -> list[str]:
    """Has the tools' pip choose the wheels that the other Python's own would."""
    tags = [platform.wheel_tag]
    if platform.system == "linux":
        tags += [f"manylinux_2_{minor}_{platform.architecture}" for minor in range(17, int(GLIBC.split(".")[1]))]
    return [f"--python-version={python}", "--only-binary=:all:", *(f"--platform={tag}" for tag in tags)]


def installed(platform: Platform, python: str) -> Path:
    """A folder into which pip has put the wheel and what it requires."""
    folder = libraries.FOLDER / "packages" / f"{platform.name}-{python}"
    (folder / "installed.txt").unlink(missing_ok=True)
    return install.wheels(folder, *_pip_target(platform, python), str(_file(platform)))


def try_out(platform: Platform) -> None:
    for python in PYTHONS[platform]:
        folders = [installed(platform, python)]
        if "digit 7" not in (printed := _run(platform, python, folders, "examples/python/classify.py")):
            raise Failure(f"the example printed no 'digit 7' with Python {python} on {platform.name}:\n{printed}")
        print(f"{platform.name}: the wheel ran on Python {python}", flush=True)
    if PYTHONS[platform]:
        tools = ["pytest", "colorama", native.ONNX]
        folders.append(install.wheels(CACHE / f"testers-{platform.name}", *_pip_target(platform, python), *tools))
        options = ["-q", "-p", "no:cacheprovider", "-m", "not gpu and not full and not models", "-k", f"not {LEFT_OUT}"]
        printed = _run(platform, python, folders, "-m", "pytest", *options, *TESTS)
        print(f"{platform.name}: {printed.splitlines()[-1]}", flush=True)


def _run(platform: Platform, python: str, folders: list[Path], *arguments: Word) -> str:
    search = ";".join(map(wine.path, folders)) if platform == WINDOWS else ":".join(map(str, folders))
    variables = {"PYTHONPATH": search, "PYTHONDONTWRITEBYTECODE": "1", "OMNIFER_LIBRARY": "", **wine.PYTHON_VARIABLES}
    if platform == LINUX_ARM:
        variables["OMNIFER_TEST_SHARD"] = "0/8"  # qemu would take a quarter of an hour over them all.
    return emulators.output(platform, interpreter(platform, python), "-s", *arguments, cwd=ROOT, env=variables)
