"""The shared cases in Python and, through runner.c, in C."""

import os
import subprocess
from pathlib import Path

import pytest
from encoding import decode, encode, encode_bytes

import omnifer

FOLDER = Path(os.environ["OMNIFER_TEST_CASES"])
BLOCKS = (FOLDER / "cases.txt").read_text(encoding="utf-8").split("\nend\n")[:-1]
CASES = {block.split()[1]: block.split("\n")[1:] for block in BLOCKS}


class Runner:
    """A method for each kind of line."""

    def __init__(self):
        self.options, self.inputs, self.arguments = {"device": "cpu"}, {}, {}

    def option(self, key, value):
        self.options[key] = int(value) if value.isdigit() else value

    def open(self, path):
        self.session = omnifer.Session(FOLDER / path, **self.options)

    def open_bytes(self, path):
        self.session = omnifer.Session((FOLDER / path).read_bytes(), **self.options)

    def port(self, side, index, *expected):
        port = (self.session.inputs if side == "input" else self.session.outputs)[int(index)]
        sizes = ["?" if size is None else size for size in port.shape]
        assert tuple(map(str, [port.name, port.type, int(port.required), len(sizes), *sizes])) == expected

    def metadata(self, key, expected):
        assert encode_bytes(self.session.metadata[key].encode()) == expected

    def input(self, name, *words):
        self.inputs[name] = decode(iter(words))

    def want(self, name):
        self.arguments.setdefault("outputs", []).append(name)

    def timeout(self, seconds):
        self.arguments["timeout"] = float(seconds)

    def run(self, count):
        self.outputs = list(self.session.run(self.inputs, **self.arguments).items())
        assert len(self.outputs) == int(count)

    def output(self, index, *expected):
        name, value = self.outputs[int(index)]
        assert f"{name} {encode(value)}" == " ".join(expected)


@pytest.mark.parametrize("name", CASES)
def test_python(name):
    runner, failure = Runner(), None
    for line in CASES[name]:
        verb, *words = line.split(" ")
        if verb == "error":
            assert failure is not None
            assert failure.code == int(words[0]), failure
            assert words[1] in str(failure)
            failure = None
        elif failure is None:
            try:
                getattr(runner, verb)(*words)
            except omnifer.Error as error:
                failure = error
    assert failure is None


@pytest.fixture(scope="module")
def c_runner(tmp_path_factory):
    program = tmp_path_factory.mktemp("c") / "runner"
    here, library = Path(__file__).parent, Path(omnifer.library_path()).parent
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", f"-I{here.parents[1] / 'capi' / 'include'}"]
    linking = [f"-L{library}", "-lomnifer", f"-Wl,-rpath,{library}"]
    subprocess.run(["cc", *flags, here / "runner.c", *linking, "-o", program], check=True)
    return lambda text: subprocess.run([program], cwd=FOLDER, input=text, capture_output=True, encoding="utf-8")


def test_c(c_runner):
    done = c_runner((FOLDER / "cases.txt").read_text(encoding="utf-8"))
    assert (done.returncode, done.stdout) == (0, f"{len(CASES)} cases passed\n"), done.stderr


def test_c_notices_one_wrong_bit(c_runner):
    *lines, last = CASES["digits"]
    done = c_runner("\n".join(["case digits", *lines, f"{last[:-1]}{int(last[-1], 16) ^ 1:x}", "end", ""]))
    assert done.returncode == 1
    assert "digits" in done.stderr
