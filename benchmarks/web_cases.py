"""Gathers models, with inputs and onnxruntime's outputs, for javascript/web.js: web_cases.py FOLDER [MODEL...]."""

import json
import shutil
import sys
from pathlib import Path

import catalog
import export
import onnxruntime

MODELS = ("minilm", "mobilenet_v2", "resnet50")


def write(folder: Path, names: list[str]) -> None:
    export.ensure(names)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    cases = {}
    for name in names:
        inputs = catalog.inputs(name)
        (folder / f"{name}.onnx").symlink_to(catalog.path(name))
        onnxruntime.InferenceSession(catalog.path(name)).run(None, inputs)[0].tofile(folder / f"{name}.expected")
        for key, array in inputs.items():
            array.tofile(folder / f"{name}.{key}")
        cases[name] = {key: {"dtype": array.dtype.name, "shape": array.shape} for key, array in inputs.items()}
    (folder / "cases.json").write_text(json.dumps(cases))


if __name__ == "__main__":
    write(Path(sys.argv[1]), sys.argv[2:] or list(MODELS))
