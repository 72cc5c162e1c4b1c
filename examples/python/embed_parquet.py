"""Embeds a Parquet file's column "text" with MiniLM on a Ray cluster: python embed_parquet.py FILE FOLDER [WORKERS].

Needs Omnifer's extra "ray", tqdm, and tokenizers before 1.0. RAY_ADDRESS names a cluster, or Ray starts one here.
"""

from __future__ import annotations

import sys
from pathlib import Path

import pyarrow.parquet
import ray
import search
from tqdm import tqdm

import omnifer.ray

ROWS_PER_BLOCK = 256


def embed(texts: ray.data.Dataset, workers: int | None = None) -> ray.data.Dataset:
    model, vocabulary = search.download()
    tokenizer = search.open_tokenizer(vocabulary)
    return omnifer.ray.predict(
        texts,
        model,
        prepare=lambda columns: search.tokenize(tokenizer, columns["text"]),
        finish=lambda inputs, outputs: {"embedding": search.pool(inputs, outputs)},
        workers=workers,
    )


def main(source: str, folder: str, workers: str = "") -> None:
    ray.cloudpickle.register_pickle_by_value(search)  # The workers have no search.py.
    ray.data.DataContext.get_current().enable_progress_bars = False  # Ray's own show each step.

    # Both files are on this machine. With storage that every node reaches, use Ray's read_parquet and write_parquet.
    table = pyarrow.parquet.read_table(source)
    # A block is what a worker takes at a time, and what is done again if it dies.
    texts = ray.data.from_arrow([table.slice(row, ROWS_PER_BLOCK) for row in range(0, len(table), ROWS_PER_BLOCK)])
    Path(folder).mkdir()
    with tqdm(total=len(table), unit="texts") as progress:
        batches = embed(texts, int(workers) if workers else None).iter_batches(batch_size=None, batch_format="pyarrow")
        for number, batch in enumerate(batches):
            pyarrow.parquet.write_table(batch, Path(folder, f"{number:06}.parquet"))
            progress.update(len(batch))


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
