"""A Reader's table has the values that plain Python finds in its loaded records, with or without the core."""

import datetime
import decimal
import io
from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._convert.tables import shredding
from evalue_codec._convert.tables import table as tables
from evalue_codec._files.reader_access import records_of
from evalue_codec._sources import table_pieces
from tests.support import strategies
from tests.support.helpers import written
from tests.support.tables import assert_rows, serialized, table_without_core

pytestmark = pytest.mark.filterwarnings("ignore:column")

HOUR = datetime.timedelta(hours=1)
TINY_OFFSET = datetime.timezone(datetime.timedelta(microseconds=1))
ZONES = st.sampled_from(
    [None, datetime.UTC, datetime.timezone(-3 * HOUR), datetime.timezone(HOUR, "CET"), TINY_OFFSET]
)
LEAVES = [
    st.booleans(),
    st.integers(-(2**63), 2**63 - 1),
    st.integers(0, 2**64 + 1),
    st.integers(-(2**53) - 1, 2**53 + 1) | st.floats(),
    st.integers(-300, 300) | st.sampled_from([0.5, np.float32(0.25), np.int8(3)]),
    st.text(),
    st.binary(),
    st.dates(),
    st.times(),
    st.timedeltas(),
    st.uuids(),
    st.decimals(),
    st.decimals(-99, 99, places=2) | st.sampled_from(["1E+3", "1E-9", "0E-8", "-0"]).map(decimal.Decimal),
    st.datetimes(timezones=ZONES),
    st.timezones().flatmap(lambda zone: st.datetimes(timezones=st.just(zone))),
    st.builds(np.datetime64, st.integers(-(2**63), 2**63 - 1), st.just("ns")),
    st.builds(np.timedelta64, st.integers(-9, 9), st.sampled_from(["s", "D"])),
    st.sets(st.integers(0, 9)),
    strategies.values,
]
TENSORS = st.builds(
    strategies.tensors,
    st.just(strategies.shapes) | strategies.shapes.map(st.just),
    strategies.codes.map(st.just),
)
SHAPES = st.recursive(
    st.sampled_from(LEAVES) | TENSORS,
    lambda inner: st.one_of(
        inner.map(lambda one: one | st.none()),
        inner.map(lambda one: st.lists(one, max_size=3)),
        inner.map(lambda one: one.map(lambda value: ev.Named("app.Thing", {"a": value}))),
        st.builds(st.tuples, inner, inner),
        st.builds(st.one_of, inner, inner),
        st.builds(lambda a, b: st.fixed_dictionaries({"a": a}, optional={"b": b}), inner, inner),
    ),
    max_leaves=4,
)
"""Each draws values that are alike, as those at one place of a log are."""

RECORDS = st.one_of(
    SHAPES,
    *[
        st.builds(
            lambda a, b: st.fixed_dictionaries({"n": st.integers(0, 2)}, optional={"a": a, "b": b}),
            SHAPES,
            SHAPES,
        )
    ]
    * 4,
).flatmap(lambda record: st.lists(record, min_size=1, max_size=5))
PATHS = st.lists(
    st.sampled_from(["a?", "b?", "a.a?", "a.b?", "b.a.a?", "n?", "a[0]?"]), min_size=1, max_size=2
)
QUERIES = st.just({}) | st.fixed_dictionaries(
    {}, optional={"fields": PATHS, "drop": PATHS, "where": st.just("n > 0")}
)
PIECE_BYTES = st.sampled_from([1, 1 << 20])


def in_pieces_of(size):
    return mock.patch.object(table_pieces, "_PIECE_BYTES", size)


@given(RECORDS, QUERIES, PIECE_BYTES, st.sampled_from([None, "zstd"]), st.sampled_from([0, 4000, 1 << 20]))
def test_the_columns_are_the_loaded_records(records, query, piece_bytes, compress, most_kept):
    data = written(records, compress=compress)
    try:
        loaded = list(ev.Reader(io.BytesIO(data), **query))
    except (ValueError, LookupError):  # the query does not suit these records
        assume(False)
    with in_pieces_of(piece_bytes), mock.patch.object(tables, "MOST_KEPT_BYTES", most_kept):
        reader = ev.Reader(io.BytesIO(data), **query)
        reader.__arrow_c_stream__()
        table = reader.to_arrow()
        general = table_without_core(ev.Reader(io.BytesIO(data), **query))
    assert_rows(table, loaded)
    assert query or serialized(table) == serialized(general)
    assert_rows(general, loaded)


@pytest.mark.parametrize("name", ["a.arrow", "a.parquet"])
@given(RECORDS, PIECE_BYTES, st.booleans())
def test_records_keep_their_digest_in_a_table(evalue, name, records, piece_bytes, tensor_lists):
    with open("in.ev", "wb") as file:
        file.write(written(records))
    with in_pieces_of(piece_bytes), mock.patch.object(shredding, "BATCH_BYTES", piece_bytes):
        ev.convert("in.ev", name, tensor_lists=tensor_lists)
    assert ev.digest(ev.Reader(name)) == ev.digest(ev.Reader("in.ev"))
    assert not records_of(ev.Reader(name)).metadata  # its types follow from its records, and need no schema
