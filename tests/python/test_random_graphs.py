"""Random graphs give the same numbers optimised, not optimised and in onnxruntime, as their shapes change.

OMNIFER_TEST_SCALE=100 runs a hundred times as many.
"""

import os

import numpy as np
import onnx
import pytest
from onnx_cases import assert_same
from onnx_text import open_in_onnxruntime, open_model
from random_graphs import generate, is_fixed
from random_layers import LAYERS
from random_moves import MOVES

import omnifer

SEEDS = range(300 * int(os.environ.get("OMNIFER_TEST_SCALE", "1")))
# What only the larger runs reach: long sums over 8-bit weights, and a Reshape that the empty axis leaves undecided.
RARE, RARE_IF_EMPTY = (1950, 11630, 27288), (1278, 18747)


@pytest.mark.parametrize("seed", sorted({*SEEDS, *RARE}))
def test_random_graph(device, seed):
    model, feeds = generate(seed, MOVES + LAYERS)
    print(onnx.printer.to_text(model.graph))
    peer = open_in_onnxruntime(model)
    plain = open_model(model, optimize=False)
    tuned = open_model(model, device=device, precision="strict" if device == "cuda" else "model")
    for feed in [*feeds, feeds[0]]:
        print({name: array.shape for name, array in feed.items()})
        results = zip(peer.run(None, feed), plain.run(feed).values(), tuned.run(feed).values(), strict=True)
        for expected, unoptimised, optimised in results:
            tolerance = 1e-4 * max(1, np.abs(expected).max())
            # onnxruntime finds a variance in one pass, which costs it a digit where the mean is large.
            assert_same(unoptimised, expected, 0, 10 * tolerance)
            assert_same(optimised, unoptimised, 0, tolerance)


def outcome(session, feed):
    try:
        return list(session.run(feed).values())
    except omnifer.InvalidArgumentError:
        return None


@pytest.mark.parametrize("seed", sorted({*SEEDS[::3], *RARE_IF_EMPTY}))
def test_random_graph_with_an_empty_axis(device, seed):
    """The graph may not be valid then, but must be so both optimised and not."""
    model, feeds = generate(seed, MOVES + LAYERS)
    shapes = {name: list(zip(*(feed[name].shape for feed in feeds), strict=True)) for name in feeds[0]}
    plain, tuned = open_model(model, optimize=False), open_model(model, device=device, precision="strict")
    for emptied in sorted({size for shape in shapes.values() for size in shape if not is_fixed(size)}):
        cuts = {name: [slice(0 if size == emptied else None) for size in shape] for name, shape in shapes.items()}
        feed = {name: array[(*cuts[name], ...)] for name, array in feeds[0].items()}
        assert_same(outcome(tuned, feed), outcome(plain, feed), 1e-3, 1e-3)
