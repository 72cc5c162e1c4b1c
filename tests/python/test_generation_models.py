"""Real language models give transformers' greedy tokens."""

import functools
import json
from pathlib import Path

import language_models as real
import numpy as np
import pytest

import omnifer

pytestmark = pytest.mark.models

COUNT = 32
QUESTIONS = ["What is the capital of France?", "Write a haiku about rain.", "Count: " + "1, 2, " * 70 + "3"]


@functools.lru_cache(1)
def original(name, kind):
    import transformers

    folder = real.source(name)
    model = getattr(transformers, f"AutoModelFor{kind}").from_pretrained(folder, dtype="float32")
    return model, transformers.AutoTokenizer.from_pretrained(folder)


@functools.cache
def expected(name, kind, prompt):
    import torch

    model, tokenizer = original(name, kind)
    ids = torch.tensor([prompt])
    made = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=COUNT, do_sample=False)[0].tolist()
    made = made[1 if kind == "Seq2SeqLM" else len(prompt) :]
    return made, tokenizer.decode(made, skip_special_tokens=True, clean_up_tokenization_spaces=False)


def open_generator(path, device):
    return omnifer.Generator(path, device=device, precision="strict")


@pytest.mark.parametrize("exporter", ["optimum", "genai"])
def test_smollm2_chats(exporter, device):
    name = real.SMOLLM2
    folder = real.by_optimum(name, "text-generation") if exporter == "optimum" else real.by_genai(name, "fp32")
    generator, tokenizer = open_generator(folder, device), original(name, "CausalLM")[1]
    conversations = [[{"role": "user", "content": question}] for question in QUESTIONS]
    for messages, generation in [(each, generator.chat(each, max_tokens=COUNT)) for each in conversations]:
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        generation.read()
        assert generation.prompt_tokens == prompt
        assert (generation.tokens, generation.text) == expected(name, "CausalLM", tuple(prompt))
    statistics = generator.statistics()
    assert (statistics["cache_in_place"], statistics["largest_batch"]) == (True, 3)
    assert statistics["reused_tokens"] > 40


@pytest.mark.parametrize(
    ("name", "kind", "task", "file"),
    [
        ("openai-community/gpt2", "CausalLM", "text-generation", ""),
        ("google/flan-t5-small", "Seq2SeqLM", "text2text-generation", "decoder_model_merged.onnx"),
        ("google/flan-t5-small", "Seq2SeqLM", "text2text-generation", "decoder_model.onnx"),
    ],
)
def test_a_prompt_is_completed(name, kind, task, file, device):
    generator = open_generator(real.by_optimum(name, task) / file, device)
    for question, generation in [(each, generator.complete(each, max_tokens=COUNT)) for each in QUESTIONS]:
        prompt = original(name, kind)[1](question)["input_ids"]
        generation.read()
        assert generation.prompt_tokens == prompt
        assert (generation.tokens, generation.text) == expected(name, kind, tuple(prompt))
    assert generator.statistics()["cache_in_place"] == (kind == "CausalLM")
    assert generator.statistics()["largest_batch"] == 3


WHISPER = "openai/whisper-tiny"


def published_whisper():
    """transformers.js's own files."""
    import huggingface_hub

    return Path(
        huggingface_hub.snapshot_download(
            "Xenova/whisper-tiny",
            allow_patterns=["*.json", "onnx/encoder_model.onnx", "onnx/decoder_model_merged.onnx"],
        ),
        "onnx",
    )


WHISPERS = {
    "merged": lambda: real.by_optimum(WHISPER, "automatic-speech-recognition") / "decoder_model_merged.onnx",
    "split": lambda: real.by_optimum(WHISPER, "automatic-speech-recognition") / "decoder_model.onnx",
    "genai": lambda: real.by_genai(WHISPER, "fp32"),
    "published": published_whisper,
}


@pytest.mark.parametrize("form", WHISPERS)
def test_whisper_transcribes(form, device):
    import torch
    import transformers

    model, tokenizer = original(WHISPER, "SpeechSeq2Seq")
    time = np.arange(48_000) / 16_000
    sound = np.sin(2 * np.pi * (200 + 80 * np.sin(7 * time)) * time) * np.sin(9 * time) ** 2
    extractor = transformers.AutoFeatureExtractor.from_pretrained(real.source(WHISPER))
    features = extractor(sound, sampling_rate=16_000, return_tensors="np")["input_features"]
    generator = open_generator(WHISPERS[form](), device)
    # onnxruntime-genai's folder does not say which tokens to suppress.
    options = {"suppress_tokens": [], "begin_suppress_tokens": []} if form == "genai" else {}
    asked = [(None, {}), *((f"<|{each}|><|transcribe|><|notimestamps|>", {"language": each}) for each in ("de", "fr"))]
    generations = [generator.complete(prompt, features=features, max_tokens=COUNT) for prompt, _ in asked]
    for generation, (_, language) in zip(generations, asked):
        wanted = model.generate(torch.tensor(features), max_new_tokens=COUNT, **options, **language)[0].tolist()
        assert generation.read() == tokenizer.decode(wanted, skip_special_tokens=True) != ""
        assert generation.tokens[: len(wanted)] == wanted
    assert generator.statistics()["largest_batch"] >= 2


def test_smollm2_in_four_bits_fills_a_schema(device):
    generator = omnifer.Generator(real.by_genai(real.SMOLLM2, "int4"), device=device)
    question = [{"role": "user", "content": QUESTIONS[0]}]
    assert "Paris" in generator.chat(question, max_tokens=COUNT).read()
    city = {"capital": {"enum": ["Rome", "Paris", "Oslo"]}}
    schema = {"type": "object", "properties": city, "required": ["capital"], "additionalProperties": False}
    assert json.loads(generator.chat(question, json_schema=schema).read()) == {"capital": "Paris"}
