"""A generator's tokens are those of a model that reads the whole text anew, however it runs the model."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
import tiny_models as tiny
from numpy.testing import assert_allclose
from onnx_text import floats, open_in_onnxruntime

import omnifer

FORMS = ["joined", "genai", "nested", "merged", "split", "cacheless"]
IN_PLACE = ["joined", "genai"]


def prompt_of(length, seed=0):
    return np.random.default_rng([length, seed]).integers(0, 256, length).tolist()


def open_generator(folder, device, **options):
    return omnifer.Generator(folder, device=device, precision="strict", **options)


def assert_greedy(folder, generation, start=None, **feed):
    """Each token is onnxruntime's likeliest, but for a tie within rounding, and has its log-probability."""
    generation.read()
    start = generation.prompt_tokens if start is None else start
    ids = np.int64([start + generation.tokens[:-1]])
    feed |= {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": np.arange(ids.size)[None]}
    logits = open_in_onnxruntime(onnx.load(folder / "oracle.onnx")).run(["logits"], feed)[0][0, len(start) - 1 :]
    chosen = logits[np.arange(len(logits)), generation.tokens]
    assert_allclose(chosen, logits.max(1), atol=1e-4)
    expected = chosen - np.logaddexp.reduce(np.float64(logits), 1)
    assert_allclose([piece.log_probability for piece in generation.pieces], expected, atol=2e-3)


def start(generator, prompt, count=12, **settings):
    return generator.complete(prompt, max_tokens=count, log_probabilities=True, **settings)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_tokens(form, device, tmp_path):
    generator = open_generator(tiny.transformer(tmp_path, form), device)
    # One token, a few, an end that passes the cache's first room, and several pieces.
    for length in (1, 7, 250, 600):
        generation = start(generator, prompt_of(length))
        assert_greedy(tmp_path, generation)
        assert (len(generation.tokens), generation.finish_reason) == (12, "length")
    assert generator.statistics()["cache_in_place"] == (form in (*IN_PLACE, "nested"))


@pytest.mark.parametrize("form", FORMS)
def test_generations_join_and_leave_at_any_step(form, device, tmp_path):
    generator = open_generator(tiny.transformer(tmp_path, form), device, max_concurrent_runs=4)
    random, generations = np.random.default_rng(0), []
    for length, count in [(5, 40), (1, 6), (300, 9), (30, 3), (9, 30), (2, 1), (270, 25), (17, 14), (3, 33)]:
        generations.append(start(generator, prompt_of(length), count))
        for _ in range(random.integers(4)):
            next(generations[0], None)
    for generation in generations:
        assert_greedy(tmp_path, generation)
    assert generator.statistics()["largest_batch"] == (1 if form == "cacheless" else 4)


@pytest.mark.parametrize("form", IN_PLACE)
def test_threads_share_steps(form, device, tmp_path):
    generator, barrier = open_generator(tiny.transformer(tmp_path, form), device), threading.Barrier(6)

    def work(number):
        generation = start(generator, prompt_of(3 + 20 * number), 60 - 5 * number)
        barrier.wait()
        generation.read()
        return generation

    for generation in ThreadPoolExecutor(6).map(work, range(6)):
        assert_greedy(tmp_path, generation)
    assert generator.statistics()["largest_batch"] == 6
    assert generator.statistics()["runs"] < 80


@pytest.mark.parametrize(
    ("form", "options"), [("merged", {"window": 16}), ("joined", {"recurrent": True}), ("split", {"recurrent": True})]
)
def test_a_model_that_runs_as_exported_batches_any_lengths(form, options, device, tmp_path):
    generator = open_generator(tiny.transformer(tmp_path, form, **options), device)
    for generation in [start(generator, prompt_of(length), count) for length, count in [(2, 30), (40, 9), (6, 20)]]:
        assert_greedy(tmp_path, generation)
    assert (generator.statistics()["largest_batch"], generator.statistics()["runs"]) == (3, 32)


def test_a_model_that_was_traced_for_one_row_stops_being_batched(device, tmp_path, monkeypatch):
    weights = tiny.weights() | {"flat": np.int64([1, -1, tiny.WIDTH]), "heads": np.int64([1, 0, -1, tiny.SIZE])}
    monkeypatch.setattr(tiny, "weights", lambda: weights)
    generator = open_generator(tiny.transformer(tmp_path, "split"), device)
    for generation in [start(generator, prompt_of(5, seed)) for seed in range(2)]:
        assert_greedy(tmp_path, generation)
    assert generator.statistics()["largest_batch"] == 1


def cache_tokens(folder, device, prompts):
    """What the prompts take together beyond the first alone, in tokens of the cache."""

    def memory(some):
        generator = open_generator(folder, device)
        for generation in [start(generator, prompt, 40) for prompt in some]:
            assert_greedy(folder, generation)
        return generator.statistics()["memory_bytes"]

    return (memory(prompts) - memory(prompts[:1])) / (2 * tiny.LAYERS * tiny.GROUPS * tiny.SIZE * 4)


@pytest.mark.parametrize("form", IN_PLACE)
def test_short_sequences_do_not_take_the_room_of_a_long_one(form, device, tmp_path, monkeypatch):
    monkeypatch.setattr(tiny, "CONTEXT", 3000)
    prompts = [prompt_of(2900), *(prompt_of(5, seed) for seed in range(15))]
    assert cache_tokens(tiny.transformer(tmp_path, form, window=3000), device, prompts) < 15 * 2900 / 4


@pytest.mark.parametrize("form", IN_PLACE)
def test_sequences_share_the_pages_of_their_common_start(form, device, tmp_path, monkeypatch):
    monkeypatch.setattr(tiny, "CONTEXT", 3000)
    prompts = [prompt_of(2800) + prompt_of(5, seed) for seed in range(16)]
    assert cache_tokens(tiny.transformer(tmp_path, form, window=3000), device, prompts) < 15 * 2800 / 4


def test_attention_reads_the_pages_of_a_cache_whose_heads_have_a_free_size(tmp_path, caplog):
    """As onnxruntime-genai's builder declares them."""
    model = onnx.load(tiny.transformer(tmp_path, "genai") / "net.onnx")
    for port in (*model.graph.input[3:], *model.graph.output[1:]):
        last = port.type.tensor_type.shape.dim[3]
        size, last.dim_param = last.dim_value, "kv_cache_dim"
    onnx.save(model, tmp_path / "net.onnx")
    tiny.amend_json(tmp_path / "genai_config.json", model={"decoder": {"filename": "net.onnx", "head_size": size}})
    caplog.set_level("DEBUG", "omnifer")
    omnifer.set_log_level("debug")
    try:
        assert_greedy(tmp_path, start(open_generator(tmp_path, "cpu"), prompt_of(200)))
    finally:
        omnifer.set_log_level("warning")
    assert caplog.text.count("paged_keys=") == caplog.text.count("= attention(") >= tiny.LAYERS


@pytest.mark.parametrize("form", IN_PLACE)
@pytest.mark.parametrize("shared", [127, 128, 129, 256, 299])
def test_a_sequence_that_parts_from_another_leaves_that_ones_pages_alone(shared, form, device, tmp_path):
    generator = open_generator(tiny.transformer(tmp_path, form), device)
    first = start(generator, prompt_of(300), 100)
    next(first)
    assert_greedy(tmp_path, start(generator, [*first.prompt_tokens[:shared], tiny.START, 1], 140))
    assert_greedy(tmp_path, first)
    assert generator.statistics()["reused_tokens"] == shared


def test_a_sliding_window_keeps_its_place_in_a_batch(device, tmp_path):
    generator = open_generator(tiny.transformer(tmp_path, window=16), device)
    for generation in [start(generator, prompt_of(length), 20) for length in (2, 6, 40)]:
        assert_greedy(tmp_path, generation)
    assert generator.statistics()["largest_batch"] == 2


def test_a_recurrent_state_is_carried_and_never_wound_back(device, tmp_path):
    generator = open_generator(tiny.transformer(tmp_path, recurrent=True), device)
    first = start(generator, prompt_of(300))
    assert_greedy(tmp_path, first)
    assert_greedy(tmp_path, start(generator, first.prompt_tokens + first.tokens + [1, 2]))
    assert_greedy(tmp_path, start(generator, first.prompt_tokens))
    assert generator.statistics()["reused_tokens"] == 311


@pytest.mark.parametrize("form", IN_PLACE)
def test_a_known_start_is_not_read_again(form, device, tmp_path):
    generator = open_generator(tiny.transformer(tmp_path, form), device)

    def reused(prompt):
        before = generator.statistics()["reused_tokens"]
        assert_greedy(tmp_path, generation := start(generator, prompt))
        return generator.statistics()["reused_tokens"] - before, prompt + generation.tokens

    count, turn = reused(prompt_of(100))
    assert count == 0
    assert reused([*turn, 1, 2, 3])[0] == 111
    assert reused(turn[:50])[0] == 49
    assert reused(turn[:20] + prompt_of(30))[0] == 20

    # One that is under way lends its start too.
    running = start(generator, prompt_of(80), 200)
    next(running)
    assert reused([*running.prompt_tokens, 7, 7])[0] == 80
    assert_greedy(tmp_path, running)


@pytest.mark.parametrize("form", ["joined", "genai", "merged"])
def test_a_prompt_has_logits_for_its_last_position_only(form, device, tmp_path, monkeypatch):
    monkeypatch.setattr(tiny, "VOCABULARY", 20_000)
    generator = open_generator(tiny.transformer(tmp_path, form), device)
    opened = generator.statistics()["memory_bytes"]
    start(generator, prompt_of(200), 1).read()
    assert generator.statistics()["peak_memory_bytes"] - opened < 200 * 20_000 * 4 / 2


@pytest.mark.parametrize("form", ["joined", "genai", "split"])
def test_generations_take_turns_within_a_memory_limit(form, device, tmp_path):
    def needs(count, **options):
        generator = open_generator(tmp_path, device, **options)
        for generation in [start(generator, prompt_of(20, seed), 300) for seed in range(count)]:
            assert_greedy(tmp_path, generation)
        return generator.statistics()["peak_memory_bytes"]

    tiny.transformer(tmp_path, form)
    one, all_at_once = needs(1), needs(8)
    limit = one + (all_at_once - one) // 8
    assert needs(8, memory_limit=limit) <= limit


def test_one_that_cannot_fit_fails_alone(device, tmp_path):
    generator = open_generator(tiny.transformer(tmp_path, "genai"), device)
    limit = generator.statistics()["memory_bytes"] + 100_000
    generator = open_generator(tmp_path, device, memory_limit=limit)
    small, large, later = (start(generator, prompt_of(length)) for length in (5, 600, 150))
    assert_greedy(tmp_path, later)
    assert_greedy(tmp_path, small)
    with pytest.raises(omnifer.OutOfMemoryError, match=r"cache of 600 tokens.*memory_limit"):
        large.read()


def test_one_that_the_model_refuses_fails_alone(device, tmp_path):
    tiny.amend_json(tiny.transformer(tmp_path) / "config.json", max_position_embeddings=9999)
    generator = open_generator(tmp_path, device)
    doomed, sound = start(generator, prompt_of(tiny.CONTEXT - 3), 20), start(generator, prompt_of(4), 20)
    assert_greedy(tmp_path, sound)
    with pytest.raises(omnifer.InvalidArgumentError, match="Gather"):
        doomed.read()
    assert len(doomed.tokens) == 4


@pytest.mark.parametrize("form", IN_PLACE)
def test_a_nan_in_the_cache_reaches_no_other_generation(form, device, tmp_path, monkeypatch):
    weights = tiny.weights()
    weights["words"][tiny.START] = np.nan
    monkeypatch.setattr(tiny, "weights", lambda: weights)
    weights["bias"][tiny.START] = -100
    generator = open_generator(tiny.transformer(tmp_path, form), device)
    long, doomed = start(generator, prompt_of(60), 40), start(generator, [*prompt_of(20), tiny.START, 1])
    with pytest.raises(omnifer.InvalidModelError, match="NaN"):
        doomed.read()
    assert_greedy(tmp_path, start(generator, prompt_of(2)))
    assert_greedy(tmp_path, long)


@pytest.mark.parametrize("form", IN_PLACE)
def test_nor_does_one_in_a_prompt_that_is_given_up_half_read(form, device, tmp_path, monkeypatch):
    weights = tiny.weights()
    weights["words"][tiny.START] = np.nan
    monkeypatch.setattr(tiny, "weights", lambda: weights)
    weights["bias"][tiny.START] = -100
    generator = open_generator(tiny.transformer(tmp_path, form), device)
    long = start(generator, prompt_of(60), 40)
    next(long)
    doomed = start(generator, [*prompt_of(20), tiny.START, *prompt_of(600)])
    next(long)
    doomed.cancel()
    assert_greedy(tmp_path, start(generator, prompt_of(20)[:12]))
    assert_greedy(tmp_path, long)


def test_cancelling_one_leaves_the_others(device, tmp_path):
    generator = open_generator(tiny.transformer(tmp_path), device, max_concurrent_runs=2)
    cancelled, dropped, waiting = (start(generator, prompt_of(4, seed), 600) for seed in range(3))
    next(cancelled)
    thread = threading.Thread(target=cancelled.cancel)
    thread.start()
    thread.join()
    del dropped
    with pytest.raises(omnifer.CancelledError):
        next(cancelled)
    generator, statistics = None, generator.statistics
    assert_greedy(tmp_path, waiting)
    assert statistics()["generated_tokens"] < 610


def test_a_generation_outlives_its_generator(tmp_path):
    with open_generator(tiny.transformer(tmp_path), "cpu") as generator:
        generation = start(generator, [1, 2])
    assert_greedy(tmp_path, generation)
    with pytest.raises(omnifer.InvalidArgumentError, match="closed"):
        generator.complete([1])


@pytest.mark.parametrize("form", IN_PLACE)
def test_a_full_context_ends_the_text(form, device, tmp_path):
    generator = open_generator(tiny.transformer(tmp_path, form), device)
    generation = start(generator, prompt_of(tiny.CONTEXT - 3), None)
    assert_greedy(tmp_path, generation)
    assert (len(generation.tokens), generation.finish_reason) == (3, "context")
    with pytest.raises(omnifer.InvalidArgumentError, match=r"has 700 tokens.*context of 700 has room for 699"):
        generator.complete(prompt_of(tiny.CONTEXT))
    with pytest.raises(omnifer.InvalidArgumentError, match="1000000 bytes, far more"):
        generator.complete("a" * 1_000_000)


@pytest.mark.parametrize("form", ["merged", "split", "cacheless"])
def test_an_encoder_takes_the_prompt(form, device, tmp_path):
    generator = open_generator(tiny.transformer(tmp_path, form, "tokens"), device)
    for generation in [start(generator, prompt) for prompt in ("Translate this", prompt_of(3))]:
        encoded = tiny.weights()["words"][generation.prompt_tokens][None]
        assert_greedy(tmp_path, generation, [tiny.START], encoder_hidden_states=encoded)


@pytest.mark.parametrize("form", ["merged", "split"])
def test_sources_of_one_length_share_a_batch(form, device, tmp_path):
    generator = open_generator(tiny.transformer(tmp_path, form, "tokens"), device)
    prompts = [prompt_of(7, 0), prompt_of(4), prompt_of(7, 1), prompt_of(7, 2)]
    for generation in [start(generator, prompt, 12 - 2 * i) for i, prompt in enumerate(prompts)]:
        encoded = tiny.weights()["words"][generation.prompt_tokens][None]
        assert_greedy(tmp_path, generation, [tiny.START], encoder_hidden_states=encoded)
    assert generator.statistics()["largest_batch"] == 3  # This decoder takes no mask of its source.


def test_an_encoder_takes_features_and_the_decoder_its_openings(device, tmp_path):
    tiny.transformer(tmp_path, "merged", "features")
    openings = {"forced_decoder_ids": [[1, None], [2, 20]], "lang_to_id": {"<|xx|>": 10}, "no_timestamps_token_id": 30}
    tiny.write_json(tmp_path / "generation_config.json", **openings)
    generator, features = open_generator(tmp_path, device), floats(9, tiny.WIDTH)
    encoded = {"encoder_hidden_states": np.tanh(features)[None]}
    assert_greedy(tmp_path, start(generator, None, features=features), [tiny.START, 10, 20, 30], **encoded)
    assert_greedy(tmp_path, start(generator, [11], features=np.float64(features)[None]), [tiny.START, 11], **encoded)
    for prompt, given, words in [
        ("text", None, "starts from features"),
        (None, floats(9, 3), r'"input_features": expected float32\[b, n, 32\]'),
        (None, floats(2, 9, 32), "one example"),
        (None, np.int64([1]), "must be floats"),
    ]:
        with pytest.raises(omnifer.InvalidArgumentError, match=words):
            generator.complete(prompt, features=given)


@pytest.mark.parametrize("form", [*IN_PLACE, "merged"])
def test_a_model_in_float16_follows_its_float32_form(form, device, tmp_path, monkeypatch):
    save = tiny.save

    def save_halves(path, text, weights):
        weights = {**weights, "shut": np.float16(-65504)}
        halves = {name: np.float16(array) if array.dtype == np.float32 else array for name, array in weights.items()}
        save(path, text.replace("float[", "float16["), halves)

    full = open_generator(tiny.transformer(tmp_path / "full", form), device)
    monkeypatch.setattr(tiny, "save", save_halves)
    half = open_generator(tiny.transformer(tmp_path / "half", form), device)
    for generation in [start(half, prompt_of(length), 6) for length in (3, 40)]:
        generation.read()
        for count, piece in enumerate(generation.pieces):
            wanted = next(start(full, generation.prompt_tokens + generation.tokens[:count], 1))
            assert piece.log_probability == pytest.approx(wanted.log_probability, abs=0.1)
    assert half.statistics()["cache_in_place"] == (form in IN_PLACE)
