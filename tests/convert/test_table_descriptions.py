"""Other libraries' metadata loses the columns that `fields` and `drop` remove, and stays right."""

import io
import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._format.errors import LossError
from tests.support.helpers import Pipe, written

SPARK = "org.apache.spark.sql.parquet.row.metadata"
USER = {"age": 3, "secret_key": "a"}
ROW = {"features": 1, "secret": "b", "user": USER, "friends": [USER]}
QUERIES = [
    {"drop": "secret,user.secret_key,friends[*].secret_key"},
    {"fields": "features,user.age,friends[*].age"},
]


@pytest.fixture(autouse=True)
def in_own_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def saved(metadata, row=ROW):
    texts = {key: json.dumps(one) if isinstance(one, dict) else one for key, one in metadata.items()}
    pq.write_table(pa.Table.from_pylist([row], metadata=texts), "a.parquet")
    return "a.parquet"


def trimmed(key, document, row=ROW, **query):
    ev.convert(saved({key: document}, row), "b.parquet", **query)
    return json.loads(ev.Reader("b.parquet").metadata.get(key, "null"))


def frame():
    columns = {"big": pd.array([2**60 + 1, None], "Int64"), "secret": pd.Categorical(["x", "y"])}
    return pd.DataFrame(columns, pd.Index(["p", "q"], name="key"))


@pytest.mark.parametrize("source", ["a.parquet", "a.arrow", "a.ev", "pipe", "reader"])
@pytest.mark.parametrize("output", ["b.parquet", "b.arrow", "b.ev", "b.evt", "b-*.ev"])
@pytest.mark.parametrize("query", [{"drop": "secret"}, {"fields": "big,key"}])
def test_pandas_reads_what_remains(source, output, query):
    frame().to_parquet("a.parquet")
    pyarrow.feather.write_feather(pa.table(frame()), "a.arrow")
    ev.convert("a.parquet", "a.ev")
    if source == "reader":
        assert "secret" not in str(ev.Reader("a.parquet", **query).metadata)
        ev.convert(ev.Reader("a.parquet", **query), output)
    else:
        ev.convert(Pipe(Path("a.ev").read_bytes()) if source == "pipe" else source, output, **query)
    assert {b"secret" in path.read_bytes() for path in Path().glob(output)} == {False}
    ev.convert(output, "back.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("back.parquet"), frame()[["big"]])


KEYWORDS = ["name", "type", "columns", "metadata", "version", "step", "index", "field", "numpy", "level"]
NAMES = st.sampled_from([*KEYWORDS, "0", "3", "a b", "a", "a_b", "é"])


@given(st.lists(NAMES, min_size=4, max_size=6, unique=True), st.integers(0, 2), st.booleans(), st.data())
def test_dropping_columns_is_what_pandas_would_write_without_them(names, levels, by_fields, data):
    whole = pd.DataFrame({name: pd.array([at, None, 9], "Int16") for at, name in enumerate(names)})
    dropped = data.draw(st.lists(st.sampled_from(names[:-1]), min_size=1, unique=True))
    kept = [name for name in names if name not in dropped]

    def as_file(columns):
        index = [name for name in names[:levels] if name in columns]
        return io.BytesIO((whole[columns].set_index(index) if index else whole[columns]).to_parquet())

    paths = [f"[{json.dumps(name)}]" for name in (kept if by_fields else dropped)]
    Path("a.parquet").write_bytes(as_file(names).getvalue())
    ev.convert("a.parquet", "b.parquet", **{"fields" if by_fields else "drop": paths})
    pd.testing.assert_frame_equal(pd.read_parquet("b.parquet"), pd.read_parquet(as_file(kept)))
    listed = pq.read_schema("b.parquet").pandas_metadata["columns"]
    assert listed == pq.read_schema(as_file(kept)).pandas_metadata["columns"]


def test_an_index_that_pandas_keeps_only_in_its_metadata():
    pd.DataFrame({"a": [1, 2], "b": 3}, pd.RangeIndex(70, 72, name="secret")).to_parquet("a.parquet")
    ev.convert("a.parquet", "b.parquet", drop="b")
    assert list(pd.read_parquet("b.parquet").index) == [70, 71]
    ev.convert("a.parquet", "b.parquet", fields="a")
    assert b"secret" not in Path("b.parquet").read_bytes()
    assert list(pd.read_parquet("b.parquet").index) == [0, 1]


@pytest.mark.parametrize(
    ("source", "output"),
    [("a.parquet", "b.parquet"), ("a.parquet", "b.ev"), ("a.parquet", "b-*.ev"), ("pipe", "b.ev")],
)
@pytest.mark.parametrize("choice", [{"record": [2, 1, 0]}, {"record": 1}, {"where": "v > 1"}])
def test_such_an_index_is_never_given_to_other_rows(source, output, choice):
    pd.DataFrame({"v": [1, 2, 3]}, pd.RangeIndex(101, 104, name="id")).to_parquet("a.parquet")
    ev.convert("a.parquet", "a.ev")

    def convert(**options):
        ev.convert(Pipe(Path("a.ev").read_bytes()) if source == "pipe" else source, output, **options)
        ev.convert(output, "back.parquet")
        return pd.read_parquet("back.parquet")

    with pytest.raises(LossError, match="pandas' index"):
        convert(**choice)
    found = convert(lossy=True, **choice)
    assert list(found.index) == list(range(len(found)))
    for path in Path().glob(output):
        path.unlink()
    assert convert()["v"].to_dict() == {101: 1, 102: 2, 103: 3}


def test_an_index_that_only_counts_is_no_loss_but_two_with_the_same_labels_are():
    pd.DataFrame({"v": [1, 2, 3]}).to_parquet("a.parquet")
    ev.convert("a.parquet", "b.parquet", record=[2, 0])
    assert pd.read_parquet("b.parquet")["v"].to_dict() == {0: 3, 1: 1}
    for name in "ab":
        pd.DataFrame({"v": [1, 2]}, pd.RangeIndex(5, 7)).to_parquet(f"{name}.parquet")
    with pytest.raises(LossError, match="pandas' index"):
        ev.convert("*.parquet", "c.ev")


def test_an_index_that_is_a_copy_of_a_dropped_column_is_not_kept_silently():
    pd.DataFrame({"secret": ["a", "b"], "v": 1}).set_index("secret", drop=False).to_parquet("a.parquet")
    with pytest.raises(LossError, match='"pandas"'):
        ev.convert("a.parquet", "b.parquet", drop="secret")
    ev.convert("a.parquet", "b.parquet", drop="secret,__index_level_0__")
    assert b"secret" not in Path("b.parquet").read_bytes()


def test_a_name_is_found_in_json_within_json():
    with pytest.raises(LossError, match='"about"'):
        trimmed("about", {"inner": json.dumps({"é": 99})}, {"é": 1, "a": 2}, drop='["é"]')


def test_a_dtype_of_pandas_that_spells_out_a_struct_and_its_attrs():
    whole = pa.Table.from_pylist([ROW]).to_pandas(types_mapper=pd.ArrowDtype)
    whole.attrs = {"source": "survey", "units": {"secret": "kg", "features": "m"}}
    whole.to_parquet("a.parquet")
    ev.convert("a.parquet", "b.parquet", **QUERIES[0])
    assert b"secret" not in Path("b.parquet").read_bytes()
    found = pd.read_parquet("b.parquet")
    assert (found["user"][0], found.attrs) == ({"age": 3}, {"source": "survey", "units": {"features": "m"}})


def hugging_face(with_secrets):
    value = {"dtype": "string", "_type": "Value"}
    user = {"age": value} | ({"secret_key": value} if with_secrets else {})
    features = {"features": {"names": ["no", "yes"], "_type": "ClassLabel"}, "user": user}
    features["friends"] = {"feature": user, "_type": "List"}
    return {"info": {"features": features | ({"secret": value} if with_secrets else {})}}


def spark(with_secrets):
    def struct(**types):
        names = [name for name in types if with_secrets or "secret" not in name]
        fields = [{"name": name, "type": types[name], "nullable": True, "metadata": {}} for name in names]
        return {"type": "struct", "fields": fields}

    user = struct(age="long", secret_key="string")
    friends = {"type": "array", "elementType": user, "containsNull": True}
    return struct(features="long", secret="string", user=user, friends=friends)


@pytest.mark.parametrize(("key", "describe"), [("huggingface", hugging_face), (SPARK, spark), ("x", spark)])
@pytest.mark.parametrize("query", QUERIES)
def test_nested_descriptions(key, describe, query):
    assert trimmed(key, describe(True), **query) == describe(False)


@pytest.mark.parametrize("query", QUERIES)
def test_a_table_that_release_2_converted_has_no_schema(query):
    metadata = {"huggingface": json.dumps(hugging_face(True))}
    ev.convert(io.BytesIO(written([ROW], metadata=metadata)), "b.ev", **query)
    assert json.loads(ev.Reader("b.ev").metadata["huggingface"]) == hugging_face(False)
    starts_with_none = io.BytesIO(written([ROW | {"user": None}, ROW], metadata=metadata))
    for source in (starts_with_none, Pipe(written([ROW], metadata=metadata))):
        with pytest.raises(LossError, match='"huggingface", which may describe'):
            ev.convert(source, "c.ev", **query)


def test_geoparquet():
    row = {"latitude": 1.0, "shape": b"", "centre": b"", "box": {"xmin": 0.0}}
    centre = {"encoding": "WKB", "crs": {"axis": [{"name": "Geodetic latitude"}]}, "bbox": [1, 2, 3, 4]}
    shape = centre | {"covering": {"bbox": {"xmin": ["box", "xmin"]}}}
    geo = {"version": "1.1.0", "primary_column": "shape", "columns": {"shape": shape, "centre": centre}}
    assert trimmed("geo", geo, row, drop="latitude") == geo
    assert trimmed("geo", geo, row, drop="centre") == geo | {"columns": {"shape": shape}}
    assert trimmed("geo", geo, row, fields="shape") == geo | {"columns": {"shape": centre}}
    assert trimmed("geo", geo, row, fields="latitude") is None
    with pytest.raises(LossError, match='"geo"'):
        trimmed("geo", geo, row, drop="shape")


@pytest.mark.parametrize("output", ["b.parquet", "b.ev", "b-*.ev"])
@pytest.mark.parametrize(
    "entry",
    [
        {"about": "sorted by secret"},
        {"secret_max": "99"},
        {"about": {"names": ["features", "secret"], "max": [1, 99]}},
        {"about": {"secret": 99, "rows": 1}},
        {"about": "secret_max=99"},
        {"about": "secretの最大値は99"},
        {"about": '[{"name": "features"}, "secret > 5"]'},
        {"about": '[{"name": "features"}, {"col": "secret", "max": 99}]'},
        {"about": {"cols": {"features": {"a": 1}, "derived": {"from": "secret"}}}},
        {"about": "[" * 5000 + '"secret"' + "]" * 5000},
        {"about": b"\x1f\x8b"},
    ],
)
def test_an_entry_that_cannot_be_trimmed_is_a_loss(entry, output):
    source = saved(entry | {"license": "secretaries may copy it"})
    ev.convert(source, "a.ev")
    for one in (source, Pipe(Path("a.ev").read_bytes())):
        with pytest.raises(LossError, match="which may describe a column that is removed"):
            ev.convert(one, output, drop="secret")
    assert not list(Path().glob(output))
    ev.convert(source, output, drop="secret", lossy=True)
    assert ev.Reader(output).metadata == {"license": "secretaries may copy it"}
    ev.convert(source, "bare.ev", drop="secret", no_metadata=True)


def test_the_metadata_of_a_log_is_not_changed():
    metadata = {"secret": "v3", "geo": "EU", "config": json.dumps({"secret": 1})}
    ev.convert(io.BytesIO(written([ROW], metadata=metadata)), "b.ev", drop="secret")
    assert ev.Reader("b.ev").metadata == metadata


def test_diff_compares_what_remains(evalue):
    frame().to_parquet("a.parquet")
    assert evalue("convert", "a.parquet", "b.parquet", "--drop", "secret").status == 0
    assert evalue("diff", "a.parquet", "b.parquet", "--drop", "secret").status == 0
    assert "secret" not in evalue("text", "a.parquet", "--drop", "secret").text
