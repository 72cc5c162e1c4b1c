"""Writes the fuzzer's first models to a folder: changed node tests and random graphs."""

import sys
from pathlib import Path

import mutations
from random_graphs import generate
from random_layers import LAYERS
from random_moves import MOVES

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
models = [mutations.make(seed)[0] for seed in range(3000)] + [generate(seed, MOVES + LAYERS)[0] for seed in range(500)]
for number, model in enumerate(models):
    if model.ByteSize() <= 4096:
        (folder / f"{number}.onnx").write_bytes(model.SerializeToString())
