"""A scan of a record's bytes gives what decoding would give, or leaves the record to the decoder."""

import collections
import dataclasses
import datetime as dt
import io
import operator
import types
import uuid
import zlib
from decimal import Decimal
from pathlib import PurePosixPath, PureWindowsPath

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._codec.registry import AS_STORED
from evalue_codec._describing.schema_report import schema_of
from evalue_codec._files.reader_access import stored_records
from evalue_codec._paths.loaded import as_python
from evalue_codec._query import conditions as general
from evalue_codec._query.columns import column_of
from evalue_codec._query.query import Query
from tests.support.everyday import PARIS
from tests.support.frame_bytes import build_frame, finished
from tests.support.helpers import Pipe, assert_same, written
from tests.support.scans import check_verdicts, check_vetting, is_vetted
from tests.support.stored import everyday_records
from tests.support.strategies import mutations

needs_the_core = pytest.mark.core(reason="only the core scans bytes")
NOON = dt.datetime(2026, 1, 1, 12)
TWICE = dt.datetime(2026, 10, 25, 2, 30, tzinfo=PARIS)  # when the clocks go back
ID = uuid.UUID(int=0xABC)


def moment(text, zone):
    return ev.Named("ev.datetime", (text, {"zone": zone, "label": None, "fold": False}))


SCALARS = [
    *(None, True, 0, 1, 2, 1.5, np.nan, "a/b", "é€😀", "2026-01-01"),
    *(NOON, NOON.replace(tzinfo=dt.UTC), NOON.replace(tzinfo=PARIS), TWICE, TWICE.replace(fold=1)),
    *(dt.datetime.max, dt.datetime.max.replace(microsecond=999_998), NOON.date(), NOON.time(), ID),
    *(Decimal("1.50"), Decimal("-0.1"), Decimal(1), PurePosixPath("a/b"), PurePosixPath("/a")),
    *(np.float32(0.1), np.float64(1.5), np.int8(-1), np.uint16(65535), np.int64(1), np.True_, np.array(1.5)),
    *(np.datetime64(NOON, "ns"), np.datetime64(NOON, "ns") + 1, np.datetime64("2026-01-01")),
    *(ev.Named("my.Color", "a/b"), ev.Named("my.Level", 1), ev.Named("my.Level", None)),
]
OTHERS = [
    *(dt.timedelta(1), 2**63, -(2**63) - 1, 1j, b"a", [True], [np.ones(1, "f2")], {1: 2, 3: 4}, range(3)),
    *({"a", "b"}, frozenset({1, 256}), {ID, NOON.date(), None}, PureWindowsPath("a"), np.timedelta64(1, "s")),
    *(collections.Counter("ab"), collections.deque([1], 1), types.SimpleNamespace(b=1), {"b": 1, "c": NOON}),
    *(ev.Named("my.Point", {"b": NOON.date()}), slice(1, None, [2]), np.dtype("f4"), np.int8),
    *(ev.Named("ev.device", "cuda:1"), ev.Named("ev.torch_dtype", "bfloat16")),
    *({(1, "a"): 1, (1, "b"): [2], None: 3}, {ID: 1, NOON.date(): 2, 1: 3}),
    *(np.array(["a", "é"], dtype) for dtype in ("U", "O", np.dtypes.StringDType())),
    np.array([b"a", b"bc"]),
]
ODD = [
    *(ev.Named("ev.decimal", text) for text in ("01.5", "0.0000001", "15E-1", "1.5000000000000001")),
    *(moment("2026-01-01T12:00:00", "Europe/Paris"), moment("2026-01-01T12:00:00+00:00", "No/Where")),
    *(moment("2026-01-01T12:00:00+05:00", "Europe/Paris"), np.datetime64("NaT", "s"), 2**53 + 1),
    ev.Named("ev.path", ("a//b", {"flavor": "posix", "pure": True})),
]
MARKED = [np.ones(2), np.array(1.5), collections.OrderedDict(b=1), bytearray(b"a")]
USUAL = [ev.dumps({"a": value}) for value in SCALARS + OTHERS] + [
    ev.dumps({"a": one}, exact=True) for one in MARKED
]
LITERALS = [
    *(
        None,
        True,
        0,
        1,
        -1,
        1.5,
        0.1,
        -0.1,
        1e-7,
        2**53,
        "1.5",
        "a/b",
        "a//b",
        "é€😀",
        str(ID),
        ID.hex,
        "12:00",
    ),
    *("2026-01-01", "2026-01-01T12:00", "2026-01-01T12:00Z", "2026-01-01T12:00+01:00", "12:00Z"),
    *("2026-10-25T00:30Z", "9999-12-31T23:59:59.999999", "2026-01-01T12:00:00.000000001"),
]


def changed_bytes(data):
    """Give the bytes cut short at each place, and with each byte changed in a few ways."""
    for at, byte in enumerate(data):
        yield data[:at]
        for other in {byte + 1, byte - 1, byte ^ 0x80, byte ^ 0x20, 0, 2, ord("9")} - {byte}:
            yield data[:at] + bytes([other % 256]) + data[at + 1 :]


@needs_the_core
@pytest.mark.parametrize("data", USUAL, ids=range(len(USUAL)))
def test_a_usual_form_is_vetted_and_no_invalid_neighbour_is(data):
    assert is_vetted(data)
    for changed in changed_bytes(data):
        check_vetting(changed)
    for most in range(6):
        check_vetting(data, ev.Limits(max_depth=most))
        check_vetting(data, ev.Limits(max_keys=most))


encoded = everyday_records.map(ev.dumps)


@given(encoded | mutations(encoded), st.integers(0, 6), st.integers(0, 4))
def test_what_is_vetted_is_valid(data, depth, keys):
    check_vetting(data)
    check_vetting(data, ev.Limits(max_depth=depth, max_keys=keys))


@needs_the_core
def test_text_is_vetted_if_python_decodes_it():
    edges = [0x41, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0]
    for lead in range(0x80, 0x100):
        for tail in (
            [],
            *([a, *rest] for a in edges for rest in ([], [0x80], [0x41], [0xBF, 0xBF], [0x80, 0xC0])),
        ):
            text = bytes([lead, *tail])
            assert is_vetted(bytes([2, len(text)]) + text) == (text.decode(errors="ignore").encode() == text)


@pytest.mark.parametrize(
    "items", [[1, True], [1, 1.0], ["a", "a"], [1, Decimal(1)], [1, np.int8(1)], [(1,), (1.0,)]]
)
def test_a_set_with_equal_items_is_not_vetted(items):
    for ordered in (items, items[::-1]):
        assert not is_vetted(b"\x0f\x06ev.set" + ev.dumps(ordered))


def odd_bytes(value):
    """Encode a value whose name a writer might refuse."""
    if not isinstance(value, ev.Named):
        return ev.dumps({"a": value})
    return b"\x0c\x01\x01a\x0f" + ev.dumps(value.name)[1:] + ev.dumps(value.value)


EVERY = [*USUAL, *map(odd_bytes, ODD), ev.dumps({}), ev.dumps(1)]


@needs_the_core
@pytest.mark.parametrize("literal", LITERALS, ids=ascii)
def test_a_verdict_on_one_comparison(literal):
    forms = [f"a {sign} {literal!r}" for sign in ("==", "!=", "<", "<=", ">", ">=")]
    forms += [
        f"{literal!r} < a",
        f"a.b >= {literal!r}",
        f"a in [{literal!r}, None]",
        f"a not in ({literal!r},)",
    ]
    assert sum(check_verdicts(EVERY, condition) for condition in forms) > 0


@needs_the_core
def test_every_usual_scalar_is_decided():
    assert check_verdicts(USUAL[: len(SCALARS)], "a is not None") == len(SCALARS)


@needs_the_core
@pytest.mark.parametrize(
    "condition", ["a >= 1.5", "a < '2026-01-01T12:00Z'", "a != '2026-01-01'", "a == 'a/b'"]
)
def test_a_verdict_on_changed_bytes(condition):
    assert check_verdicts([one for data in USUAL[: len(SCALARS)] for one in changed_bytes(data)], condition)


@needs_the_core
def test_texts_with_one_checksum_are_told_apart():
    assert zlib.crc32(b"plumless") == zlib.crc32(b"buckeroo")
    values = [ev.dumps({"a": text}) for text in ("plumless", "buckeroo", "other")]
    assert check_verdicts(values, "a == 'plumless'") == check_verdicts(values, "a != 'buckeroo'") == 2
    assert check_verdicts(values, "a == 'plumless' or a != 'buckeroo'") == 1


_paths = st.sampled_from(["a", "b", "a.b"])
_literals = st.sampled_from(LITERALS).map(repr)
_signs = st.sampled_from(["==", "!=", "<", ">="])
conditions = st.recursive(
    st.one_of(
        _paths,
        st.builds("{} {} {}".format, _paths, _signs, _literals),
        st.builds("{} < {} <= {}".format, _literals, _paths, _literals),
        st.builds(
            str.format, st.sampled_from(["has({})", "{} is None", "len({}) > 1", "nonfinite({})"]), _paths
        ),
    ),
    lambda inner: (
        inner.map("not ({})".format)
        | st.builds("({}) {} ({})".format, inner, st.sampled_from(["and", "or"]), inner)
    ),
    max_leaves=4,
)
_fields = st.sampled_from(SCALARS) | st.sampled_from([0, 1, None, "a/b"]) | everyday_records


@given(st.lists(st.dictionaries(st.sampled_from("ab"), _fields).map(ev.dumps), min_size=5), conditions)
def test_a_verdict_on_any_condition(values, condition):
    check_verdicts(values, condition)


@pytest.mark.parametrize(
    ("sign", "operate"), [("<", operator.lt), (">=", operator.ge), ("==", operator.eq), ("!=", operator.ne)]
)
@pytest.mark.parametrize(
    "field",
    [
        lambda n: NOON.replace(tzinfo=dt.UTC) + dt.timedelta(microseconds=n),
        lambda n: NOON.replace(tzinfo=PARIS) + dt.timedelta(hours=n),
        lambda n: NOON.date() + dt.timedelta(n // 2),
        lambda n: Decimal(n).scaleb(-2),
        lambda n: uuid.UUID(int=n),
    ],
)
def test_a_reader_finds_what_python_does(path, field, sign, operate):
    records = [{"n": n, "a": field(n), "id": ID, "w": np.ones(2)} for n in range(1500)]
    expected = [record for record in records if operate(record["a"], field(700))]
    path.write_bytes(written(records, compress="zstd" if sign in ("<", "==") else None))
    where = f"a {sign} '{field(700)}'"
    assert_same(list(ev.Reader(path, where=where)), expected)
    assert_same(list(iter(ev.Reader(path, where=where))), expected)
    assert list(ev.Reader(path, where=where, fields="a")) == [{"a": record["a"]} for record in expected]
    assert_same(list(iter(ev.Reader(Pipe(path.read_bytes(), 1 << 20), where=where))), expected)


@dataclasses.dataclass
class Timed:
    n: int
    a: dt.datetime


def test_the_matches_before_one_of_the_wrong_type_come_first(path):
    path.write_bytes(written([{"n": n, "a": NOON} for n in (0, 1, "2", 3)]))
    records = iter(ev.Reader(path, where="a > '2025-01-01'", type=Timed))
    assert [next(records), next(records)] == [Timed(0, NOON), Timed(1, NOON)]
    with pytest.raises(ev.ValidationError) as caught:
        next(records)
    assert caught.value.record == 2


def test_every_job_refuses_a_malformed_time(evalue, path):
    good = ev.dumps({"n": 1, "a": NOON})
    path.write_bytes(finished(*map(build_frame, [good, good.replace(b"-01-01", b"-02-30"), good])))
    for command in (["verify", path], ["diff", path, path], ["hash", path], ["inspect", path, "--schema"]):
        result = evalue(*command)
        assert result.status and "malformed ev.datetime" in result.text + result[2]
    for job in (len, list, lambda reader: ev.diff(reader, ev.Reader(path))):
        with pytest.raises(ev.DecodeError, match=r"malformed ev\.datetime"):
            job(ev.Reader(path, where="n == 1"))


@given(st.lists(everyday_records, max_size=3), st.lists(everyday_records, max_size=3), everyday_records)
def test_two_files_differ_as_their_records_do(first, second, shared):
    sides = [[{"a": shared, "b": 1}, shared, *first], [{"b": 1, "a": shared}, shared, *second]]
    readers = [ev.Reader(io.BytesIO(written(side))) for side in sides]
    assert list(map(str, ev.diff(*readers))) == list(map(str, ev.diff(readers[0], sides[1])))


def found_by(condition, records):
    try:
        return Query([condition]).chosen(column_of(records)).owners.tolist()
    except ValueError as error:
        return str(error)


@pytest.mark.parametrize("sign", ["==", "!=", "<", ">="])
def test_a_column_of_one_class_compares_as_each_value_does(monkeypatch, sign):
    alike = collections.defaultdict(list)
    for data in [*USUAL, *map(odd_bytes, ODD), *(ev.dumps({"a": Decimal(text)}) for text in ("NaN", "sNaN"))]:
        value = ev.loads(data, registry=AS_STORED)["a"]
        alike[value.name if isinstance(value, ev.Named) else type(value)].append(value)
    columns = [
        [{"a": value, "b": values[0]} for value in values[:count]]
        for values in alike.values()
        for count in range(1, len(values) + 1)
    ]
    forms = [f"a {sign} b", *(f"a {sign} {one!r}" for one in LITERALS), f"'2026-01-01' {sign} a", "'a' in a"]
    quickly = [found_by(form, records) for form in forms for records in columns]
    monkeypatch.setattr(general, "_by_their_class", lambda *sides: None)
    monkeypatch.setattr(general, "_built", built_one_by_one)
    assert quickly == [found_by(form, records) for form in forms for records in columns]


def built_one_by_one(column):
    values = list(map(as_python, column.values))
    return general._Side(values, set(map(type, values)))


@given(
    st.lists(everyday_records | st.sampled_from(SCALARS), min_size=4, max_size=12),
    st.sampled_from([None, "zstd"]),
)
def test_the_schema_of_a_file_is_that_of_its_values(fields, compress):
    told_apart = [{NOON.date(): 1, dt.date.max: 2}, {Decimal("1.5"), Decimal("2.5")}]
    records = [{"a": field, "b": [NOON, field]} for field in fields + told_apart]
    reader = ev.Reader(io.BytesIO(written(records, compress=compress)))
    whole = stored_records(reader).batches(None)
    assert ev.describe(reader, schema=True).data["schema"] == schema_of(whole, ".")["schema"]
