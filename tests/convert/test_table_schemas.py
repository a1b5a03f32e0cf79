"""The schema that travels with a table's records: it leaks nothing, and no type changes silently."""

import base64
import io
import json
import re
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import evalue_codec as ev
from evalue_codec._format.errors import LossError
from tests.support.helpers import Pipe, written

USER = pa.struct([("age", pa.int8()), ("secret_key", pa.string())])
SECRET = pa.field("secret_column", pa.string(), metadata={"sample": "secret value"})
TABLE = pa.table(
    [[1], [{"age": 3, "secret_key": "a"}], [[{"age": 4, "secret_key": "b"}]], ["c"]],
    schema=pa.schema([("id", pa.int8()), ("user", USER), ("friends", pa.large_list(USER)), SECRET]),
)


@pytest.fixture(autouse=True)
def in_own_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def has_secret(name):
    data = Path(name).read_bytes()
    texts = re.findall(rb"/////(?:[A-Za-z0-9+/]{3})(?:[A-Za-z0-9+/]{4})+", data)
    assert texts, "the schema is gone"
    return b"secret" in data + b"".join(map(base64.b64decode, texts))


@pytest.mark.parametrize("source", ["a.parquet", "*.parquet", "whole.ev", "pipe"])
@pytest.mark.parametrize(
    "query",
    [
        {"drop": ["secret_column", "user.secret_key", "friends[*].secret_key"]},
        {"drop": ['["secret*"]', 'user["secret*"]', "friends[0].secret_key"]},
        {"fields": ["id", "user.age", "friends[*].age"]},
    ],
)
def test_what_is_dropped_leaves_the_schema_and_the_rest_keeps_its_types(source, query):
    pq.write_table(TABLE, "a.parquet")
    ev.convert("a.parquet", "whole.ev")
    assert has_secret("whole.ev")

    def opened():
        return Pipe(Path("whole.ev").read_bytes()) if source == "pipe" else source

    ev.convert(opened(), "part.ev", **query)
    assert not has_secret("part.ev")
    ev.convert("part.ev", "back.arrow")
    user = pa.struct([("age", pa.int8())])
    types = [pa.int8(), user, pa.large_list(user)]
    assert pyarrow.feather.read_table("back.arrow").schema.types == types
    assert ev.Reader(opened(), **query).to_arrow().schema.types == types


def test_a_list_that_loses_some_items_keeps_its_type():
    pq.write_table(TABLE, "a.parquet")
    ev.convert("a.parquet", "b.parquet", drop=["friends[1:]"])
    assert pq.read_table("b.parquet").equals(TABLE)


def test_a_key_that_is_dropped_inside_a_map_leaves_the_schema():
    pairs = pa.array([[("a", {"age": 1, "secret_key": "b"})]], pa.map_(pa.string(), USER))
    pq.write_table(pa.table({"users": pairs}), "a.parquet")
    ev.convert("a.parquet", "a.ev", drop=["users[*][1].secret_key"])
    assert not has_secret("a.ev")


@pytest.mark.parametrize(
    ("column", "options"),
    [
        (pa.array([1], pa.timestamp("s")), {}),
        (pa.array([0], pa.date64()), {}),
        (pa.array([1]).dictionary_encode(), {}),
        (pa.array([[1, 2], [3]]), {"tensor_lists": True}),
    ],
)
def test_a_type_that_would_change_needs_lossy(column, options):
    pyarrow.feather.write_feather(pa.table({"x": column}), "a.arrow")
    ev.convert("a.arrow", "a.ev", **options)
    with pytest.raises(LossError, match='the type of the column "x"'):
        ev.convert("a.ev", "a.parquet")
    ev.convert("a.ev", "a.parquet", lossy=True)
    assert ev.digest(ev.Reader("a.parquet")) == ev.digest(ev.Reader("a.ev"))


def test_joined_tables_keep_the_types_on_which_they_agree():
    at = pa.array([1], pa.timestamp("ns", "UTC"))
    pq.write_table(pa.table({"at": at, "x": pa.array([1], pa.int8())}), "1.parquet")
    pq.write_table(pa.table({"at": at, "x": [300], "new": ["a"]}), "2.parquet")
    ev.convert("*.parquet", "a.ev")
    with pytest.raises(LossError, match=r'the type of the column "x" \(int8\)'):
        ev.convert("a.ev", "a.arrow")
    ev.convert("a.ev", "a.arrow", drop=["x"])
    assert pyarrow.feather.read_table("a.arrow").schema.types == [at.type, pa.string()]
    assert ev.Reader("*.parquet").to_arrow()["at"].type == at.type


def test_a_table_keeps_its_columns_when_no_row_is_chosen():
    pq.write_table(TABLE, "a.parquet")
    ev.convert("a.parquet", "a.ev")
    ev.convert("a.ev", "b.parquet", where="id > 5")
    assert pq.read_table("b.parquet").equals(TABLE[:0])
    assert ev.Reader("b.parquet").to_arrow().equals(TABLE[:0])
    assert ev.Reader(io.BytesIO(Path("a.ev").read_bytes()), where="id > 5").to_arrow().equals(TABLE[:0])


@pytest.mark.parametrize("source", ["a.parquet", "*.parquet", "pipe"])
@pytest.mark.parametrize("middle", ["b.ev", "b.evt", "b.parquet", "b.arrow", "b-*.ev"])
def test_no_metadata_keeps_the_types_and_nothing_else(source, middle):
    note = {"note": "private"}
    inner = pa.field("item", pa.struct([pa.field("age", pa.int8(), metadata=note)]), metadata=note)
    fields = [pa.field("id", pa.uint8(), False, note), ("at", pa.timestamp("ns", "Asia/Tokyo"))]
    schema = pa.schema([*fields, ("friends", pa.large_list(inner))], note)
    pq.write_table(table := pa.table([[1], [5], [[{"age": 3}]]], schema=schema), "a.parquet")
    ev.convert("a.parquet", "a.ev")
    ev.convert(Pipe(Path("a.ev").read_bytes()) if source == "pipe" else source, middle, no_metadata=True)
    assert ev.Reader(middle).metadata == {}
    ev.convert(middle, "back.arrow")
    assert pyarrow.feather.read_table("back.arrow").equals(table)
    assert b"private" not in Path("back.arrow").read_bytes()


def test_no_metadata_does_not_hide_a_type_that_would_change():
    pyarrow.feather.write_feather(pa.table({"x": pa.array([1], pa.timestamp("s"))}), "a.arrow")
    with pytest.raises(LossError, match='the type of the column "x"'):
        ev.convert("a.arrow", "a.parquet", no_metadata=True)


@pytest.mark.parametrize(
    "options", [{"no_metadata": True}, {"drop": "id"}, {"no_metadata": True, "drop": "id"}]
)
def test_types_that_need_pyarrow_to_be_kept_are_a_loss_without_it(monkeypatch, options):
    pq.write_table(TABLE, "a.parquet")
    ev.convert("a.parquet", "a.ev")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(LossError, match="which only pyarrow can read"):
        ev.convert("a.ev", "b.ev", **options)
    ev.convert("a.ev", "b.ev", lossy=True, **options)
    assert b"ev.arrow_schema" not in Path("b.ev").read_bytes()


def test_records_can_be_rescued_from_a_file_whose_metadata_is_damaged():
    Path("a.ev").write_bytes(written([1, 2], metadata={"run": "abc"}).replace(b"abc", b"abd"))
    with pytest.raises(LossError, match="since the metadata is damaged"):
        ev.convert("a.ev", "b.ev", record=0, no_metadata=True)
    ev.convert("a.ev", "b.ev", record=0, no_metadata=True, lossy=True)
    assert list(ev.Reader("b.ev")) == [1]


def test_a_column_of_ours_that_another_program_has_cast_keeps_its_new_type():
    Path("a.ev").write_bytes(written([{"x": 1, "y": 2}, {"x": 3}]))
    ev.convert("a.ev", "a.parquet")
    table = pq.read_table("a.parquet")
    pq.write_table(table.cast(pa.schema(one.with_type(pa.int8()) for one in table.schema)), "cast.parquet")
    ev.convert("cast.parquet", "b.parquet", drop="y")
    assert pq.read_schema("b.parquet").types == [pa.int8()]
    with pytest.raises(LossError, match=r'the type of the column "y" \(int8\)'):
        ev.convert("cast.parquet", "b.parquet")


def test_the_columns_that_release_2_made_from_records_need_no_schema():
    plans = {
        "at": {"kind": "datetime", "zone": "+00:00", "optional": True},
        "v": {"kind": "tensor", "dtype": 6, "order": None, "shape": [1], "optional": True},
        "mixed": {"kind": "encoded", "optional": True},
    }
    tensor = pa.struct([("data", pa.list_(pa.float32())), ("shape", pa.list_(pa.int64()))])
    types = [pa.timestamp("us", "+00:00"), tensor, pa.binary()]
    schema = pa.schema(
        pa.field(name, kind, metadata={"evalue": json.dumps(plans[name])})
        for name, kind in zip(plans, types, strict=True)
    )
    columns = [[1, None], [{"data": [1], "shape": [1]}, None], [ev.dumps(None), None]]
    pq.write_table(pa.table(columns, schema=schema), "a.parquet")
    ev.convert("a.parquet", "b.parquet")
    assert [list(record) for record in ev.Reader("b.parquet")] == [list(plans), []]
    assert ev.digest(ev.Reader("b.parquet")) == ev.digest(ev.Reader("a.parquet"))


def test_a_part_of_each_record_is_no_changed_table(evalue):
    pq.write_table(TABLE, "a.parquet")
    assert evalue("get", "a.parquet", "user", "-o", "b.parquet").status == 0
    assert list(ev.Reader("b.parquet")) == TABLE["user"].to_pylist()
