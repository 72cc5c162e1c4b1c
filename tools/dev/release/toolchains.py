"""The compilers for each platform, all of which run on Linux x86-64."""

import shlex
from pathlib import Path

from dev import install
from dev.release.platforms import GLIBC, LINUX, LINUX_ARM, MAC, MACOS, WINDOWS, Platform
from dev.shell import CACHE, VENV, Word

ZIG = "ziglang==0.15.*"
_ZIG_TARGETS = {LINUX_ARM: f"aarch64-linux-gnu.{GLIBC}", WINDOWS: "x86_64-windows-gnu", MAC: f"aarch64-macos.{MACOS}"}


def zig() -> Path:
    """Zig's program, which holds clang, a linker for every format, and the sources of each system's C library."""
    install.pip(ZIG)
    return next(VENV.glob("lib/python*/site-packages/ziglang/zig"))


def gcc(tool: str) -> Path:
    """A program of the development build's g++, set up for an old glibc: the kernels are tuned for what it emits."""
    prefix = install.conda("gcc", "gxx_impl_linux-64=12", f"sysroot_linux-64={GLIBC}")
    return prefix / "bin" / f"x86_64-conda-linux-gnu-{tool}"


def _script(path: Path, *command: Word) -> Path:
    """CMake and ccache want a tool to be one file. An unchanged one keeps its date, by which ccache knows it."""
    text = f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n'
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
    return path


def c_compiler(platform: Platform) -> list[Word]:
    """Compiles and links C for the platform. It takes gcc's options: `-shared -O2 -s` gives a stripped library."""
    if platform == LINUX:
        return [gcc("gcc")]
    return [_script(CACHE / "toolchains" / platform.name / "clang", zig(), "cc", "-target", _ZIG_TARGETS[platform])]
