"""Writes the onnx package's node tests for a page to run, or judges its answers: onnx_nodes.py write|judge PATH.

A line of tests.txt is a name, and then an input's name and VALUE in each further column. tests/shared/README.md has
that format. A line of the answers is a name and the outputs.
"""

import re
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS / "python"), str(TESTS / "shared")]

from encoding import decode, encode  # noqa: E402
from onnx_cases import all_cases, assert_same, load  # noqa: E402
from test_onnx_nodes import KNOWN_FAILURES, UNDEFINED  # noqa: E402

LEFT_OUT = "|".join([*KNOWN_FAILURES, *UNDEFINED])
CASES = {name: case for name, case in all_cases().items() if not re.fullmatch(LEFT_OUT, name)}


def write(folder):
    folder.mkdir(parents=True, exist_ok=True)
    lines = []
    for name, case in CASES.items():
        model, [(inputs, _), *_] = load(case)
        (folder / f"{name}.onnx").write_bytes(model.SerializeToString())
        lines.append("\t".join([name, *(f"{key} {encode(value)}" for key, value in inputs.items())]))
    (folder / "tests.txt").write_text("\n".join(lines))


def judge(answers):
    rows = {name: outputs for name, *outputs in (line.split("\t") for line in answers.read_text().splitlines())}
    for name, case in CASES.items():
        try:
            assert not rows[name][0].startswith("error"), rows[name][0]
            outputs = [decode(iter(text.split(" "))) for text in rows[name]]
            assert_same(outputs, load(case)[1][0][1], case.rtol, case.atol)
        except AssertionError as error:
            print(name, str(error)[:300])
    print(len(CASES), "were judged")


{"write": write, "judge": judge}[sys.argv[1]](Path(sys.argv[2]))
