"""The engine and the C API."""

import os
import platform
from collections.abc import Sequence
from pathlib import Path

from dev import doxygen, includes, install, native, tidy
from dev.language import Language
from dev.languages import python, shared
from dev.release import sdk
from dev.release.manifest import Promise, Release
from dev.shell import ROOT, output, run, run_quiet, source_files

SUFFIXES = (".c", ".cc", ".h", ".cu", ".cuh")
NVRTC = "nvidia-cuda-nvrtc==13.*"


def run_tests(arguments: Sequence[str], *, flavour: str = "dev", full: bool = False) -> None:
    """Runs the programs of the named folders of tests/core, or all. Arguments that start with "-" go to GoogleTest."""
    flags = [word for word in arguments if word.startswith("-")]
    names = [word.removeprefix("test_") for word in arguments if word not in flags]
    names = names or native.test_folders(flavour)
    if not names:
        return
    install.pip(NVRTC)
    folder = native.build(*(f"test_{name}" for name in names), flavour=flavour)
    settings = {"OMNIFER_VERIFY": "1"} | ({"OMNIFER_TEST_FULL": "1"} if full else {})
    for name in names:
        print(f"test_{name}", flush=True)
        run_quiet(folder / f"test_{name}", "--gtest_brief=1", *flags, env=settings)
    if "drop_in" in names and flavour == "dev":
        print("test_drop_in, with libonnxruntime under ASan and UBSan", flush=True)
        run_quiet(folder / "test_drop_in", "--gtest_brief=1", *flags, env=settings | _sanitized_drop_in())


def _sanitized_drop_in() -> dict[str, str]:
    """The variables that give a program that library. ASan's runtime must be the first that it loads."""
    library = native.build("drop_in_sanitized") / "libdrop_in_sanitized.so"
    runtime = output(os.environ.get("CXX", "c++"), "-print-file-name=libasan.so").strip()
    # NVRTC leaks when the doctor unloads it, so its wheel is kept out of reach.
    return {"LD_PRELOAD": f"{runtime}:{library}", "VIRTUAL_ENV": ""}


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
        if full and not arguments:
            run_tests([], flavour="no-cuda")
            native.build("omnifer", flavour="odr")

    def document(self, folder: Path) -> None:
        settings = ("OPTIMIZE_OUTPUT_FOR_C = YES", "MACRO_EXPANSION = YES", "PREDEFINED = OMF_API=")
        doxygen.generate(folder, "Omnifer for C", [ROOT / "capi" / "include" / "omnifer.h"], *settings)

    def package(self) -> None:
        print(
            sdk.pack(
                native.build("omnifer", "text_library", "drop_in"), f"{platform.system().lower()}-{platform.machine()}"
            )
        )

    def release(self, release: Release) -> list[Promise]:
        return [sdk.release(target) for target in release.platforms]

    def overhead(self) -> None:
        """Through onnxruntime's C API, in our library and in its own."""
        folder = native.build("drop_in", "drop_in_overhead")
        for library in (folder / "drop-in" / "libonnxruntime.so", python.onnxruntime_library()):
            run(folder / "drop_in_overhead", library, shared.cases() / "relu.onnx")

    def try_release(self, release: Release) -> None:
        for target in release.platforms:
            sdk.try_example(target)
            sdk.run_tests(target)
