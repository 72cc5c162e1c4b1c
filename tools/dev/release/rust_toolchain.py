"""Builds a release's text library: cargo-zigbuild links it for an old glibc, and the standard library is built too."""

import shlex
from pathlib import Path

from dev import install
from dev.release import toolchains
from dev.release.platforms import GLIBC, Platform
from dev.shell import CACHE, VENV

ZIGBUILD = "cargo-zigbuild==0.24.*"


def with_sources() -> Path:
    """The prefix of a Rust that has the sources of its standard library."""
    return install.conda("windows-rust", "rust=1.96", "rust-src=1.96")


def cargo(platform: Platform) -> Path:
    """A script that stands in for cargo."""
    install.pip(ZIGBUILD)
    target = platform.rust_target + (f".{GLIBC}" if platform.system == "linux" else "")
    variables = {
        "RUSTC_BOOTSTRAP": "1",
        "CARGO_ZIGBUILD_ZIG_PATH": toolchains.zig(),
        "CARGO_ZIGBUILD_CACHE_DIR": CACHE / "zigbuild",
    }
    lines = [
        *(f"export {name}={shlex.quote(str(value))}" for name, value in variables.items()),
        f'PATH={shlex.quote(str(with_sources() / "bin"))}:"$PATH"',
        '[ "$1" = build ] || exec cargo "$@"',
        "shift",
        f'for word; do shift; case $word in --target=*) word=--target={target};; esac; set -- "$@" "$word"; done',
        f'exec {shlex.quote(str(VENV / "bin" / "cargo-zigbuild"))} zigbuild -Zbuild-std "$@"',
    ]
    return toolchains.script(platform, "cross-cargo", "\n".join(lines))


def cmake_options(platform: Platform) -> list[str]:
    if not platform.rust_target:
        return ["-DOMNIFER_TEXT=OFF"]
    return [f"-DOMNIFER_CARGO={cargo(platform)}", f"-DOMNIFER_RUST_TARGET={platform.rust_target}"]
