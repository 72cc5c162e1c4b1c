"""Chains: runs that keep their inputs and states between executions."""

import weakref

import numpy as np
import pytest
import samples
from onnx import numpy_helper
from onnx_text import floats, ints, open_in_onnxruntime, open_model, parse
from test_memory import STATM, assert_flat, in_a_new_process

import omnifer
from omnifer import _raw

SUM = "g (float[n] x, float[n] past) => (float[n] y, float[n] present) { present = Add(past, x) y = Neg(present) }"
LOOK_UP = """g (float[4] table, int64[1] index, float[1] past) => (float[1] present) {
    item = Gather(table, index) present = Add(past, item) }"""
CARRY = {"present": "past"}


def summing(device, **settings):
    return open_model(SUM, device=device).chain(CARRY, **settings)


def as_lists(outputs):
    return {name: value.tolist() for name, value in outputs.items()}


@pytest.mark.parametrize("starts_per_wait", [1, 7, 700])
def test_a_running_sum_is_the_whole_sequences(device, starts_per_wait):
    rows = np.random.default_rng(0).integers(-9, 9, (700, 5)).astype(np.float32)
    session = open_model(SUM, device=device)
    chain = session.chain(CARRY)
    for count, (row, total) in enumerate(zip(rows, rows.cumsum(0)), 1):
        # The copy has no other owner.
        chain.start({"x": row.copy(), **({"past": np.zeros(5, np.float32)} if count == 1 else {})})
        if count % starts_per_wait == 0:
            assert as_lists(chain.wait()) == as_lists({"y": -total, "present": total})
    assert session.statistics()["runs"] == len(rows)


@pytest.mark.parametrize("waits", [True, False])
def test_a_streaming_lstm_is_the_whole_sequences(device, waits):
    model = parse("""g (float[t, 2, 3] x, float[1, 2, 8] h0, float[1, 2, 8] c0)
        => (float[t, 1, 2, 8] y, float[1, 2, 8] h, float[1, 2, 8] c) {
        y, h, c = LSTM <hidden_size = 8> (x, w, r, "", "", h0, c0) }""")
    weights = {"w": floats(1, 32, 3), "r": floats(1, 32, 8) / 4}
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    x, states = floats(20, 2, 3), {"h0": floats(1, 2, 8), "c0": -floats(1, 2, 8)}
    (whole,) = open_in_onnxruntime(model).run(["y"], {"x": x, **states})

    chain = open_model(model, device=device, precision="strict").chain({"h": "h0", "c": "c0"}, ["y"])
    for begin, end in ((0, 1), (1, 2), (2, 7), (7, 8), (8, 15), (15, 20)):
        chain.start({"x": x[begin:end], **(states if begin == 0 else {})})
        if waits or end == len(x):
            np.testing.assert_allclose(chain.wait()["y"], whole[begin:end], rtol=1e-4, atol=1e-5)


def test_inputs_stay_and_giving_a_state_restarts_it(device):
    chain = summing(device)
    assert chain.wait() == {}
    chain.start({"x": [1, 2], "past": [0, 0]})
    assert chain.run()["present"].tolist() == chain.wait()["present"].tolist() == [2, 4]
    chain.start()
    chain.start({"past": [100, 200]})
    assert chain.run({})["present"].tolist() == [102, 204]
    assert chain.run({"x": [1, 1, 1], "past": [1, 2, 3]})["present"].tolist() == [2, 3, 4]


def test_a_run_keeps_a_sequence_as_it_was_when_given():
    session = open_model("g (seq(float[1]) items) => (int64 count) { count = SequenceLength(items) }")
    item = omnifer.Tensor(np.ones(1, np.float32))._handle
    sequence, run = _raw.omf_sequence_create(), _raw.omf_run_create(session._handle)
    _raw.omf_sequence_append(sequence, item)
    _raw.omf_run_set_input(run, "items", sequence)
    _raw.omf_sequence_append(sequence, item)
    assert _raw.execute(run, None, False)["count"] == 1


def test_a_carried_output_need_not_be_asked_for(device):
    chain = summing(device, outputs=["y"])
    chain.start({"x": [1], "past": [10]})
    assert as_lists(chain.run()) == {"y": [-12]}


def test_outputs_and_states_do_not_share_elements(device):
    chain = summing(device)
    first, second = chain.run({"x": [1], "past": [0]})["present"], chain.run()["present"]
    second[:] = 100
    assert (first.tolist(), chain.run()["present"].tolist()) == ([1], [3])


@pytest.mark.gpu
def test_outputs_stay_on_the_gpu_if_an_input_was_there():
    chain = summing("cuda")
    chain.start({"x": omnifer.Tensor(np.float32([1, 2])).to("cuda"), "past": [0, 0]})
    total = chain.run()["present"]
    assert (total.device, total.numpy().tolist()) == ("cuda:0", [2, 4])


@pytest.mark.parametrize(("carry", "words"), [({"z": "past"}, 'no output "z"'), ({"y": "z"}, 'no input "z"')])
def test_a_carry_names_an_output_and_an_input(carry, words):
    with pytest.raises(omnifer.InvalidArgumentError, match=words):
        open_model(SUM).chain(carry)


@pytest.mark.parametrize("inputs", [{"z": [1]}, {"x": ints([1])}, {"x": [[1]]}])
def test_a_refused_input_leaves_the_state(device, inputs):
    chain = summing(device)
    chain.start({"x": [1], "past": [10]})
    with pytest.raises(omnifer.InvalidArgumentError, match=f'"{next(iter(inputs))}"'):
        chain.start(inputs)
    assert chain.run({"x": [2]})["present"].tolist() == [13]


def test_a_failing_execution_restarts_the_state(device):
    chain = summing(device)
    chain.start({"x": [1, 2], "past": [10, 20]})
    with pytest.raises(omnifer.InvalidArgumentError):
        chain.run({"x": [1, 2, 3]})
    assert chain.wait() == {}
    assert chain.run({"x": [5, 5]})["present"].tolist() == [15, 25]


def test_a_gpu_reports_a_bad_index_at_the_wait_and_the_cpu_at_the_start(device):
    chain = open_model(LOOK_UP, device=device).chain(CARRY)
    chain.run({"table": [1, 2, 3, 4], "index": [0], "past": [10]})
    if device == "cuda":
        chain.start({"index": [9]})
        chain.start({"index": [1]})
    with pytest.raises(omnifer.InvalidArgumentError, match="Gather"):
        chain.wait() if device == "cuda" else chain.start({"index": [9]})
    assert chain.run({"index": [3]})["present"].tolist() == [14]


def test_the_timeout_holds_for_each_execution(device):
    model = """g (int64 count, float past) => (float present) <float one = {1}> {
        present = Loop(count, "", past) <body = b (i, go, sum) => (go, next) { next = Add(sum, one) }> }"""
    session = open_model(model, device=device)
    session.run({"count": 3, "past": 0})
    chain = session.chain(CARRY, timeout=0.5)
    with pytest.raises(omnifer.TimedOutError):
        chain.run({"count": 2**62, "past": 0})
    assert chain.run({"count": 3})["present"] == 3


def test_closing_with_work_pending_frees_the_inputs_and_the_turn(device):
    session = open_model(SUM, device=device, max_concurrent_runs=1)
    x = np.ones(1 << 18, np.float32)
    alive = weakref.ref(x)
    with session.chain(CARRY) as chain:
        first = chain.run({"x": x, "past": x})["present"]
        del x
        for _ in range(50):
            chain.start()
        assert alive() is not None
    chain.close()
    assert session.run({"x": [1], "past": [2]}, timeout=60)["present"] == 3
    assert alive() is None
    assert (first == 2).all()
    with pytest.raises(omnifer.InvalidArgumentError, match="the chain is closed"):
        chain.wait()


def test_a_chain_outlives_its_session(device):
    with open_model(SUM, device=device) as session:
        chain = session.chain(CARRY)
        chain.start({"x": [1], "past": [0]})
    assert chain.run()["present"] == 2


def test_a_chain_serves_one_call_at_a_time():
    roll = omnifer.Operator("example", "Roll", shape_rule=lambda node, x: [x], compute=lambda node, x: chain.wait())
    chain = open_model(samples.proto("(float[n] x) => (float[n] y) { y = example.Roll(x) }"), operators=[roll]).chain()
    with pytest.raises(omnifer.Error, match="in use by another call"):
        chain.start({"x": [1]})


def test_a_sequence_is_a_state(device):
    model = "g (seq(float[n]) past, float[m] x) => (seq(float[k]) present) { present = SequenceInsert(past, x) }"
    chain = open_model(model, device=device).chain(CARRY)
    chain.start({"past": [], "x": [1]})
    chain.run({"x": [2, 3]})["present"][0][:] = 100
    assert [item.tolist() for item in chain.run({"x": [4]})["present"]] == [[1], [2, 3], [4]]


def test_strings_are_a_state(device):
    model = "g (string[2] past, string[1] x) => (string[2] present) { present = StringConcat(past, x) }"
    chain = open_model(model, device=device).chain(CARRY)
    chain.start({"past": ["a", "é"], "x": ["1"]})
    chain.run({"x": ["2"]})
    assert chain.run()["present"].tolist() == ["a122", "é122"]


def check_starts(device, new_inputs):
    chain = summing(device)
    chain.start({"x": np.ones(256, np.float32), "past": np.zeros(256, np.float32)})
    assert_flat(lambda _: chain.start({"x": np.ones(256, np.float32)} if new_inputs else None), 10_000, device)
    assert (chain.wait()["present"] == 11_001).all()


@pytest.mark.skipif(not STATM.exists(), reason="reads Linux's /proc")
@pytest.mark.parametrize("new_inputs", [False, True])
def test_memory_is_flat_over_10_000_starts(device, new_inputs):
    in_a_new_process(check_starts, device, new_inputs)
