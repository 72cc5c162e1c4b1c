"""How a token is chosen from the logits."""

import numpy as np
import pytest
import tiny_models as tiny

import omnifer

LIKELY = {100: 0.4, 7: 0.25, 200: 0.15, 50: 0.1, 3: 0.06, 150: 0.04}
DRAWS = 3000


@pytest.fixture
def folder(tmp_path):
    logits = np.full(tiny.VOCABULARY, -40.0)
    logits[list(LIKELY)] = np.log(list(LIKELY.values())) + 2
    tiny.amend_json(tiny.bigram(tmp_path, logits) / "config.json", max_position_embeddings=2 * DRAWS)
    return tmp_path


def tokens(folder, count, prompt=(1,), **settings):
    generation = omnifer.Generator(folder, device="cpu").complete(prompt, max_tokens=count, **settings)
    generation.read()
    return generation.tokens


def assert_drawn_from(drawn, kept, temperature=1.0):
    weights = np.array(list(LIKELY.values())[:kept]) ** (1 / temperature)
    expected = weights / weights.sum()
    assert set(drawn) == set(list(LIKELY)[:kept])
    found = np.array([drawn.count(token) for token in list(LIKELY)[:kept]]) / len(drawn)
    assert np.all(np.abs(found - expected) <= 4 * np.sqrt(expected * (1 - expected) / len(drawn)))


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({}, 1),
        ({"temperature": 1}, 6),
        ({"temperature": 1.8}, 6),
        ({"temperature": 1e-300}, 1),
        ({"temperature": 0, "top_k": 3}, 1),
        ({"top_k": 3}, 3),
        ({"top_k": 10**12}, 6),
        ({"top_p": 0.7}, 3),
        ({"top_p": 0.6}, 2),
        ({"top_p": 0}, 1),
        ({"top_k": 3, "top_p": 0.8}, 2),
        ({"min_p": 0.2}, 4),
        ({"min_p": 0.2, "temperature": 0.5}, 2),
        ({"min_p": 1}, 1),
    ],
    ids=str,
)
def test_tokens_come_with_their_probabilities(folder, settings, kept):
    assert_drawn_from(tokens(folder, DRAWS, seed=1, **settings), kept, max(settings.get("temperature", 1), 0.1))


def test_a_seed_repeats_its_text(folder):
    same, again, other, free, another = (tokens(folder, 50, temperature=1, seed=seed) for seed in (5, 5, 6, None, None))
    assert same == again
    assert len({tuple(each) for each in (same, other, free, another)}) == 4


def test_a_penalty_divides_gains_and_multiplies_losses(folder):
    # The logits are 1.08, 0.61, 0.10, -0.30 and so on. The prompt's token counts too.
    assert tokens(folder, 4, [100], repetition_penalty=20) == [7, 200, 100, 100]
    table = np.full(tiny.VOCABULARY, -40.0)
    table[[1, 2, 3]] = -1, -1.5, -2.5
    assert tokens(tiny.bigram(folder, table), 3, [9], repetition_penalty=2) == [1, 2, 1]


def test_log_probabilities_are_the_models_own(folder):
    generator = omnifer.Generator(folder, device="cpu")
    for piece in generator.complete([1], max_tokens=30, temperature=3, top_k=4, log_probabilities=True):
        assert piece.log_probability == pytest.approx(np.log(LIKELY[piece.token]), abs=1e-5)
    assert next(generator.complete([1])).log_probability is None


def test_the_folder_gives_the_defaults(folder):
    file = folder / "generation_config.json"
    tiny.write_json(file, do_sample=True, top_k=2, temperature=0.5, max_new_tokens=DRAWS)
    assert_drawn_from(drawn := tokens(folder, None, seed=1), 2, 0.5)
    assert len(drawn) == DRAWS
    assert_drawn_from(tokens(folder, DRAWS, seed=1, top_k=3), 3, 0.5)
    tiny.write_json(file, do_sample=False, top_k=1, temperature=0.5)
    assert_drawn_from(tokens(folder, DRAWS, seed=1, temperature=1), 6)
    tiny.write_json(file, suppress_tokens=[100], begin_suppress_tokens=[7], eos_token_id=[5, 7])
    assert tokens(folder, 9) == [200, 7]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"max_tokens": 0}, "max_tokens must be 1 or more, not 0"),
        ({"max_tokens": 1.5}, "max_tokens cannot be 1.5"),
        ({"temperature": -1}, "temperature must be 0 or more"),
        ({"temperature": float("nan")}, "temperature must be 0 or more"),
        ({"temperature": "hot"}, "temperature cannot be 'hot'"),
        ({"top_k": -1}, "top_k must"),
        ({"top_p": 1.1}, "top_p must"),
        ({"min_p": -0.1}, "min_p must"),
        ({"repetition_penalty": 0}, "repetition_penalty must"),
        ({"seed": -1}, "seed cannot be -1"),
        ({"max_new_tokens": 5}, "no setting 'max_new_tokens': the settings are max_tokens"),
        ({"stop": ""}, "cannot be empty"),
        ({"regex": "a", "json_schema": {}}, "not both"),
        ({"prompt": None}, "nothing to answer"),
        ({"prompt": []}, "prompt is empty"),
        ({"prompt": [258]}, "no token 258: its tokens are 0 to 257"),
        ({"prompt": [-1]}, "no token -1"),
        ({"prompt": [[1], [2]]}, "one list of integers"),
        ({"prompt": [0.5]}, "one list of integers"),
        ({"features": [0.5]}, "takes no features"),
    ],
    ids=str,
)
def test_a_wrong_request_is_refused_at_once(folder, settings, words):
    with pytest.raises(omnifer.InvalidArgumentError, match=words):
        omnifer.Generator(folder, device="cpu").complete(**{"prompt": [1], **settings})


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"repetition_penalty": 1.3},
        {"repetition_penalty": 0.6},
        {"temperature": 2, "top_k": 40},
        {"temperature": 2, "top_k": 40, "repetition_penalty": 9},
        {"temperature": 2, "top_k": 500},
        {"temperature": 1, "top_p": 0.5},
    ],
)
@pytest.mark.parametrize("decimals", [0, 6])
def test_the_best_stretches_give_the_tokens_that_all_logits_do(settings, decimals, device, tmp_path):
    """Only they come to the host, unless log-probabilities are asked for. Without decimals there are many ties."""
    logits = np.random.default_rng(0).normal(0, 2, (1, 30_001)).round(decimals).astype(np.float32)
    text = """g (int64[b, n] input_ids) => (float[b, n, 30001] logits) {
        zeros = Sub(input_ids, input_ids) logits = Gather(table, zeros) }"""
    tiny.save(tmp_path / "model.onnx", text, {"table": logits})
    tiny.write_json(tmp_path / "config.json", max_position_embeddings=999)
    generator = omnifer.Generator(tmp_path, device=device)
    few, every = (
        generator.complete([1, 29_000], max_tokens=200, seed=5, log_probabilities=wanted, **settings)
        for wanted in (False, True)
    )
    few.read()
    every.read()
    assert few.tokens == every.tokens
