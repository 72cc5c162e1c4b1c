"""The packages install and run outside the checkout. They are built as `./dev package` builds them."""

import glob
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
import tiny_models
from samples import DIGITS, ROOT

import omnifer

EXAMPLES = ROOT / "examples"
CLEAN = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}


def run(*command, cwd, **environment):
    done = subprocess.run(command, cwd=cwd, env={**CLEAN, **environment}, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def packages():
    for language in ("cpp", "python"):
        run(sys.executable, ROOT / "dev", "package", language, cwd=ROOT)
    return lambda suffix: max((ROOT / "dist").glob(f"omnifer-{omnifer.__version__}{suffix}"), key=os.path.getmtime)


def install_and_run(python, requirement, folder):
    run(python, "-m", "venv", "--without-pip", "venv", cwd=folder)
    programs = folder / "venv" / "bin"
    run("uv", "pip", "install", "--system-certs", "--python", programs / "python", requirement, cwd=folder)
    assert "digit 7" in run(programs / "python", EXAMPLES / "python" / "classify.py", cwd=folder)
    assert tiny_models.GREETING in run(
        programs / "omnifer", "chat", tiny_models.reciter(folder / "lm"), "--prompt=x", cwd=folder
    )
    assert "p50" in run(programs / "omnifer", "bench", DIGITS, "--runs", "3", cwd=folder)


def test_the_wheel_is_one_for_every_python(packages):
    wheel = packages("-*.whl")
    assert "-cp38-abi3-" in wheel.name
    names = set(zipfile.ZipFile(wheel).namelist())
    assert {"omnifer/libomnifer.so", "omnifer/libonnxruntime.so", "omnifer/_raw.abi3.so", "omnifer/py.typed"} <= names
    assert "omnifer/libomnifer_text.so" in names
    facts = f"omnifer-{omnifer.__version__}.dist-info"
    assert {name.split("/")[0] for name in names} == {"omnifer", "omnifer_accelerate", facts}
    assert b"omnifer = omnifer.torch:backend" in zipfile.ZipFile(wheel).read(f"{facts}/entry_points.txt")


def find_python(version):
    found = glob.glob(str(Path.home() / f".pyenv/versions/{version}.*/bin/python")) or [
        shutil.which(f"python{version}")
    ]
    return found[0] or pytest.skip(f"Python {version} is not installed")


@pytest.mark.parametrize("version", [None, "3.8", "3.13"])
def test_the_wheel_installs_and_runs(packages, version, tmp_path):
    install_and_run(find_python(version) if version else sys.executable, packages("-*.whl"), tmp_path)


def test_the_sdist_holds_what_the_build_reads(packages):
    with tarfile.open(packages(".tar.gz")) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    needed = [
        "CMakeLists.txt",
        "LICENSE",
        "cmake",
        "core",
        "capi",
        "compat",
        "text",
        "bindings/python",
        "bindings/swig",
    ]
    assert set(run("git", "ls-files", *needed, cwd=ROOT).splitlines()) <= names


@pytest.mark.full
@pytest.mark.parametrize("source", ["sdist", "git"])
def test_pip_builds_from_source(packages, source, tmp_path):
    requirement = packages(".tar.gz") if source == "sdist" else f"git+{ROOT.as_uri()}"
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", requirement, cwd=tmp_path)
    install_and_run(sys.executable, *tmp_path.glob("*.whl"), tmp_path)


def test_the_c_archive_has_a_libonnxruntime_that_finds_the_engine(packages, tmp_path):
    run("tar", "xzf", packages("-linux-*.tar.gz"), "--strip-components=1", cwd=tmp_path)
    needs = run("ldd", "lib/omnifer/libonnxruntime.so.1", cwd=tmp_path)
    assert (tmp_path / "lib" / "libomnifer_text.so").is_file()
    assert f"libomnifer.so => {tmp_path}/lib/" in needs


@pytest.mark.parametrize("tool", ["cmake", "pkg-config"])
def test_the_c_example_builds_against_the_installed_package(packages, tool, tmp_path):
    run("tar", "xzf", packages("-linux-*.tar.gz"), "--strip-components=1", cwd=tmp_path)
    if tool == "cmake":
        run("cmake", "-GNinja", "-S", EXAMPLES / "c", "-B", ".", f"-DCMAKE_PREFIX_PATH={tmp_path}", cwd=tmp_path)
        run("cmake", "--build", ".", cwd=tmp_path)
    else:
        flags = run(
            "pkg-config", "--cflags", "--libs", "omnifer", cwd=tmp_path, PKG_CONFIG_PATH="lib/pkgconfig"
        ).split()
        strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", f"-Wl,-rpath,{tmp_path}/lib"]
        run("cc", *strict, EXAMPLES / "c" / "classify.c", *flags, "-o", "classify", cwd=tmp_path)
    assert "digit 7" in run(tmp_path / "classify", DIGITS, DIGITS.with_name("seven.txt"), cwd=tmp_path)
