"""Speech, recurrent and detection models against onnxruntime and PyTorch."""

import json
from pathlib import Path

import catalog
import numpy as np
import onnxruntime
import pytest

import omnifer

pytestmark = pytest.mark.models

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# "The quick brown fox jumps over the lazy dog."
PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."  # noqa: RUF001
VOICE_RATE = 22050


def check_against_onnxruntime(path, feeds, device, tolerance=1e-4):
    session = omnifer.Session(path, device=device, precision="strict")
    oracle = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    for feed in feeds:
        for actual, expected in zip(session.run(feed).values(), oracle.run(None, feed), strict=True):
            assert catalog.relative_error(actual, expected) < tolerance, expected.shape


def voice_file(suffix=""):
    from huggingface_hub import hf_hub_download

    return hf_hub_download("rhasspy/piper-voices", VOICE + suffix)


def voice_inputs(phonemes):
    numbers = json.loads(Path(voice_file(".json")).read_text(encoding="utf-8"))["phoneme_id_map"]
    ids = [number for phoneme in "^" + phonemes for number in numbers[phoneme] + numbers["_"]] + numbers["$"]
    without_noise = np.array([0, 1, 0], np.float32)
    return {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": without_noise}


def test_a_piper_voice_matches_onnxruntime(device):
    check_against_onnxruntime(voice_file(), [voice_inputs(PHONEMES), voice_inputs(PHONEMES[:15])], device, 1e-3)


def test_whisper_transcribes_what_the_voice_says(device):
    import applications
    import torch
    from transformers import WhisperProcessor

    def session(path):
        return omnifer.Session(path, device=device, precision="strict")

    speech = session(voice_file()).run(voice_inputs(PHONEMES))["output"].ravel()
    speech = np.interp(np.arange(0, len(speech), VOICE_RATE / 16000), np.arange(len(speech)), speech)
    processor = WhisperProcessor.from_pretrained(applications.WHISPER)
    features = {"features": processor(speech, sampling_rate=16000, return_tensors="np").input_features}
    audio = session(applications.whisper_encoder()).run(features)["audio"]
    decoder = session(applications.whisper_decoder())
    prompt = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    tokens = processor.tokenizer.convert_tokens_to_ids(prompt)
    while tokens[-1] != processor.tokenizer.eos_token_id and len(tokens) < 30:
        tokens.append(int(decoder.run({"tokens": np.array([tokens]), "audio": audio})["logits"].argmax()))

    assert processor.decode(tokens, skip_special_tokens=True).startswith(" The quick brown")
    with torch.no_grad():
        logits = applications.whisper()(
            torch.from_numpy(features["features"]), decoder_input_ids=torch.tensor([tokens])
        ).logits
    assert tokens[len(prompt) :] == logits[0, len(prompt) - 1 : -1].argmax(-1).tolist()
    check_against_onnxruntime(applications.whisper_decoder(), [{"tokens": np.array([tokens]), "audio": audio}], device)
    assert decoder.statistics()["programs"] == 1


def test_an_lstm_tagger_matches_onnxruntime(device):
    import applications

    random = np.random.default_rng(0)
    feeds = [{"tokens": random.integers(0, 100, shape)} for shape in [(1, 1), (3, 40), (2, 7)]]
    check_against_onnxruntime(applications.tagger(), feeds, device)


def detections(boxes, labels, scores):
    return np.column_stack([boxes / boxes.max(), labels, scores])


def test_a_detector_finds_onnxruntimes_boxes(device):
    import applications

    session = omnifer.Session(applications.detector(), device=device, precision="strict")
    oracle = onnxruntime.InferenceSession(applications.detector(), providers=["CPUExecutionProvider"])
    random = np.random.default_rng(0)
    for size in [(240, 320), (333, 250)]:
        feed = {"image": random.random((3, *size), np.float32)}
        actual, expected = detections(*session.run(feed).values()), detections(*oracle.run(None, feed))
        assert len(actual) == len(expected) > 10
        # Boxes whose scores all but tie may change places.
        distances = np.abs(actual[:, None] - expected).max(axis=2)
        assert sorted(distances.argmin(axis=1)) == list(range(len(expected)))
        assert distances.min(axis=1).max() < 1e-4
