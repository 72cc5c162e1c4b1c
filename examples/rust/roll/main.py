"""Runs a model that needs the Rust operator example.Roll: main.py libroll.so roll.onnx"""

import sys

import omnifer

library, model = sys.argv[1:]
rolled = omnifer.Session(model, operators=[library]).run({"x": [0, 1, 2, 3, 4]})["y"]
assert rolled.tolist() == [3, 4, 0, 1, 2]
print(rolled)
