import datetime
import decimal
import pickle
import uuid
import warnings
import zoneinfo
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
from evalue_codec._convert.tables import shredding
from tests.support import strategies
from tests.support.helpers import assert_same, written
from tests.support.tables import ENCODED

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
    monkeypatch.setattr(shredding, "BATCH_BYTES", 1000)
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
    with pytest.warns(UserWarning, match="column x has"):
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


def saved_table(table, name, **options):
    (pq.write_table if name.endswith("parquet") else pyarrow.feather.write_feather)(table, name, **options)


def loaded_table(name):
    return (pq.read_table if name.endswith("parquet") else pyarrow.feather.read_table)(name)


def records_of(evalue, name, *options):
    Path("out.ev").unlink(missing_ok=True)
    result = evalue("convert", name, "out.ev", *options)
    assert result.status == 0, result
    return list(ev.Reader("out.ev"))


def test_int96_keeps_nanoseconds_and_far_dates(evalue):
    fine = pa.array([1_700_000_000_123_456_789, None], pa.timestamp("ns"))
    far = pa.array([[datetime.datetime(9999, 12, 31)], [datetime.datetime(1, 1, 1)]])
    pq.write_table(pa.table({"fine": fine, "far": far}), "a.parquet", use_deprecated_int96_timestamps=True)
    assert_same(
        records_of(evalue, "a.parquet"),
        [
            {
                "fine": np.datetime64(1_700_000_000_123_456_789, "ns"),
                "far": [np.datetime64("9999-12-31", "us")],
            },
            {"fine": None, "far": [np.datetime64("0001-01-01", "us")]},
        ],
    )


def test_folders_give_their_columns(evalue):
    table = pa.table({"x": [1, 2, 3], "split": ["train", "a/b", None], "year": [2025, 2026, 2026]})
    pq.write_to_dataset(table, "run=7", partition_cols=["split", "year"])
    assert sorted(records_of(evalue, "run=7/*/*/*.parquet"), key=lambda row: row["x"]) == table.to_pylist()


def test_a_footer_that_counts_too_few_rows(evalue):
    pq.write_table(pa.table({"x": range(77)}), "a.parquet", row_group_size=40)
    count = bytes([0x16, 0x9A, 0x01])  # 77, in Thrift's compact form
    Path("a.parquet").write_bytes(Path("a.parquet").read_bytes().replace(count, bytes([0x16, 0x82, 0x01])))
    evalue("get", "a.parquet", "x").assert_fails("counts 65 rows, and its row groups 77")


@each_format
def test_everyday_values_get_arrows_own_types(evalue, name):
    moment = datetime.datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=zoneinfo.ZoneInfo("Europe/Berlin"))
    record = {
        "day": moment.date(),
        "clock": datetime.time(1, 2),
        "zoned": moment,
        "utc": moment.astimezone(datetime.UTC),
        "naive": datetime.datetime(2026, 1, 1),
        "fine": np.datetime64(1, "ns"),
        "took": datetime.timedelta(seconds=1.5),
        "price": decimal.Decimal("12.50"),
        "id": uuid.UUID(int=7),
    }
    records = [record, dict.fromkeys(record)]
    with warnings.catch_warnings(action="error"):
        assert ev.dumps(through(evalue, name, records)) == ev.dumps(records)
    assert loaded_table(name).drop_columns("fine").to_pylist()[0]["id"] == record["id"]
    assert ENCODED not in loaded_table(name).schema.types


@each_format
def test_lists_among_tuples_share_a_type_only_with_lossy(evalue, name):
    with pytest.warns(UserWarning, match="--lossy"):
        assert_same(through(evalue, name, [{"x": [1]}, {"x": (2,)}]), [{"x": [1]}, {"x": (2,)}])
    assert "lost the type of tuples" in evalue("convert", "in.ev", name, "--lossy").messages
    assert_same(loaded_table(name)["x"].to_pylist(), [[1], [2]])


@each_format
@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([{"a": 1}, {}], pa.struct([("a", pa.int64())])),
        ([{}, {}], pa.map_(pa.string(), pa.string())),
        ([[("cat", 0.5), ("dog", 0.25)], []], pa.list_(pa.struct([("0", pa.string()), ("1", pa.float64())]))),
        ([(1, 2), (3,)], pa.list_(pa.int64())),
        ([1, 0.5], pa.float64()),
        ([1, 2**64 - 1], pa.uint64()),
        ([{1, 2}, set()], pa.list_(pa.int64())),
        ([[np.float32(1)], []], pa.list_(pa.float32())),
        ([ev.Named("app.Color", "red")], pa.string()),
        ([datetime.datetime(2026, 1, 2, tzinfo=datetime.UTC)], pa.timestamp("us", "UTC")),
    ],
)
def test_usual_values_have_usual_types_and_come_back(evalue, name, values, kind):
    records = [{"x": value} for value in values]
    with warnings.catch_warnings(action="error"):
        assert ev.dumps(through(evalue, name, records)) == ev.dumps(records)
    assert loaded_table(name)["x"].type == kind


@each_format
def test_only_the_leaf_of_several_kinds_is_encoded(evalue, name):
    records = [{"user": {"id": 1, "tags": [{"v": 1}, {"v": "a"}]}}]
    with pytest.warns(UserWarning, match=r"column user\.tags\[\*\]\.v has values of several kinds"):
        assert through(evalue, name, records) == records
    tags = pa.list_(pa.struct([("v", ENCODED)]))
    assert loaded_table(name)["user"].type == pa.struct([("id", pa.int64()), ("tags", tags)])


@each_format
def test_a_tensor_that_one_record_lacks_is_a_null(evalue, name):
    records = [{"id": 0, "v": np.ones(384, "f4")}, {"id": 1}]
    assert_same(through(evalue, name, records), records)
    column = loaded_table(name)["v"]
    assert (column.type, column.null_count) == (pa.fixed_shape_tensor(pa.float32(), [384]), 1)


@each_format
def test_a_table_gets_its_types_back(evalue, name):
    images = pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(12, dtype="f4").reshape(2, 2, 3))
    table = pa.table(
        {
            "clock": pa.array([1, None], pa.time64("ns")),
            "at": pa.array([1, 2], pa.timestamp("ns", "Asia/Tokyo")),
            "took": pa.array([1, 10**16], pa.duration("ms")),
            "small": pa.array([1, 2], pa.int8()),
            "unset": pa.array([None, None], pa.string()),
            "label": pa.array(["a", "b"]).dictionary_encode(),
            "image": images,
        }
    )
    saved_table(table, name)
    records_of(evalue, name)
    assert ev.Reader("out.ev").metadata == {}
    assert ev.Reader("out.ev").to_arrow().equals(table)
    assert evalue("convert", "out.ev", f"back-{name}").status == 0
    assert loaded_table(f"back-{name}").equals(table, check_metadata=name.endswith("arrow"))


@pytest.mark.parametrize("added", [{"x": 300}, {"x": 0.5}, {"x": True}, {"y": 1}, None])
@pytest.mark.filterwarnings("ignore:column")
def test_records_that_no_longer_fit_their_old_type_need_lossy(evalue, added):
    saved_table(pa.table({"x": pa.array([1], pa.int8())}), "a.arrow")
    records_of(evalue, "a.arrow")
    with ev.Writer("out.ev", "a") as writer:
        writer.write(added)
    evalue("convert", "out.ev", "b.arrow").assert_fails('would lose the type of the column "x" (int8)')
    assert evalue("convert", "out.ev", "b.arrow", "--lossy").status == 0
    assert list(ev.Reader("b.arrow")) == [{"x": 1}, added]


def test_a_type_that_cannot_come_back_needs_lossy(evalue):
    levels = pa.DictionaryArray.from_arrays(pa.array([1, 0], pa.int8()), ["low", "high"], ordered=True)
    saved_table(pa.table({"level": levels}), "a.arrow")
    records_of(evalue, "a.arrow")
    evalue("convert", "out.ev", "b.arrow").assert_fails('would lose the type of the column "level"')
    assert evalue("convert", "out.ev", "b.arrow", "--lossy").status == 0
    assert loaded_table("b.arrow")["level"].to_pylist() == ["high", "low"]


def test_tables_with_different_schemas_can_be_joined(evalue):
    saved_table(pa.table({"x": pa.array([1], pa.int8())}), "1.parquet")
    saved_table(pa.table({"x": [300]}), "2.parquet")
    assert records_of(evalue, "*.parquet") == [{"x": 1}, {"x": 300}]
    assert evalue("diff", "*.parquet", "out.ev").status == 0


def test_two_columns_of_one_name(evalue):
    saved_table(pa.table([[1], [2]], names=["a", "a"]), "a.arrow")
    evalue("convert", "a.arrow", "a.ev").assert_fails('give --lossy to read the later one as "a_"')
    assert records_of(evalue, "a.arrow", "--lossy") == [{"a": 1, "a_": 2}]


@each_format
def test_an_empty_table_says_what_it_loses(evalue, name):
    saved_table(pa.table({"x": pa.array([], pa.int8())}), name)
    evalue("convert", name, "a.ev").assert_fails('the columns "x"')
    assert records_of(evalue, name, "--lossy") == []


@each_format
def test_lists_and_tensors_by_an_option(evalue, name):
    table = pa.table({"input_ids": pa.array([[1], [2, 3]], pa.list_(pa.int32())), "labels": [[4], [5, 6]]})
    saved_table(table, name)
    assert_same(records_of(evalue, name)[0], {"input_ids": np.int32([1]), "labels": [4]})
    assert_same(records_of(evalue, name, "--tensor-lists")[0]["labels"], np.int64([4]))
    assert evalue("convert", "out.ev", name, "--tensor-lists").status == 0
    assert loaded_table(name).equals(table)
    assert_same(records_of(evalue, name)[0]["labels"], np.int64([4]))


@each_format
@pytest.mark.parametrize("shape", [b"[2, 3]", pickle.dumps((2, 3))])
def test_rays_tensors(evalue, name, shape):
    def extension(kind, details):
        return {"ARROW:extension:name": f"ray.data.{kind}", "ARROW:extension:metadata": details}

    image = np.arange(6, dtype="f4").reshape(2, 3)
    flat = pa.large_list(pa.float32())
    ragged = pa.struct([("data", flat), ("shape", pa.list_(pa.int64()))])
    schema = pa.schema(
        [
            pa.field("fixed", flat, metadata=extension("arrow_tensor_v2", shape)),
            pa.field("ragged", ragged, metadata=extension("arrow_variable_shaped_tensor", b"2")),
        ]
    )
    saved_table(pa.table([[image.ravel()], [{"data": image.ravel(), "shape": [3, 2]}]], schema=schema), name)
    assert_same(records_of(evalue, name), [{"fixed": image, "ragged": image.reshape(3, 2)}])
    assert evalue("convert", "out.ev", f"back-{name}").status == 0
    assert loaded_table(f"back-{name}").equals(loaded_table(name), check_metadata=True)


@each_format
def test_a_column_that_another_program_has_cast(evalue, name):
    through(
        evalue,
        name,
        [{"x": np.float32(0.5), "v": np.float32([1, 2])}, {"x": np.float32(1), "v": np.float32([3])}],
    )
    table = loaded_table(name)
    wider = pa.struct([("data", pa.list_(pa.float64())), ("shape", pa.list_(pa.int64()))])
    schema = pa.schema([table.field("x").with_type(pa.float64()), table.field("v").with_type(wider)])
    saved_table(table.cast(schema), name)
    assert_same(records_of(evalue, name)[0], {"x": 0.5, "v": {"data": [1.0, 2.0], "shape": [2]}})
