"""Libraries that are built on onnxruntime run unchanged on omnifer.ort.install() alone, and give the same answers."""

import sysconfig
from pathlib import Path

import catalog
import numpy as np
import pytest
import samples
import side_packages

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
from optimum.onnxruntime import ORTModelForCausalLM, ORTModelForFeatureExtraction, ORTModelForSeq2SeqLM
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


def without_onnxruntime(scratch):
    """Code that leaves the environment as if onnxruntime had never been installed."""
    site = Path(sysconfig.get_path("purelib"))
    for entry in site.iterdir():
        if not entry.name.startswith("onnxruntime"):
            (scratch / entry.name).symlink_to(entry)
    return f"sys.path[sys.path.index({str(site)!r})] = {str(scratch)!r}"


@pytest.mark.parametrize("client", CLIENTS)
def test_runs_unchanged(client, tmp_path):
    folder, results = side_packages.install(client), {}
    switch = f"{without_onnxruntime(tmp_path)}; import omnifer.ort; omnifer.ort.install()"
    for engine, first in {"onnxruntime": "", "omnifer": switch}.items():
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
