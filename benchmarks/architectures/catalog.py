"""The architectures' inputs and files. Only the process that exports one imports PyTorch."""

import multiprocessing
import os
import warnings
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import catalog
import export
import numpy as np

SOURCES = [Path(__file__).with_name(name) for name in ("builders.py", "networks.py")]
IMAGE = (1, 3, 224, 224)
# The shapes of each one's inputs. Text models take tokens and a mask, and the ranker's second input is indices.
INPUTS: dict[str, list[tuple[int, ...]]] = {
    "whisper_encoder": [(1, 80, 3000)],
    "deberta": [(1, 256)],
    "bert_512": [(4, 512)],
    "llama_prefill": [(1, 2048)],
    "unet": [(2, 4, 64, 64)],
    "esrgan": [(1, 3, 128, 128)],
    "hifigan": [(1, 200, 80)],
    "wav2vec2": [(1, 80000)],
    "lstm": [(1, 200, 256)],
    "r3d": [(1, 3, 16, 112, 112)],
    "deeplab": [(1, 3, 520, 520)],
    "yolo": [(1, 3, 640, 640)],
    "ranker": [(1024, 13), (1024, 26)],
    "densenet121": [IMAGE],
    "efficientnet_b0": [IMAGE],
    "mobilenet_v3_small": [IMAGE],
    "shufflenet_v2_x1_0": [IMAGE],
    "resnext50_32x4d": [IMAGE],
    "regnet_y_400mf": [IMAGE],
    "swin_t": [IMAGE],
    "inception_v3": [(1, 3, 299, 299)],
    "stylizer": [(1, 3, 256, 256)],
    "vae_decoder": [(1, 4, 64, 64)],
    "unet3d": [(1, 1, 64, 64, 64)],
    "audio_codec": [(1, 1, 122880)],
}
# Work that people give to GPUs. A CPU is measured on them only when they are named.
HEAVY = ("vae_decoder", "unet3d", "audio_codec")
TEXT = ("deberta", "bert_512", "llama_prefill")


def inputs(name: str) -> catalog.Arrays:
    random = np.random.default_rng(0)
    shapes = INPUTS[name]
    if name in TEXT:
        return {"x0": random.integers(1000, 20000, shapes[0]), "x1": np.ones(shapes[0], np.int64)}
    indices = {"x1": random.integers(0, 20000, shapes[1])} if shapes[1:] else {}
    return {"x0": random.standard_normal(shapes[0], np.float32), **indices}


def _export(name: str) -> None:
    """With the older exporter, which wrote most published models."""
    import torch

    from .builders import build

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    feed = {key: torch.from_numpy(array) for key, array in inputs(name).items()}
    unfinished = catalog.path(name).with_suffix(f".{os.getpid()}.partial")
    free = {key: {0: "batch"} for key in feed}
    example = tuple(feed.values())
    torch.onnx.export(
        build(name, example),
        example,
        str(unfinished),
        input_names=list(feed),
        opset_version=17,
        dynamo=False,
        dynamic_axes=free,
    )
    export.keep(unfinished, name, *SOURCES)


def ensure(names: Sequence[str]) -> None:
    if missing := [name for name in names if not export.is_current(name, *SOURCES)]:
        catalog.FOLDER.mkdir(parents=True, exist_ok=True)
        with ProcessPoolExecutor(max(1, (os.cpu_count() or 1) // 2), multiprocessing.get_context("spawn")) as pool:
            list(pool.map(_export, missing))
