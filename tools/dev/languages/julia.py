"""The Julia packages Omnifer and Omnifer_jll, their tests and their examples."""

import functools
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from dev import install, julia_raw, snippets
from dev.language import Language
from dev.languages import rust, shared
from dev.release import jll, trial
from dev.release.jll import PACKAGES, SOURCES
from dev.release.manifest import Promise, Release
from dev.release.payload import HOST, LOCAL, development_libraries
from dev.shell import CACHE, DIST, PYTHON, ROOT, Failure, Word, output, run, run_quiet, source_files, version

RAW = SOURCES / "Omnifer" / "src" / "raw.jl"
# The tests spend their time in the compiler.
BRIEF = "--optimize=0"


@functools.cache
def program() -> Word:
    found = re.search(r"version 1\.(\d+)", output("julia", "--version")) if shutil.which("julia") else None
    return "julia" if found and int(found[1]) >= 12 else install.conda("julia", "julia=1.12.5") / "bin" / "julia"


def _julia(depot: Path, *settings: str) -> list[Word]:
    """The start of a command that runs Julia with its own depot, in which only the standard library is to be had."""
    variables = (f"JULIA_DEPOT_PATH={depot}:", "JULIA_PKG_SERVER=", "OPENBLAS_NUM_THREADS=1", *settings)
    return ["env", "-u", "JULIA_PROJECT", "-u", "JULIA_LOAD_PATH", *variables, program(), "--startup-file=no"]


def _in_checkout() -> list[Word]:
    """The same, with this tree's packages and library."""
    library = development_libraries()[0]
    return _julia(CACHE / "julia-depot", f"JULIA_LOAD_PATH={SOURCES}:@stdlib", f"OMNIFER_LIBRARY={library}")


def _generated() -> dict[Path, str]:
    """What follows from the header and from the project's version."""
    projects = [SOURCES / name / "Project.toml" for name in PACKAGES]
    numbers = r'(?m)^(version = "|Omnifer_jll = "=)[^"]+'
    return {RAW: julia_raw.generate(), **{p: re.sub(numbers, rf"\g<1>{version()}", p.read_text()) for p in projects}}


def _try_package(release: Release, chosen: Sequence[snippets.Snippet]) -> None:
    """Pkg adds the packages to a new project in a new depot, and the library arrives when it is first needed."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Nothing is served at the base URL yet, so this copy takes the same archives from dist/.
        repository = shutil.copytree(jll.REPOSITORY, folder / "repository")
        artifacts = repository / jll.ARTIFACTS
        artifacts.write_text(artifacts.read_text().replace(f'url = "{release.base_url}/', f'url = "{DIST.as_uri()}/'))
        jll.git(repository, "commit", "--all", "--allow-empty", "--message=Fetch from dist/")
        # With no registry at all, Pkg would try to download one.
        registry = folder / "depot" / "registries" / "Empty" / "Registry.toml"
        registry.parent.mkdir(parents=True)
        registry.write_text('name = "Empty"\nuuid = "00000000-0000-0000-0000-000000000001"\n[packages]\n')
        julia = [*_julia(folder / "depot"), BRIEF, f"--project={folder}"]
        add = "using Pkg; Pkg.add([(url = ARGS[1], subdir = name) for name in ARGS[2:end]])"
        output(*julia, "--eval", add, repository, *PACKAGES)
        if (folder / "depot" / "artifacts").exists():
            raise Failure("Omnifer_jll's artifact is not lazy")
        for snippet in chosen:
            (folder / "snippet.jl").write_text(snippet.program)
            trial.on_linux(snippet, *julia, folder / "snippet.jl", env=shared.frame_variables(snippet))
        names = [f"{each.architecture},{each.system},{each.library_file()}" for each in release.platforms]
        shared.expect("as it should", *julia, ROOT / "tests" / "julia" / "installed.jl", *names)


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
        run_quiet(*julia, "--threads=2,1", "--depwarn=error", "tests/julia/runtests.jl", *arguments, env=variables)
        if not arguments:
            shared.expect_examples([*julia, "examples/julia/classify.jl"], [*julia, "examples/julia/search.jl"])
            self.package()
            _try_package(LOCAL, snippets.runnable("julia"))

    def document(self, folder: Path) -> None:
        folder.mkdir()
        run(*_in_checkout(), BRIEF, "tools/julia_reference.jl", folder / "index.html")

    def release(self, release: Release) -> list[Promise]:
        return jll.write(release)

    def try_release(self, release: Release) -> None:
        if HOST in release.platforms:
            _try_package(release, snippets.for_trials("julia"))

    def overhead(self) -> None:
        run(*_in_checkout(), "benchmarks/overhead.jl", shared.cases() / "relu.onnx")
