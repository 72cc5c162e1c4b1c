"""The C SDK of each platform, and the trials of the library itself."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from dev import native
from dev.release import emulators, libraries, toolchains
from dev.release.manifest import Promise
from dev.release.platforms import LINUX, WINDOWS, Platform
from dev.shell import DIST, PYTHON, Failure, Word, output, version

MOST_LIBRARY_BYTES = 8_000_000
# NVIDIA's compiler is not installed for these platforms. The plain kernels run anyway, as the others' oracle.
LEFT_OUT = ("Compiler.*", "*GpuSources*", "cuda*", "reference.*")
# qemu itself aborts when a forked child starts a thread. The kernels take it minutes, so they run on one thread only.
LEFT_OUT_OF_QEMU = ("Threads.WorkInAForkedChild", "cpu_*_threads_3.*")
DOCUMENTS = "share/doc/omnifer"


def pack(build: Path, platform_name: str, licences: Sequence[Path] = (), kind: str = "gztar") -> Path:
    """Archives what CMake installs of the library in `build`."""
    name = f"omnifer-{version()}-{platform_name}"
    with tempfile.TemporaryDirectory() as folder:
        # The libraries of a release are stripped as they are linked.
        strip = [] if licences else ["--strip"]
        output("cmake", "--install", build, "--component", "c", *strip, "--prefix", Path(folder, name))
        for licence in licences:
            shutil.copy(licence, Path(folder, name, DOCUMENTS))
        return Path(shutil.make_archive(str(DIST / name), kind, folder, name))


def release(platform: Platform) -> Promise:
    build = libraries.build_carried(platform, "drop_in")
    if (size := (build / platform.library_file()).stat().st_size) > MOST_LIBRARY_BYTES:
        raise Failure(f"the library for {platform.name} has {size:,} bytes, over its limit of {MOST_LIBRARY_BYTES:,}")
    licences = libraries.licences(platform)
    archive = pack(build, platform.name, licences, "zip" if platform == WINDOWS else "gztar")
    members = ["include/omnifer.h", "lib/cmake/omnifer/omnifer-config.cmake", "lib/pkgconfig/omnifer.pc"]
    members += [f"{DOCUMENTS}/{licence.name}" for licence in licences]
    members += ["lib/omnifer.lib"] if platform == WINDOWS else []
    top = f"omnifer-{version()}-{platform.name}"
    own = [f"{top}/{'bin' if platform == WINDOWS else 'lib'}/{name}" for name in platform.library_files()]
    drop_in = f"{top}/lib/omnifer/{platform.library_file('onnxruntime')}"
    members += ["lib/omnifer/onnxruntime.lib"] if platform == WINDOWS else []
    binaries = dict.fromkeys([*own, drop_in], platform)
    return Promise(archive, [f"{top}/{member}" for member in members], binaries)


def _link_as_msvc_does(sdk: Path) -> None:
    """lld-link takes the arguments and the libraries of Microsoft's linker. This links no C library."""
    source = sdk / "user.c"
    source.write_text("#include <omnifer.h>\nint start(void) { return omf_abi_version() != OMF_ABI_VERSION; }\n")
    compiler: list[Word] = [toolchains.zig(), "clang", "--target=x86_64-pc-windows-msvc", "-ffreestanding"]
    output(*compiler, f"-I{toolchains.zig().parent}/lib/include", "-Iinclude", "-c", source, "-o", "user.obj", cwd=sdk)
    options = ["/entry:start", "/subsystem:console", "/nodefaultlib", "/out:bin/user.exe"]
    output(toolchains.zig(), "lld-link", *options, "user.obj", "lib/omnifer.lib", cwd=sdk)
    emulators.output(WINDOWS, sdk / "bin/user.exe")


def _try_text(platform: Platform, sdk: Path) -> None:
    """The tiny model has a token for each byte and two more, and unconstrained it would say no digit."""
    program, model = sdk / "bin" / ("text.exe" if platform == WINDOWS else "text"), sdk / "model"
    linking = (
        [sdk / "lib/omnifer.lib"] if platform == WINDOWS else [f"-L{sdk}/lib", "-lomnifer", f"-Wl,-rpath,{sdk}/lib"]
    )
    output(*toolchains.c_compiler(platform), f"-I{sdk}/include", "tests/release/text.c", *linking, "-o", program)
    output(PYTHON, "tests/python/tiny_models.py", model)
    printed = emulators.output(platform, program, model.name, cwd=sdk)
    text, prompt = [*"é".encode(), 257], [256, *b"user\nHello", 257, 256, *b"assistant\n"]
    lines = [" ".join(map(str, tokens)) for tokens in (text, prompt)]
    if not re.fullmatch("\n".join([*lines, r"Hi, \d{3}\n"]), printed):
        raise Failure(f"the text library gave other tokens or text on {platform.name}:\n{printed}")


def try_example(platform: Platform) -> None:
    """Builds examples/c against the archive, as its CMakeLists.txt says, and runs it. Then tries the text library."""
    with tempfile.TemporaryDirectory() as folder:
        name = f"omnifer-{version()}-{platform.name}"
        shutil.unpack_archive(next(DIST.glob(f"{name}.*")), folder)
        sdk = Path(folder, name)
        options = [f"-DCMAKE_PREFIX_PATH={sdk}", f"-DCMAKE_RUNTIME_OUTPUT_DIRECTORY={sdk}/bin"]
        output("cmake", "-GNinja", "-Sexamples/c", f"-B{folder}/build", *toolchains.cmake_options(platform), *options)
        output("cmake", "--build", f"{folder}/build")
        if not emulators.can_run(platform):
            return
        program = next(sdk.glob("bin/classify" + (".exe" if platform == WINDOWS else "")))
        printed = emulators.output(platform, program, "examples/digits/digits.onnx", "examples/digits/seven.txt")
        if "digit 7" not in printed:
            raise Failure(f"the C example printed no 'digit 7' on {platform.name}:\n{printed}")
        _try_text(platform, sdk)
        if platform == WINDOWS:
            _link_as_msvc_does(sdk)
    print(f"{platform.name}: the C example and the text library passed", flush=True)


def run_tests(platform: Platform) -> None:
    """The C++ tests, on a platform that only an emulator can run. The development build covers Linux x86-64."""
    if platform == LINUX or not emulators.can_run(platform):
        return
    build = libraries.build(platform, "tests")
    left_out = [*LEFT_OUT, *(LEFT_OUT_OF_QEMU if platform != WINDOWS else ())]
    for name in native.test_folders():
        program = build / (f"test_{name}" + (".exe" if platform == WINDOWS else ""))
        printed = emulators.output(platform, program, "--gtest_brief=1", f"--gtest_filter=-{':'.join(left_out)}")
        counts = re.findall(r"\[ *(PASSED|SKIPPED) *\] (\d+) test", printed)
        if not counts:
            raise Failure(f"{program.name} gave no result:\n{printed}")
        print(f"{platform.name}: test_{name}", *(f"{count} {word.lower()}" for word, count in counts), flush=True)
    if platform != WINDOWS:
        chosen = "--gtest_filter=cpu_*_threads_1.*int8"
        emulators.output(platform, build / "test_kernels", chosen, processor=emulators.LATER_PROCESSOR)
        print(f"{platform.name}: the 8-bit kernels passed with dot products", flush=True)
