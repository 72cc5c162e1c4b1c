"""Libraries that are built on onnxruntime run unchanged after omnifer.ort.install(), and give the same answers."""

import os
import subprocess
import sys

import catalog
import numpy as np
import pytest
import samples

pytestmark = pytest.mark.models

# What each needs, and a program that leaves an array in `result` and the InferenceSession in `session`.
CLIENTS = {
    "fastembed": """
from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
name = "Xenova/all-MiniLM-L6-v2"
folder = os.path.dirname(hf_hub_download(name, "config.json"))
for file in ("onnx/model.onnx", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"):
    hf_hub_download(name, file)
TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), dim=384)
embedder = TextEmbedding(name, specific_model_path=folder, threads=1)
result, session = list(embedder.embed(["A short text.", "And one that is rather longer."])), embedder.model.model
""",
    "piper-tts": """
from piper import PiperVoice, SynthesisConfig
file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
hf_hub_download("rhasspy/piper-voices", file + ".json")
voice = PiperVoice.load(hf_hub_download("rhasspy/piper-voices", file))
(chunk,) = voice.synthesize("Hello there.", SynthesisConfig(noise_scale=0, noise_w_scale=0))
result, session = chunk.audio_float_array, voice.session
""",
    "optimum-onnx": """
import torch
from optimum.onnxruntime import ORTModelForFeatureExtraction
name = "Xenova/all-MiniLM-L6-v2"
folder = os.path.dirname(hf_hub_download(name, "config.json"))
hf_hub_download(name, "onnx/model.onnx")
model = ORTModelForFeatureExtraction.from_pretrained(folder, subfolder="onnx", file_name="model.onnx")
ids = torch.tensor([[101, 7592, 2088, 102]])
inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids), "token_type_ids": torch.zeros_like(ids)}
result, session = [model(**inputs).last_hidden_state.numpy()], model.session
model.use_io_binding = True
result.append(model(**inputs).last_hidden_state.numpy())
""",
}


def install(client, scratch):
    """Into a folder of its own, because each pins versions of its own. The large packages are the environment's."""
    folder = catalog.FOLDER.parent / "clients" / client
    if not folder.exists():
        (scratch / "excludes.txt").write_text("numpy\nonnx\nonnxruntime\ntorch\n")
        options = ["--quiet", "--system-certs", "--python", sys.executable, "--excludes", scratch / "excludes.txt"]
        subprocess.run(["uv", "pip", "install", *options, "--target", f"{folder}.partial", client], check=True)
        os.rename(f"{folder}.partial", folder)
    return folder


@pytest.mark.parametrize("client", CLIENTS)
def test_runs_unchanged(client, tmp_path):
    folder, results = install(client, tmp_path), {}
    for engine, first in {"onnxruntime": "", "omnifer": "import omnifer.ort; omnifer.ort.install()"}.items():
        script = [
            f"import os, sys, numpy; sys.path.insert(0, sys.argv[1]); {first}",
            "from huggingface_hub import hf_hub_download",
            CLIENTS[client],
            "numpy.save(sys.argv[2], result); print(type(session).__module__)",
        ]
        done = samples.python("\n".join(script), folder, tmp_path / "result.npy")
        assert done.returncode == 0, done.stderr
        assert done.stdout.splitlines()[-1].startswith(engine)
        results[engine] = np.load(tmp_path / "result.npy")
    assert catalog.relative_error(results["omnifer"], results["onnxruntime"]) < 1e-3
