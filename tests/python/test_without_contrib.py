"""The library built with OMNIFER_CONTRIB_OPS=OFF. Like every build, it is linked with no undefined symbol allowed."""

import os
import subprocess
import sys

import pytest
import samples
from operator_cases import case, x

BUILD = "from dev import native; print(native.build('omnifer', flavour='no-contrib') / 'libomnifer.so')"
RUN = """
import sys, omnifer, samples
print(samples.session(samples.ARITHMETIC).run(samples.operands())["sum"].sum())
omnifer.Session(sys.argv[1])
"""


@pytest.fixture(scope="module")
def library():
    environment = {**os.environ, "PYTHONPATH": str(samples.ROOT / "tools")}
    done = subprocess.run([sys.executable, "-c", BUILD], env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()[-1]


@pytest.mark.parametrize(
    "row", [case("com.microsoft.Gelu", 1, x(3)), case("SimplifiedLayerNormalization", 17, x(3), x(3))], ids=str
)
def test_it_runs_and_names_the_option_when_a_model_needs_it(library, row, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(row.build()[0])
    done = samples.python(RUN, path, OMNIFER_LIBRARY=library)
    assert done.stdout == "36.0\n"
    assert f"does not support: {row.op}. This library was built with OMNIFER_CONTRIB_OPS=OFF" in done.stderr
