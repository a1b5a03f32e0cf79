import concurrent.futures
import dataclasses
import datetime
import decimal
import enum
import io
import json
import tracemalloc
import zoneinfo
from pathlib import Path
from unittest import mock

import duckdb
import fsspec
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pytest

import evalue_codec as ev
from evalue_codec._convert.tables import shredding, survey
from evalue_codec._convert.tables import table as tables
from evalue_codec._files.reader_access import stored_records
from evalue_codec._sources import table_pieces
from tests.support.frame_bytes import build_frame
from tests.support.helpers import Pipe, written
from tests.support.tables import ENCODED, assert_rows

NOON = datetime.datetime(2026, 7, 1, 12, tzinfo=datetime.UTC)
REQUESTS = [
    {"id": n, "time": NOON + datetime.timedelta(seconds=n), "user": {"name": f"u{n % 3}", "age": n}}
    for n in range(300)
]
each_compression = pytest.mark.parametrize("compress", [None, "zstd"])


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(table_pieces, "_PIECE_BYTES", 4096)


@pytest.fixture
def two_passes(monkeypatch):
    monkeypatch.setattr(tables, "MOST_KEPT_BYTES", 0)


def column_of(values, **options):
    return ev.Reader(io.BytesIO(written([{"x": value} for value in values], **options))).to_arrow()["x"]


def saved(name, records, **options):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(written(records, **options))
    return name


@each_compression
def test_duckdb_polars_and_pandas_read_a_folder(compress):
    saved("logs/0.ev", REQUESTS[:100], compress=compress)
    saved("logs/1.ev", REQUESTS[100:], compress=compress)
    logs = ev.Reader("logs", where="id >= 90", drop=["user.age"])
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.register("logs", logs)
    assert connection.sql("select count(*) from logs a join logs b using (id)").fetchall() == [(210,)]
    assert connection.sql("select min(id) from logs where user.name = 'u1'").fetchall() == [(91,)]
    assert pl.DataFrame(logs).to_dicts() == list(logs)
    assert pd.DataFrame.from_arrow(logs).to_dict("records") == list(logs)


@pytest.mark.core(reason="the general way decodes each record")
@each_compression
@pytest.mark.parametrize("query", [{}, {"fields": ["user.age", "time"]}, {"drop": ["user.name"]}])
def test_the_core_takes_usual_records_as_they_are_stored(monkeypatch, compress, query):
    reader = ev.Reader(saved("a.ev", REQUESTS, compress=compress), **query)
    monkeypatch.delattr(table_pieces, "pieces_of")
    assert reader.to_arrow().to_pylist() == list(reader)


@each_compression
@pytest.mark.parametrize("query", [{}, {"where": "id in (3, 250)", "fields": ["time"]}])
def test_a_url_and_a_log_that_was_appended_to(compress, query):
    data = written(REQUESTS[:7], metadata={"run": 1}) + written(REQUESTS[7:], compress=compress)
    with fsspec.open("memory://to-arrow.ev", "wb") as file:
        file.write(data)
    reader = ev.Reader("memory://to-arrow.ev", **query)
    assert reader.to_arrow().to_pylist() == list(reader)


@each_compression
@pytest.mark.parametrize("record", [[slice(5, 250, 7)], [slice(200, 202), slice(3, 5)]])
def test_chosen_records_are_converted_in_their_order(compress, record):
    ev.convert(saved("a.ev", REQUESTS, compress=compress), "a.arrow", record=record)
    assert list(ev.Reader("a.arrow")) == [one for part in record for one in REQUESTS[part]]


def test_fields_give_the_columns_their_order_and_may_be_in_no_record():
    table = ev.Reader(saved("a.ev", REQUESTS), fields=["user.age", "error?", "user.name", "id"]).to_arrow()
    assert table.column_names == ["user", "error", "id"]
    assert table["user"].type.names == ["age", "name"]
    assert table["error"].null_count == len(REQUESTS)


@pytest.mark.usefixtures("two_passes")
def test_a_key_and_a_type_that_first_appear_in_the_last_record():
    records = [*REQUESTS, {"id": 0.5, "late": "yes"}]
    table = pa.table(ev.Reader(saved("a.ev", records)))
    assert (table["id"].type, table["late"].null_count) == (pa.float64(), len(REQUESTS))
    assert_rows(table, records)


@each_compression
@pytest.mark.parametrize("name", ["logs", "a.evt"])
@pytest.mark.parametrize("query", [{}, {"where": "id != 5", "drop": ["user.name"]}])
def test_only_the_records_after_the_kept_pieces_are_read_again(monkeypatch, compress, name, query):
    for shard in range(3):
        saved(f"logs/{shard}.ev", REQUESTS[100 * shard : 100 * shard + 100], compress=compress)
    ev.convert("logs", "a.evt")
    monkeypatch.setattr(tables, "MOST_KEPT_BYTES", 12_000)
    monkeypatch.setattr(shredding, "BATCH_BYTES", 4096)
    reader = ev.Reader(name, **query)
    read = table_pieces.SourcePieces.__call__
    with mock.patch.object(table_pieces.SourcePieces, "__call__", autospec=True, side_effect=read) as passes:
        assert pa.table(reader).to_pylist() == pa.table(reader).to_pylist() == list(reader)
    assert 0 < passes.call_args.args[1].first < len(reader)
    ev.convert(name, "a.parquet", **query)
    assert list(ev.Reader("a.parquet")) == list(reader)


@each_compression
@pytest.mark.parametrize("first", [1, 150, 299, 300])
def test_a_pass_can_start_at_any_record(compress, first):
    records = stored_records(ev.Reader(saved("a.ev", REQUESTS, compress=compress))).indexed()
    pieces = table_pieces.SourcePieces(records)(shredding.Cut(first=first))
    ids = [number for piece in pieces for number in piece.branches[0].child("id").branches[0].elements()]
    assert ids == list(range(first, 300))


def test_times_of_several_zones_are_instants_in_utc():
    tokyo = NOON.astimezone(zoneinfo.ZoneInfo("Asia/Tokyo"))
    assert column_of([tokyo]).type == pa.timestamp("us", "Asia/Tokyo")
    mixed = column_of([tokyo, NOON])
    assert (mixed.type, mixed.to_pylist()) == (pa.timestamp("us", "UTC"), [NOON, NOON])


@pytest.mark.parametrize(
    "values",
    [
        [2**53 + 1, 0.5],
        [-1, 2**63],
        [NOON, NOON.replace(tzinfo=None)],
        ["1", 1],
        [True, 1],
        [1j],
        [decimal.Decimal("1E+20"), decimal.Decimal("1E-20")],
        [{"a\0b": 1}],
    ],
)
def test_values_that_no_type_holds_exactly_are_encoded(values):
    with pytest.warns(UserWarning, match="column x "):
        column = column_of([*values, None])
    assert column.type == ENCODED
    assert [cell and ev.loads(cell["ev"]) for cell in column.to_pylist()] == [*values, None]


def test_dicts_whose_keys_are_data_do_not_become_thousands_of_fields():
    with pytest.warns(UserWarning, match="too many different keys"):
        assert column_of([{f"key{n}": n} for n in range(1500)]).type == ENCODED
    assert len(column_of([dict.fromkeys(map(str, range(1500)), 1)] * 2).type) == 1500


@pytest.mark.core(reason="the general way does not count keys as it goes")
@each_compression
def test_keys_that_are_data_are_not_all_split_into_columns(monkeypatch, compress):
    monkeypatch.setattr(table_pieces, "_PIECE_BYTES", 8 << 20)
    records = [{"id": n, "counts": {f"{n}.{at}": at for at in range(20)}} for n in range(5000)]
    with (
        mock.patch.object(survey, "sightings_of", wraps=survey.sightings_of) as branches,
        pytest.warns(UserWarning, match="column counts has dicts with too many different keys"),
    ):
        table = ev.Reader(saved("a.ev", records, compress=compress)).to_arrow()
    assert branches.call_count < 20_000
    assert_rows(table, records)


def test_registered_classes_and_marks_are_their_contents():
    @dataclasses.dataclass
    class Call:
        color: enum.Enum
        scores: np.ndarray

    color = enum.Enum("Color", {"RED": "red"})
    registry = ev.Registry()
    registry.register(Call, "app.Call")
    registry.register(color, "app.Color")
    data = written([Call(color.RED, np.ones(2, "f4"))], registry=registry, exact=True)
    table = ev.Reader(io.BytesIO(data), registry=registry).to_arrow()
    assert table.column_names == ["color", "scores"]
    assert table["scores"].type == pa.fixed_shape_tensor(pa.float32(), [2])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn])
def test_narrow_floats_are_widened(dtype):
    assert column_of([np.array([0.5, 3], dtype)]).to_pylist() == [[0.5, 3]]


@pytest.mark.filterwarnings("ignore:column wide")
def test_a_converted_table_gets_no_type_that_stops_a_query():
    columns = {
        "half": pa.array([0.5], pa.float16()),
        "wide": pa.array([decimal.Decimal(10**39)], pa.decimal256(40, 0)),
        "at": pa.array([NOON], pa.timestamp("us", "+05:30")),
    }
    pyarrow.feather.write_feather(pa.table(columns), "a.arrow")
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.register("logs", logs := ev.Reader("a.arrow"))
    assert connection.sql("select half from logs").fetchall() == [(0.5,)]
    assert pl.DataFrame(logs)["at"].to_list() == [NOON]


def test_optional_keys_inside_lists_do_not_fill_a_batch_with_nulls():
    records = [{"items": [{f"k{(50 * row + at) % 900}": 1} for at in range(50)]} for row in range(250)]
    with mock.patch.object(table_pieces, "_PIECE_BYTES", 8 << 20):
        sizes = [
            batch.nbytes for batch in pa.RecordBatchReader.from_stream(ev.Reader(saved("a.ev", records)))
        ]
    assert max(sizes) < 40 << 20 < sum(sizes)


def test_a_rare_large_tensor_does_not_fill_a_batch_with_nulls():
    records = [{"v": np.ones(1 << 20, "f4")}, *[{"id": 1}] * 40]
    batches = pa.RecordBatchReader.from_stream(ev.Reader(saved("a.ev", records)))
    sizes = [(len(batch), batch.nbytes) for batch in batches]
    assert sum(rows for rows, _ in sizes) == len(records)
    assert max(size for _, size in sizes) < 40 << 20


@pytest.mark.usefixtures("two_passes")
@pytest.mark.filterwarnings("ignore::evalue_codec.UnfinishedWarning")
@pytest.mark.parametrize("name", ["logs/a.ev", "logs"])
def test_a_log_that_grows_between_the_passes_gives_the_records_that_it_had(name):
    Path("logs").mkdir()
    with ev.Writer("logs/a.ev", flush_every=0) as writer:
        for record in REQUESTS:
            writer.write(record)
        stream = pa.RecordBatchReader.from_stream(ev.Reader(name))
        writer.write({"id": "late"})
        assert stream.read_all().to_pylist() == REQUESTS


@pytest.mark.usefixtures("two_passes")
def test_text_that_grows_between_the_passes_gives_the_records_that_it_had():
    Path("a.jsonl").write_text(json.dumps({"id": 1}) + "\n")
    stream = pa.RecordBatchReader.from_stream(ev.Reader("a.jsonl"))
    with open("a.jsonl", "a") as file:
        file.write(json.dumps({"id": "late"}) + "\n")
    assert stream.read_all().to_pylist() == [{"id": 1}]


@pytest.mark.usefixtures("two_passes")
def test_a_file_that_is_rewritten_between_the_passes_is_refused():
    unfinished = written([{"a": 1}])[:64]
    Path("a.ev").write_bytes(unfinished)
    stream = pa.RecordBatchReader.from_stream(ev.Reader("a.ev", unfinished=True))
    with open("a.ev", "r+b") as file:
        file.write(written([{"b": 1}])[:64])
    with pytest.raises((pa.ArrowException, OSError), match="the records changed"):
        stream.read_all()


@pytest.mark.usefixtures("two_passes")
def test_a_pipe_gives_any_number_of_streams_to_any_thread():
    reader = ev.Reader(Pipe(written(REQUESTS)), where="id < 200")
    streams = [pa.RecordBatchReader.from_stream(reader) for _ in range(3)]
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        found = list(pool.map(pa.RecordBatchReader.read_all, streams))
    assert [table.to_pylist() for table in [*found, reader.to_arrow()]] == [REQUESTS[:200]] * 4


def test_a_reader_with_no_whole_table_is_refused():
    started = ev.Reader(Pipe(written(REQUESTS)))
    next(iter(started))
    with pytest.raises(ValueError, match="can be read only once"):
        started.to_arrow()
    with ev.Reader(saved("a.ev", REQUESTS), follow=True) as live, pytest.raises(ValueError, match="no last"):
        live.to_arrow()
    with ev.Reader("a.ev") as closed:
        closed.__arrow_c_stream__()
    with pytest.raises(ValueError, match="closed"):
        closed.to_arrow()


@each_compression
@pytest.mark.parametrize("fields", [None, ["id"]])
def test_damage_is_reported_as_iterating_reports_it(compress, fields):
    data = bytearray(written(REQUESTS * 4, compress=compress))
    data[len(data) // 2 // 64 * 64 + 40] ^= 1
    with pytest.raises(ev.DecodeError) as expected:
        list(ev.Reader(io.BytesIO(data)))
    with pytest.raises(type(expected.value)) as found:
        ev.Reader(io.BytesIO(data), fields=fields).to_arrow()
    assert found.value.record == expected.value.record


@pytest.mark.parametrize("time", [NOON, NOON.astimezone(zoneinfo.ZoneInfo("Asia/Tokyo")), NOON.time()])
def test_a_dropped_time_must_be_whole_and_within_the_limits(time):
    value = ev.dumps({"id": 1, "time": time})

    def table(second, **options):
        data = io.BytesIO(build_frame(value) + build_frame(second))
        return ev.Reader(data, drop="time", unfinished=True, **options).to_arrow()

    assert table(value, limits=ev.Limits(max_depth=4)).to_pydict() == {"id": [1, 1]}
    with pytest.raises(ev.LimitError):
        table(ev.dumps({"id": 1, "time": [time]}), limits=ev.Limits(max_depth=4))
    for size in range(1, len(value)):
        with pytest.raises(ev.DecodeError):
            table(value[:size])


def test_damage_to_a_header_that_repeats_an_earlier_one_is_refused():
    whole = written([{"a": 1}] * 3)
    for at in range(64, 96):
        data = bytearray(whole)
        data[at] ^= 1
        with pytest.raises(ev.DecodeError):
            ev.Reader(io.BytesIO(data)).to_arrow()


def test_records_that_were_swapped_are_refused():
    data = written([{"a": 1}, {"a": 2}])
    with pytest.raises(ev.ChecksumError):
        ev.Reader(io.BytesIO(data[64:128] + data[:64] + data[128:])).to_arrow()


@pytest.mark.parametrize("items", [[1, 1], ["a", "a"], [1, 1.0]])
def test_a_set_with_equal_items_is_refused(items):
    value = ev.dumps(ev.Named("xx.set", items)).replace(b"xx.set", b"ev.set")
    with pytest.raises(ev.DecodeError):
        ev.Reader(io.BytesIO(build_frame(value)), unfinished=True).to_arrow()


@pytest.mark.core(reason="the general way decodes each record")
def test_the_core_passes_over_blobs_that_are_not_asked_for(monkeypatch):
    saved("a.ev", [{"v": np.ones(2048, "f4"), "raw": bytes(5000), "id": n} for n in range(3)])
    assert ev.Reader("a.ev").to_arrow()["v"].type.shape == [2048]
    monkeypatch.delattr(table_pieces, "pieces_of")
    assert ev.Reader("a.ev", fields=["id"]).to_arrow().to_pydict() == {"id": [0, 1, 2]}


def test_limits_apply():
    with pytest.raises(ev.LimitError):
        ev.Reader(saved("a.ev", REQUESTS), limits=ev.Limits(max_depth=3)).to_arrow()


def test_no_record_gives_no_row():
    assert ev.Reader(saved("a.ev", [])).to_arrow().num_rows == 0
    table = ev.Reader(saved("a.ev", REQUESTS), where="id < 0", fields=["id"]).to_arrow()
    assert (table.num_rows, table.column_names) == (0, ["id"])


@pytest.mark.usefixtures("two_passes")
def test_a_stream_does_not_keep_its_batches():
    saved("a.ev", [{"v": np.zeros(1 << 18, "f4")}] * 100)
    tracemalloc.start()
    try:
        rows = sum(map(len, pa.RecordBatchReader.from_stream(ev.Reader("a.ev"))))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert rows == 100
    assert peak < 50 << 20
