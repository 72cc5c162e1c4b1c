"""The quantised, contrib, classical and text operators against onnxruntime, and what they refuse."""

import classical_cases
import contrib_cases
import numpy as np
import pytest
import quantized_cases
import samples
import tool_cases
from classical_cases import FEATURES, ROWS, WORDS, forest, ml, texts
from contrib_cases import i32
from operator_cases import Weight, case, x
from quantized_cases import contrib, i8, scales, u8
from test_operators import assert_same, oracle

import omnifer

CASES = [
    *quantized_cases.STANDARD,
    *quantized_cases.CONTRIB,
    *contrib_cases.CASES,
    *tool_cases.CASES,
    *classical_cases.CASES,
]


def run(row, device="cpu", **freedom):
    model, feed = row.build(**freedom)
    return omnifer.Session(model, device=device, precision="strict").run(feed)


@pytest.mark.parametrize("row", CASES, ids=str)
def test_an_operator_matches_onnxruntime(row, device):
    model, feed = row.build()
    expected = oracle(model).run(None, feed)
    for freedom in ({}, {"free_sizes": True}, {"free_sizes": True, "free_parameters": True}):
        assert_same(run(row, device, **freedom), expected)


def test_packed_operands_of_attention_match_separate_ones():
    packed = x(2, 5, 2, 3, 8)
    q, k, v = (packed[:, :, :, part].reshape(2, 5, 16) for part in range(3))
    expected = run(*contrib("MultiHeadAttention", q, k, v, num_heads=2)).values()
    for inputs in ((packed,), (q, packed[:, :, :, 1:])):
        assert_same(run(*contrib("MultiHeadAttention", *inputs, num_heads=2)), expected)


def test_four_bit_products_round_their_activations_only_where_the_model_and_the_precision_allow():
    inputs = x(5, 96), Weight(u8(37, 3, 16)), scales(37, 3)

    def result(level, precision):
        (row,) = contrib("MatMulNBits", *inputs, K=96, N=37, block_size=32, accuracy_level=level)
        model, feed = row.build()
        return omnifer.Session(model, device="cpu", precision=precision).run(feed)["y0"]

    expected = result(0, "model")
    np.testing.assert_array_equal(result(4, "strict"), expected)
    # Steps of a 127th of the largest value leave an error of about 0.5%.
    assert 1e-3 < np.linalg.norm(result(4, "model") - expected) / np.linalg.norm(expected) < 1e-2


def test_a_binary_forest_without_negative_weights_gives_probabilities():
    attributes = forest("target", 1, low=0)
    share = run(*ml("TreeEnsembleRegressor", FEATURES, n_targets=1, **attributes))["y0"]
    attributes = {name.replace("target", "class"): value for name, value in attributes.items()}
    outputs = run(*ml("TreeEnsembleClassifier", FEATURES, classlabels_int64s=[3, 8], outputs=2, **attributes))
    assert_same(outputs, [np.where(share[:, 0] > 0.5, 8, 3), np.hstack([1 - share, share])])


def test_the_weights_of_ngrams_are_in_the_order_of_the_pool():
    session = samples.session("""(int64[4] x) => (float[4] y) {
        y = TfIdfVectorizer<mode = "TFIDF", min_gram_length = 1, max_gram_length = 1, max_skip_count = 0,
            pool_int64s = [7, 8, 9], ngram_counts = [0], ngram_indexes = [3, 0, 1], weights = [0.5, 2.0, 3.0]>(x)
    }""")
    assert session.run({"x": np.array([7, 8, 9, 9])})["y"].tolist() == [2, 6, 0, 0.5]


def test_a_quantised_mean():
    data = np.array([[10, 20, 36], [0, 2, 4]], np.uint8)
    (row,) = contrib("QLinearReduceMean", data, 0.5, np.uint8(10), 0.25, np.uint8(100), axes=[1], keepdims=0)
    assert run(row)["y0"].tolist() == [124, 84]


def test_case_changes_beyond_ascii_and_needs_no_locale():
    words = texts("Straße", "ΟΔΌΣ", "Привет", "ÉTÉ", "ÿ", "𐐀", "ᾈ")
    lowered = run(case("StringNormalizer", 10, words, case_change_action="LOWER", stopwords=["été"], locale="xx_XX"))
    assert lowered["y0"].tolist() == ["straße", "οδόσ", "привет", "ÿ", "𐐨", "ᾀ"]
    raised = run(case("StringNormalizer", 10, lowered["y0"], case_change_action="UPPER"))
    assert raised["y0"].tolist() == ["STRAßE", "ΟΔΌΣ", "ПРИВЕТ", "Ÿ", "𐐀", "ᾈ"]


def test_a_regular_expression_neither_backtracks_nor_recurses():
    subjects = texts("a" * 200_000, "a" * 200_000 + "b")
    assert run(case("RegexFullMatch", 20, subjects, pattern="(a|aa)*(a*)*b"))["y0"].tolist() == [False, True]


MAPS = [
    (
        "(map(string, float) m) => (float[1, 3] y) "
        '{ y = ai.onnx.ml.DictVectorizer<string_vocabulary=["a", "b", "c"]>(m) }',
        {"c": 2.0, "a": 0.5, "z": 9.0},
        [[0.5, 0, 2]],
    ),
    (
        '(map(int64, float) m) => (int64[1, 2] y) { y = ai.onnx.ml.CastMap<cast_to="TO_INT64">(m) }',
        {7: 2.5, 1: -3.0},
        [[-3, 2]],
    ),
    (
        '(map(int64, string) m) => (float[1, 3] y) { y = ai.onnx.ml.CastMap<map_form="SPARSE", max_map=3>(m) }',
        {2: "1.5", 5: "9"},
        [[0, 0, 1.5]],
    ),
]


@pytest.mark.parametrize(("graph", "given", "expected"), MAPS, ids=["DictVectorizer", "dense", "sparse"])
def test_a_map_becomes_a_row(graph, given, expected, device):
    assert samples.session(graph, device).run({"m": given})["y"].tolist() == expected


def test_rows_become_maps(device):
    graph = (
        '(float[n, 2] x) => (seq(map(string, float)) y) { y = ai.onnx.ml.ZipMap<classlabels_strings=["b", "a"]>(x) }'
    )
    session = samples.session(graph, device)
    first = session.run({"x": np.array([[1, 2], [3, 4]], np.float32)})["y"]
    assert session.run({"x": np.zeros((0, 2), np.float32)})["y"] == []
    assert first == [{"b": 1, "a": 2}, {"b": 3, "a": 4}]


def damaged_forest(name, value):
    attributes = forest("target", 1)
    attributes[name][1] = value
    return ml("TreeEnsembleRegressor", FEATURES, n_targets=1, **attributes)[0]


def pattern(text):
    return case("RegexFullMatch", 20, WORDS, pattern=text)


CACHE = x(1, 1, 2, 8)
TOKEN = x(1, 1, 8)

CACHED = (*[TOKEN] * 3, CACHE, CACHE, i32(2), np.int32(3))
REFUSALS = [
    (case("QuantizeLinear", 21, x(2, 3), scales(2)), "the scale must have shape"),
    (case("QuantizeLinear", 21, x(2, 9), scales(2, 2), block_size=4), "the scale must have shape"),
    (case("DequantizeLinear", 21, u8(3), 0.1, np.int8(0)), "the zero point is int8"),
    (case("MatMulInteger", 10, x(2, 2), x(2, 2)), "expected uint8 or int8"),
    (case("MatMulInteger", 10, u8(2, 3), i8(4, 2)), "cannot multiply"),
    (*contrib("MatMulNBits", x(1, 64), u8(4, 2, 8), scales(4, 2), K=64, N=4, block_size=32), "B must have shape"),
    (*contrib("MatMulNBits", x(1, 32), u8(4, 1, 12), scales(4), K=32, N=4, block_size=32, bits=3), "2, 4 or 8 bits"),
    (
        *contrib("GroupQueryAttention", *[TOKEN] * 3, CACHE, CACHE, i32(9), np.int32(3), num_heads=1, kv_num_heads=1),
        "index 9",
    ),
    (*contrib("Attention", TOKEN, x(8, 24), num_heads=1, do_rotary=1), "do_rotary is not supported"),
    (*contrib("GroupQueryAttention", *CACHED, num_heads=1, kv_num_heads=1, sliding_window_cache=1), "needs a local_w"),
    (*contrib("GroupQueryAttention", *CACHED, num_heads=1, kv_num_heads=1, k_quant_type="PER_TENSOR"), "k_quant_type"),
    (*contrib("GroupQueryAttention", *CACHED, *[None] * 7, x(8), num_heads=1, kv_num_heads=1), "given together"),
    (damaged_forest("nodes_truenodeids", 0), "cycle"),
    (damaged_forest("nodes_truenodeids", 99), "has no node 99"),
    (damaged_forest("nodes_featureids", 5), "read 6 features"),
    (damaged_forest("nodes_featureids", -1), "feature -1"),
    (damaged_forest("target_ids", 1), "target 1"),
    (*ml("LinearRegressor", ROWS, coefficients=[1.0] * 3), "the input must have shape"),
    (*ml("SVMClassifier", ROWS, classlabels_ints=[0, 1], vectors_per_class=[1, 1], coefficients=[1.0]), "do not suit"),
    (*ml("OneHotEncoder", WORDS, cats_strings=["cat"], zeros=0), '"dog" is not a known category'),
    (*ml("LabelEncoder", WORDS, version=2, keys_int64s=[1], values_int64s=[2]), "the keys are int64"),
    (case("Cast", 13, WORDS, to=1), 'cannot read "cat" as float32'),
    (pattern("(a"), r"missing \)"),
    (pattern("[a"), "missing ]"),
    (pattern("*a"), "no argument for repetition"),
    (pattern(r"(a)\1"), "invalid escape"),
    (pattern("(?=a)"), "invalid perl operator"),
    (pattern("(a{1000}){1000}"), "invalid repetition size"),
    (pattern(r"\pL{1000}" * 9), "too large"),
    (pattern("(" * 9999), r"missing \)"),
    (case("RegexFullMatch", 20, np.array([b"\xff"], object), pattern="a"), "not valid UTF-8"),
]


@pytest.mark.parametrize(("row", "message"), REFUSALS, ids=[str(row) for row, _ in REFUSALS])
def test_a_damaged_node_is_refused_with_its_cause(row, message):
    with pytest.raises(omnifer.Error, match=message):
        run(row, free_sizes=True)
