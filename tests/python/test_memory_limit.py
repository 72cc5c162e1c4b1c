"""A small model that asks for gigabytes is refused by `memory_limit`, wherever the memory would be taken."""

import numpy as np
import pytest
from onnx_text import open_model

import omnifer

CONSTANTS = """
    int64 zero = {0}, int64 one = {1}, int64 many = {268435456}, int64[1] long = {268435456}, int64[1] some = {10000},
    int64[2] hollow = {268435456, 0}, float[2] pair = {1, 2}, float half = {0.5}, bool yes = {1}
"""
TEXT = "v0 = Cast <to = 8> (x)"


def doubled(operator, times):
    return " ".join(f"v{index + 1} = {operator}(v{index}, v{index})" for index in range(times))


def loop(state, body):
    return f"y = Loop(many, yes{state}) <body = b (int64 i, bool c{state}) => (bool d, o) {{ d = Identity(c) {body} }}>"


LONG_TEXTS = f"{TEXT} {doubled('StringConcat', 16)} texts = Expand(v16, some)"
CASES = {
    "a range": "y = Range(zero, many, one)",
    "a constant that doubles": f"v0 = Identity(pair) {doubled('Concat <axis = 0>', 29)} y = Identity(v29)",
    "a string that doubles": f"{TEXT} {doubled('StringConcat', 32)} y = Identity(v32)",
    "copies of a string": f"{LONG_TEXTS} y = Identity(texts)",
    "parts of those": f"{LONG_TEXTS} y, lengths = StringSplit(texts)",
    "those normalised": f"{LONG_TEXTS} y = StringNormalizer(texts)",
    "draws on the host": "all = Expand(x, long) y = Dropout <seed = 1> (all, half, yes)",
    "a loop's outputs": loop("", "o = Identity(i)"),
    "a sequence that grows": "s = SequenceEmpty() " + loop(", s", "o = SequenceInsert(s, x)"),
    "empty parts": "all = Expand(x, hollow) y = SplitToSequence(all)",
}


@pytest.mark.parametrize("name", CASES)
def test_is_refused(device, name):
    text = f"g (float[n] x) => (y) <{CONSTANTS}> {{ {CASES[name]} }}"
    with pytest.raises(omnifer.OutOfMemoryError, match="memory_limit of 4194304"):
        open_model(text, device=device, memory_limit=2**22).run({"x": np.ones(1, np.float32)})


def test_each_run_has_the_whole_limit_for_its_text(device):
    text = f"g (float[n] x) => (y) {{ {TEXT} {doubled('StringConcat', 18)} y = Identity(v18) }}"
    session = open_model(text, device=device, memory_limit=2**22)
    for _ in range(20):
        assert session.run({"x": np.float32([7])})["y"].tolist() == ["7" * 2**18]
