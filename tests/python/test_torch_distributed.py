"""Two processes under torchrun reach the weights of one eager process with the joint batch."""

import os
import socket
import subprocess
import sys

import pytest

pytest.importorskip("torch")

import torch
import torch_worker
from torch_training import assert_close, build

pytestmark = pytest.mark.full

TORCHRUN = (sys.executable, "-m", "torch.distributed.run")


def run_and_check(launchers, device, wrapper, folder):
    jobs = [subprocess.Popen([*words, torch_worker.__file__, device, wrapper, folder]) for words in launchers]
    try:
        model = build("gpt2", device, width=torch_worker.WIDTH)
        torch_worker.train(model, device)
        assert [job.wait(600) for job in jobs] == [0] * len(jobs)
    finally:
        for job in jobs:
            job.terminate()
    for rank in range(2):
        weights, runs = torch.load(folder / f"{rank}.pt")
        assert runs >= 5 * 4
        assert_close(weights, model.state_dict())


def on_loopback():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = ("--master-addr=127.0.0.1", f"--master-port={server.getsockname()[1]}")
    return [("env", "GLOO_SOCKET_IFNAME=lo", *TORCHRUN, "--nproc-per-node=2", *address)]


def test_two_processes_share_a_device(device, tmp_path):
    run_and_check(on_loopback(), device, "ddp", tmp_path)


def test_two_processes_shard_the_weights(tmp_path):
    run_and_check(on_loopback(), "cpu", "fsdp", tmp_path)


@pytest.fixture
def nodes():
    """Two network namespaces, whose only link is to each other."""
    names = [f"omnifer-{os.getpid()}-{rank}" for rank in range(2)]
    if subprocess.run(f"ip netns add {names[0]}", shell=True, check=False).returncode != 0:
        pytest.skip("network namespaces need iproute2, and root")
    script = f"ip netns add {names[1]}; ip link add wire netns {names[0]} type veth peer name wire netns {names[1]}"
    for rank, name in enumerate(names):
        script += f"; ip -n {name} address add 192.0.2.{rank + 1}/24 dev wire"
        script += f"; ip -n {name} link set wire up; ip -n {name} link set lo up"
    try:
        subprocess.run(["sh", "-ec", script], check=True)
        yield names
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], check=False)


def test_two_nodes(nodes, tmp_path):
    options = ("--nnodes=2", "--master-addr=192.0.2.1")
    launchers = [
        ("ip", "netns", "exec", name, "env", "GLOO_SOCKET_IFNAME=wire", *TORCHRUN, *options, f"--node-rank={rank}")
        for rank, name in enumerate(nodes)
    ]
    run_and_check(launchers, "cpu", "ddp", tmp_path)
