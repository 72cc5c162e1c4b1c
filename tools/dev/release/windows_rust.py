"""Builds a Rust program for Windows. Only rustup has a recent standard library for MinGW, so that is built too."""

import os
import shutil
from pathlib import Path

from dev import install
from dev.release import rust_toolchain
from dev.shell import CACHE, JOBS, Word, output

TARGET = "x86_64-pc-windows-gnu"
_COMPILER = "x86_64-w64-mingw32-gcc"


def build(project: Path, program: Path) -> None:
    install.apt({_COMPILER: "gcc-mingw-w64-x86-64-win32"})
    prefix = rust_toolchain.with_sources()
    folder = CACHE / "windows-cargo"
    variables: dict[str, Word] = {"PATH": f"{prefix / 'bin'}:{os.environ['PATH']}", "RUSTC_BOOTSTRAP": "1"}
    rustlib = prefix / "lib" / "rustlib"
    # The linker wants these two of the target, which -Zbuild-std does not make.
    for name in ("rsbegin", "rsend"):
        start = rustlib / TARGET / "lib" / f"{name}.o"
        if not start.exists():
            start.parent.mkdir(parents=True, exist_ok=True)
            source = rustlib / "src" / "rust" / "library" / "rtstartup" / f"{name}.rs"
            output("rustc", f"--target={TARGET}", "--emit=obj", "-o", start, source, env=variables)
    options = (f"--target={TARGET}", "-Zbuild-std", f"--jobs={JOBS}", "--config=profile.dev.debug=false")
    output("cargo", "build", *options, "--target-dir", folder, cwd=project, env=variables)
    shutil.copy(folder / TARGET / "debug" / f"{project.name}.exe", program)
