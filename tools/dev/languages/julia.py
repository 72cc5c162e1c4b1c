"""The Julia packages Omnifer and Omnifer_jll, their tests and their examples."""

import functools
import hashlib
import os
import platform
import re
import shutil
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

from dev import install, julia_raw
from dev.language import Language
from dev.languages import rust, shared
from dev.shell import BUILD, CACHE, DIST, PYTHON, ROOT, Failure, Word, output, run, source_files, version

SOURCES = ROOT / "bindings" / "julia"
PACKAGES = ("Omnifer_jll", "Omnifer")
RAW = SOURCES / "Omnifer" / "src" / "raw.jl"
STAGE = BUILD / "julia"
REPOSITORY = DIST / "julia"
# The tests spend their time in the compiler.
BRIEF = "--optimize=0"
ARTIFACTS = """[[Omnifer]]
os = "linux"
arch = "{arch}"
libc = "glibc"
git-tree-sha1 = "{tree}"
lazy = true

[[Omnifer.download]]
url = "{url}"
sha256 = "{checksum}"
"""


@functools.cache
def _program() -> Word:
    found = re.search(r"version 1\.(\d+)", output("julia", "--version")) if shutil.which("julia") else None
    return "julia" if found and int(found[1]) >= 12 else install.conda("julia", "julia=1.12.5") / "bin" / "julia"


def _julia(depot: Path, *settings: str) -> list[Word]:
    """The start of a command that runs Julia with its own depot, in which only the standard library is to be had."""
    variables = (f"JULIA_DEPOT_PATH={depot}:", "JULIA_PKG_SERVER=", "OPENBLAS_NUM_THREADS=1", *settings)
    return ["env", "-u", "JULIA_PROJECT", "-u", "JULIA_LOAD_PATH", *variables, _program(), "--startup-file=no"]


def _in_checkout() -> list[Word]:
    """The same, with this tree's packages and library."""
    library = shared.stripped_library(STAGE)
    return _julia(CACHE / "julia-depot", f"JULIA_LOAD_PATH={SOURCES}:@stdlib", f"OMNIFER_LIBRARY={library}")


def _generated() -> dict[Path, str]:
    """What follows from the header and from the project's version."""
    projects = [SOURCES / name / "Project.toml" for name in PACKAGES]
    numbers = r'(?m)^(version = "|Omnifer_jll = "=)[^"]+'
    return {RAW: julia_raw.generate(), **{p: re.sub(numbers, rf"\g<1>{version()}", p.read_text()) for p in projects}}


def _git(folder: Path, *arguments: Word) -> str:
    settings = ("-c", "user.name=Omnifer", "-c", "user.email=", "-c", "commit.gpgsign=false", "-c", "tag.gpgsign=false")
    return output("git", "-C", folder, *settings, *arguments).strip()


def _artifact() -> str:
    """Writes the library's archive, and returns the Artifacts.toml that leads to it."""
    archive = DIST / f"Omnifer.v{version()}.{platform.machine()}-linux-gnu.tar.gz"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shared.stripped_library(folder / "lib")
        shutil.copy(ROOT / "LICENSE", folder)
        with tarfile.open(archive, "w:gz", compresslevel=6) as contents:
            for path in folder.iterdir():
                contents.add(path, path.name)
        _git(folder, "init")
        _git(folder, "add", "--force", ".")
        tree = _git(folder, "write-tree")
    url = f"{os.environ.get('OMNIFER_RELEASE_URL') or DIST.as_uri()}/{archive.name}"
    checksum = hashlib.sha256(archive.read_bytes()).hexdigest()
    return ARTIFACTS.format(arch=platform.machine(), tree=tree, url=url, checksum=checksum)


def _test_package() -> None:
    """Pkg adds the packages to a new project in a new depot, and the library arrives when it is first needed."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # With no registry at all, Pkg would try to download one.
        registry = folder / "depot" / "registries" / "Empty" / "Registry.toml"
        registry.parent.mkdir(parents=True)
        registry.write_text('name = "Empty"\nuuid = "00000000-0000-0000-0000-000000000001"\n[packages]\n')
        julia = [*_julia(folder / "depot"), BRIEF, f"--project={folder}"]
        add = f"using Pkg; Pkg.add([(url = ARGS[1], subdir = name) for name in split({' '.join(PACKAGES)!r})])"
        output(*julia, "--eval", add.replace("'", '"'), REPOSITORY)
        if (folder / "depot" / "artifacts").exists():
            raise Failure("Omnifer_jll's artifact is not lazy")
        (folder / "snippet.jl").write_text(shared.snippet("julia", "julia.md"))
        shared.expect_snippet(folder, *julia, "snippet.jl")
        shared.expect("as it should", *julia, ROOT / "tests" / "julia" / "installed.jl", cwd=folder)


class Julia(Language):
    def build(self) -> None:
        run(*_in_checkout(), BRIEF, "--eval", "using Omnifer")

    def format(self, paths: Sequence[str]) -> None:
        if source_files((".jl", "omnifer.h"), paths):
            for path, text in _generated().items():
                if not path.exists() or path.read_text() != text:
                    path.write_text(text)

    def lint(self, paths: Sequence[str]) -> None:
        if not source_files((".jl", "omnifer.h"), paths):
            return
        for path, text in _generated().items():
            if path.read_text() != text:
                raise Failure(f"{path.relative_to(ROOT)} is stale: run ./dev format julia")
        shared.check_coverage("Julia's raw layer", RAW.read_text())
        written = "".join(path.read_text() for path in RAW.parent.glob("*.jl") if path != RAW)
        # A Cancellation needs no polling.
        shared.check_coverage("Omnifer.jl", written + " omf_run_set_poll")
        files = [path for path in source_files((".jl",), paths) if ROOT / path != RAW]
        run(*_in_checkout(), BRIEF, "tests/julia/lint.jl", *files)

    def test(self, arguments: Sequence[str], *, full: bool) -> None:
        roll = rust.stage() / "libroll.so"
        variables: dict[str, Word] = {"OMNIFER_TEST_CASES": shared.cases(), "OMNIFER_TEST_ROLL": roll}
        julia = [*_in_checkout(), BRIEF]
        variables["OMNIFER_TEST_PYTHON"] = PYTHON
        run(*julia, "--threads=2,1", "--depwarn=error", "tests/julia/runtests.jl", *arguments, env=variables)
        if not arguments:
            shared.expect_examples([*julia, "examples/julia/classify.jl"], [*julia, "examples/julia/search.jl"])
            self.package()
            _test_package()

    def package(self) -> None:
        shutil.rmtree(REPOSITORY, ignore_errors=True)
        for name in PACKAGES:
            shutil.copytree(SOURCES / name, REPOSITORY / name)
            shutil.copy(ROOT / "LICENSE", REPOSITORY / name)
        (REPOSITORY / "Omnifer_jll" / "Artifacts.toml").write_text(_artifact())
        _git(REPOSITORY, "init", "--initial-branch=main")
        _git(REPOSITORY, "add", ".")
        _git(REPOSITORY, "commit", "--message", f"Release {version()}")
        _git(REPOSITORY, "tag", f"v{version()}")
        print(REPOSITORY)

    def overhead(self) -> None:
        run(*_in_checkout(), "benchmarks/overhead.jl", shared.cases() / "relu.onnx")
