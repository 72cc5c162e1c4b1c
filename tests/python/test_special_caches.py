"""Attention over a cache that slides, is quantised, or is read in sparse blocks, step by step beside onnxruntime."""

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from contrib_cases import TABLES, i32, w
from numpy.testing import assert_allclose, assert_array_equal
from operator_cases import Weight, x
from quantized_cases import contrib
from test_operator_families import run
from test_operators import oracle

import omnifer

HEADS = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}


def tokens(batch, count):
    return x(batch, count, 64), x(batch, count, 32), x(batch, count, 32)


def by_onnxruntime(row, past=(3, 4)):
    """With each present in the memory of its past, as these forms need."""
    model, feed = row.build()
    session, names = oracle(model), list(feed)
    binding = session.io_binding()
    for name, array in feed.items():
        binding.bind_cpu_input(name, array)
    binding.bind_output("y0")
    caches = [np.copy(row.inputs[index]) for index in past]
    for number, (index, cache) in enumerate(zip(past, caches), 1):
        value = onnxruntime.OrtValue.ortvalue_from_numpy(cache)
        binding.bind_ortvalue_input(names[index], value)
        binding.bind_ortvalue_output(f"y{number}", value)
    session.run_with_iobinding(binding)
    return binding.copy_outputs_to_cpu()[0], *caches


@pytest.mark.parametrize("capacity", [4, 5, 9])
@pytest.mark.parametrize("biased", [False, True])
def test_a_windowed_cache_keeps_onnxruntimes_rows(capacity, biased, device):
    caches, total = [np.zeros((1, 2, capacity, 16), np.float32)] * 2, 0
    for count in (3, 1, 1, 1, 11, 1, 2):
        total += count
        rest = (*TABLES, None, x(1, 4, count, total) if biased else None, w(4))
        inputs = (*tokens(1, count), *caches, i32(total - 1), np.int32(total), *rest)
        (row,) = contrib(
            "GroupQueryAttention", *inputs, do_rotary=1, local_window_size=4, sliding_window_cache=1, **HEADS
        )
        expected, (y, *caches) = by_onnxruntime(row), run(row, device, free_sizes=True).values()
        assert_allclose(y, expected[0], atol=1e-5)
        bulk = capacity - 4 + 1
        held = total if total <= capacity else total + (capacity - total) // bulk * bulk
        for ours, theirs in zip(caches, expected[1:]):
            assert ours.shape == theirs.shape
            assert_allclose(ours[:, :, :held], theirs[:, :, :held], atol=1e-6)


def test_each_row_of_a_windowed_cache_slides_alone(device):
    inputs = (*tokens(3, 1), x(3, 2, 6, 16), x(3, 2, 6, 16), i32(2, 6, 10), np.int32(11))
    (row,) = contrib("GroupQueryAttention", *inputs, local_window_size=4, sliding_window_cache=1, **HEADS)
    assert_allclose(run(row, device)["y0"], by_onnxruntime(row)[0], atol=1e-5)


def test_a_cache_smaller_than_its_window_is_refused():
    inputs = (*tokens(1, 1), x(1, 2, 3, 16), x(1, 2, 3, 16), i32(0), np.int32(1))
    with pytest.raises(omnifer.Error, match="needs room for its window of 4 tokens, and the past has 3"):
        run(*contrib("GroupQueryAttention", *inputs, local_window_size=4, sliding_window_cache=1, **HEADS))


def quantized(caches, bits, spread, scales, new, total):
    inputs = (*new, *caches, i32(total - 1), np.int32(total), *[None] * 5, *scales)
    kinds = {"k_quant_type": spread, "v_quant_type": spread, "kv_cache_bit_width": bits}
    return contrib("GroupQueryAttention", *inputs, **kinds, **HEADS)[0]


@pytest.mark.parametrize(("dtype", "bits"), [(np.int8, 8), (np.uint8, 4)])
@pytest.mark.parametrize(("spread", "shape"), [("PER_TENSOR", (1,)), ("PER_CHANNEL", (1, 2, 1, 16))])
def test_a_quantised_cache_has_onnxruntimes_bytes(dtype, bits, spread, shape, device):
    scales = [Weight(np.float32(3 + np.abs(x(*shape))) / np.float32(2**bits)) for _ in range(2)]
    caches, total = [np.zeros((1, 2, 8, 2 * bits), dtype)] * 2, 0
    for count in (4, 1, 2):
        total += count
        row = quantized(caches, bits, spread, scales, tokens(1, count), total)
        expected, (y, *caches) = by_onnxruntime(row), run(row, device, free_sizes=True).values()
        assert_allclose(y, expected[0], atol=1e-5)
        for ours, theirs in zip(caches, expected[1:]):
            assert_array_equal(ours[:, :, :total], theirs[:, :, :total])


def test_a_float8_cache_is_a_float_one_of_rounded_rows(device):
    # onnxruntime's CPU has no such cache.
    eight, (query, *rows) = ml_dtypes.float8_e4m3fn, tokens(1, 5)
    row = quantized([np.zeros((1, 2, 0, 16), eight)] * 2, 8, "PER_TENSOR", [np.float32([0.25])] * 2, (query, *rows), 5)
    rounded = (np.float32((4 * each).astype(eight)) / 4 for each in rows)
    model, feed = contrib("GroupQueryAttention", query, *rounded, None, None, i32(4), np.int32(5), **HEADS)[0].build()
    assert_allclose(run(row, device)["y0"], oracle(model).run(None, feed)[0], atol=1e-5)


# Two layouts of four blocks by four, as compressed rows. The first has one block fewer.
LAYOUTS = (
    Weight(np.int32([[0, 1, 3, 5, 8], [0, 1, 3, 6, 9]])),
    Weight(np.int32([[0, 0, 1, 1, 2, 1, 2, 3, -1], [0, 0, 1, 0, 1, 2, 0, 2, 3]])),
)


@pytest.mark.parametrize("turned", [0, 1])
def test_sparse_attention_sees_onnxruntimes_blocks(turned, device):
    angles = x(64, 8)
    tables = (Weight(np.cos(angles)), Weight(np.sin(angles))) if turned else ()
    caches = [np.zeros((2, 2, 64, 16), np.float32)] * 2

    def step(operands, lengths):
        inputs = (*operands, *LAYOUTS, np.int32(max(lengths)), i32(*lengths), *tables)
        return contrib("SparseAttention", *inputs, sparse_block_size=16, do_rotary=turned, **HEADS)[0]

    for count, lengths in [(52, (52, 52)), (1, (53, 53)), (1, (54, 35))]:
        operands = (*tokens(2, count), *caches)
        y, *caches = run(step(operands, lengths), device, free_sizes=True).values()
        # In a batch of several lengths, onnxruntime gives a row other results than it does alone.
        alone = [by_onnxruntime(step([each[i : i + 1] for each in operands], lengths[i : i + 1])) for i in range(2)]
        expected = [np.concatenate(parts) for parts in zip(*alone)]
        assert_allclose(y, expected[0], atol=1e-5)
        assert_allclose(caches[0][:, :, :35], expected[1][:, :, :35], atol=1e-6)
