"""The loader on Windows, among stand-in DLLs. `./dev release` runs this file, and sets the variables that it reads."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path, PureWindowsPath

import pytest
from standins import CUDNN_PARTS, WindowsStandIns

WINE = Path(os.environ["OMNIFER_TEST_WINE"])
TOOLKITS = "drive_c/Program Files/NVIDIA GPU Computing Toolkit/CUDA"
CUDNNS = "drive_c/Program Files/NVIDIA/CUDNN"
# Outside Windows-1252 too, so that no call with 8-bit characters can get by.
AWKWARD = "Zoë's données 名前"
WHEEL_FOLDERS = {12: ["cuda_nvrtc/bin", "cublas/bin", "cudnn/bin"], 13: ["cu13/bin/x86_64"] * 2 + ["cudnn/bin"]}


@pytest.fixture(scope="session")
def dlls(tmp_path_factory):
    return WindowsStandIns(tmp_path_factory.mktemp("dlls"), os.environ["OMNIFER_TEST_COMPILER"])


def share(source, target):
    """Wine rewrites its registry in place."""
    return shutil.copy2(source, target) if source.endswith(".reg") else os.link(source, target)


@pytest.fixture(scope="session")
def prefix():
    """A Windows of the tests' own, since a driver is installed into it. It shares its files with the usual one."""
    usual = Path(os.environ["WINEPREFIX"])
    with tempfile.TemporaryDirectory(dir=usual.parent) as folder:
        copy = shutil.copytree(usual, Path(folder, "wine"), symlinks=True, copy_function=share)
        yield copy
        subprocess.run([WINE.with_name("wineserver"), "--wait"], env={**os.environ, "WINEPREFIX": copy}, check=True)


class Windows:
    def __init__(self, prefix, root, model):
        self.prefix, self.root, self.model = prefix, root, model
        self.library = Path(os.environ["OMNIFER_LIBRARY"])

    def name(self, path):
        drive = self.prefix / "drive_c"
        return str(
            PureWindowsPath("C:/", path.relative_to(drive)) if drive in path.parents else PureWindowsPath(f"Z:{path}")
        )

    def python(self, *arguments, **variables):
        environment = {name: os.environ[name] for name in ("HOME", "LC_ALL", "WINEDEBUG", "WINEDLLOVERRIDES")}
        variables = {name: self.name(path) for name, path in {"OMNIFER_CACHE_DIR": self.root, **variables}.items()}
        command = [WINE, os.environ["OMNIFER_TEST_PYTHON"], "-s", "-B", *arguments]
        environment |= {"WINEPREFIX": self.prefix, **variables}
        done = subprocess.run(command, env=environment, cwd=self.root, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def run(self, *expressions, **variables):
        """As Machine.run, with nothing on PATH."""
        client = Path(__file__).with_name("client.py")
        files = map(self.name, (client, self.library, self.model))
        return self.python(*files, "os.environ.pop('PATH')", *expressions, **variables)

    def expect(self, report, folders):
        chosen = [PureWindowsPath(library["path"]).parent for library in report["libraries"]]
        assert chosen == [PureWindowsPath(self.name(folder)) for folder in folders], report


@pytest.fixture
def windows(prefix, tmp_path, model, dlls):
    dlls.driver(prefix / "drive_c/windows/system32")
    (tmp_path / AWKWARD).mkdir()
    yield Windows(prefix, tmp_path.resolve() / AWKWARD, shutil.copy(model, tmp_path / AWKWARD / "modèle.onnx"))
    for installed in (TOOLKITS, CUDNNS):
        shutil.rmtree(prefix / installed, ignore_errors=True)


def install(dlls, major, folders):
    return [write(folder, major) for write, folder in zip((dlls.nvrtc, dlls.cublas_lt, dlls.cudnn), folders)]


def pip_install(dlls, major, site):
    return install(dlls, major, [site / "nvidia" / folder for folder in WHEEL_FOLDERS[major]])


def test_without_a_driver_the_cpu_runs_and_cuda_is_an_error(windows):
    (windows.prefix / "drive_c/windows/system32/nvcuda.dll").unlink()
    auto, asked = windows.run("[open_on('auto'), open_on('cuda')]")
    assert auto == "cpu"
    assert "found no NVIDIA GPU and no driver" in asked


@pytest.mark.parametrize("major", [12, 13])
def test_pips_wheels_in_the_active_environment(windows, dlls, major):
    folders = pip_install(dlls, major, windows.root / "venv/Lib/site-packages")
    report = windows.run("devices()", VIRTUAL_ENV=windows.root / "venv")
    windows.expect(report, folders)
    assert [device["device"] for device in report["devices"]] == ["cpu", "cuda:0"]


@pytest.mark.parametrize("major", [12, 13])
def test_the_python_package_finds_pips_wheels_beside_it(windows, dlls, major):
    site = windows.root / "site-packages"
    shutil.copytree(os.environ["OMNIFER_TEST_PACKAGES"], site)
    folders = pip_install(dlls, major, site)
    script = "import json, os; del os.environ['PATH']; import omnifer; print(json.dumps(omnifer.devices()))"
    windows.expect(windows.python("-c", script, PYTHONPATH=site), folders)


@pytest.mark.parametrize(("major", "binaries", "cudnn"), [(12, "bin", "bin/12.9"), (13, "bin/x64", "bin/13.0/x64")])
def test_nvidias_installers(windows, dlls, major, binaries, cudnn):
    toolkit, release = windows.prefix / TOOLKITS / f"v{major}.4" / binaries, windows.prefix / CUDNNS / "v9.10"
    dlls.cudnn(release / f"bin/{25 - major}.1", 25 - major)
    folders = install(dlls, major, [toolkit, toolkit, release / cudnn])
    windows.expect(windows.run("doctor()"), folders)


def test_a_toolkit_that_cuda_path_names(windows, dlls):
    folder = dlls.toolkit(windows.root / "CUDA/v13.4/bin/x64", 13)
    windows.expect(windows.run("devices()", CUDA_PATH=windows.root / "CUDA/v13.4"), [folder] * 3)


def test_an_older_driver_takes_the_older_toolkit(windows, dlls):
    dlls.driver(windows.prefix / "drive_c/windows/system32", cuda=12040)
    dlls.toolkit(windows.prefix / TOOLKITS / "v13.4/bin/x64", 13)
    older = dlls.toolkit(windows.prefix / TOOLKITS / "v12.4/bin", 12)
    windows.expect(windows.run("devices()"), [older] * 3)


def test_what_cudnn_opens_by_name_is_the_chosen_copy(windows, dlls):
    """The current directory holds another toolkit, which a plain LoadLibrary would take."""
    dlls.toolkit(windows.root, 13)
    folders = pip_install(dlls, 13, windows.root / "venv/Lib/site-packages")
    names = [*(f"cudnn_{part}64_9.dll" for part in CUDNN_PARTS), "cublasLt64_13.dll", "nvrtc-builtins64_134.dll"]
    open_all = f"[ctypes.CDLL('cudnn64_9.dll').open_by_name(name.encode()) for name in {names}]"
    opened, files = windows.run("doctor()", f"[{open_all}, mapped()]", VIRTUAL_ENV=windows.root / "venv")
    assert all(opened)
    assert files == sorted({windows.name(file) for folder in folders for file in folder.iterdir()})


def test_a_damaged_copy_gives_way(windows, dlls):
    damaged = dlls.toolkit(windows.root / "damaged", 13)
    (damaged / "nvrtc64_130_0.dll").write_text("<html>")
    whole = dlls.toolkit(windows.root / "whole", 13)
    report = windows.run("doctor()", OMNIFER_CUDA_PATH=damaged, CUDA_PATH=whole)
    windows.expect(report, [whole, damaged, damaged])
    assert report["turned_down"][0]["reason"].startswith("does not work: cannot load")
