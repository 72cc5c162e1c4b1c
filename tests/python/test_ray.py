"""omnifer.ray, on a local cluster of two nodes."""

import datetime
import decimal
import importlib
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import local_cluster
import numpy as np
import onnx
import pytest
import samples
from numpy.testing import assert_array_equal
from samples import DIGITS, ROOT

import omnifer
from dev import snippets

pytestmark = pytest.mark.full
EXAMPLES = ROOT / "examples" / "python"
PIXELS = np.random.default_rng(0).integers(0, 17, (640, 64)).astype(np.float32)


@pytest.fixture(scope="module")
def ray():
    with local_cluster.two_nodes() as connected:
        importlib.import_module("omnifer.ray")
        yield connected


@pytest.fixture
def pa(ray):
    importlib.import_module("pyarrow.parquet")
    return importlib.import_module("pyarrow")


def gather(pa, dataset):
    return pa.concat_tables(dataset.iter_batches(batch_size=None, batch_format="pyarrow")).sort_by("id")


def rows_of(column):
    return np.concatenate([chunk.to_numpy_ndarray() for chunk in column.chunks])


def test_every_row_comes_out_once_though_a_worker_is_killed(ray, pa, tmp_path):
    table = pa.table({"id": range(len(PIXELS)), "pixels": pa.array(list(PIXELS))})
    blocks = ray.data.from_arrow([table.slice(row, 32) for row in range(0, len(table), 32)])

    def prepare(columns):
        (tmp_path / f"node-{ray.get_runtime_context().get_node_id()}").touch()
        while len(list(tmp_path.glob("node-*"))) < 2:  # Or the worker that starts first would do it all.
            time.sleep(0.05)
        # In the middle of a block, whose first half is done.
        if columns["id"][0] == 336 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return {"pixels": columns["pixels"]}

    def finish(inputs, outputs):
        held = ray.get_runtime_context().get_assigned_resources()
        return {**outputs, "process": [os.getpid()] * 16, "cores": [held["CPU"]] * 16}

    model = shutil.copy(DIGITS, tmp_path)
    predicted = omnifer.ray.predict(blocks, model, prepare=prepare, finish=finish, batch_size=16, workers=2, threads=2)
    os.remove(model)  # No worker can have read it.
    result = gather(pa, predicted)

    assert result.select(["id", "pixels"]).equals(table)
    session = omnifer.Session(DIGITS, device="cpu")
    expected = [session.run({"pixels": batch})["probabilities"] for batch in np.split(PIXELS, len(PIXELS) // 16)]
    assert_array_equal(rows_of(result["probabilities"]), np.concatenate(expected))
    assert result["process"][336].as_py() != int((tmp_path / "killed").read_text())
    assert set(result["cores"].to_pylist()) == {2}
    assert not list(Path(os.environ["TMPDIR"]).glob("omnifer-ray-*"))


def test_other_columns_keep_their_types_and_outputs_of_every_kind_become_columns(ray, pa):
    table = pa.table(
        {
            "id": [0, 1],
            "x": pa.array([[1, 2], [3, 4]], pa.list_(pa.float32(), 2)),
            "word": ["é", "b"],
            "count": pa.array([None, 2**62 + 1]),
            "price": [decimal.Decimal("1.10"), None],
            "when": pa.array([datetime.datetime(2020, 1, 1), None], pa.timestamp("ms", "UTC")),
            "nested": [{"a": [1, None]}, None],
        }
    )
    graph = """(float[n, 2] x, string[n] word) => (bfloat16[n, 2] half, string[n] twice, seq(map(int64, float)) maps) {
        half = Cast<to = 16>(x)
        twice = StringConcat(word, word)
        maps = ai.onnx.ml.ZipMap<classlabels_int64s = [5, 6]>(x)
    }"""
    result = gather(pa, omnifer.ray.predict(ray.data.from_arrow(table), samples.model(graph)))
    assert result.select(table.column_names).equals(table)
    assert rows_of(result["half"]).tolist() == [[1, 2], [3, 4]]
    assert result["twice"].to_pylist() == ["éé", "bb"]
    assert result["maps"].to_pylist() == [[(5, 1), (6, 2)], [(5, 3), (6, 4)]]


def test_external_data_and_operators_travel_with_the_model(ray, pa, tmp_path):
    model = samples.proto("(float[n, 64] x) => (float[n, 64] z) { y = Add(x, w) z = example.Flip(y) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(PIXELS[0], "w"))
    (tmp_path / "weights").mkdir()
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="weights/w.bin", size_threshold=0)
    flip = omnifer.Operator("example", "Flip", lambda node, x: [x], lambda node, x: [x[:, ::-1]])
    rows = ray.data.from_items([{"id": row, "x": PIXELS[row]} for row in range(5)], override_num_blocks=1)
    library, source = tmp_path / "libnone.so", "void* omnifer_register_operators(void* options) { return 0; }"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=source, text=True, check=True)
    predicted = omnifer.ray.predict(rows, tmp_path / "m.onnx", operators=[flip, library])
    shutil.rmtree(tmp_path)
    assert_array_equal(rows_of(gather(pa, predicted)["z"]), (PIXELS[:5] + PIXELS[0])[:, ::-1])

    del predicted
    deadline = time.monotonic() + 60
    while list(Path(os.environ["TMPDIR"]).glob("omnifer-ray-*")):
        assert time.monotonic() < deadline, "the worker left its copy of the model behind"
        time.sleep(0.1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "absent.onnx"}, "absent.onnx"),
        ({"operators": ["libabsent.so"]}, "libabsent.so"),
        ({"device": "cuda:1"}, "Ray hands out the GPUs"),
        ({"precision": "fp7"}, "fp7"),
        ({"workers": 0}, "workers: expected a positive integer"),
        ({"threads": 0}, "threads: expected a positive integer"),
        ({"colour": "red"}, "colour"),
    ],
)
def test_a_wrong_argument_fails_at_once(ray, arguments, message):
    with pytest.raises((omnifer.Error, TypeError), match=message):
        omnifer.ray.predict(ray.data.range(1), **{"model": DIGITS, **arguments})


@pytest.mark.parametrize(
    ("columns", "output", "message"),
    [
        ({"z": [[1.0]]}, "y = Neg(x)", r"""input "x" is none of the columns \['z'\]"""),
        ({"x": [[1.0, None]]}, "y = Neg(x)", 'column "x" has nulls'),
        ({"x": [[1.0], [1.0, 2.0]]}, "y = Neg(x)", 'column "x" differ in shape'),
        ({"x": [[1.0]], "y": [0]}, "y = Neg(x)", 'already has a column "y"'),
        ({"x": [[1.0, 2.0]]}, "y = Transpose(x)", r'"y" has the shape \[2, 1\] in a batch of 1 rows'),
    ],
)
def test_a_batch_that_does_not_fit_is_named(ray, pa, columns, output, message):
    model = samples.model(f"(double[n, m] x) => (double[a, b] y) {{ {output} }}")
    with pytest.raises(Exception, match=message):
        omnifer.ray.predict(ray.data.from_arrow(pa.table(columns)), model).materialize()


@pytest.mark.parametrize("snippet", [each for each in snippets.every() if "ray" in each.marks], ids=lambda it: it.place)
def test_a_snippet_prints_what_it_says(ray, snippet):
    snippet.check(subprocess.check_output([sys.executable, "-c", snippet.program], cwd=ROOT, text=True))


def test_the_example_embeds_a_parquet_file_as_one_process_does(ray, pa, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    search = importlib.import_module("search")
    model, vocabulary = search.download()
    choose = random.Random(0)
    words = " ".join(search.SENTENCES).split()
    texts = [" ".join(choose.choices(words, k=choose.randint(1, 12))) for _ in range(600)]
    texts[-1] *= 600  # Longer than the model takes.
    pa.parquet.write_table(pa.table({"id": range(len(texts)), "text": texts}), tmp_path / "texts.parquet")

    command = [sys.executable, EXAMPLES / "embed_parquet.py", "texts.parquet", "embedded", "2"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "600/600" in done.stderr
    result = pa.parquet.read_table(tmp_path / "embedded").sort_by("id")
    assert result["text"].to_pylist() == texts
    session, tokenizer = omnifer.Session(model, device="cpu"), search.open_tokenizer(vocabulary)
    expected = [search.embed(session, tokenizer, texts[row : row + 64]) for row in range(0, len(texts), 64)]
    assert_array_equal(rows_of(result["embedding"]), np.concatenate(expected))
