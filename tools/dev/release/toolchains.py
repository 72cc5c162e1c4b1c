"""The compilers for each platform, all of which run on Linux x86-64."""

import shlex
from pathlib import Path

from dev import install
from dev.release.platforms import GLIBC, LINUX, LINUX_ARM, MAC, MACOS, WINDOWS, Platform
from dev.shell import CACHE, VENV, Word

# Libraries of operators for Linux are built by g++, and an exception of theirs crashes clang's unwinder.
# On x86-64 it is the development build's release of g++, since the kernels are tuned for what that emits.
GCC = {
    LINUX: ("gxx_impl_linux-64=12", f"sysroot_linux-64={GLIBC}"),
    LINUX_ARM: ("gxx_impl_linux-aarch64=14", f"sysroot_linux-aarch64={GLIBC}"),
}
ZIG = "ziglang==0.15.*"
_ZIG_TARGETS = {LINUX_ARM: f"aarch64-linux-gnu.{GLIBC}", WINDOWS: "x86_64-windows-gnu", MAC: f"aarch64-macos.{MACOS}"}


def zig() -> Path:
    """Zig's program, which holds clang, a linker for every format, and the sources of each system's C library."""
    install.pip(ZIG)
    return next(VENV.glob("lib/python*/site-packages/ziglang/zig"))


def _gcc_prefix(platform: Platform) -> Path:
    return install.conda(f"gcc-{platform.architecture}", *GCC[platform])


def glibc(platform: Platform) -> Path:
    """The root of a tree that holds the oldest C library that the release serves."""
    return _gcc_prefix(platform) / f"{platform.architecture}-conda-linux-gnu" / "sysroot"


def write(platform: Platform, name: str, text: str) -> Path:
    """An unchanged file keeps its date, by which ccache knows it."""
    path = CACHE / "toolchains" / platform.name / name
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
    return path


def script(platform: Platform, name: str, body: str) -> Path:
    """CMake and ccache want a tool to be one file."""
    return write(platform, name, f"#!/bin/sh\n# {GCC.get(platform, ZIG)}\n{body}\n")


def _gcc_tool(platform: Platform, name: str) -> Path:
    return _gcc_prefix(platform) / "bin" / f"{platform.architecture}-conda-linux-gnu-{name}"


def _gcc(platform: Platform, name: str) -> Path:
    prefix = _gcc_prefix(platform)
    # conda-forge's own specs write its folder into every library as a run path.
    specs = next(prefix.glob("lib/gcc/*/*/specs")).read_text().replace(f"-rpath {prefix}/lib", "")
    command = [str(_gcc_tool(platform, name)), f"-specs={write(platform, 'specs', specs)}"]
    return script(platform, name, f'exec {shlex.join(command)} "$@"')


def _zig_tool(platform: Platform, name: str) -> Path:
    return script(platform, name, f'exec {shlex.quote(str(zig()))} {name} "$@"')


def _compiler(platform: Platform, *, cxx: bool) -> Path:
    return _gcc(platform, "g++" if cxx else "gcc") if platform in GCC else _clang(platform, cxx=cxx)


def _clang(platform: Platform, *, cxx: bool) -> Path:
    command = [str(zig()), "c++" if cxx else "cc", "-target", _ZIG_TARGETS[platform], "-g0", "-fno-sanitize=undefined"]
    if platform == WINDOWS:
        # Zig turns off by name each feature that the baseline lacks, and this one would keep AVX-512 to 256 bits.
        command += ["-mcpu=x86_64+evex512", "-Xclang", "-mframe-pointer=none"]
    # Zig reads -O1 as -O2, and builds its libraries anew for -O0. So it always sees -O2, and clang the true level.
    # What g++ means by -Os is clang's -Oz.
    cases = '-O[01]) level="-Xclang $word";; -Os) level="-Xclang -Oz";;'
    level = f"level=; for word; do case $word in {cases} esac; done"
    return script(platform, "clang++" if cxx else "clang", f'{level}\nexec {shlex.join(command)} "$@" -O2 $level')


def c_compiler(platform: Platform) -> list[Word]:
    """Compiles and links C for the platform. It takes gcc's options: `-shared -O2 -s` gives a stripped library."""
    return [_compiler(platform, cxx=False)]


def cxx_compiler(platform: Platform) -> list[Word]:
    """The same for C++."""
    return [_compiler(platform, cxx=True)]


def syntax_checker(platform: Platform) -> list[Word]:
    """Reads C++ as clang does for the platform, with no optimiser. It leaves an object in the working folder."""
    macros = ["-DNOMINMAX", "-DWIN32_LEAN_AND_MEAN"] if platform == WINDOWS else ["-DHWY_COMPILE_ONLY_STATIC"]
    # Zig takes -fsyntax-only for a failure, since it finds no object.
    return [_clang(platform, cxx=True), *macros, "-O0", "-c", "-Xclang", "-disable-llvm-passes", "-o", "/dev/null"]


def cmake_options(platform: Platform) -> list[str]:
    variables: dict[str, Word] = {
        "C_COMPILER": _compiler(platform, cxx=False),
        "CXX_COMPILER": _compiler(platform, cxx=True),
        "SYSTEM_NAME": {"linux": "Linux", "windows": "Windows", "macos": "Darwin"}[platform.system],
        "SYSTEM_PROCESSOR": platform.architecture,
    }
    # Programs too, or Zig would build its libraries a second time for them.
    linking = "-s -static-libstdc++ -static-libgcc" if platform in GCC else "-s"  # The tests run on a bare glibc.
    if platform == MAC:
        linking += " -Wl,-x"  # There -s leaves the names of local functions, which are a third of the file.
    variables |= {f"{kind}_LINKER_FLAGS": linking for kind in ("SHARED", "MODULE", "EXE")}
    tool = _gcc_tool if platform in GCC else _zig_tool
    variables |= {name.upper(): tool(platform, name) for name in ("ar", "ranlib")}
    if platform == WINDOWS:
        variables["RC_COMPILER"] = _zig_tool(platform, "rc")
    if platform == MAC:
        # CMake asks for it, though nothing is changed on installing.
        variables["INSTALL_NAME_TOOL"] = "/bin/false"
        # It learns of @rpath only by asking a Mac for its version.
        variables["PROJECT_INCLUDE"] = write(
            MAC, "rpath.cmake", 'set(CMAKE_SHARED_LIBRARY_RUNTIME_C_FLAG "-Wl,-rpath,")\n'
        )
        variables["MODULE_LINKER_FLAGS"] = f"{linking} -shared"  # Zig cannot make a bundle, and Python loads either.
    return [f"-DCMAKE_{name}={value}" for name, value in variables.items()]


def runtime_licences(platform: Platform) -> dict[str, Path]:
    """Of what the compiler links in by itself, under the names of those parts."""
    sources = zig().parent
    # Zig links the text library on every platform.
    names = ("libunwind",) if platform in GCC else ("libcxx", "libcxxabi", "libunwind")
    parts = {name: sources / "lib" / name / "LICENSE.TXT" for name in names}
    parts["zig-runtime"] = next(sources.parent.glob("ziglang-*.dist-info/licenses/ziglang/LICENSE"))
    if platform in GCC:
        parts["gcc-runtime"] = _gcc_prefix(platform) / "share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION"
    if platform == WINDOWS:
        parts["mingw-w64"] = sources / "lib/libc/mingw/COPYING"
    return parts
