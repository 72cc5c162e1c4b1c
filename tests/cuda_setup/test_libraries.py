"""Which libraries are chosen and loaded, among stand-ins."""

import os
from pathlib import Path

import pytest
from standins import CUDNN_PARTS


@pytest.fixture(autouse=True)
def _driver(install_driver):
    install_driver()


def reasons(report):
    return [copy["reason"] for copy in report["turned_down"]]


def test_the_order_of_the_search(machine, standins):
    root = machine.root
    config = root / "home/.config/omnifer/config.txt"
    config.parent.mkdir(parents=True)
    config.write_text(f'\ufeffcuda_path = "{root}/mes données"\r\n', encoding="utf-8")
    (root / "nvcc/bin").mkdir(parents=True)
    (root / "nvcc/bin/nvcc").touch()
    machine.variables |= {
        "OMNIFER_CUDA_PATH": root / "variable",
        "VIRTUAL_ENV": root / "venv",
        "CONDA_PREFIX": root / "conda",
        "CUDA_PATH": root / "path",
        "CUDA_HOME": root / "cuda_home",
        "PATH": root / "nvcc/bin",
        "LD_LIBRARY_PATH": f"{root}/driver:{root}/system",
    }
    order = [
        "variable",
        "mes données/lib64",
        "depot/artifacts/0a1b/lib",
        "venv/lib/python3.12/site-packages/nvidia/cu13/lib",
        "conda/lib",
        "home/.cache/omnifer/cuda/nvidia/cu13/lib",
        "path/lib64",
        "cuda_home/targets/x86_64-linux/lib",
        "nvcc/lib64",
        "system",
    ]
    for folder in ["loaded", *order]:
        standins.cublas_lt(root / folder, 13)
    assert machine.chosen(f"ctypes.CDLL('{root}/loaded/libcublasLt.so.13')")[1] == "loaded"
    for folder in order:
        assert machine.chosen(f"add_path('{root}/depot')")[1] == folder
        (root / folder / "libcublasLt.so.13").unlink()


def test_the_current_directory_is_never_searched(machine, standins):
    standins.toolkit(machine.root, 13)
    relative = {"CUDA_HOME": ".", "VIRTUAL_ENV": "", "PATH": ".:", "LD_LIBRARY_PATH": f"{machine.root}/driver::."}
    assert machine.chosen(**relative) == [None, None, None]


def test_mixed_majors_give_one_set(machine, standins):
    standins.nvrtc(machine.root / "a", 13)
    standins.cudnn(machine.root / "a", 13)
    standins.cublas_lt(machine.root / "a", 12)
    standins.toolkit(machine.root / "b", 12)
    standins.nvrtc(machine.root / "a", 11)
    machine.variables["OMNIFER_CUDA_PATH"] = f"{machine.root}/a:{machine.root}/b"
    assert machine.chosen() == ["b", "a", "b"]
    assert reasons(machine.run("doctor()")) == [
        "is built for CUDA 13, but the libraries chosen are for CUDA 12",
        "is built for CUDA 11, which is not supported: Omnifer needs CUDA 12 or 13",
        "is built for CUDA 13, but the libraries chosen are for CUDA 12",
        "comes later in the search than the copy that was chosen",
    ]


def test_a_cudnn_for_the_other_major_is_only_missed(machine, standins):
    folder = standins.cudnn(standins.toolkit(machine.root / "cuda", 13), 12)
    listed, report = machine.run("[devices()['devices'], doctor()]", CUDA_HOME=folder)
    assert len(listed) == 2
    assert report["optional"] == {
        "cause": f"cuDNN 9.10.2 in {folder} is built for CUDA 12, but the libraries chosen are for CUDA 13",
        "cure": 'Run: pip install --force-reinstall --no-deps "nvidia-cudnn-cu13==9.*"',
    }


def test_a_cudnn_that_was_turned_down_does_not_answer_to_its_name(machine, standins):
    wrong = standins.cudnn(machine.root / "wrong", 12)
    right = standins.toolkit(machine.root / "right", 13)
    (reason,) = reasons(machine.run("doctor()", OMNIFER_CUDA_PATH=f"{wrong}:{right}", OMNIFER_CACHE_DIR=wrong))
    assert reason == "is built for CUDA 12, but the libraries chosen are for CUDA 13"
    by_name = "ctypes.CDLL('libcudnn_graph.so.9').cudnnGetCudartVersion()"
    assert machine.run("doctor()", by_name, OMNIFER_CUDA_PATH=f"{wrong}:{right}") == 13000
    # The answer is remembered, so it is not even opened again.
    files = machine.run("doctor()", "mapped()", OMNIFER_CUDA_PATH=f"{wrong}:{right}")
    assert str(wrong) not in " ".join(files)


def cut_short(path):
    os.truncate(path, 5000)


def for_another_processor(path):
    content = path.read_bytes()
    path.write_bytes(content[:18] + b"\x15\x00" + content[20:])


@pytest.mark.parametrize(
    ("name", "damage", "reason"),
    [
        ("libcudnn_heuristic.so.9", Path.unlink, "lacks its cudnn_heuristic library"),
        ("libcudnn_future.so.9", cut_short, "has a libcudnn_future.so.9 that is cut short"),
        ("libnvrtc-builtins.so.13.4", Path.unlink, "lacks its nvrtc-builtins library"),
        ("libnvrtc.so.13", cut_short, "is cut short"),
        ("libcublasLt.so.13", for_another_processor, "is built for another processor"),
        ("libcublasLt.so.13", lambda path: path.write_text("<html>"), "is not a library for Linux"),
    ],
)
def test_a_damaged_copy_gets_a_cure_or_gives_way(machine, standins, name, damage, reason):
    damaged = standins.toolkit(machine.root / "damaged", 13)
    damage(damaged / name)
    report = machine.run("doctor()", OMNIFER_CUDA_PATH=damaged)
    assert reasons(report) == [reason]
    problem = report["problems"][0] if "nvrtc" in name else report["optional"]
    assert problem["cause"].endswith(f"in {damaged} {reason}")
    assert problem["cure"].startswith("Run: pip install --force-reinstall")
    whole = standins.toolkit(machine.root / "whole", 13)
    assert sorted(machine.chosen(OMNIFER_CUDA_PATH=f"{damaged}:{whole}")) == ["damaged", "damaged", "whole"]


def test_a_copy_that_fails_to_load_gives_way(machine, standins):
    old = standins.cublas_lt(machine.root / "old", 13, without="cublasLtCreate")
    whole = standins.toolkit(machine.root / "whole", 13)
    report, files = machine.run("[doctor(), mapped()]", OMNIFER_CUDA_PATH=f"{old}:{whole}")
    assert reasons(report) == ["has no function cublasLtCreate"]
    assert [path for path in files if "libcublas" in path] == [f"{whole}/libcublasLt.so.13"]


def test_nothing_of_a_system_copy_slips_into_cudnn(machine, standins):
    ours = standins.toolkit(machine.root / "ours", 13)
    system = standins.toolkit(machine.root / "system", 13)
    names = [*(f"libcudnn_{part}.so.9" for part in CUDNN_PARTS), "libcublasLt.so.13", "libnvrtc.so.13"]
    open_all = f"[ctypes.CDLL('libcudnn.so.9').open_by_name(name.encode()) for name in {names}]"
    variables = {"VIRTUAL_ENV": ours, "LD_LIBRARY_PATH": f"{machine.root}/driver:{system}"}
    files = machine.run("doctor()", open_all, "mapped()", **variables)
    assert [path for path in files if "libcuda" not in path] == sorted(map(str, ours.iterdir()))


def test_parts_of_cudnn_that_it_will_find_are_left_until_needed(machine, standins):
    folder = standins.toolkit(machine.root / "cuda", 13)
    files = machine.run("doctor()", "mapped()", VIRTUAL_ENV=folder)
    assert [path for path in files if "libcudnn" in path] == [
        f"{folder}/libcudnn.so.9",
        f"{folder}/libcudnn_graph.so.9",
    ]


def test_a_library_loaded_after_the_first_look_still_wins(machine, standins):
    theirs = standins.toolkit(machine.root / "theirs", 13)
    ours = standins.toolkit(machine.root / "ours", 13)
    load = f"ctypes.CDLL('{theirs}/libcudnn_graph.so.9')"
    assert machine.chosen("devices()", load, VIRTUAL_ENV=ours) == ["ours", "ours", "theirs"]


def test_the_doctor_sees_two_cudnns_in_one_process(machine, standins):
    ours = standins.toolkit(machine.root / "ours", 13)
    other = standins.cudnn(machine.root / "other", 13)
    report = machine.run("doctor()", f"ctypes.CDLL('{other}/libcudnn_future.so.9')", "doctor()", VIRTUAL_ENV=ours)
    assert report["problems"][-1]["cause"] == f"the cuDNN in {ours} is mixed with {other}/libcudnn_future.so.9"


def test_a_folder_added_after_a_failure_counts(machine, standins):
    folder = standins.toolkit(machine.root / "cuda", 13)
    assert machine.chosen("open_on('cuda')", f"add_path('{folder}')") == ["cuda"] * 3


def test_a_wrong_setting_is_an_error_not_another_cuda(machine, standins):
    machine.variables["CUDA_HOME"] = standins.toolkit(machine.root / "cuda", 13)
    error = machine.run("open_on('cuda')", OMNIFER_CUDA_PATH=machine.root / "typo")
    assert f'OMNIFER_CUDA_PATH: there is no folder "{machine.root}/typo"' in error
    config = machine.root / "settings/omnifer/config.txt"
    config.parent.mkdir(parents=True)
    config.write_text("# CUDA\ncuda path = /\n")
    error, report = machine.run("[open_on('cuda'), doctor()]", XDG_CONFIG_HOME=machine.root / "settings")
    assert not report["ok"]
    for text in (error, report["text"]):
        assert f'{config}, line 2: expected cuda_path = FOLDER, got "cuda path = /"' in text


def test_a_jetson_takes_its_own_libraries_before_pips(machine, standins):
    machine.variables["LD_LIBRARY_PATH"] = standins.driver(machine.root / "orin", cuda=12060, gpus=(87,))
    wheels = standins.toolkit(machine.root / "wheels", 12)
    assert machine.chosen(f"add_path('{wheels}')") == ["wheels"] * 3
    machine.variables["CUDA_HOME"] = standins.toolkit(machine.root / "jetpack", 12)
    assert machine.chosen(f"add_path('{wheels}')") == ["jetpack"] * 3
    assert machine.chosen(VIRTUAL_ENV=wheels) == ["jetpack"] * 3
    assert machine.chosen(OMNIFER_CUDA_PATH=wheels) == ["wheels"] * 3


def test_libraries_from_before_the_gpu_give_way_or_get_a_cure(machine, standins):
    machine.variables["LD_LIBRARY_PATH"] = standins.driver(machine.root / "blackwell", cuda=12080, gpus=(120,))
    old = standins.nvrtc(machine.root / "old", 12, known="90,120")
    standins.cublas_lt(old, 12, minor=6)
    standins.cudnn(old, 12, version=90501)
    lack = machine.run("doctor()", OMNIFER_CUDA_PATH=old)["optional"]
    assert lack["cause"].startswith(f"cuBLASLt 12.6.5 in {old} has no code for Stand-in (sm_120), and cuDNN 9.5.1")
    assert lack["cure"].startswith("Run: pip install --force-reinstall")
    new = standins.cudnn(standins.cublas_lt(machine.root / "new", 12, minor=8), 12, version=90700)
    assert machine.chosen(OMNIFER_CUDA_PATH=f"{old}:{new}") == ["old", "new", "new"]
