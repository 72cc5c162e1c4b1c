"""The engine as WebAssembly, built with Emscripten in build/wasm."""

import functools
from pathlib import Path

from dev import install, native
from dev.shell import BUILD, PYTHON

EMSCRIPTEN = "4.0.9"
FOLDER = BUILD / "wasm"
ENGINES = ("engine", "engine_relaxed")


def _emscripten() -> Path:
    return install.conda("emscripten", f"emscripten={EMSCRIPTEN}") / "lib" / f"emscripten-{EMSCRIPTEN}"


def configure() -> Path:
    native.set_up()
    options = [
        *native.common_options(),
        f"--toolchain={_emscripten()}/cmake/Modules/Platform/Emscripten.cmake",
        # ccache does not know that em++ is clang, and a pass of the preprocessor would cost a third more.
        "-DCMAKE_CXX_COMPILER_LAUNCHER=env;CCACHE_DEPEND=1;CCACHE_COMPILERTYPE=clang;ccache",
        *(f"-DOMNIFER_{option}=OFF" for option in ("WERROR", "CUDA", "DROP_IN", "TEXT")),
        f"-DPython_EXECUTABLE={PYTHON}",
    ]
    return native.generate(FOLDER, options)


@functools.cache
def build() -> Path:
    """Returns the folder that holds engine.js, and a .wasm file for each of ENGINES."""
    return native.ninja(configure(), *ENGINES)


def runtime_licences() -> dict[str, Path]:
    """Of what Emscripten links in by itself, under the names of those parts."""
    libraries = _emscripten() / "system" / "lib"
    parts = {name: libraries / name / "LICENSE.TXT" for name in ("libcxx", "libcxxabi", "libunwind", "compiler-rt")}
    return {"emscripten": _emscripten() / "LICENSE", "musl": libraries / "libc/musl/COPYRIGHT", **parts}
