"""Text generation on the CPU, beside its peers. As a script, it measures one engine once and prints JSON."""

import functools
import itertools
import json
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import language_models
import llama_cpp_peer
from report import Table

from dev import clients, shell

PROMPT_TOKENS, NEW_TOKENS = 256, 64
# The number of sequences, and the settings with which each token is chosen.
CASES: dict[str, tuple[int, dict[str, float]]] = {
    "greedy": (1, {"temperature": 0}),
    "sampled": (1, {"temperature": 0.7, "top_k": 50, "top_p": 0.9}),
    "8 at once": (8, {"temperature": 0}),
}
STORY = "Once upon a time, in a village by the sea, there lived a fisherman who counted the waves every day. "

# Starts on some prompts, and yields each step's tokens.
Engine = Callable[[list[list[int]], dict[str, float]], Iterator[list[int]]]


def _omnifer(folder: str, threads: int) -> Engine:
    import omnifer

    generator = omnifer.Generator(folder, device="cpu", threads=threads)

    def steps(prompts: list[list[int]], settings: dict[str, Any]) -> Iterator[list[int]]:
        generations = [generator.complete(prompt, max_tokens=NEW_TOKENS, seed=0, **settings) for prompt in prompts]
        for pieces in zip(*generations, strict=False):
            yield [piece.token for piece in pieces]

    return steps


def _genai(folder: str, threads: int) -> Engine:
    import onnxruntime_genai as genai

    config = genai.Config(folder)
    config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}}))
    model = genai.Model(config)

    def steps(prompts: list[list[int]], settings: dict[str, float]) -> Iterator[list[int]]:
        parameters = genai.GeneratorParams(model)
        sampling = {"do_sample": True, "random_seed": 0, **settings} if settings["temperature"] else {}
        parameters.set_search_options(max_length=len(prompts[0]) + NEW_TOKENS, batch_size=len(prompts), **sampling)
        generator = genai.Generator(model, parameters)
        generator.append_tokens(prompts)
        while not generator.is_done():
            generator.generate_next_token()
            yield list(map(int, generator.get_next_tokens()))

    return steps


def _llama_cpp(setting: str, file: str, threads: int) -> Engine:
    # A cache for more sequences than there are would slow it.
    counts = {count for count, _ in CASES.values()}
    length = PROMPT_TOKENS + NEW_TOKENS
    models = {count: llama_cpp_peer.Model(Path(file), setting, threads, count, length) for count in counts}
    return lambda prompts, settings: itertools.islice(models[len(prompts)].steps(prompts, settings), NEW_TOKENS)


ENGINES: dict[str, Callable[[str, int], Engine]] = {
    "omnifer": _omnifer,
    "genai": _genai,
    **{setting: functools.partial(_llama_cpp, setting) for setting in llama_cpp_peer.SETTINGS},
}


def _measure(name: str, model: str, tokenizer: str, threads: int) -> dict[str, Any]:
    import tokenizers

    story = tokenizers.Tokenizer.from_file(tokenizer).encode(STORY * 20).ids
    engine, results, firsts = ENGINES[name](model, threads), {}, iter(range(1000, 2000))
    for case, (count, settings) in [("warm-up", CASES["greedy"]), *CASES.items()]:
        # Each prompt has a first token of its own, so that none is found in a cache.
        prompts = [[next(firsts), *story[: PROMPT_TOKENS - 1]] for _ in range(count)]
        times, tokens = [time.perf_counter()], []
        for step in engine(prompts, settings):
            times.append(time.perf_counter())
            tokens.append(step[0])
        results[case] = {
            "prompt": count * PROMPT_TOKENS / (times[1] - times[0]),
            "answer": count * (len(tokens) - 1) / (times[-1] - times[1]),
            "whole": count * len(tokens) / (times[-1] - times[0]),
            "tokens": tokens,
        }
    return results


def measures(arguments: Namespace) -> Iterator[Table]:
    folder = language_models.by_genai(language_models.SMOLLM2, "int4")
    packages = [clients.wheels("genai"), llama_cpp_peer.packages()]
    gguf = language_models.for_llama_cpp(language_models.SMOLLM2, packages[1])
    paths = {"PYTHONPATH": ":".join([*sys.path, *map(str, packages)])}
    models = {"omnifer": folder, "genai": folder, **dict.fromkeys(llama_cpp_peer.SETTINGS, gguf)}
    for threads in arguments.threads:
        rounds: dict[str, list[dict[str, Any]]] = {name: [] for name in ENGINES}
        for name in list(ENGINES) * arguments.rounds:
            words = (name, models[name], folder / "tokenizer.json", str(threads))
            rounds[name].append(json.loads(shell.output(sys.executable, __file__, *words, env=paths)))
        columns = {"tokens a second of": "", "omnifer": ".1f", "genai": ".1f", "llama.cpp": ".1f"}
        columns |= {"its setting": "", "over genai": ".2f", "over llama.cpp": ".2f"}
        table = Table(f"SmolLM2-135M in four bits, threads: {threads}", columns)
        for case, part in [("greedy", "prompt"), ("greedy", "answer"), ("sampled", "answer"), ("8 at once", "whole")]:
            best = {name: max(each[case][part] for each in rounds[name]) for name in ENGINES}
            setting = max(llama_cpp_peer.SETTINGS, key=best.__getitem__)
            peers = {"genai": best["genai"], "llama.cpp": best[setting]}
            ratios = {f"over {name}": best["omnifer"] / speed for name, speed in peers.items()}
            row = {"tokens a second of": f"{part}, {case}", "omnifer": best["omnifer"], **peers, **ratios}
            table.add(row | {"its setting": setting.removeprefix("llama.cpp ")})
        for case, (_, settings) in CASES.items():
            made = {name: rounds[name][0][case]["tokens"] for name in ENGINES}
            for name, theirs in made.items():
                if not settings["temperature"] and theirs != made["omnifer"]:
                    table.fault(f"{case}: Omnifer made {made['omnifer']}, and {name} {theirs}")
        yield table


if __name__ == "__main__":
    print(json.dumps(_measure(sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4]))))
