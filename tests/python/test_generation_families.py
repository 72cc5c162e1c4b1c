"""Each family that onnxruntime-genai's builder writes gives in a generator what onnxruntime gives for a whole text."""

import family_models as small
import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose

import omnifer

pytestmark = pytest.mark.models

# The oracle is built so that onnxruntime's CPU runs it over a whole text, and rounds no product's input to bytes.
PLAIN = ("windowed_kv_cache=false", "qmoe_weights_prepacked=0", "fuse_qk_norm_gqa=false", "accuracy_level=0")
# The most by which a log-probability may differ. What is built for CUDA is in float16.
FORMS = {("fp32", "cpu"): 2e-4, ("int4", "cpu"): 2e-4, ("fp16", "cuda"): 0.03, ("int4", "cuda"): 0.03}
TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


def open_oracle(folder):
    session = onnxruntime.InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])

    def log_probabilities(tokens):
        ids = np.int64([tokens])
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        for port in session.get_inputs():
            if port.name == "position_ids":
                feed[port.name] = np.tile(np.arange(ids.size), [*port.shape[:-2], 1, 1])
            elif port.name not in feed:
                sizes = {"batch_size": 1, "past_sequence_length": 0, "kv_cache_dim": 32}
                feed[port.name] = np.zeros([sizes.get(size, size) for size in port.shape], TYPES[port.type])
        logits = np.float64(session.run(["logits"], feed)[0][0, -1])
        return logits - np.logaddexp.reduce(logits)

    return log_probabilities


def assert_agree(generator, oracle, lengths, tolerance):
    random = np.random.default_rng(0)
    # Each prompt starts as the others do.
    text = random.integers(0, 256, max(lengths)).tolist()
    settings = {"max_tokens": 6, "log_probabilities": True, "temperature": 0}
    for generation in [generator.complete(text[:length], **settings) for length in lengths]:
        generation.read()
        for count, piece in enumerate(generation.pieces):
            wanted = oracle(generation.prompt_tokens + generation.tokens[:count])
            assert_allclose([piece.log_probability, wanted.max()], wanted[piece.token], atol=tolerance)


@pytest.mark.parametrize("form", FORMS, ids="-".join)
@pytest.mark.parametrize("family", small.FAMILIES)
def test_a_family_agrees_with_onnxruntime(family, form, device):
    generator = omnifer.Generator(small.built(family, *form), device=device, precision="strict")
    oracle = open_oracle(small.built(family, *form, *PLAIN))
    # Within a sliding window, across its edge, across Phi's change of angles, and in pieces on its far side.
    assert_agree(generator, oracle, [3, 14, small.SWITCH - 3, small.SWITCH + 40, 40], FORMS[form])
    assert generator.statistics()["largest_batch"] >= 3


def test_qwen_with_a_gated_delta_net_agrees_with_its_usual_form(device):
    folder = small.built("qwen3.5", "fp16", "cuda", "linear_attn_op=gated_delta_net")
    assert "com.microsoft.GatedDeltaNet" in omnifer.inspect(folder / "model.onnx")["operators"]
    generator = omnifer.Generator(folder, device=device, precision="strict")
    assert_agree(generator, open_oracle(small.built("qwen3.5", "fp16", "cuda", *PLAIN)), [3, 280], 0.03)
