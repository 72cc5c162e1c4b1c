"""Nodes that the sweeps need and that no other table has. What they compute is tested elsewhere."""

import numpy as np
from contrib_cases import i32, w
from operator_cases import IMAGE, Weight, case, reseed, x
from quantized_cases import OUT, contrib, i8, quantized, scales, u8
from search_cases import FIRST, TEXTS, Transformer, search
from tool_cases import DIFFUSION, cached

reseed()

STEPS, LENGTHS, STATE = x(3, 2, 4), np.int32([3, 2]), x(1, 2, 5)
WINDOW = {"kernel_shape": [3, 3], "dilations": [2, 1], "pads": [1] * 4, "strides": [2, 2]}
FILTER = (Weight(i8(5, 4, 3, 3)), 0.01, np.int8(0), *OUT, Weight(np.zeros(5, np.int32)))
GROUPS = {"num_heads": 2, "kv_num_heads": 1, "outputs": 3}
BLOCKS = (Weight(np.int32([[0, 1, 3]])), Weight(np.int32([[0, 0, 1]])))
SPARSE = (x(1, 5, 16), x(1, 5, 8), x(1, 5, 8), x(1, 1, 8, 8), x(1, 1, 8, 8), *BLOCKS, np.int32(5), i32(5))

ROWS = [
    case("ai.onnx.preview.training.Gradient", 1, x(3), x(3), xs=["x0"], zs=["x1"], y="x0"),
    case("ConvInteger", 10, u8(1, 4, 7, 6), u8(5, 4, 3, 3), **WINDOW),
    case("Div", 1, x(2, 3), x(2), broadcast=1, axis=0),
    case("Equal", 1, u8(2, 3), u8(2), broadcast=1, axis=0),
    case("GRU", 14, STEPS, w(1, 15, 4), w(1, 15, 5), None, LENGTHS, STATE, activations=["Sigmoid", "Relu"], outputs=2),
    case("GivenTensorFill", 7, [2], input_as_shape=1, values=[1.0, 2.0]),
    case("GroupNormalization", 18, IMAGE, x(2), x(2), num_groups=2),
    case("LSTM", 14, STEPS, w(1, 20, 4), w(1, 20, 5), activations=["Sigmoid", "Relu", "Tanh"]),
    case("MaxUnpool", 11, x(1, 1, 2), np.array([[[0, 1]]]), kernel_shape=[2], strides=[2], pads=[1, 0]),
    case("Multinomial", 7, x(2, 3), sample_size=4, seed=1.0),
    case("QLinearConv", 10, *quantized(1, 4, 7, 6), *FILTER, **WINDOW),
    case("RNN", 14, STEPS, w(1, 5, 4), w(1, 5, 5), None, LENGTHS, STATE),
    case("RandomNormal", 7, shape=[2, 3]),
    case("RandomNormalLike", 7, x(2, 3)),
    case("RandomUniform", 7, shape=[2, 3]),
    case("RandomUniformLike", 7, x(2, 3)),
    case("SequenceConstruct", 11, x(2, 3), x(4)),
    case("SequenceEmpty", 11),
    case("SwiGLU", 28, x(2, 3), x(2, 3)),
    *contrib(
        "QAttention",
        u8(2, 5, 16),
        Weight(i8(16, 48)),
        w(48),
        0.005,
        scales(48),
        None,
        None,
        np.int8(1),
        x(2, 2, 2, 3, 8),
        num_heads=2,
    ),
    *contrib("FusedConv", IMAGE, w(5, 4, 3, 3), **WINDOW),
    *contrib("QLinearAveragePool", *quantized(2, 5, 6, 7), *OUT, kernel_shape=[3, 3], strides=[2, 2]),
    *contrib("QLinearConv", *quantized(1, 4, 7, 6), *FILTER, **WINDOW),
    *contrib("QLinearReduceMean", *quantized(2, 3), *OUT, axes=[1], keepdims=0),
    *contrib("QLinearMatMul", *quantized(5, 19), *quantized(19, 7), *OUT),
    *(
        row
        for turned, tables in enumerate([(), (w(8, 4), w(8, 4))])
        for row in contrib("SparseAttention", *SPARSE, *tables, do_rotary=turned, sparse_block_size=4, **GROUPS)
    ),
    *DIFFUSION,
    *cached(output_qk=1, outputs=4),
    *search("GreedySearch", TEXTS, i32(6), model=Transformer()),
    *search("Sampling", TEXTS, i32(6), *[None] * 5, FIRST, model=Transformer()),
]

ITEMS = {"s": [x(2), x(2)]}
SUM = "body = b (float a, float e) => (float t) { t = Add(a, e) }"

# What a row cannot say: a graph in ONNX's text format, its opset and its inputs.
GRAPHS = [
    ("(seq(float[2]) s) => (float[?] y) { y = ConcatFromSequence<axis=0>(s) }", 11, ITEMS),
    ("(seq(float[2]) s) => (float[2] y) <int64 i = {1}> { y = SequenceAt(s, i) }", 11, ITEMS),
    ("(seq(float[2]) s) => (seq(float[2]) y) <int64 i = {0}> { y = SequenceErase(s, i) }", 11, ITEMS),
    (
        "(float[2, 1] x) => (float[2, 1] y) { y = ai.onnx.ml.TreeEnsemble<leaf_targetids=[0, 0], "
        "leaf_weights=float[2] {1, 2}, nodes_falseleafs=[1], nodes_falsenodeids=[1], nodes_featureids=[0], "
        "nodes_missing_value_tracks_true=[1], nodes_modes=uint8[1] {0}, nodes_splits=float[1] {0}, "
        "nodes_trueleafs=[1], nodes_truenodeids=[0], tree_roots=[0]>(x) }",
        21,
        {"x": x(2, 1)},
    ),
    ("(seq(float[2]) s) => (int64 y) { y = SequenceLength(s) }", 11, ITEMS),
    ("(float[2] x) => (optional(float[2]) y) { y = Optional<type=float[2]>(x) }", 15, {"x": x(2)}),
    (
        f"(float[1, 3] x) => (float[1] y) <int64[1] n = {{2}}, float[1] z = {{0}}> "
        f"{{ y = Scan<num_scan_inputs=1, {SUM}>(n, z, x) }}",
        8,
        {"x": x(1, 3)},
    ),
    (
        f"(float[3] x) => (float y) <float z = {{0}}> "
        f"{{ y = Scan<num_scan_inputs=1, scan_input_axes=[0], {SUM}>(z, x) }}",
        9,
        {"x": x(3)},
    ),
    ("(map(int64, float) m) => (float[1, 1] y) { y = ai.onnx.ml.CastMap(m) }", 21, {"m": {1: 2.0}}),
    (
        "(map(int64, float) m) => (float[1, 1] y) { y = ai.onnx.ml.DictVectorizer<int64_vocabulary=[1]>(m) }",
        21,
        {"m": {1: 2.0}},
    ),
    (
        '(map(string, float) m) => (float[1, 1] y) { y = ai.onnx.ml.DictVectorizer<string_vocabulary=["a"]>(m) }',
        21,
        {"m": {"a": 2.0}},
    ),
    (
        '(float[n, 1] x) => (seq(map(string, float)) y) { y = ai.onnx.ml.ZipMap<classlabels_strings=["a"]>(x) }',
        21,
        {"x": x(2, 1)},
    ),
    (
        "(float[n, 1] x) => (seq(map(int64, float)) y) { y = ai.onnx.ml.ZipMap<classlabels_int64s=[1]>(x) }",
        21,
        {"x": x(2, 1)},
    ),
]
