"""A small Llama, as onnxruntime's model builder lays one out, generating with its cache."""

import numpy as np
import pytest
from onnx import numpy_helper, parser
from operator_cases import ints, positive, x
from test_operators import oracle

import omnifer

WORDS, HIDDEN, HEAD = 96, 64, 16
NBITS = "com.microsoft.MatMulNBits<K=64, N={}, block_size=32>"
GRAPH = f"""<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
llama (int64[b, s] ids, int64[b, t] mask, float[b, 2, p, 16] past_key, float[b, 2, p, 16] past_value)
    => (float[b, s, 96] logits, float[b, 2, t, 16] key, float[b, 2, t, 16] value)
    <int64[1] axes = {{1}}, int64 one = {{1}}> {{
  lengths = ReduceSum(mask, axes)
  last64 = Sub(lengths, one)
  last = Cast<to=6>(last64)
  shape = Shape(mask)
  total64 = Gather(shape, one)
  total = Cast<to=6>(total64)
  tokens = com.microsoft.GatherBlockQuantized<block_size=32>(words, ids, words_scale)
  normal = SimplifiedLayerNormalization(tokens, gain)
  qkv = {NBITS.format(128)}(normal, qkv_weight, qkv_scale)
  mixed, key, value = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2, do_rotary=1>(
      qkv, , , past_key, past_value, last, total, cosines, sines)
  attended = {NBITS.format(64)}(mixed, out_weight, out_scale)
  hidden, , , residual = com.microsoft.SkipSimplifiedLayerNormalization<epsilon=1e-5>(tokens, attended, gain)
  gate = com.microsoft.QuickGelu<alpha=1.0>(hidden)
  final = com.microsoft.SkipSimplifiedLayerNormalization<epsilon=1e-5>(residual, gate, gain)
  logits = {NBITS.format(96)}(final, head_weight, head_scale)
}}"""


@pytest.fixture(scope="module")
def model():
    angles = np.outer(np.arange(64), 1e4 ** -np.linspace(0, 1, HEAD // 2, endpoint=False)).astype(np.float32)
    arrays = {"gain": 1 + x(HIDDEN) / 8, "cosines": np.cos(angles), "sines": np.sin(angles)}
    arrays |= {"words": ints(0, 256, WORDS, HIDDEN // 2, dtype=np.uint8), "words_scale": positive(WORDS, 2) / 16}
    for name, width in (("qkv", 128), ("out", HIDDEN), ("head", WORDS)):
        arrays[f"{name}_weight"] = ints(0, 256, width, 2, 16, dtype=np.uint8)
        arrays[f"{name}_scale"] = positive(width, 2) / 40
    proto = parser.parse_model(GRAPH)
    proto.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    return proto.SerializeToString()


@pytest.mark.parametrize("room", [0, 40], ids=["growing cache", "cache written in place"])
def test_it_generates_what_onnxruntime_does_from_few_programs(model, room, device):
    session, peer = omnifer.Session(model, device=device, precision="strict"), oracle(model)
    ids = ints(0, WORDS, 2, 5)
    ours = [np.zeros((2, 2, room, HEAD), np.float32) for _ in range(2)]
    theirs = [np.zeros((2, 2, 0, HEAD), np.float32)] * 2
    for total in range(5, 30):
        feed = {"ids": ids, "mask": np.ones((2, total), np.int64)}
        expected, *theirs = peer.run(None, {**feed, "past_key": theirs[0], "past_value": theirs[1]})
        into = {"key": ours[0], "value": ours[1]} if room else None
        logits, *ours = session.run({**feed, "past_key": ours[0], "past_value": ours[1]}, into=into).values()
        np.testing.assert_allclose(logits, expected, atol=1e-4)
        ids = expected[:, -1:].argmax(-1)
    np.testing.assert_allclose(ours[1][:, :, :total], theirs[1], atol=1e-4)
    assert session.statistics()["programs"] <= 3
    assert device == "cpu" or session.placement() == []


@pytest.mark.gpu
@pytest.mark.parametrize("rows", [20, 64, 200])
def test_a_batch_through_large_4_bit_layers_is_right_in_every_run(rows):
    """Blocks that share a sum pass it on through shared memory, and a race there shows only now and then."""
    size, layers = 3072, 8
    product = f"com.microsoft.MatMulNBits<K={size}, N={size}, block_size=32>"
    nodes = "\n".join(f"y{i + 1} = {product}(y{i}, fields, scales)" for i in range(layers))
    proto = parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
        layers (float16[m, {size}] y0) => (float16[m, {size}] y{layers}) {{ {nodes} }}""")
    fields = ints(1, 16, size, size, dtype=np.uint8)
    packed = (fields[:, ::2] | fields[:, 1::2] << 4).reshape(size, -1, 16)
    arrays = {"fields": packed, "scales": np.full((size, size // 32), 1 / 256, np.float16)}
    proto.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    session = omnifer.Session(proto.SerializeToString(), device="cuda")
    feed = {"y0": x(rows, size).astype(np.float16)}
    expected, weight = feed["y0"].astype(np.float32), (fields.T.astype(np.float32) - 8) / 256
    for _ in range(layers):
        expected = expected @ weight
    (first,) = session.run(feed).values()
    assert np.linalg.norm(first - expected) < 2e-3 * np.linalg.norm(expected)
    for _ in range(300):
        np.testing.assert_array_equal(*session.run(feed).values(), first)
