"""Threads, cancellation, signals, fork and exit."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import samples
from numpy.testing import assert_array_equal
from samples import ARITHMETIC, COUNTER, FOREVER, operands

import omnifer


@pytest.mark.parametrize("limit", [0, 2])
def test_threads_share_a_session(limit, device):
    session = samples.session(ARITHMETIC, device, max_concurrent_runs=limit)
    cases = [operands(1 + index % 37) for index in range(300)]
    with ThreadPoolExecutor(6) as pool:
        for inputs, outputs in zip(cases, pool.map(session.run, cases)):
            assert_array_equal(outputs["product"], inputs["a"] * inputs["b"])


def test_a_timeout_stops_a_run_and_harms_nothing(device):
    session = samples.session(COUNTER, device)
    with pytest.raises(omnifer.TimedOutError):
        session.run(FOREVER, timeout=0.05)
    assert session.run({"count": 3})["total"] == 3


def test_another_thread_runs_during_a_run_and_may_close_and_cancel(device):
    session, cancellation = samples.session(COUNTER, device), omnifer.Cancellation()
    threading.Timer(0.1, lambda: (session.close(), cancellation.cancel())).start()
    with pytest.raises(omnifer.CancelledError):
        session.run(FOREVER, cancellation=cancellation, timeout=60)


def test_a_cancellation_holds_for_later_runs():
    cancellation = omnifer.Cancellation()
    cancellation.cancel()
    with pytest.raises(omnifer.CancelledError):
        samples.session(ARITHMETIC).run(operands(), cancellation=cancellation)


def test_an_awaited_run_can_be_cancelled(device):
    # With one run at a time, the second finishes only if the first has really stopped.
    session = samples.session(COUNTER, device, max_concurrent_runs=1)

    async def scenario():
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(session.run_async(FOREVER), 0.1)
        return await session.run_async({"count": np.array(4)}, timeout=60)

    assert asyncio.run(scenario())["total"] == 4


SCRIPTS = {
    "ctrl-c": """
session = samples.session(samples.COUNTER)
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    session.run(samples.FOREVER)
except KeyboardInterrupt:
    print(int(session.run({"count": 7})["total"]))
""",
    "fork": """
session = omnifer.Session(samples.DIGITS, device="cpu")
inputs = {"pixels": samples.SEVEN.repeat(5000, axis=0)}
session.run(inputs)
if os.fork() == 0:
    print(session.run(inputs)["probabilities"][-1].argmax(), flush=True)
    os._exit(0)
os.wait()
""",
    "exit during a run": """
session = samples.session(samples.COUNTER)
kept = session.run({"count": 7}), omnifer.Tensor(samples.SEVEN).__dlpack__()
threading.Thread(target=session.run, args=(samples.FOREVER,), daemon=True).start()
time.sleep(0.1)
print(int(kept[0]["total"]))
""",
    "flat memory": """
session, inputs = samples.session(samples.ARITHMETIC), {"a": samples.operands()["a"], "b": [[1, 2, 3]] * 2}
def resident_after(runs):
    for _ in range(runs):
        session.run(inputs)
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
growth = -resident_after(5_000) + resident_after(100_000)
print(7 if growth < 1e6 else growth)
""",
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_process_survives(name):
    done = samples.python(f"import os, signal, threading, time, omnifer, samples\n{SCRIPTS[name]}")
    assert (done.returncode, done.stdout, done.stderr) == (0, "7\n", "")
