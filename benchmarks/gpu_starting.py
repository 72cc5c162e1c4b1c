"""How long a new process with an empty kernel cache takes to each architecture's first result on the GPU."""

import os
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from pathlib import Path

import architectures.catalog
import catalog
import numpy as np
from report import Table

LIMIT = 3  # seconds, on 16 cores
FIRST_RESULT = """
import os, sys, numpy, omnifer
session = omnifer.Session(sys.argv[1], device="cuda", precision=sys.argv[2])
answer = next(iter(session.run(dict(numpy.load(sys.argv[3]))).values()))
os._exit(0 if numpy.isfinite(answer).all() else 1)
"""


def measures(arguments: Namespace) -> list[Table]:
    """gpu-architectures checks the same kernels' answers."""
    names = arguments.architectures or list(architectures.catalog.INPUTS)
    architectures.catalog.ensure(names)
    table = Table(
        f"A Python program that runs once, from start to exit, precision {arguments.precision}.",
        {"model": "", "s": ".2f", "kernels": "d"},
    )
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            inputs = Path(folder, "inputs.npz")
            np.savez(inputs, allow_pickle=False, **architectures.catalog.inputs(name))
            command = [sys.executable, "-c", FIRST_RESULT, str(catalog.path(name)), arguments.precision, str(inputs)]
            start = time.perf_counter()
            status = subprocess.call(command, env=os.environ | {"OMNIFER_CACHE_DIR": folder})
            seconds = time.perf_counter() - start
            table.add({"model": name, "s": seconds, "kernels": len(list(Path(folder).rglob("*.entry")))})
        if status != 0:
            table.fault(f"{name} failed, or its answer is not finite")
    print(f"Over {LIMIT} s: {[row['model'] for row in table.rows if row['s'] > LIMIT]}")
    return [table]
