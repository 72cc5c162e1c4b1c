"""The check that ends `./dev release` finds each way in which a package can break its promise."""

import hashlib
import shutil
import subprocess

import pytest

from dev.release import manifest, toolchains
from dev.release.manifest import Promise
from dev.release.platforms import LINUX, LINUX_ARM, MAC, PLATFORMS, WINDOWS
from dev.shell import ROOT, Failure

INTERFACE = (ROOT / "capi/exports.txt").read_text().split()
TARGETS = {LINUX: "x86_64-linux", LINUX_ARM: "aarch64-linux", WINDOWS: "x86_64-windows", MAC: "aarch64-macos.12.0"}


@pytest.fixture
def top(tmp_path):
    (tmp_path / "top").mkdir()
    (tmp_path / "top/LICENSE").write_text("MZ is how this text starts")
    return tmp_path / "top"


def link(path, platform, functions=INTERFACE, calls="0", options=(), target=None):
    """A library with no C library under it, which takes no time to build."""
    exported = "__declspec(dllexport)" if platform == WINDOWS else ""
    source = path.with_suffix(".c")
    text = "".join(f"{exported} int {name}(void) {{ int other(void); return {calls}; }}\n" for name in functions)
    source.write_text(text + "int _DllMainCRTStartup(void) { return 1; }" * (platform == WINDOWS))
    command = ["build-lib", "-dynamic", "-OReleaseSmall", "-fno-compiler-rt", "-target", target or TARGETS[platform]]
    subprocess.run([toolchains.zig(), *command, source, f"-femit-bin={path}", *options], cwd=path.parent, check=True)
    return path


def faults(top, kind="zip", **promised):
    archive = top.with_name("package.jar")
    shutil.move(shutil.make_archive(top, kind, top.parent, "top"), archive)
    try:
        manifest.check([Promise(archive, **promised)])
    except Failure as failure:
        return [line.strip().removeprefix("package.jar ") for line in str(failure).splitlines()[1:]]
    return []


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_each_library_passes_for_its_own_platform_alone(top, kind):
    own = {}
    for platform in PLATFORMS.values():
        (top / platform.name).mkdir()
        link(top / platform.name / platform.library_file(), platform)
        own[f"top/{platform.name}/{platform.library_file()}"] = platform
    assert faults(top, kind, members=["top/LICENSE"], binaries=own) == []
    swapped = dict(zip(own, [LINUX_ARM, MAC, LINUX, WINDOWS]))
    assert [fault.partition(", which ")[2] for fault in faults(top, kind, binaries=swapped)] == [
        "is built for linux on x86_64, not for linux-aarch64",
        "is built for linux on aarch64, not for macos-arm64",
        "is built for windows on x86_64, not for linux-x86_64",
        "is built for macos on aarch64, not for windows-x64",
    ]


def test_a_missing_file(tmp_path):
    with pytest.raises(Failure, match=r"none\.whl is missing"):
        manifest.check([Promise(tmp_path / "none.whl")])


def test_members_that_are_missing_empty_or_unpromised(top):
    (top / "empty.so").touch()
    link(top / "extra.so", LINUX, ["other"])
    assert faults(top, members=["top/NOTICE"], binaries={"top/gone.so": LINUX, "top/empty.so": LINUX}) == [
        "lacks top/NOTICE",
        "lacks top/gone.so",
        "holds top/extra.so, which it did not promise",
        "holds top/empty.so, which is no library",
    ]


@pytest.mark.parametrize("platform", [LINUX, WINDOWS, MAC], ids=lambda platform: platform.name)
def test_an_unexpected_dependency(top, platform):
    other = link(top.with_name(platform.library_file("other")), platform, ["other"], options=["--name", "other"])
    options = [other.with_suffix(".lib") if platform == WINDOWS else other, "-fno-each-lib-rpath"]
    link(top / "glue", platform, ["glue"], "other()", options)
    (fault,) = faults(top, binaries={"top/glue": platform})
    assert fault.startswith("holds top/glue, which needs ") and fault.endswith(other.name)


@pytest.mark.parametrize("platform", [LINUX, MAC], ids=lambda platform: platform.name)
def test_a_run_path_of_the_build_machine(top, platform):
    link(top / "glue", platform, ["glue"], options=["-rpath", "/build/lib"])
    assert faults(top, binaries={"top/glue": platform}) == ["holds top/glue, which looks for libraries in /build/lib"]


def test_a_system_that_is_too_new(top):
    link(top / "mac", MAC, ["glue"], target="aarch64-macos.14.0")
    (top / "glue.c").write_text("int gettid(void); int glue(void) { return gettid(); }")
    subprocess.run(["cc", "-shared", "-fPIC", "glue.c", "-o", "linux"], cwd=top, check=True)
    assert faults(top, binaries={"top/mac": MAC, "top/linux": LINUX}) == [
        "holds top/mac, which needs version 14.0 of its system, not 12.0",
        "holds top/linux, which needs version 2.30 of its system, not 2.28",
    ]


def test_a_library_that_exports_other_than_the_interface(top):
    link(top / "libomnifer.so", LINUX, ["leaked", *INTERFACE[1:]])
    assert faults(top, binaries={"top/libomnifer.so": LINUX}) == [
        f"holds top/libomnifer.so, which lacks {INTERFACE[0]}",
        "holds top/libomnifer.so, which exports leaked",
    ]


def test_libonnxruntime_is_held_to_its_own_interface(top):
    link(top / "libonnxruntime.so", LINUX, [*(ROOT / "compat/exports.txt").read_text().split(), INTERFACE[0]])
    assert faults(top, binaries={"top/libonnxruntime.so": LINUX}) == [
        f"holds top/libonnxruntime.so, which exports {INTERFACE[0]}"
    ]


@pytest.mark.parametrize("platform", PLATFORMS.values(), ids=PLATFORMS)
def test_the_text_library_is_held_to_its_header(top, platform):
    file = link(top / platform.library_file("omnifer_text"), platform, ["omt_decode", "llg_cancel", "leaked"]).name
    lacking, leaked = faults(top, binaries={f"top/{file}": platform})
    assert lacking.startswith(f"holds top/{file}, which lacks omt_decoding_add, ")
    assert leaked == f"holds top/{file}, which exports leaked"


def test_a_package_over_its_limit(top):
    (fault,) = faults(top, most_bytes=10)
    assert fault.endswith("over its limit of 10")


def test_the_checksums_are_those_that_sha256sum_checks(top):
    manifest.write([Promise(top / "LICENSE")], top)
    assert f"{hashlib.sha256((top / 'LICENSE').read_bytes()).hexdigest()}  LICENSE" in (top / "SHA256SUMS").read_text()
    subprocess.run(["sha256sum", "--check", "--strict", "SHA256SUMS"], cwd=top, check=True)
