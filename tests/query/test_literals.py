"""A literal in a condition means exactly what was typed, or is refused."""

import datetime as dt
import io
import pickle
from decimal import Decimal

import pytest

import evalue_codec as ev
from evalue_codec._query.columns import column_of
from evalue_codec._query.query import Query
from tests.support.helpers import Pipe, written

NOON = dt.datetime(2026, 1, 1, 12, tzinfo=dt.UTC)
TINY = dt.timezone(dt.timedelta(microseconds=1))
AMOUNTS = [Decimal("1234567890.123456789"), Decimal("1234567890.1234567"), Decimal("-0.1"), 0.1]


@pytest.fixture(params=[io.BytesIO, Pipe])
def matches(request):
    """A file is sifted by its bytes, and a pipe is not."""

    def find(values, condition):
        data = written([{"id": number, "é": value, "v": value} for number, value in enumerate(values)])
        return [record["id"] for record in ev.Reader(request.param(data), where=condition)]

    return find


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("v == 1234567890.123456789", [0]),
        ("é == 1_234_567_890.123456789", [0]),
        ("(v > 5 and\r\n v >= 1234567890.123456789)", [0]),
        ("v in [1234567890.123456789, - 0.1]", [0, 2]),
        ("v in {1234567890.1234567, 0.1, 0.10}", [1, 3]),
        ("v < -0.09999999999999999999", [2]),
        ("v == 0.10000000000000000001", [3]),
        ("v < 1e99999999999999999999", [0, 1, 2, 3]),
    ],
)
def test_a_number_keeps_every_digit_beside_a_decimal(matches, condition, expected):
    assert matches(AMOUNTS, condition) == expected


def test_a_set_that_would_lose_a_number_is_refused(matches):
    with pytest.raises(ValueError, match="equal as floats"):
        matches(AMOUNTS, "v in {1234567890.123456789, 1234567890.1234567}")


def test_a_query_keeps_the_digits_in_another_process():
    query = pickle.loads(pickle.dumps(Query(["v == 1234567890.123456789"])))
    records = [{"v": ev.Named("ev.decimal", str(amount))} for amount in AMOUNTS[:2]]
    assert query.chosen(column_of(records)).values == records[:1]


@pytest.mark.parametrize("form", ["v == {!r}", "v >= {!r}", "v in [{!r}, None]", "not {!r} < v"])
@pytest.mark.parametrize(
    ("value", "text", "cause"),
    [
        (NOON, "2026-01-01T12:00:00.000000001Z", "more digits than a datetime holds"),
        (NOON.time(), "12:00:00,0000005", "more digits than a time holds"),
        (NOON, "2026-01-01 12.30Z", "no seconds"),
        (NOON.time(), "12:00.5", "no seconds"),
    ],
)
def test_a_time_that_python_would_misread_is_never_compared(matches, form, value, text, cause):
    with pytest.raises(ValueError, match=cause):
        matches([value], form.format(text))


@pytest.mark.parametrize("text", ["2026-01-01T12:00:00.500000000Z", "20260101T130000,5+0100"])
def test_a_time_with_a_fraction_that_fits(matches, text):
    assert matches([NOON, NOON.replace(microsecond=500_000)], f"v == {text!r}") == [1]


def test_text_with_many_digits_stays_text(matches):
    assert matches(["12.30", "12:00:00.000000001"], "v in ['12.30', '12:00:00.000000001']") == [0, 1]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("v == '2026-01-01T12:00Z'", [0]),
        ("v != '2026-01-01T12:00Z'", [1]),
        ("v in ['2026-01-01T12:00Z', None]", [0]),
        ("v == '2026-01-01T12:00:00+00:00:00.000001'", [1]),
    ],
)
def test_an_offset_of_less_than_a_second_counts(matches, condition, expected):
    assert matches([NOON, NOON.replace(tzinfo=TINY), None], f"v is not None and {condition}") == expected
