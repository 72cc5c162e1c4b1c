"""No damaged model or input takes the process down. OMNIFER_TEST_SCALE=100 tries a hundred times as many."""

import os
import subprocess
import sys

import mutations

COUNT = 4000 * int(os.environ.get("OMNIFER_TEST_SCALE", "1"))


def test_no_crash_hang_or_internal_error():
    faults, first = [], 0
    while first < COUNT and len(faults) < 20:
        child = subprocess.run(
            [sys.executable, mutations.__file__, str(first), str(COUNT)], capture_output=True, text=True
        )
        assert child.stdout, child.stderr
        last = child.stdout.splitlines()[-1]
        if child.returncode != 0:
            faults.append(f"{last}: status {child.returncode}: {child.stderr.strip()[-200:]}")
        first = int(last.split()[0]) + 1
    assert not faults, "\n".join(faults)
