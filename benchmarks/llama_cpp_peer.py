"""llama.cpp as a peer: compiled for this processor, and driven through its C API."""

import ctypes
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dev import clients, install

# The first package's sources hold llama.cpp's. conda-forge's build of it uses no vectors beyond SSE.
PACKAGES = ("llama-cpp-python==0.3.38", "gguf==0.19.*", "diskcache")
OPTIONS = ("GGML_NATIVE=ON", "GGML_BLAS=OFF", "LLAVA_BUILD=OFF", "LLAMA_BUILD_COMMON=OFF")
# Whether attention is its flash attention, and the type of the cache. Which is fastest depends on the work.
SETTINGS = {
    f"llama.cpp {attention} {cache}": (attention == "flash", cache)
    for attention in ("flash", "plain")
    for cache in ("F16", "F32")
}


def packages() -> Path:
    """A folder for PYTHONPATH."""
    settings = (f"--config-settings=cmake.define.{option}" for option in OPTIONS)
    # A wheel in pip's cache may have been built on another processor.
    return install.wheels(clients.FOLDER / "llama-cpp", "--no-deps", "--no-cache-dir", *settings, *PACKAGES)


class Model:
    """A GGUF file, with a cache for so many sequences of so many tokens."""

    def __init__(self, file: Path, setting: str, threads: int, sequences: int, length: int) -> None:
        import llama_cpp as llama

        llama.llama_backend_init()
        model = llama.llama_model_load_from_file(bytes(file), llama.llama_model_default_params())
        flash, cache = SETTINGS[setting]
        options = llama.llama_context_default_params()
        options.n_threads = options.n_threads_batch = threads
        options.n_seq_max, options.n_ctx, options.n_batch = sequences, sequences * length, sequences * length
        options.flash_attn_type = int(flash)
        options.type_k = options.type_v = getattr(llama, f"GGML_TYPE_{cache}")
        self._llama: Any = llama
        self._context = llama.llama_init_from_model(model, options)
        self._batch = llama.llama_batch_init(sequences * length, 0, 1)

    def _sampler(self, settings: dict[str, float]) -> ctypes.c_void_p:
        llama = self._llama
        chain: ctypes.c_void_p = llama.llama_sampler_chain_init(llama.llama_sampler_chain_default_params())
        if settings["temperature"]:
            links = [
                llama.llama_sampler_init_top_k(settings["top_k"]),
                llama.llama_sampler_init_temp(settings["temperature"]),
                llama.llama_sampler_init_top_p(settings["top_p"], 1),
                llama.llama_sampler_init_dist(0),
            ]
        else:
            links = [llama.llama_sampler_init_greedy()]
        for link in links:
            llama.llama_sampler_chain_add(chain, link)
        return chain

    def _read(self, texts: list[list[int]], start: int) -> None:
        """Appends tokens to each sequence, and keeps the logits of its last."""
        batch, rows = self._batch, itertools.count()
        for sequence, text in enumerate(texts):
            for (place, token), row in zip(enumerate(text), rows, strict=False):
                batch.token[row], batch.pos[row], batch.logits[row] = token, start + place, place == len(text) - 1
                batch.n_seq_id[row], batch.seq_id[row][0] = 1, sequence
        batch.n_tokens = next(rows)
        if status := self._llama.llama_decode(self._context, batch):
            raise RuntimeError(f"llama_decode gave {status}")

    def steps(self, prompts: list[list[int]], settings: dict[str, float]) -> Iterator[list[int]]:
        """Each step's tokens, without end. The prompts have one length."""
        llama, sampler = self._llama, self._sampler(settings)
        llama.llama_memory_clear(llama.llama_get_memory(self._context), False)
        texts, start = prompts, 0
        while True:
            self._read(texts, start)
            length = len(texts[0])
            lasts = range(length - 1, length * len(texts), length)
            tokens = [llama.llama_sampler_sample(sampler, self._context, row) for row in lasts]
            yield tokens
            texts, start = [[token] for token in tokens], start + length
