"""A model's structure: operators, names, order, local functions, limits and annotations."""

import itertools

import numpy as np
import pytest
from onnx import helper
from onnx_cases import assert_same
from onnx_text import assert_matches_onnxruntime, floats, open_model, parse

import omnifer

X = floats(2)


def graph(nodes, functions=""):
    return f"g (float[2] x) => (float[2] y) {{ {nodes} }} {functions}"


def function(name, nodes, attributes=""):
    return f'<domain: "local", opset_import: ["": 21, "local": 1]> {name} {attributes} (x) => (y) {{ {nodes} }}'


def chain(depth, calls):
    """Functions f0 ... of which each calls the next one `calls` times."""
    names = ["x", *(f"t{call}" for call in range(1, calls)), "y"]
    bodies = [
        " ".join(f"{b} = local.f{level + 1}({a})" for a, b in itertools.pairwise(names)) for level in range(depth)
    ]
    return " ".join(function(f"f{level}", body) for level, body in enumerate([*bodies, "y = Neg(x)"]))


def test_unsupported_operators_are_listed_at_once(tmp_path):
    model = parse(graph("a = Foo(x) b = other.Bar(a) y = local.f(b)", function("f", "y = Baz(x)")))
    with pytest.raises(omnifer.UnsupportedError, match=r"does not support: Baz, Foo, other\.Bar$"):
        open_model(model)
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    report = omnifer.inspect(tmp_path / "m.onnx")
    assert report["unsupported"] == ["Baz", "Foo", "other.Bar"]
    assert report["inputs"] == [
        {"name": "x", "type": "tensor(float)", "dtype": "float32", "shape": [2], "required": True}
    ]
    assert report["opsets"] == {"ai.onnx": 21, "local": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (graph("y = Add(x, z)"), r'node "y" \(Add\) needs the value "z"'),
        (graph("z = Neg(x)"), 'an output needs the value "y"'),
        (graph("y = Neg(x) y = Abs(x)"), '"y" is defined twice'),
        (graph("y = Add(x, z) z = Neg(y)"), "cycle through node"),
        (graph("y = If(x) <then_branch = a () => (z) { z = Neg(y) }>"), "cycle through node"),
        (graph("y = Add(x)"), r'node "y" \(Add\): input 1 is missing'),
        (graph("c = Constant <value_floats = [1.0, 2.0, 3.0]> () y = Add(x, c)"), r"cannot broadcast \[2\] with \[3\]"),
        (graph("y = local.f(x)", function("f", "y = local.h(x)") + function("h", "y = local.f(x)")), "in a cycle"),
        (graph("y = local.f(x, x)", function("f", "y = Neg(x)")), "has only 1 inputs"),
        (graph("y = local.f(x)", function("f", "y = Add(x)")), r'node "y/y" \(Add\)'),
        (graph("y = Elu <alpha: float = @a> (x)"), "is no function's"),
    ],
)
def test_invalid_graph(text, message):
    with pytest.raises(omnifer.InvalidModelError, match=message):
        open_model(text)


def nested_branches(depth):
    model = parse("g (bool c, float[2] x) => (float[2] y0) {}")
    inner = model.graph
    for level in range(depth):
        node = inner.node.add(op_type="If", input=["c"], output=[f"y{level}"])
        node.attribute.add(name="else_branch", type=5).g.output.add(name="x")
        inner = node.attribute.add(name="then_branch", type=5).g
        inner.output.add(name=f"y{level + 1}")
    inner.node.add(op_type="Neg", input=["x"], output=[f"y{depth}"])
    return model


def test_limits():
    assert_same(open_model(nested_branches(32)).run({"c": np.array(True), "x": X})["y0"], -X)
    with pytest.raises(omnifer.UnsupportedError, match="nests graphs more than 32 deep"):
        open_model(nested_branches(33))
    assert_same(open_model(graph("y = local.f0(x)", chain(63, 1))).run({"x": X})["y"], -X)
    with pytest.raises(omnifer.UnsupportedError, match="functions nest more than 64 deep"):
        open_model(graph("y = local.f0(x)", chain(64, 1)))
    with pytest.raises(omnifer.UnsupportedError, match="functions expand past the limit"):
        open_model(graph("y = local.f0(x)", chain(40, 2)))
    with pytest.raises(omnifer.UnsupportedError, match='input "x": it has 17 axes'):
        open_model(f"g (float[{','.join('1' * 17)}] x) => (y) {{ y = Neg(x) }}")


def test_names_in_messages_are_escaped():
    model = parse(graph("y = Add(x)"))
    model.graph.node[0].name = "\x1b[2J\n"
    with pytest.raises(omnifer.InvalidModelError) as caught:
        open_model(model)
    assert str(caught.value).isprintable()


def test_functions_take_attributes_and_defaults():
    functions = function("f", "y = LeakyRelu <alpha: float = @slope> (x)", "<slope: float = 0.5>")
    functions += function("h", "t = local.f <slope: float = @a> (x) y = Elu <alpha: float = @b> (t)", "<a, b>")
    session = open_model(graph("a = local.f(x) b = local.h <a = 3.0, b = 2.0> (a) y = local.h(b)", functions))
    assert_same(session.run({"x": np.float32([-1, 1])})["y"], np.float32([np.expm1(np.expm1(-1.5)), 1]))


def test_function_overloads_and_left_out_inputs():
    header = '<domain: "local", overload: "{}", opset_import: ["": 21]> f (x, low) => (y)'
    functions = header.format("a") + "{ y = Clip(x, low) }" + header.format("b") + "{ y = Neg(x) }"
    assert_same(open_model(graph("t = local.f:a(x) y = local.f:b(t)", functions)).run({"x": X})["y"], -X)


def test_newer_versions_load_with_a_warning(capfd, caplog):
    assert_same(open_model(parse(graph("y = Neg(x)"), opset=99, ir_version=77)).run({"x": X})["y"], -X)
    log = capfd.readouterr().err + caplog.text
    assert "opset 99" in log
    assert "IR version 77" in log


def test_stale_annotations_are_ignored():
    model = parse("g (float[2] x) => (int64[7, 7] y) { t = Neg(x) y = Abs(t) }")
    model.graph.value_info.append(helper.make_tensor_value_info("t", 14, [5]))
    assert_same(open_model(model).run({"x": X})["y"], np.abs(X))


def test_sizes_of_one_name_may_differ():
    model = "g (float[n, n] a, float[n] b) => (float[n, n] y) { y = Add(a, b) }"
    feeds = [{"a": floats(*a), "b": floats(b)} for a, b in [((3, 3), 3), ((2, 5), 5), ((2, 5), 1), ((4, 1), 3)]]
    session = assert_matches_onnxruntime(model, feeds * 2)
    with pytest.raises(omnifer.InvalidArgumentError, match=r'node "y" \(Add\): cannot broadcast \[2, 5\] with \[3\]'):
        session.run({"a": floats(2, 5), "b": floats(3)})


@pytest.mark.parametrize(
    ("nodes", "a", "b"),
    [
        ("twice = Concat <axis = 0> (a, a, one) y = MatMul(twice, b)", 2, 5),
        ("start = Slice(a, zero, nine) y = Add(start, three)", 3, 3),
    ],
)
def test_a_wrong_assumption_does_not_refuse_the_model(nodes, a, b):
    constants = "float[1] one = {1}, float[3] three = {1, 2, 3}, int64[1] zero = {0}, int64[1] nine = {9}"
    model = f"g (float[n] a, float[n] b) => (float[] y) <{constants}> {{ {nodes} }}"
    assert_matches_onnxruntime(model, [{"a": floats(a), "b": floats(b)}])


@pytest.mark.parametrize(
    ("feed", "message"),
    [
        ({"x": np.zeros((1, 3), np.int64)}, r'input "x": expected float32\[batch, 3\], got int64\[1, 3\]'),
        ({"x": floats(1, 4)}, r"got float32\[1, 4\]"),
        ({"x": floats(3)}, r"got float32\[3\]"),
        ({}, 'input "x" is missing'),
    ],
)
def test_wrong_input(feed, message):
    with pytest.raises(omnifer.InvalidArgumentError, match=message):
        open_model("g (float[batch, 3] x) => (y) { y = Neg(x) }").run(feed)


def test_an_initialiser_is_an_inputs_default():
    text = "g (float[2] x, float[2] w) => (y) <float[2] w = {1, 2}> { y = Add(x, w) }"
    session = open_model(text)
    assert [port.required for port in session.inputs] == [True, False]
    assert_same([session.run({"x": X, "w": X})["y"], session.run({"x": X})["y"]], [X + X, X + np.float32([1, 2])])
    assert [port.name for port in open_model(parse(text, opset=8, ir_version=3)).inputs] == ["x"]


def test_only_wanted_outputs_are_computed():
    session = open_model("g (float[n] x, float[m] z) => (good, bad) { good = Neg(x) bad = Add(x, z) }")
    assert_same(session.run({"x": X, "z": floats(3)}, ["good"])["good"], -X)
