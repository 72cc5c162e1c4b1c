"""The engine and the C API."""

import platform
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from dev import includes, install, native, tidy
from dev.language import Language
from dev.shell import DIST, ROOT, output, run, source_files, version

SUFFIXES = (".c", ".cc", ".h", ".cu", ".cuh")
NVRTC = "nvidia-cuda-nvrtc==13.*"


def run_tests(arguments: Sequence[str], *, flavour: str = "dev", full: bool = False) -> None:
    """Runs the programs of the named folders of tests/core, or all. Arguments that start with "-" go to GoogleTest."""
    flags = [word for word in arguments if word.startswith("-")]
    names = [word.removeprefix("test_") for word in arguments if word not in flags]
    names = names or sorted({path.parent.name for path in ROOT.glob("tests/core/*/*.cc")} - {"support"})
    if not names:
        return
    install.pip(NVRTC)
    folder = native.build(*(f"test_{name}" for name in names), flavour=flavour)
    for name in names:
        print(f"test_{name}", flush=True)
        run(folder / f"test_{name}", "--gtest_brief=1", *flags, env={"OMNIFER_TEST_FULL": "1"} if full else None)


def _clang_format(paths: Sequence[str], *flags: str) -> None:
    if files := source_files(SUFFIXES, paths):
        install.pip("clang-format==23.*")
        run("clang-format", *flags, *files)


class Cpp(Language):
    def build(self) -> None:
        native.build()

    def format(self, paths: Sequence[str]) -> None:
        _clang_format(paths, "-i")

    def lint(self, paths: Sequence[str]) -> None:
        _clang_format(paths, "--dry-run", "--Werror")
        includes.check(source_files(SUFFIXES, paths))
        tidy.check(source_files((".c", ".cc"), paths))

    def test(self, arguments: Sequence[str], *, full: bool) -> None:
        run_tests(arguments, full=full)

    def package(self) -> None:
        name = f"omnifer-{version()}-{platform.system().lower()}-{platform.machine()}"
        with tempfile.TemporaryDirectory() as folder:
            output(
                "cmake",
                "--install",
                native.build("omnifer"),
                "--component",
                "c",
                "--strip",
                "--prefix",
                Path(folder, name),
            )
            print(shutil.make_archive(str(DIST / name), "gztar", folder, name))
