"""A library that is built without the contrib operators links, runs, and names the option."""

import subprocess
import sys

import samples
from samples import ROOT

SCRIPT = """
import onnx.parser, omnifer, samples
print(omnifer.Session(samples.DIGITS).run({"pixels": samples.SEVEN})["probabilities"].argmax())
model = onnx.parser.parse_model('''<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>
    gelu (float[1] x) => (float[1] y) { y = com.microsoft.FastGelu(x) }''')
omnifer.Session(model.SerializeToString())
"""


def test_without_contrib_operators():
    assert samples.python(SCRIPT).returncode == 0
    subprocess.run([sys.executable, ROOT / "dev", "build", "no-contrib", "omnifer"], check=True)
    done = samples.python(SCRIPT, OMNIFER_LIBRARY=ROOT / "build" / "no-contrib" / "libomnifer.so")
    assert done.stdout == "7\n"
    assert all(word in done.stderr for word in ("UnsupportedError", "FastGelu", "OMNIFER_CONTRIB_OPS"))
