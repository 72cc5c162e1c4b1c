"""Builds a release's text library: cargo-zigbuild links it for each platform, and the standard library is built too."""

import re
import shlex
from pathlib import Path

from dev import install
from dev.release import toolchains
from dev.release.platforms import GLIBC, MAC, MACOS, WINDOWS, Platform
from dev.shell import CACHE, ROOT, VENV

ZIGBUILD = "cargo-zigbuild==0.24.*"


def interface() -> list[str]:
    """The functions of the text library's header."""
    return re.findall(r"\b(omt_\w+)\(", (ROOT / "text/include/omnifer_text.h").read_text())


def with_sources() -> Path:
    """The prefix of a Rust that has the sources of its standard library."""
    return install.conda("windows-rust", "rust=1.96", "rust-src=1.96")


def _linker_options(platform: Platform) -> list[str]:
    if platform == WINDOWS:
        # Rust's own list does not reach the linker, which would then keep and export every function of every crate.
        return [str(toolchains.write(platform, "text.def", "\n".join(["EXPORTS", *interface(), ""])))]
    if platform == MAC:
        # Without a name, the library would be known by its path on this machine.
        return [f"-Wl,-install_name,@rpath/{platform.library_file('omnifer_text')}", "-Wl,-dead_strip_dylibs"]
    return []


def cargo(platform: Platform) -> Path:
    """A script that stands in for cargo."""
    install.pip(ZIGBUILD)
    target = platform.rust_target + (f".{GLIBC}" if platform.system == "linux" else "")
    variables = {
        "RUSTC_BOOTSTRAP": "1",
        "CARGO_ZIGBUILD_ZIG_PATH": toolchains.zig(),
        "CARGO_ZIGBUILD_CACHE_DIR": CACHE / "zigbuild",
    }
    if platform == MAC:
        variables["MACOSX_DEPLOYMENT_TARGET"] = MACOS
        # Zig's linker takes no list of exports there, so only this hides the crates' functions and drops unused ones.
        variables["CARGO_PROFILE_RELEASE_LTO"] = "fat"
    linking = shlex.join(f"-Clink-arg={option}" for option in _linker_options(platform))
    lines = [
        *(f"export {name}={shlex.quote(str(value))}" for name, value in variables.items()),
        f'PATH={shlex.quote(str(with_sources() / "bin"))}:"$PATH"',
        '[ "$1" = build ] || exec cargo "$@"',
        "shift",
        f'for word; do shift; case $word in --target=*) word=--target={target};; esac; set -- "$@" "$word"; done',
        f'exec {shlex.quote(str(VENV / "bin" / "cargo-zigbuild"))} rustc -Zbuild-std "$@" -- {linking}',
    ]
    return toolchains.script(platform, "cross-cargo", "\n".join(lines))


def cmake_options(platform: Platform) -> list[str]:
    return ["-DOMNIFER_TEXT=ON", f"-DOMNIFER_CARGO={cargo(platform)}", f"-DOMNIFER_RUST_TARGET={platform.rust_target}"]
