"""Branches, loops, sequences, and lowering that waits for a run."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from random import Random

import numpy as np
import pytest
from onnx_cases import assert_same
from onnx_text import assert_matches_onnxruntime, floats, ints, open_model, parse

import omnifer

TRUE, FALSE = np.array(True), np.array(False)


def host_steps(session):
    return len(session.placement())


def test_a_shape_input_needs_no_program_for_each_value(device):
    model = "g (float[n] x, int64[2] shape) => (float[] y) { r = Reshape(x, shape) y = Softmax(r) }"
    feeds = [{"x": floats(6 * rows), "shape": ints([rows, 6])} for rows in range(2, 12)]
    assert assert_matches_onnxruntime(model, feeds, device).statistics()["programs"] <= 2


def test_axes_as_an_input_have_a_program_for_each_value(device):
    model = """g (float[a, b, c] x, int64[k] axes) => (float[] y, float[] early) <float two = {2}> {
        early = Neg(x) sum = ReduceSum <keepdims = 0> (early, axes) y = Mul(sum, two) }"""
    feeds = [{"x": floats(size, 3, 4), "axes": ints(axes)} for size in (2, 5) for axes in ([0], [2], [0, 1])]
    assert assert_matches_onnxruntime(model, feeds, device).statistics()["programs"] <= 4


def test_postponement_inside_a_branch_that_is_inlined(device):
    model = """g (float[n, 3] x, int64[1] axes, int64[m] shape) => (float[] y) <int64 six = {6}> {
        kept = Abs(x) size = Size(x) small = LessOrEqual(size, six)
        z = If(small) <
            then_branch = a () => (float[] r) { t = Neg(x) s = ReduceMax(t, axes) r = Add(s, t) },
            else_branch = b () => (float[] r) { f = Reshape(x, shape) r = ReduceMin <keepdims = 0> (f) }>
        y = Mul(z, kept) }"""
    feeds = [{"x": floats(n, 3), "axes": ints([n % 2]), "shape": ints([-1, 3][: n // 2])} for n in (1, 2, 3, 4, 2)]
    assert_matches_onnxruntime(model, feeds, device)


def test_a_long_chain_of_sizes_that_only_a_run_tells(device):
    steps = " ".join(f"m{i} = Greater(x{i}, c{i}) x{i + 1} = Compress(x{i}, m{i})" for i in range(40))
    bounds = ", ".join(f"float c{i} = {{{i / 20 - 1}}}" for i in range(40))
    model = f"g (float[n] x0) => (float[] x40) <{bounds}> {{ {steps} }}"
    assert_matches_onnxruntime(model, [{"x0": floats(count)} for count in (200, 77)], device)


def test_a_branch_on_shapes_leaves_no_host_step(device):
    model = """g (float[n, m] x) => (float[] y) <int64[1] last = {1}> {
        m = Shape <start = 1> (x) thin = Equal(m, last)
        y = If(thin) <then_branch = a () => (float[] r) { r = Squeeze(x, last) },
                      else_branch = b () => (float[] r) { r = Identity(x) }> }"""
    assert host_steps(assert_matches_onnxruntime(model, [{"x": floats(3, m)} for m in (1, 4, 1)], device)) == 0


def test_an_invalid_branch_fails_only_when_taken(device):
    model = """g (bool c, float[2] x) => (y) <float[3] w = {1, 2, 3}> {
        y = If(c) <then_branch = a () => (r) { r = Neg(x) }, else_branch = b () => (r) { r = Add(x, w) }> }"""
    session = open_model(model, device=device)
    with pytest.raises(omnifer.Error, match=r'node "y" \(If\): node "r" \(Add\): cannot broadcast'):
        session.run({"c": FALSE, "x": floats(2)})
    assert_same(session.run({"c": TRUE, "x": floats(2)})["y"], -floats(2))


GROWING_LOOP = """g (int64 trips, bool go, float[n] x, float limit) => (float[] grown, float[] sums) {
    grown, sums = Loop(trips, go, x) <body = b (int64 i, bool c, float[] v) => (bool more, float[] next, float sum) {
        f = Cast <to = 1> (i) scaled = Mul(x, f) next = Concat <axis = 0> (v, scaled)
        sum = ReduceL1 <keepdims = 0> (next) more = Less(sum, limit) }> }"""


def test_a_loop_grows_its_state_and_stops_early_or_at_once(device):
    feeds = [
        {"trips": ints(trips), "go": go, "x": floats(3), "limit": np.array(limit, np.float32)}
        for trips, go, limit in [(20, TRUE, 1e9), (20, TRUE, 9), (0, TRUE, 9), (5, FALSE, 9), (-1, TRUE, 9)]
    ]
    assert assert_matches_onnxruntime(GROWING_LOOP, feeds, device).statistics()["programs"] <= 3


def test_a_loop_of_no_trips_finds_an_undeclared_type(device):
    model = "g (int64 n, double[2] x) => (y) { y = Loop(n) <body = b (i, c) => (c, r) { r = Neg(x) }> }"
    assert_same(open_model(model, device=device).run({"n": ints(0), "x": np.ones(2)})["y"], np.ones((0, 2)))


@pytest.mark.parametrize("declared", ["[1]", ""], ids=["lists", "scalars"])
@pytest.mark.parametrize("given", [[], [1]], ids=["from scalars", "from lists"])
def test_a_loops_counter_and_condition_have_their_declared_rank(device, declared, given):
    model = f"""g (int64{given or ""} n, bool{given or ""} go, float[4, 3] x) => (float[] rows, bool[] flags) {{
        rows, flags = Loop(n, go) <body = b (int64{declared} i, bool{declared} c) => (bool[] d, float[] r, bool[] f) {{
            d = Identity(c) r = Gather(x, i) f = Not(c) }}> }}"""
    outputs = open_model(model, device=device).run(
        {"n": np.full(given, 4), "go": np.full(given, True), "x": floats(4, 3)}
    )
    shape = (4, 1) if declared else (4,)
    assert_same(list(outputs.values()), [floats(4, 3).reshape(*shape, 3), np.zeros(shape, bool)])


@pytest.mark.parametrize(
    ("nodes", "subgraphs"),
    [
        (
            "t = If(c) <then_branch = a () => (float[] r) { r = Neg(x) },"
            " else_branch = b () => (float[] r) { r = Abs(x) }>",
            1,
        ),
        (
            "t = Loop(k, c, x) <body = b (int64 i, bool d, float[] v) => (bool e, float[] w)"
            " { e = Identity(d) w = Add(v, x) }>",
            1,
        ),
        ("t = Loop(k, c) <body = b (int64 i, bool d) => (bool e, float[] w) { e = Identity(d) w = Neg(x) }>", 1),
        ("t = Scan(x) <num_scan_inputs = 1, body = b (float[] row) => (float[] w) { w = Neg(row) }>", 1),
    ],
    ids=["if", "loop", "stack", "scan"],
)
def test_what_follows_a_subgraph_of_known_types_is_not_postponed(device, nodes, subgraphs):
    model = f"g (bool c, int64 k, float[n, 3] x) => (float[] y) {{ {nodes} y = Softmax(t) }}"
    feeds = [{"c": TRUE, "k": ints(n), "x": floats(n, 3)} for n in (2, 1, 5)]
    assert assert_matches_onnxruntime(model, feeds, device).statistics()["programs"] == 1 + subgraphs


def test_a_branch_whose_assumption_fails_may_give_another_shape(device):
    model = """g (bool c, float[n] x, float[m] z) => (float[] y) {
        t = If(c) <then_branch = a () => (float[] r) { r = Add(x, z) },
                   else_branch = b () => (float[] r) { r = Neg(x) }>
        y = Concat <axis = 0> (t, x) }"""
    sizes = [(3, 3), (1, 4), (4, 1), (2, 2)]
    feeds = [{"c": c, "x": floats(n), "z": floats(m)} for c in (TRUE, FALSE) for n, m in sizes]
    assert_matches_onnxruntime(model, feeds, device)


def test_a_branch_that_is_invalid_at_some_sizes_fails_only_when_taken_at_them(device):
    model = """g (bool c, float[n] x) => (y) <int64[2] shape = {2, 2}, int64[1] axes = {0}> {
        t = If(c) <then_branch = a () => (r) { r = Reshape(x, shape) },
                   else_branch = b () => (r) { r = Unsqueeze(x, axes) }>
        y = Neg(t) }"""
    session = open_model(model, device=device)
    assert_same(session.run({"c": FALSE, "x": floats(5)})["y"], -floats(5)[None])
    with pytest.raises(omnifer.Error, match=r'node "t" \(If\): node "r" \(Reshape\): .*\[5\]'):
        session.run({"c": TRUE, "x": floats(5)})
    assert_same(session.run({"c": TRUE, "x": floats(4)})["y"], -floats(4).reshape(2, 2))


def test_loops_nested_to_the_limit_open_at_once():
    """Lowering each body twice would never end."""
    body = "w = Concat <axis = 0> (v0, v0)"
    for depth in range(30):
        body = f'w = Loop(n, "", v{depth + 1}) <body = b (i, c, v{depth}) => (c, w) {{ {body} }}>'
    session = open_model(f"g (int64 n, float[k] v30) => (w) {{ {body} }}")
    assert_same(session.run({"n": ints(1), "v30": floats(2)})["w"], np.tile(floats(2), 2))


def test_an_endless_loop_times_out(device):
    model = 'g (float[1] x) => (y) { y = Loop("", "", x) <body = b (i, c, v) => (c, v) {}> }'
    with pytest.raises(omnifer.TimedOutError):
        open_model(model, device=device).run({"x": floats(1)}, timeout=0.05)


# Once trips are alike the device takes them over. Each body gives the next `a` and `b`, and a row.
STEADY_BODIES = {
    "plain": "t = Mul(a, rate) a2 = Add(t, b) b2 = Cos(b) row = Sub(a2, x)",
    "counter": "f = Cast <to = 1> (i) a2 = Add(a, f) b2 = Identity(b) row = Identity(i)",
    "old values stacked": "a2 = Add(a, x) b2 = Neg(b) row = Identity(a)",
    "swapped": "a2 = Identity(b) b2 = Add(a, x) row = Neg(a)",
    "one result twice": "a2 = Add(a, b) b2 = Identity(a2) row = Identity(rate)",
    "looked up": "r = Gather(table, i) a2 = Add(a, r) b2 = Identity(x) row = Greater(a2, b)",
}


@pytest.mark.parametrize("condition", ["Identity(c)", "Less(i, last)"])
@pytest.mark.parametrize("body", STEADY_BODIES)
def test_a_steady_loop_ends_at_any_trip(body, condition, device):
    model = f"""g (int64 n, int64 last, float[k] x, float[m, k] table) => (y, z, rows)
        <float rate = {{0.9}}, bool go = {{1}}> {{
        y, z, rows = Loop(n, go, x, x) <body = f (int64 i, bool c, float[k] a, float[k] b) => (bool c2, a2, b2, row) {{
            c2 = {condition} {STEADY_BODIES[body]} }}> }}"""
    stops = [(100, 99), (7, 99), (6, 99), (100, 2), (100, 3), (100, 4), (100, 57), (100, 99), (41, 40)]
    feeds = [
        {"n": ints(n), "last": ints(last), "x": floats(5 + n % 2 * 3), "table": floats(n, 5 + n % 2 * 3)}
        for n, last in stops
    ]
    assert_matches_onnxruntime(model, feeds, device)


def test_a_loop_never_makes_the_trip_that_would_fail(device):
    model = """g (int64[m] next) => (path) <bool go = {1}, int64 start = {0}, int64 end = {1000}> {
        last, path = Loop("", go, start) <body = f (int64 i, bool c, int64 at) => (bool c2, int64 to, int64 row) {
            to = Gather(next, at) c2 = Less(to, end) row = Neg(to) }> }"""
    feeds = [{"next": ints([*range(1, count), 1000])} for count in (3, 9, 50, 777)]
    session = assert_matches_onnxruntime(model, feeds, device)
    with pytest.raises(omnifer.InvalidArgumentError, match=r"Gather.*999"):
        session.run({"next": ints([*range(1, 50), 999])})


def test_a_long_loop_stacks_all_its_rows(device):
    model = """g (int64 n, int64[2] x) => (y, rows) { y, rows = Loop(n, "", x)
        <body = f (int64 i, bool c, int64[2] a) => (bool c2, int64[2] b, int64[2] row) {
            c2 = Identity(c) b = Add(a, i) row = Neg(b) }> }"""
    y, rows = open_model(model, device=device).run({"n": ints(20_000), "x": ints([0, 5])}).values()
    expected = np.arange(20_000).cumsum()[:, None] + [0, 5]
    assert_same([y, rows], [expected[-1], -expected])


def test_an_endless_loop_of_kernels_times_out(device):
    model = 'g (float[1] x) => (y) { y = Loop("", "", x) <body = b (i, c, v) => (c, w) { w = Cos(v) }> }'
    with pytest.raises(omnifer.TimedOutError):
        open_model(model, device=device).run({"x": floats(1)}, timeout=0.5)


def test_nested_loops_read_every_outer_scope(device):
    model = """g (int64 n, float[k] x) => (float[] y) <float half = {0.5}, bool go = {1}> {
        y = Loop(n, go, x) <body = outer (int64 i, bool c, float[] a) => (bool c2, float[] b) {
            c2 = Identity(c) h = Mul(a, half)
            b = Loop(i, go, a) <body = inner (int64 j, bool d, float[] p) => (bool d2, float[] q) {
                d2 = Identity(d) t = Mul(p, half) q = Sum(t, h, x) }> }> }"""
    assert_matches_onnxruntime(model, [{"n": ints(4), "x": floats(k)} for k in (3, 5)], device)


SCAN = """g (float[3] s0, float[3, t] a, float[t, 3] b) => (float[] s, float[] y, float[] z) {
    s, y, z = Scan(s0, a, b) <num_scan_inputs = 2, scan_input_axes = [-1, 0], scan_input_directions = [0, 1],
                              scan_output_axes = [1, 0], scan_output_directions = [0, 1],
        body = f (float[3] h, float[3] p, float[3] q) => (float[3] n, float[3] u, float[3] v) {
            u = Mul(p, q) n = Add(h, u) v = Neg(n) }> }"""


def test_scan_axes_and_directions(device):
    feeds = [{"s0": floats(3), "a": floats(3, t), "b": floats(t, 3)} for t in (1, 4, 6, 90, 0)]
    session = assert_matches_onnxruntime(SCAN, feeds[:-1], device)
    assert_same(list(session.run(feeds[-1]).values()), [floats(3), floats(3, 0), floats(0, 3)])


def test_scan_of_opset_8_pads_short_entries(device):
    text = """g (int64[2] lengths, float[2, 3] s0, float[2, 12, 3] x) => (float[] s, float[] y) {
        s, y = Scan(lengths, s0, x) <num_scan_inputs = 1, directions = [1],
            body = f (float[3] h, float[3] p) => (float[3] n, float[3] u) { n = Add(h, p) u = Neg(n) }> }"""
    feed = {"lengths": ints([2, 9]), "s0": floats(2, 3), "x": floats(2, 12, 3)}
    assert_matches_onnxruntime(parse(text, opset=8), [feed], device)


def test_a_sequence_built_in_the_graph_leaves_no_host_step(device):
    model = """g (float[n, 6] x) => (float[] y, int64 length) <int64 two = {2}, int64 last = {-1}> {
        parts = SplitToSequence <axis = 1> (x, two) end = SequenceAt(parts, last) negated = Neg(end)
        fewer = SequenceErase(parts) more = SequenceInsert(fewer, negated, last) length = SequenceLength(more)
        y = ConcatFromSequence <axis = -1, new_axis = 1> (more) }"""
    assert host_steps(assert_matches_onnxruntime(model, [{"x": floats(n, 6)} for n in (1, 4)], device)) == 0


@pytest.mark.parametrize("new_axis", [0, 1])
def test_sequences_of_any_length(device, new_axis):
    model = f"""g (float[2, n] x, int64 at) => (float[] y, seq(float) parts) {{
        parts = SplitToSequence <axis = 1> (x) one = SequenceAt(parts, at) negated = Neg(one)
        fewer = SequenceErase(parts, at) more = SequenceInsert(fewer, negated)
        y = ConcatFromSequence <axis = -1, new_axis = {new_axis}> (more) }}"""
    feeds = [{"x": floats(2, n), "at": ints(at)} for n, at in [(1, 0), (7, -3), (12, 4)]]
    session = assert_matches_onnxruntime(model, feeds, device)
    with pytest.raises(omnifer.InvalidArgumentError, match="position 3 is outside a sequence of 3"):
        session.run({"x": floats(2, 3), "at": ints(3)})


def test_a_loop_that_appends_takes_linear_time_and_leaves_its_input_alone():
    """Copying the list at each trip would take some minutes."""
    session = open_model("""g (seq(int64) start, int64 n) => (length, same) {
        all = Loop(n, "", start) <body = b (i, go, list) => (go, next) { next = SequenceInsert(list, i) }>
        length = SequenceLength(all) same = SequenceLength(start) }""")
    assert session.run({"start": [ints(5)], "n": ints(100_000)}, timeout=60) == {"length": 100_001, "same": 1}


def test_an_optional_input(device):
    model = """g (optional(float[2]) x) => (y) <float zero = {0}> { given = OptionalHasElement(x)
        y = If(given) <then_branch = a () => (r) { r = OptionalGetElement(x) }, else_branch = b () => (zero) {}> }"""
    session = open_model(model, device=device)
    assert_same([session.run(feed)["y"] for feed in ({}, {"x": floats(2)})], [np.array(0, np.float32), floats(2)])


def test_threads_share_programs_that_are_built_and_evicted_as_they_run(device):
    model = """g (float[2, 2, 2, 2, 2, n] x, int64[k] axes, int64 trips) => (float[] y) {
        sum = ReduceSum <keepdims = 0> (x, axes)
        y = Loop(trips, "", sum) <body = b (i, c, v) => (c, next) { next = Add(v, sum) }> }"""
    session = open_model(model, device=device)
    subsets = [axes for count in (1, 2, 3) for axes in itertools.combinations(range(6), count)]

    def work(seed):
        random = Random(seed)
        for _ in range(150):
            x, axes, trips = floats(2, 2, 2, 2, 2, random.randint(1, 8)), random.choice(subsets), seed % 3
            y = session.run({"x": x, "axes": ints(axes), "trips": ints(trips)})["y"]
            assert_same(y, x.sum(axes) * (trips + 1), 1e-4, 1e-4)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
