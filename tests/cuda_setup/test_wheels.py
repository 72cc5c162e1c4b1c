"""NVIDIA's real wheels of both majors, under a stand-in driver. Only the full tests have cuBLAS and cuDNN."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from standins import LISTS, symbols

WHEELS = Path(os.environ["OMNIFER_TEST_WHEELS"]).resolve()
FULL = "OMNIFER_TEST_FULL" in os.environ
ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def both_majors(machine, standins):
    folders = [WHEELS / "13", WHEELS / "12"]
    if FULL:
        folders += [WHEELS / "13-large", WHEELS / "12-large"]
    else:
        folders += [standins.cudnn(standins.cublas_lt(machine.root / str(major), major), major) for major in (13, 12)]
    machine.variables["OMNIFER_CUDA_PATH"] = ":".join(map(str, folders))


@pytest.mark.usefixtures("both_majors")
@pytest.mark.parametrize(
    ("driver", "gpu", "major", "count"),
    [(13000, 90, 13, 3), (13000, 120, 13, 3), (12040, 90, 12, 3), (13000, 61, 12, 2 if FULL else 3)],
)
def test_the_major_fits_the_driver_and_the_gpu(machine, install_driver, driver, gpu, major, count):
    """The real cuDNN has dropped sm_61."""
    install_driver(cuda=driver, gpus=(gpu,))
    listed, report = machine.run("[devices(), doctor()]")
    assert len(listed["devices"]) == 2
    assert [library["cuda_major"] for library in report["libraries"]] == [major] * count
    assert report["libraries"][0]["path"].startswith(f"{WHEELS}/{major}/nvidia/")


@pytest.mark.usefixtures("both_majors")
@pytest.mark.parametrize("gpu", [37, 990])
def test_a_gpu_that_no_nvrtc_knows_is_not_listed(machine, install_driver, gpu):
    install_driver(gpus=(gpu,))
    report = machine.run("doctor()")
    reasons = [copy["reason"] for copy in report["turned_down"] if copy["name"] == "NVRTC"]
    assert (report["ok"], reasons) == (False, [f"has no code for Stand-in (sm_{gpu})"] * 2)


@pytest.mark.skipif(not FULL, reason="needs the wheels of cuDNN")
@pytest.mark.usefixtures("both_majors")
@pytest.mark.parametrize(("driver", "major", "other"), [(13000, 13, 12), (12040, 12, 13)])
def test_cudnn_keeps_to_its_own_parts(machine, install_driver, driver, major, other):
    install_driver(cuda=driver)
    machine.variables["LD_LIBRARY_PATH"] = f"{machine.root}/driver:{WHEELS}/{other}-large/nvidia/cudnn/lib"
    parts = "('Graph', 'Ops', 'Cnn', 'Adv')"
    check = f"[getattr(ctypes.CDLL('libcudnn.so.9'), f'cudnn{{part}}VersionCheck')() for part in {parts}]"
    machine.run("devices()")  # The first look at a cuDNN leaves it mapped, though out of reach.
    statuses, files = machine.run("doctor()", f"[{check}, mapped()]")
    assert statuses == [0, 0, 0, 0]
    folders = {Path(path).parent for path in files if "libcudnn" in path}
    assert folders == {WHEELS / f"{major}-large/nvidia/cudnn/lib"}


@pytest.mark.parametrize("major", [12, 13])
def test_our_declarations_agree_with_nvidias_headers(major):
    folders = [f"{major}", f"{major}-large"] if FULL else [f"{major}"]
    includes = [f"-isystem{path}" for folder in folders for path in (WHEELS / folder).glob("nvidia/*/include")]
    macros = [f"-DEXPECTED_CUDA_MAJOR={major}", *(["-DWITH_LARGE_LIBRARIES"] if FULL else [])]
    source = ROOT / "tests/cuda_setup/declarations.cc"
    command = ["g++", "-std=c++20", "-fsyntax-only", f"-I{ROOT}/core", *includes, *macros, source]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_every_needed_function_is_in_the_first_driver_for_cuda_12():
    header = (WHEELS / "12.0/nvidia/cuda_runtime/include/cuda.h").read_text()
    needed = symbols("driver", "FUNCTION|EARLIER_FUNCTION")
    assert len(needed) == len(re.findall(r"^OMF_(EARLIER_)?FUNCTION", (LISTS / "driver.inc").read_text(), re.M))
    assert set(needed) <= set(re.findall(r"\w+", header))
