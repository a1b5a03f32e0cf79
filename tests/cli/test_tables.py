import datetime
import decimal
import warnings
from pathlib import Path

import ml_dtypes
import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._convert import _columns
from tests import strategies
from tests.helpers import assert_same, written

each_format = pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])


def through(evalue, name, records):
    Path("in.ev").write_bytes(written(records))
    assert (result := evalue("convert", "in.ev", name)).status == 0, result
    assert (result := evalue("convert", name, "out.ev")).status == 0, result
    with ev.Reader("out.ev") as reader:
        return list(reader)


def sample(number):
    return {
        "id": number,
        "text": "é" * number if number else None,
        "image": np.full((2, 3, 4), number, "u1").transpose(2, 0, 1),
        "tokens": np.arange(number, dtype="i4"),
        "hidden": np.full((number, 2), 0.5, ml_dtypes.bfloat16),
        "half": np.ones(2, "f2"),
        "score": np.float32(number),
        "meta": {"tags": ["a"] * number, "pair": (1.5, 2.5)},
    } | ({"late": b"x"} if number == 8 else {})


@each_format
def test_samples_keep_dtypes_shapes_and_layouts_across_batches(evalue, monkeypatch, name):
    monkeypatch.setattr(_columns, "BATCH_BYTES", 1000)
    records = [sample(number) for number in range(10)]
    with warnings.catch_warnings(action="error"):
        assert_same(through(evalue, name, records), records)
    table = (pq.read_table if name.endswith("parquet") else pyarrow.feather.read_table)(name)
    assert table["id"].to_pylist() == list(range(10))
    assert table["image"].combine_chunks().to_numpy_ndarray().shape == (10, 4, 2, 3)
    assert table["tokens"][2].as_py() == {"data": [0, 1], "shape": [2]}


@each_format
@pytest.mark.filterwarnings("ignore:column")
@settings(max_examples=60, suppress_health_check=list(HealthCheck), deadline=None)
@given(st.lists(strategies.values | st.dictionaries(st.sampled_from("abc"), strategies.values), max_size=3))
def test_any_records_come_back(evalue, name, records):
    found = through(evalue, name, records)
    assert len(found) == len(records)
    assert ev.diff(found, records) == []


@each_format
def test_what_arrow_lacks_is_kept_with_a_warning(evalue, name):
    records = [{"x": {1, 2}}, {"x": 2**70}]
    with pytest.warns(UserWarning, match='column "x"'):
        assert through(evalue, name, records) == records


@each_format
def test_another_programs_table(evalue, name):
    day = datetime.datetime(2026, 1, 2, tzinfo=datetime.UTC)
    images = np.arange(12, dtype="f4").reshape(2, 2, 3)
    table = pa.table(
        {
            "image": pa.FixedShapeTensorArray.from_numpy_ndarray(images),
            "ids": pa.array([[1, 2], None], pa.list_(pa.int32())),
            "embedding": pa.array([[1, 2], [3, 4]], pa.list_(pa.float32(), 2)),
            "label": pa.array(["a", "b"]).dictionary_encode(),
            "when": [day, None],
            "price": [decimal.Decimal("1.50"), None],
            "boxes": [[{"x": 1}], []],
        }
    )
    (pq.write_table if name.endswith("parquet") else pyarrow.feather.write_feather)(table, name)
    Path(name).rename("unnamed")
    assert evalue("convert", "unnamed", "a.ev").status == 0
    first, second = ev.Reader("a.ev")
    assert_same(
        [first["image"], first["ids"], second["embedding"]], [images[0], np.int32([1, 2]), np.float32([3, 4])]
    )
    assert (first["when"], first["price"], first["boxes"]) == (day, decimal.Decimal("1.50"), [{"x": 1}])
    assert (second["ids"], second["label"], second["when"]) == (None, "b", None)
    assert evalue("get", "unnamed", "label", "-r", -1).json == "b"


@each_format
def test_a_table_that_is_cut_short(evalue, name):
    through(evalue, name, [sample(1)])
    Path(name).write_bytes(Path(name).read_bytes()[:-20])
    evalue("inspect", name).assert_fails(f"not a valid {name[2:]} file")
