"""Each platform's build in build/release, and libomnifer as its packages carry it."""

import functools
import os
import shutil
from pathlib import Path

from dev import install, native
from dev.release import rust_toolchain, toolchains
from dev.release.platforms import WINDOWS, Platform
from dev.shell import BUILD, CACHE, PYTHON, ROOT, Failure

FOLDER = BUILD / "release"
GTEST = "/usr/src/googletest/googletest"
CODECS = ("libjpeg", "libjpeg-turbo", "libspng", "libwebp", "zlib")
LINKED = ("dlpack", "highway", "onnx", "protobuf", "re2", "text-library", "utf8proc", "yyjson", *CODECS)


def _python_options(platform: Platform) -> list[str]:
    """Both Python and NumPy write the sizes of C's types into their headers, so each platform needs its own."""
    python = install.conda(
        f"python-headers-{platform.name}", f"--platform={platform.conda_name}", "--no-deps", "python=3.9"
    )
    tags = [f"--platform={platform.wheel_tag}", "--python-version=3.12"]
    numpy = install.wheels(CACHE / f"numpy-headers-{platform.name}", *tags, "--only-binary=:all:", "numpy==2.3.*")
    includes = python / ("include" if platform == WINDOWS else "include/python3.9")
    library = python / "libs/python3.lib" if platform == WINDOWS else ""
    return [f"-DOMNIFER_PYTHON_INCLUDES={includes};{numpy}/numpy/_core/include", f"-DOMNIFER_PYTHON_LIBRARY={library}"]


@functools.cache
def configure(platform: Platform) -> Path:
    native.set_up()
    install.apt({f"{GTEST}/src/gtest-all.cc": "googletest", "ccache": "ccache"})
    options = [
        *native.common_options(),
        *toolchains.cmake_options(platform),
        *_python_options(platform),
        *rust_toolchain.cmake_options(platform),
        "-DCMAKE_CXX_COMPILER_LAUNCHER=env;CCACHE_DEPEND=1;ccache",  # Spares a pass of the preprocessor.
        "-DOMNIFER_WERROR=OFF",  # Warnings are the development build's business.
        "-DOMNIFER_PYTHON=ON",
        "-DOMNIFER_TESTS=ON",
        f"-DOMNIFER_GTEST_SOURCES={GTEST}",
        f"-DPython_EXECUTABLE={PYTHON}",
    ]
    return native.generate(FOLDER / platform.name, options)


def build(platform: Platform, *targets: str) -> Path:
    """Builds CMake targets, and returns the build folder."""
    return native.ninja(configure(platform), *targets)


def build_carried(platform: Platform, *targets: str) -> Path:
    """Builds the libraries that every package carries, and further targets."""
    return build(platform, "omnifer", "text_library", *targets)


@functools.cache
def carried(platform: Platform) -> list[Path]:
    """The stripped libraries. OMNIFER_RELEASE_LIBRARIES may name a folder of finished ones, as <platform>/<file>."""
    named = os.environ.get("OMNIFER_RELEASE_LIBRARIES")
    folder = Path(named, platform.name).absolute() if named else build_carried(platform)
    files = [folder / name for name in platform.library_files()]
    for file in files:
        if not file.exists():
            raise Failure(f"there is no {file}, which OMNIFER_RELEASE_LIBRARIES promises")
    return files


@functools.cache
def common_licences() -> list[Path]:
    """Omnifer's, and those of the libraries that every build links in."""
    linked = native.build("text_library") / "licences"  # CMake gathers them, so it must have run on today's sources.
    return [ROOT / "LICENSE", *(linked / f"LICENSE-{part}" for part in LINKED)]


def licences(platform: Platform) -> list[Path]:
    """Omnifer's licence and those of all that the library links in. No two platforms differ in a file of one name."""
    folder = FOLDER / "licences"
    folder.mkdir(parents=True, exist_ok=True)
    runtime = toolchains.runtime_licences(platform)
    copies = [shutil.copyfile(path, folder / f"LICENSE-{part}") for part, path in runtime.items()]
    return [*common_licences(), *copies]
