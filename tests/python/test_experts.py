"""Mixtures of experts, in the forms that onnxruntime's CPU lacks, against NumPy. contrib_cases.py has the others."""

import numpy as np
import pytest
from operator_cases import Weight, case, ints, x

import omnifer

TOKENS, ROUTER = x(9, 16), x(9, 5)
GATE, LINEAR, SECOND = x(5, 24, 16) / 4, x(5, 24, 16) / 4, x(5, 16, 24) / 4


def expected(activation):
    scores = np.exp(ROUTER) / np.exp(ROUTER).sum(1, keepdims=True)
    scores[scores < np.sort(scores)[:, -2:-1]] = 0
    inner = activation(np.einsum("th,eih->tei", TOKENS, GATE)) * np.einsum("th,eih->tei", TOKENS, LINEAR)
    return np.einsum("te,tei,ehi->th", scores, inner, SECOND)


def silu(g):
    return g / (1 + np.exp(-g))


def gelu(g):
    return g / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (g + 0.044715 * g**3)))


def run(weights, dtype=np.float32, options=None, **attributes):
    operands = [None if weight is None else Weight(weight.astype(dtype)) for weight in weights]
    row = case("com.microsoft.MoE", 1, TOKENS.astype(dtype), ROUTER.astype(dtype), *operands, k=2, **attributes)
    model, feed = row.build(free_sizes=True)
    return omnifer.Session(model, **options or {"device": "cpu"}).run(feed)["y0"]


APART = (GATE, None, SECOND, None, LINEAR)
JOINED = (np.concatenate([GATE, LINEAR], 1), None, SECOND)


@pytest.mark.parametrize(
    ("weights", "attributes", "activation"),
    [
        (APART, {"activation_type": "silu"}, silu),
        (APART, {"activation_type": "swiglu"}, silu),
        (APART, {"activation_type": "relu2"}, lambda g: np.maximum(g, 0) ** 2),
        (JOINED, {"activation_type": "swiglu", "swiglu_fusion": 2}, silu),
        (JOINED, {"activation_type": "geglu", "swiglu_fusion": 2}, gelu),
    ],
)
def test_gated_experts(weights, attributes, activation, device):
    actual = run(weights, options={"device": device}, **attributes)
    np.testing.assert_allclose(actual, expected(activation), atol=1e-5)


@pytest.mark.parametrize(("dtype", "precision"), [(np.float16, "strict"), (np.float16, "fp16"), (np.float32, "fp16")])
def test_experts_in_float16(dtype, precision, device):
    actual = run(APART, dtype, {"device": device, "precision": precision}, activation_type="silu")
    assert actual.dtype == dtype
    np.testing.assert_allclose(actual, expected(silu), atol=1e-2)


@pytest.mark.parametrize(
    ("weights", "attributes", "message"),
    [
        (APART, {"use_sparse_mixer": 1}, "sparse mixer"),
        (JOINED, {"activation_type": "swiglu"}, "needs fc3_experts_weights"),
        (JOINED, {}, r"input 2 must have shape \[5, 24, 16\]"),
    ],
)
def test_what_does_not_fit_is_refused(weights, attributes, message):
    with pytest.raises(omnifer.Error, match=message):
        run(weights, **attributes)


def quantized(real, bits):
    """Packed weights, their scales, and no bias; and the floats that they stand for."""
    scales = np.abs(real).max(-1) / np.float32(2 ** (bits - 1) - 1)
    steps = np.rint(real / scales[..., None])
    fields = (steps + 2 ** (bits - 1)).astype(np.uint8).reshape(*real.shape[:2], -1, 8 // bits)
    packed = (fields << np.arange(0, 8, bits)).sum(-1).astype(np.uint8)
    return [Weight(packed), Weight(scales), None], steps * scales[..., None]


def run_quantized(layers, tokens=TOKENS, router=ROUTER, device="cpu", **attributes):
    model, feed = case("com.microsoft.QMoE", 1, tokens, router, *layers, k=2, **attributes).build(free_sizes=True)
    session = omnifer.Session(model, device=device, precision="strict")
    return session.run(feed)["y0"], session.statistics()["peak_memory_bytes"]


@pytest.mark.parametrize("tokens", [0, 1, 2, 3, 9])
def test_quantized_experts_are_the_floats_that_they_stand_for(tokens, device):
    (first, gate), (second, down), (third, linear) = quantized(GATE, 4), quantized(SECOND, 8), quantized(LINEAR, 2)
    widths = {"fc2_expert_weight_bits": 8, "fc3_expert_weight_bits": 2}
    layers = (*first, *second, *third)
    actual, _ = run_quantized(layers, TOKENS[:tokens], ROUTER[:tokens], device, activation_type="silu", **widths)
    wanted = run((gate, None, down, None, linear), activation_type="silu")[:tokens]
    np.testing.assert_allclose(actual, wanted, atol=1e-5, strict=True)


def tiled(packed, bits):
    """In the order of CUTLASS's mixed products on sm_80, and declared as [experts, depth, columns]."""
    experts, columns, _ = packed.shape
    lanes, shifts = 16 // bits, np.arange(0, 8, bits, dtype=np.uint8)
    fields = ((packed[..., None] >> shifts) & np.uint8(2**bits - 1)).reshape(experts, columns, -1)
    depth = fields.shape[-1]
    rows = [8 * eighth + pair + one for pair in (0, 2, 4, 6) for eighth in range(lanes) for one in (0, 1)]
    fields = fields.reshape(-1, 8 * lanes)[:, rows]
    words = fields.reshape(-1, lanes, depth // 64, 64).swapaxes(1, 2).reshape(-1, 2 * lanes)
    fields = np.hstack([words[:, ::2], words[:, 1::2]]).reshape(experts, depth, -1, 8 // bits)
    return (fields << shifts).sum(-1).astype(np.uint8)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("stated", [{}, {"weights_prepacked": 1}])
def test_weights_that_were_tiled_for_cuda_are_known_by_their_shape(bits, stated, device):
    layers = [*quantized(x(5, 256, 128) / 8, bits)[0], *quantized(x(5, 128, 128) / 8, bits)[0]]
    options = {"activation_type": "swiglu", "swiglu_fusion": 1, "expert_weight_bits": bits}
    tokens = x(9, 128)
    wanted, _ = run_quantized(layers, tokens, device=device, **options)
    layers[::3] = [Weight(tiled(each.array, bits)) for each in layers[::3]]
    np.testing.assert_allclose(run_quantized(layers, tokens, device=device, **options, **stated)[0], wanted, atol=1e-5)


def test_a_token_expands_only_its_own_experts():
    layer = [Weight(ints(0, 256, 256, 128, 64, dtype=np.uint8)), Weight(x(256, 128)), None]
    _, peak = run_quantized(layer * 2, x(1, 128), x(1, 256))
    assert peak < 1.3 * 2 * layer[0].array.nbytes


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"quant_type": "fp4"}, '"quant_type" is "fp4"'),
        ({"weights_prepacked": 1}, "an expert's weights must have shape"),
        ({"expert_weight_bits": 3}, "2, 4 or 8 bits, not 3"),
        ({"fc1_expert_weight_bits": 8}, "input 2 must have rows of 16 weights of 8 bits"),
        ({"block_size": 8}, "an expert's scales"),
    ],
)
def test_quantized_experts_that_do_not_fit_are_refused(attributes, message):
    with pytest.raises(omnifer.Error, match=message):
        run_quantized((*quantized(GATE, 4)[0], *quantized(SECOND, 4)[0]), **attributes)
