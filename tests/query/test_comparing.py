"""Comparisons that suit no record, and those of many values with many."""

import datetime
import decimal
import io
import itertools
import pickle
import tracemalloc
import uuid
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._frames.round_trip import as_loaded
from evalue_codec._query import comparing
from evalue_codec._query.columns import column_of
from evalue_codec._query.query import Query

ZONED = datetime.datetime(2026, 3, 1, 9, tzinfo=datetime.UTC)


def chosen(condition, values):
    """The places of the values of `x` that meet a condition, once it has been checked against them."""
    query = pickle.loads(pickle.dumps(Query([condition])))
    records = column_of([as_loaded({"x": value}) for value in values])
    for record in records.values:
        query.look_at(column_of([record]))
    query.require_seen()
    return query.chosen(records).owners.tolist()


@pytest.mark.parametrize(
    ("condition", "values"),
    [
        ('x == "500"', [500, None, 200]),
        ('x != "500"', [500]),
        ("x == 500", ["500"]),
        ('x in ("500", "404")', [np.int64(500)]),
        ('"5" in x', [[], [5], np.arange(9), range(9)]),
        ('len(x) == "2"', [[1, 2]]),
        ('max(x) == "2"', [np.arange(3)]),
        ('x == "2026-03-01T09:00"', [ZONED]),
        ('x == "2026-03-01T09:00+00:00"', [np.datetime64("2026-03-01T09:00")]),
        ('x == "yesterday"', [ZONED.date()]),
        ("x > 200", [np.timedelta64(300, "ms")]),
        ("x == 300", [np.timedelta64(300, "ms")]),
        ("20454 in x", [np.array(["2026-01-01"], "M8[D]")]),
        ("x == [1, 2]", [(1, 2)]),
        ("x.a == x.b", [{"a": 1, "b": "1"}]),
    ],
)
def test_a_comparison_that_suits_no_record_is_an_error(condition, values):
    with pytest.raises(ev.PathError, match="^where: no record has a type that suits .*; it compares"):
        chosen(condition, values)


@pytest.mark.parametrize(
    ("condition", "values", "expected"),
    [
        ('x == "500"', [500, "500"], [1]),
        ('x == "timeout"', [None, None], []),
        ('x in (None, "a")', [1, None], [1]),
        ('"a" in x', [[], set()], []),
        ('x == "2026-03-01T10:00+01:00"', [ZONED, ZONED.replace(tzinfo=None)], [0]),
        ('"2026-01-01" in x', [np.array(["2025", "2026"], "M8[Y]"), np.array([1], "M8[ns]")], [0]),
        ("x.day in x.days", [{"day": ZONED.date(), "days": np.array(["2026-03-01"], "M8[s]")}], [0]),
        ("x.a > x.b", [{"a": np.timedelta64(1, "s"), "b": datetime.timedelta(milliseconds=200)}], [0]),
        ("5 in x and len(x) == 6", [range(3, 9), range(3), range(6, 12)], [0]),
        ('dtype(x) == "datetime64[D]"', [np.array([1], "M8[D]"), np.array([1])], [0]),
        (
            "nonfinite(x)",
            [decimal.Decimal("NaN"), decimal.Decimal("1E+999"), {float("inf"): 1, ZONED: 2}],
            [0],
        ),
        ("max(x) > 2", [[1, 2**70], {1, 2}, range(9)], [0, 2]),
    ],
)
def test_one_that_suits_some_record_gives_pythons_answer(condition, values, expected):
    assert chosen(condition, values) == expected


def test_ordering_a_record_of_another_type_is_an_error_that_names_it():
    with pytest.raises(ValueError, match="record 1: where: cannot compare a duration with int 200"):
        chosen("x > 200", [300, np.timedelta64(300, "ms")])


def test_optional_paths_and_what_has_been_seen():
    query = Query(fields=["id,error?", 7], drop=["user.email", "debug?"])
    assert (query.kept, query.dropped) == ([("id",), ("error",), (7,)], [("user", "email"), ("debug",)])
    query.look_at(column_of([{"id": 1}]))
    assert not query.has_seen_dropped
    query.look_at(column_of([{"user": {"email": ""}}]))
    assert query.has_seen_dropped and not query.has_seen_all
    query.look_at(column_of([{7: 1}]))
    assert query.has_seen_all


def test_a_key_with_a_dot_is_explained():
    query = Query(fields=["a.b", "content-type"])
    query.look_at(column_of([{"a.b": 1, "content-type": 2}]))
    with pytest.raises(
        ev.PathError, match=r'^fields: no record has a.b; .* one key, which is written \["a.b"\]'
    ):
        query.require_seen()


NUMBERS = st.integers(-3, 9) | st.sampled_from([0.5, 2.0, float("nan"), True, None, np.float32(3), 2**70])
OPERATORS = ["==", "!=", "<", "<=", ">", ">="]


@given(st.lists(st.lists(NUMBERS, max_size=14), min_size=3, max_size=3), st.data())
def test_many_values_compare_with_many_as_all_their_combinations_do(lists, data):
    signs = data.draw(st.lists(st.sampled_from(OPERATORS), min_size=1, max_size=2))
    lists = lists[: len(signs) + 1]
    many = "x[0][*]" + "".join(f" {sign} x[{at + 1}][*]" for at, sign in enumerate(signs))
    each = Query([many.replace("[*]", "")]).chosen(
        column_of([{"x": one} for one in itertools.product(*lists)])
    )
    assert bool(Query([many]).chosen(column_of([{"x": lists}])).values) == bool(each.values)


@pytest.mark.parametrize(
    ("condition", "make"),
    [
        (f"x in {list(range(1000))}", np.int64),
        (f"x in {[str(uuid.UUID(int=number)) for number in range(1000)]}", lambda at: uuid.UUID(int=at)),
    ],
    ids=["int64", "UUID"],
)
def test_a_long_list_is_not_gone_through_for_each_record(condition, make):
    with mock.patch.object(comparing, "compare", wraps=comparing.compare) as compare:
        assert chosen(condition, map(make, range(900, 1100))) == list(range(100))
    assert compare.call_count <= 200


@pytest.mark.parametrize("condition", ["a[*] == b[*]", "a[*] > b[*]", "a[*] != a[0]", "a[*] in b"])
def test_two_wildcards_take_linear_time_and_memory(condition):
    count = 20_000  # whose pairs would take minutes
    record = {
        "a": [0] * count if "!=" in condition else list(range(count)),
        "b": list(range(count, 2 * count)),
    }
    assert not Query([condition]).chosen(column_of([record])).values


@pytest.mark.parametrize("condition", ["max(x[*]) > 1", "nonfinite(x[*])", "x[*][0] > 1", "2 in x[*]"])
def test_the_rows_of_a_large_tensor_are_not_all_in_memory(condition):
    tensor = np.zeros((128, 1 << 17))
    tensor[-1, :2] = 2, np.inf
    ev.save({"x": tensor}, file := io.BytesIO())
    records = column_of([ev.Reader(io.BytesIO(file.getvalue())).lazy(0)])
    tracemalloc.start()
    try:
        assert Query([condition]).chosen(records).values
        assert tracemalloc.get_traced_memory()[1] < tensor.nbytes / 3
    finally:
        tracemalloc.stop()
