"""Drivers that are absent, fake, old or broken, and what a process may do without touching one."""

import pytest


def test_no_driver_is_no_fault_and_auto_is_silent(machine):
    report, listed, auto, asked = machine.run("[doctor(), devices(), open_on('auto'), open_on('cuda')]")
    assert (report["ok"], report["problems"], report["driver"]) == (True, [], None)
    assert [device["device"] for device in listed["devices"]] == ["cpu"]
    assert (auto, machine.standard_error) == ("cpu", "")
    assert "cannot use cuda:0: found no NVIDIA GPU and no driver" in asked


def test_the_cpu_opens_no_cuda_library(machine, standins, install_driver):
    install_driver()
    folder = standins.toolkit(machine.root / "cuda", 13)
    assert machine.run(f"add_path('{folder}')", "[open_on('cpu'), mapped()]") == ["cpu", []]


def test_devices_gives_versions_and_paths_and_makes_no_context(machine, standins, install_driver):
    install_driver(cuda=12040, gpus=(90, 35, 80))
    folder = standins.toolkit(machine.root / "cuda", 12)
    contexts = "ctypes.c_int.in_dll(ctypes.CDLL('libcuda.so.1'), 'contexts_asked_for').value"
    listed, contexts = machine.run(f"[devices(), {contexts}]", CUDA_HOME=folder)
    assert contexts == 0
    assert [device["device"] for device in listed["devices"]] == ["cpu", "cuda:0", "cuda:2"]
    gpu = {"device": "cuda:2", "name": "Stand-in", "compute_capability": "8.0", "memory_bytes": 8 << 30}
    assert listed["devices"][2] == gpu
    driver = {"version": "550.57.02", "cuda_version": "12.4", "path": f"{machine.root}/driver/libcuda.so.550.57.02"}
    assert listed["driver"] == driver
    assert [(one["version"], one["path"], one["origin"]) for one in listed["libraries"]] == [
        ("12.4", f"{folder}/libnvrtc.so.12", "CUDA_HOME"),
        ("12.4.5", f"{folder}/libcublasLt.so.12", "CUDA_HOME"),
        ("9.10.2", f"{folder}/libcudnn.so.9", "CUDA_HOME"),
    ]


def test_the_stub_is_named(machine, install_driver):
    install_driver(init_result=34)
    asked, auto = machine.run("[open_on('cuda'), open_on('auto')]")
    assert "is the toolkit's stub, not a driver. Remove that link" in asked
    assert (auto, machine.standard_error) == ("cpu", "")


def test_the_stub_gives_way_to_a_real_driver(machine, standins, install_driver):
    install_driver()
    stub = standins.driver(machine.root / "stubs", init_result=34)
    driver, files = machine.run("[devices()['driver'], mapped()]", OMNIFER_CUDA_PATH=stub)
    assert files == [driver["path"]] == [f"{machine.root}/driver/libcuda.so.580.57.02"]


@pytest.mark.parametrize(
    ("facts", "cause", "cure"),
    [
        ({"cuda": 11040}, "470.57.02 supports only CUDA 11.4, and CUDA 10 and 11 are not supported", "driver 580"),
        ({"init_result": 803}, "the NVIDIA driver does not start", "Reboot"),
        ({"init_result": 802}, "the NVIDIA driver does not start", "nvidia-fabricmanager"),
        ({"gpus": (37,)}, "Stand-in (sm_37) is too old", 'Use device "cpu"'),
        ({"gpus": (150,)}, "has no code for Stand-in (sm_150)", '--no-deps "nvidia-cuda-nvrtc==13.*"'),
        ({"gpus": (61,)}, "has no code for Stand-in (sm_61)", "pip install nvidia-cuda-nvrtc-cu12"),
        ({"cuda": 12040}, "is built for CUDA 13, but driver 550.57.02 supports only CUDA 12.4", "nvrtc-cu12"),
    ],
)
def test_a_gpu_that_cannot_be_used_gets_its_cure(machine, standins, install_driver, facts, cause, cure):
    install_driver(**facts)
    folder = standins.toolkit(machine.root / "cuda", 13)
    steps = "[open_on('auto'), open_on('auto'), open_on('cuda'), devices()['devices'], doctor()]"
    *automatic, asked, listed, report = machine.run(steps, CUDA_HOME=folder)
    assert (automatic, len(listed), report["ok"]) == (["cpu", "cpu"], 1, False)
    problem, *others = report["problems"]
    # Where only NVRTC is wrong, the doctor goes on to try the driver alone, and this one makes no context.
    assert [other["cause"].split(": ")[0] for other in others] == ["a copy to cuda:0 failed"] * ("nvrtc" in cure)
    (warning,) = machine.standard_error.splitlines()
    for text in (asked, warning, report["text"], problem["cause"] + problem["cure"]):
        assert cause in text
        assert cure in text


def test_hidden_gpus_are_no_fault(machine, install_driver):
    install_driver(init_result=100)
    auto, asked, report = machine.run("[open_on('auto'), open_on('cuda'), doctor()]", CUDA_VISIBLE_DEVICES="")
    assert (auto, machine.standard_error, report["ok"]) == ("cpu", "", True)
    assert "CUDA_VISIBLE_DEVICES hides every GPU" in asked


def test_an_ordinal_past_the_last_is_refused(machine, install_driver):
    install_driver()
    assert "cannot use cuda:1: the last GPU is cuda:0" in machine.run("open_on('cuda:1')")


def test_a_gpu_that_fails_its_trial_is_not_ok(machine, standins, install_driver):
    install_driver()
    report = machine.run("doctor()", CUDA_HOME=standins.toolkit(machine.root / "cuda", 13))
    (gpu,) = report["gpus"]
    assert (report["ok"], gpu["usable"], gpu["trials"][0]["outcome"]) == (False, False, "failed")
    assert "not a real driver" in gpu["trials"][0]["detail"]


def test_a_child_forked_after_cuda_started_is_told_to_spawn(machine, standins, install_driver):
    install_driver()
    folder = standins.toolkit(machine.root / "cuda", 13)
    count = "len(devices()['devices'])"
    after = f"in_fork(lambda: [{count}, open_on('cuda'), open_on('cpu'), doctor()['ok']])"
    before, parent, child = machine.run(f"[in_fork(lambda: {count}), {count}, {after}]", CUDA_HOME=folder)
    assert (before, parent, child[0], child[2:]) == (2, 2, 1, ["cpu", False])
    assert 'multiprocessing.set_start_method("spawn")' in child[1]


def test_an_unknown_language_is_refused(machine):
    with pytest.raises(AssertionError, match='unknown language "cobol": expected one of c, python'):
        machine.run("doctor('cobol')")
