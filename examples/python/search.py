"""Semantic search with MiniLM: python search.py [QUERY...]. Needs the tokenizers package, before 1.0."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import omnifer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
SENTENCES = (
    "The cat sleeps on the warm windowsill.",
    "Interest rates rose for the third month in a row.",
    "Simmer the tomatoes with garlic and basil for twenty minutes.",
    "The telescope photographed a galaxy ten billion light years away.",
    "She scored the winning goal in the last minute.",
    "A graphics card multiplies large matrices very quickly.",
)
QUERIES = ("How do I cook pasta sauce?", "news about the economy", "hardware for deep learning")


def download() -> tuple[str, str]:
    return hf_hub_download(REPOSITORY, "onnx/model.onnx"), hf_hub_download(REPOSITORY, "tokenizer.json")


def open_tokenizer(vocabulary: str) -> Tokenizer:
    tokenizer = Tokenizer.from_file(vocabulary)
    tokenizer.enable_padding()
    return tokenizer


def tokenize(tokenizer: Tokenizer, texts: Iterable[str]) -> dict[str, NDArray[np.int64]]:
    encodings = tokenizer.encode_batch(list(texts))
    ids = np.array([encoding.ids for encoding in encodings], np.int64)
    mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def pool(inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> NDArray[np.float32]:
    """One unit vector for each text: the mean over its tokens."""
    is_token = inputs["attention_mask"][:, :, None] == 1
    vectors: NDArray[np.float32] = outputs["last_hidden_state"].sum(axis=1, where=is_token)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


def embed(session: omnifer.Session, tokenizer: Tokenizer, texts: Sequence[str]) -> NDArray[np.float32]:
    inputs = tokenize(tokenizer, texts)
    return pool(inputs, session.run(inputs))


def search(model: str, vocabulary: str, queries: Sequence[str]) -> None:
    tokenizer = open_tokenizer(vocabulary)
    session = omnifer.Session(model)
    start = time.perf_counter()
    sentences = embed(session, tokenizer, SENTENCES)
    print(
        f"{REPOSITORY} on {session.device}: {len(SENTENCES)} sentences in {(time.perf_counter() - start) * 1e3:.0f} ms"
    )
    for query, scores in zip(queries, embed(session, tokenizer, queries) @ sentences.T, strict=True):
        print(f"\n{query}")
        for index in np.argsort(-scores)[:2]:
            print(f"  {scores[index]:5.2f}  {SENTENCES[index]}")


if __name__ == "__main__":
    search(*download(), sys.argv[1:] or QUERIES)
