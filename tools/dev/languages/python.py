"""The Python package, and every Python script in the repository."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from dev import install, native
from dev.language import Language
from dev.release import libraries, wheels
from dev.release.manifest import Promise, Release
from dev.release.platforms import LINUX
from dev.shell import BUILD, CACHE, DIST, JOBS, PYTHON, ROOT, VENV, Word, run, run_quiet, source_files

# With this folder on PYTHONPATH, any Python from 3.8 on imports the package as it is in the tree.
STAGE = BUILD / "python"

RUNTIME = ("numpy", "ml_dtypes", "huggingface_hub")
LINTERS = ("ruff==0.17.*", "mypy==2.5.*", "numpy", native.ONNX)
TOKENIZERS = "tokenizers==0.23.*"  # 1.0 has another interface.
TESTERS = ("pytest", TOKENIZERS, "onnxruntime==1.32.*", "uv", "pillow", *wheels.BUILDERS)
TORCH = "torch==2.11.*"
# Large, so CI does without them.
EXPORTERS = (
    TORCH,
    "torchvision==0.26.*",
    "transformers==5.*",
    "accelerate",
    "timm",
    "onnxscript",
    "onnxruntime==1.32.*",
)
RAY = ("ray==2.61.*", "pandas", "pyarrow", "fsspec")
CLASSICAL = ("scikit-learn", "skl2onnx", "lightgbm", "xgboost-cpu", "onnxmltools")
QUICK_TORCH_TESTS = ("tests/python/test_torch_backend.py", "tests/python/test_torch_operators.py")
DOCUMENTED = ("omnifer", "omnifer.backend", "omnifer.ort", "omnifer.ray", "omnifer.torch")


def stage() -> None:
    """Builds the extension, and gathers it, the library and the sources in STAGE."""
    install.pip(*RUNTIME)
    folder = native.build("python_extension", "drop_in")
    sources = ROOT / "bindings" / "python"
    files = {path.relative_to(sources): path for path in sources.glob("omnifer*/**/*.py*") if path.suffix != ".pyc"}
    for binary in ("libomnifer.so", "libomnifer_text.so", "drop-in/libonnxruntime.so", "bindings/python/_raw.abi3.so"):
        files[Path("omnifer", Path(binary).name)] = folder / binary
    for stale in STAGE.glob("omnifer*/**/*.py"):
        if stale.relative_to(STAGE) not in files:
            stale.unlink()
    for name, source in files.items():
        copy = STAGE / name
        if not copy.exists() or copy.stat().st_mtime_ns != source.stat().st_mtime_ns:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.unlink(missing_ok=True)  # A running process may have it mapped.
            shutil.copy2(source, copy)
    _stage_entry_points()


def _stage_entry_points() -> None:
    """PyTorch finds its back ends through them. Under another name, so that pip takes nothing for installed."""
    groups = re.findall(r"\[project\.entry-points\.(.+)\]\n(.+)", (ROOT / "pyproject.toml").read_text())
    folder = STAGE / "staged-0.dist-info"
    folder.mkdir(exist_ok=True)
    (folder / "METADATA").write_text("Metadata-Version: 2.1\nName: staged\nVersion: 0\n")
    (folder / "entry_points.txt").write_text("".join(f"[{name}]\n{line}\n" for name, line in groups).replace('"', ""))


def run_staged(*arguments: Word, cwd: Path = ROOT) -> None:
    """Runs Python with the package of this tree."""
    stage()
    run(PYTHON, *arguments, cwd=cwd, env={"PYTHONPATH": STAGE})


def run_pytest(*arguments: str) -> None:
    install.pip(*TESTERS)
    install.apt({"pkg-config": "pkgconf"})
    run_staged("-m", "pytest", *arguments)


def _lone_torch() -> Path:
    """A folder with PyTorch, where other tests do not find its CUDA libraries. uv fetches those side by side."""
    folder = CACHE / "torch"
    run_quiet("uv", "pip", "install", "--quiet", "--system-certs", "--no-cache", "--target", folder, TORCH)
    return folder


def onnxruntime_library() -> Path:
    """The real one, from its Python package."""
    install.pip(*TESTERS)
    return next(VENV.glob("lib/python*/site-packages/onnxruntime/capi/libonnxruntime.so*"))


def build_wheel(folder: Path) -> None:
    """With the options of the development build, so that ccache already has every object."""
    install.pip(*wheels.BUILDERS)
    native.set_up()
    settings = {"SKBUILD_BUILD_DIR": str(BUILD / "wheel"), "CMAKE_BUILD_PARALLEL_LEVEL": str(JOBS)}
    options = {"SKBUILD_CMAKE_ARGS": ";".join(native.common_options())}
    # The backend would call them gcc and g++, and to ccache another name is another compiler.
    compilers = {"CC": os.environ.get("CC", "cc"), "CXX": os.environ.get("CXX", "c++")}
    run(PYTHON, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, env=settings | options | compilers)


class Python(Language):
    def build(self) -> None:
        stage()

    def format(self, paths: Sequence[str]) -> None:
        if files := source_files((".py", ".pyi"), paths):
            install.pip(*LINTERS)
            run("ruff", "check", "--quiet", "--fix-only", *files)
            run("ruff", "format", "--quiet", *files)

    def lint(self, paths: Sequence[str]) -> None:
        if files := source_files((".py", ".pyi"), paths):
            install.pip(*LINTERS)
            run("ruff", "check", "--quiet", *files)
            run("ruff", "format", "--quiet", "--check", *files)
        if sources := [path for path in files if path.parts[0] != "tests"]:
            run("mypy", *sources)

    def test(self, arguments: Sequence[str], *, full: bool) -> None:
        if full:
            install.pip(*EXPORTERS, *RAY)
        selection = ("-q", "-m", "not models" if full else "not models and not full")
        if full or arguments:
            run_pytest(*selection, *arguments)
            return
        run_pytest(*selection, *(f"--ignore={path}" for path in QUICK_TORCH_TESTS))
        path = os.pathsep.join(map(str, (STAGE, _lone_torch())))
        run(PYTHON, "-m", "pytest", *selection, *QUICK_TORCH_TESTS, env={"PYTHONPATH": path})

    def document(self, folder: Path) -> None:
        install.pip("pdoc==16.*", *RAY, TORCH, native.ONNX)
        options = ("--docformat=google", "--no-show-source", f"--output-directory={folder}")
        run_staged("-W", "error::UserWarning", "tools/python_reference.py", *options, *DOCUMENTED)

    def package(self) -> None:
        build_wheel(DIST)
        wheels.sdist()

    def release(self, release: Release) -> list[Promise]:
        return [wheels.sdist(), *map(wheels.wheel, release.platforms)]

    def try_release(self, release: Release) -> None:
        for platform in release.platforms:
            wheels.audit(platform)
            wheels.try_out(platform)
        if LINUX in release.platforms:
            run_staged("benchmarks/builds.py", native.library(), libraries.carried(LINUX)[0])

    def overhead(self) -> None:
        install.pip(*TESTERS)
        run_staged("benchmarks/bench.py", "overhead", "--peers", "onnxruntime", "--threads", "1")
