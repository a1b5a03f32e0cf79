"""Strategies for records with everyday values, and for their stored form."""

import collections
import datetime as dt
import types
from pathlib import PurePosixPath, PureWindowsPath
from zoneinfo import ZoneInfo

import numpy as np
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._frames.round_trip import as_loaded
from tests.support.everyday import without_libraries
from tests.support.strategies import int64s, leaves, tensors

zones = st.sampled_from(
    [
        None,
        dt.UTC,
        ZoneInfo("Europe/Paris"),
        ZoneInfo("Asia/Kolkata"),
        dt.timezone(-dt.timedelta(hours=3, minutes=30)),
        dt.timezone(dt.timedelta(seconds=1), "mine"),
    ]
)
user_names = st.sampled_from(["my.Color", "my.Size", "ev", ""])
hashables = st.one_of(
    st.datetimes(dt.datetime(2, 1, 1), dt.datetime(9998, 1, 1), timezones=zones),
    st.times(timezones=zones),
    st.dates(),
    st.timedeltas(),
    st.uuids(),
    st.decimals(allow_nan=False),
    st.text("ab/.é", max_size=5).map(PurePosixPath),
    st.text("ab\\", max_size=3).map(PureWindowsPath),
    st.builds(range, int64s, int64s),
    st.builds(ev.Named, user_names, st.text(max_size=2) | st.integers(0, 2)),
    st.text(max_size=3),
    int64s,
)
_short = {"max_size": 4}
everyday = st.one_of(
    hashables,
    st.decimals(),
    *(st.sets(item, **_short) for item in (st.text(max_size=2), int64s, st.uuids(), st.floats(-2, 2))),
    st.frozensets(hashables, **_short),
    st.dictionaries(hashables | st.booleans(), st.integers(0, 2), **_short),
    st.builds(np.datetime64, st.integers(-(2**40), 2**40), st.sampled_from(["D", "s", "ms", "us", "ns"])),
    st.builds(np.timedelta64, int64s, st.sampled_from(["Y", "s", "2ms"])),
    tensors(st.just(())).map(lambda array: array[()]),
    st.sampled_from([value for values in without_libraries().values() for value in values]),
)
everyday_records = st.recursive(
    everyday | leaves,
    lambda inner: st.one_of(
        st.lists(inner, **_short),
        st.tuples(inner, inner),
        st.dictionaries(st.sampled_from(["a", "b", "é"]), inner),
        st.dictionaries(st.sampled_from(["a", "b"]), inner).map(collections.OrderedDict),
        st.dictionaries(st.sampled_from(["a", "b"]), inner).map(lambda one: types.SimpleNamespace(**one)),
        st.lists(inner, max_size=2).map(lambda items: collections.deque(items, 2)),
        st.lists(st.sampled_from("ab"), **_short).map(collections.Counter),
        st.builds(ev.Named, user_names, inner),
    ),
    max_leaves=4,
)
stored_records = everyday_records.map(as_loaded)
