"""Every compiled codec and plan gives the bytes, values and errors of `ev.reference`, which has none.

The core learns a class from its first instance, so each call is made twice.
"""

import contextlib
import datetime as dt
import decimal
import enum
import uuid
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pydantic
import pytest
import pytz
from hypothesis import given, settings
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._codec.registry import AS_STORED, NO_NAMES
from tests.laws.classes import Colour, Level, anatomy, annotations, classes
from tests.support import strategies
from tests.support.helpers import fingerprint
from tests.support.stored import everyday, everyday_records

pytestmark = pytest.mark.core(reason="compares the core with the schema")


class Rights(enum.IntFlag):
    READ = 1
    WRITE = 2


class Odd(enum.Enum):
    NOTHING = None
    HALF = 0.5
    PAIR = (1, 2)
    HUGE = 2**70
    DATA = b"a"


class Twins(str, enum.Enum):  # noqa: UP042
    """Its members are equal as text, and have other values."""

    def __new__(cls, number):
        member = str.__new__(cls, "same")
        member._value_ = number
        return member

    def __repr__(self):
        return self.name

    ONE = 1
    TWO = 2


class Pair(NamedTuple):
    first: object
    second: object


ENUMS = [Colour, Level, Rights, Odd, Twins]
WITH_ENUMS = ev.Registry()
for kind in (*ENUMS, Pair):
    WITH_ENUMS.register(kind)

offsets = st.timedeltas(dt.timedelta(hours=-23, minutes=-59), dt.timedelta(hours=23, minutes=59))
whole_offsets = st.integers(-1439, 1439).map(lambda minutes: dt.timedelta(minutes=minutes))
zones = st.one_of(
    st.builds(dt.timezone, offsets | whole_offsets),
    st.builds(dt.timezone, whole_offsets, st.sampled_from(["CET", "", "é", "a" * 200])),
    st.sampled_from([None, dt.UTC, ZoneInfo("America/St_Johns"), ZoneInfo("Etc/GMT+5"), pytz.utc]),
    st.just(pydantic.TypeAdapter(dt.datetime).validate_python("2024-01-01T00:00+01:30").tzinfo),
)
members = st.one_of(*map(st.sampled_from, map(list, ENUMS)), st.integers(0, 7).map(Rights))
leaves = st.one_of(
    st.datetimes(dt.datetime(2, 1, 1), dt.datetime(9998, 1, 1), timezones=zones),
    st.times(timezones=zones),
    st.integers(0, 2**128 - 1).map(lambda number: uuid.UUID(int=number)),
    st.builds(decimal.Decimal.scaleb, st.integers(-999, 999).map(decimal.Decimal), st.integers(-12, 5)),
    st.complex_numbers(),
    st.builds(
        lambda bits, step: 2**bits * step + step % 3 - 1,
        st.sampled_from([63, 64, 71, 1015]),
        st.integers(-3, 3),
    ),
    st.sampled_from(
        [np.float32, np.int64, np.integer, int, np.dtype("f4"), np.dtype(">i2"), bytearray(b"a")]
    ),
    members,
)
scalars = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=2) | st.binary(max_size=2)
)
alike = st.sampled_from(
    [st.sampled_from(list(kind)) for kind in ENUMS] + [st.integers(-300, 70_000), st.dates()]
)
flat = st.one_of(
    leaves,
    everyday,
    strategies.views(),
    st.sets(scalars | members, max_size=4),
    alike.flatmap(lambda item: st.frozensets(item, max_size=20) | st.lists(item | st.just(1), max_size=3)),
)
values = everyday_records | st.recursive(
    flat,
    lambda inner: (
        st.lists(inner, max_size=3) | st.builds(Pair, inner, inner) | st.fixed_dictionaries({"a": inner})
    ),
    max_leaves=4,
)


def outcome(function, *arguments, describe=fingerprint, **options):
    try:
        return describe(function(*arguments, **options))
    except (ev.EncodeError, ev.DecodeError) as error:
        return type(error), str(error)


def assert_encoded_alike(value, **options):
    expected = outcome(ev.reference.dumps, value, describe=bytes, **options)
    for _ in range(2):
        assert outcome(ev.dumps, value, describe=bytes, **options) == expected
    return expected if type(expected) is bytes else None


def assert_decoded_alike(data, describe=fingerprint, **options):
    expected = outcome(ev.reference.loads, data, describe=describe, **options)
    for _ in range(2):
        assert outcome(ev.loads, data, describe=describe, **options) == expected


def with_zones(value):
    """Add what `fingerprint`, which encodes a time again, would take on trust."""
    return fingerprint(value), repr(value) if type(value) in (dt.datetime, dt.time, uuid.UUID) else None


@settings(max_examples=4 * settings().max_examples)
@given(values, st.booleans(), st.booleans(), st.sampled_from([None, WITH_ENUMS]))
def test_everyday_values(value, exact, checksum, registry):
    if data := assert_encoded_alike(value, exact=exact, checksum=checksum, registry=registry):
        for reader in (registry, NO_NAMES, AS_STORED):
            assert_decoded_alike(data, with_zones, registry=reader)
        assert_encoded_alike(ev.loads(data, registry=AS_STORED))


@settings(max_examples=4 * settings().max_examples)
@given(leaves | everyday, st.data())
def test_a_changed_byte(value, data):
    encoded = bytearray(assert_encoded_alike(value) or b"\0")
    for _ in range(data.draw(st.integers(1, 2))):
        at = data.draw(st.integers(0, len(encoded) - 1))
        encoded[at] = data.draw(st.sampled_from(b"\0\1\2\xff0123456789+-.:/EeAa"))
    for registry in (None, NO_NAMES):
        assert_decoded_alike(bytes(encoded), with_zones, registry=registry)
    with contextlib.suppress(ev.DecodeError):  # a `Named` that is malformed must not be written
        stored = ev.loads(encoded.replace(b"ev.", b"ev_"))
        if type(stored) is ev.Named:
            assert_encoded_alike(ev.Named(stored.name.replace("ev_", "ev."), stored.value))


@given(st.from_regex(r"-?[0-9]{1,2}(\.0{0,7}[01]?)?(E[+-]0?[0-9]{1,2})?", fullmatch=True))
def test_each_spelling_of_a_decimal(text):
    assert_decoded_alike(ev.dumps(ev.Named("ev_decimal", text)).replace(b"ev_", b"ev."))


@given(flat, st.booleans(), st.integers(0, 5))
def test_near_the_limit_of_nesting(value, exact, room):
    nested = value
    for _ in range(64 - room):
        nested = (nested,)
    expected = outcome(ev.reference.dumps, nested, describe=bytes, exact=exact)
    found = outcome(ev.dumps, nested, describe=bytes, exact=exact)
    assert found == expected or (exact and found[0] is expected[0] is ev.EncodeError)
    if data := assert_encoded_alike(value, exact=exact):
        assert_decoded_alike(data, limits=ev.Limits(max_depth=room + 1))


def registry_of(kinds):
    registry = ev.Registry()
    for kind in kinds:
        registry.register(kind)
    return registry


@settings(max_examples=2 * settings().max_examples)
@given(classes(), st.data())
def test_objects(typed, data):
    value = data.draw(st.lists(typed.values, min_size=1, max_size=2))
    registry = registry_of(kind for kind in dict.fromkeys(typed.classes) if data.draw(st.booleans()))
    for exact in (False, True):
        if encoded := assert_encoded_alike(value, exact=exact, registry=registry):
            assert_decoded_alike(encoded, anatomy, registry=registry)
            assert_decoded_alike(encoded, anatomy, registry=registry, type=list[typed.annotation])
            assert_decoded_alike(encoded, anatomy, registry=ev.Registry(), type=list[typed.annotation])


@st.composite
def changed(draw, value):
    """A stored value with one part replaced, dropped, added or moved."""
    if type(value) is ev.Named and not value.name.startswith("ev."):
        return ev.Named(value.name, draw(changed(value.value)))
    if type(value) not in (dict, list, tuple) or not value or draw(st.integers(0, 5)) == 0:
        others = [None, 1, 2**60, 1.5, True, "red", "x", [], [1], (1, "a"), {}, {"a": 1}, np.ones(2), {1}]
        return draw(st.sampled_from(others))
    pairs = list(value.items() if type(value) is dict else enumerate(value))
    at = draw(st.integers(0, len(pairs) - 1))
    key, item = pairs[at]
    choices = [[(key, draw(changed(item)))]] * 3 + [[], [(key, item), ("extra", item)], [("other", item)]]
    pairs[at : at + 1] = draw(st.sampled_from(choices))
    pairs = pairs[::-1] if draw(st.integers(0, 7)) == 0 else pairs
    return dict(pairs) if type(value) is dict else type(value)(item for _, item in pairs)


@settings(max_examples=3 * settings().max_examples)
@given(classes() | annotations(), st.data())
def test_objects_that_break_their_annotations(typed, data):
    registry = registry_of(kind for kind in dict.fromkeys(typed.classes) if data.draw(st.booleans()))
    if encoded := assert_encoded_alike(data.draw(typed.values), registry=registry):
        stored = data.draw(changed(ev.loads(encoded, registry=AS_STORED)))
        if encoded := assert_encoded_alike(stored, checksum=data.draw(st.booleans())):
            assert_decoded_alike(encoded, anatomy, registry=registry)
            assert_decoded_alike(encoded, anatomy, registry=registry, type=typed.annotation)
            assert_loaded_value_is_encoded_alike(encoded, registry)


def assert_loaded_value_is_encoded_alike(encoded, registry):
    """A registered class keeps a field that breaks its annotation, and `exact=True` may then refuse it."""
    try:
        value = ev.loads(encoded, registry=registry)
    except ev.DecodeError:
        return
    assert_encoded_alike([value, value], exact=True, registry=registry)
