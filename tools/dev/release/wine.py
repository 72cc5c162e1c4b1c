"""Runs Windows programs on Linux."""

from collections.abc import Mapping
from pathlib import Path

from dev import install, shell
from dev.release import toolchains
from dev.release.platforms import WINDOWS
from dev.shell import CACHE, ROOT, Word

WINE = Path("/usr/lib/wine/wine64")
PREFIX = CACHE / "wine"
# The locale lets Wine read file names that are not ASCII. The override keeps it from waiting for a user.
VARIABLES = {
    "WINEPREFIX": str(PREFIX),
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": "mshtml,winedbg.exe=",
    "LC_ALL": "C.UTF-8",
}
# conda-forge puts Microsoft's C library beside Python. Wine's own lacks functions that NumPy calls, and its WMI
# some that `platform` does, which can do without.
PYTHON_VARIABLES = {"WINEDLLOVERRIDES": VARIABLES["WINEDLLOVERRIDES"] + ";ucrtbase=n,b;wbemprox="}
# Rust's standard library takes random numbers from a part of Windows 10 that Wine 8 lacks.
_RANDOM_LIBRARY = PREFIX / "drive_c/windows/system32/bcryptprimitives.dll"
_RANDOM = """#include <windows.h>
#include <ntsecapi.h>
__declspec(dllexport) BOOL ProcessPrng(BYTE* data, SIZE_T size) { return RtlGenRandom(data, (ULONG)size); }
"""


def set_up() -> None:
    install.apt({str(WINE): "wine64", "wine": "wine"})
    if not (PREFIX / "system.reg").exists():
        shell.output(WINE, "wineboot", "--init", env=VARIABLES | {"WINEDLLOVERRIDES": "mscoree,mshtml="})
        shell.output(WINE, "winecfg", "-v", "win10", env=VARIABLES)
        shell.output(WINE.with_name("wineserver"), "--wait", env=VARIABLES)
    if not _RANDOM_LIBRARY.exists():
        source = PREFIX / "random.c"
        source.write_text(_RANDOM)
        shell.output(*toolchains.c_compiler(WINDOWS), "-shared", "-s", source, "-o", _RANDOM_LIBRARY)


def path(file: Path) -> str:
    """What a Windows program calls this file."""
    return "Z:" + str(file.absolute()).replace("/", "\\")


def output(*command: Word, cwd: Path = ROOT, env: Mapping[str, Word] | None = None) -> str:
    """Runs a Windows program, which must succeed, and returns what it printed."""
    set_up()
    return shell.output(WINE, *command, cwd=cwd, env={**VARIABLES, **(env or {})})


def conda(name: str, *specs: str) -> Path:
    """The prefix of an environment in the cache that holds conda-forge's Windows builds of these packages."""
    return install.conda(name, "--platform=win-64", *specs)
