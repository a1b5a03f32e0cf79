"""What paths lead to in the stored forms that differ most from their loaded values."""

import argparse
import collections
import dataclasses
import datetime
import io
import uuid
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL.Image
import pytest

import evalue_codec as ev
from evalue_codec._frames.round_trip import as_loaded
from evalue_codec._query.query import Query
from tests.support import everyday
from tests.support.helpers import assert_same, saved, written

DAY = datetime.date(2026, 1, 1)
WEIGHTS = {"h.5.w": 1, "h.5.b": 2, "h.50.w": 3, "h.[5].w": 4}
RECORD = {
    "d": {DAY: 1, "total": 2},
    "r": range(3, 9),
    "s": {4, 5},
    "turns": [{"from": "user"}, {"from": "tool"}],
    "class": 2,
    "weights": WEIGHTS,
    "text": "hello",
}


@pytest.fixture
def log(evalue):
    Path("a.ev").write_bytes(written([RECORD]))


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("d.total", 2),
        ("d[datetime.date(2026, 1, 1)]", 1),
        ("r[0]", 3),
        ("r[*]", [3, 4, 5, 6, 7, 8]),
        ("r[1:][-1]", 8),
        ("r.stop", 9),
        ("s[*]", [4, 5]),
        ("turns[*].from", ["user", "tool"]),
        ("class", 2),
        ('weights["h.5.*"]', {"h.5.w": 1, "h.5.b": 2}),
        ('weights["h.[5]*"]', {"h.[5].w": 4}),
        ("text[:2]", "he"),
    ],
)
def test_python_and_the_command_agree(evalue, log, path, expected):
    assert ev.load("a.ev", select=path) == evalue("get", "a.ev", path).json == expected


@pytest.mark.parametrize(
    ("path", "cause"),
    [("s[0]", "it is a set"), ("d[0]", "it has"), ('weights["x*"]', "it has"), ("r[6]", "range")],
)
def test_they_refuse_what_python_does(evalue, log, path, cause):
    with pytest.raises(ev.PathError, match=cause):
        ev.load("a.ev", select=path)
    evalue("get", "a.ev", path).assert_fails(cause)


def test_a_key_that_exists_wins_over_a_wildcard():
    assert ev.load(io.BytesIO(saved(WEIGHTS | {"h.5.*": 0})), select='["h.5.*"]') == 0


def test_a_dict_with_a_date_as_a_key_is_a_dict_everywhere(evalue, log):
    assert evalue("get", "a.ev", "class", "--where", "d.total == 2").json == 2
    assert evalue("get", "a.ev", ".", "--fields", "d.total").json == {"d": {"total": 2}}
    assert evalue("get", "a.ev", "d").json == {"2026-01-01": 1, "total": 2}
    assert ev.load("a.ev", select="d[*]") == RECORD["d"]
    shown = [child["path"] for child in evalue("inspect", "a.ev", "d", "--json").json["value"]["children"]]
    assert shown == ["d[datetime.date(2026, 1, 1)]", "d.total"]
    assert set(shown) < {
        one["path"] for one in evalue("inspect", "a.ev", "--schema", "--json").json["schema"]
    }


def test_a_nan_in_such_a_dict_is_reported_with_a_path_that_works(evalue):
    Path("a.ev").write_bytes(written([{"loss": {uuid.UUID(int=1): 0.5, uuid.UUID(int=2): float("inf")}}]))
    path = evalue("inspect", "a.ev", "--nonfinite", "--json").json["nonfinite"][0]["path"]
    assert evalue("get", "a.ev", path).json == "Infinity"


def test_a_huge_range_is_indexed_but_not_listed(evalue):
    ev.save({"r": range(10**30)}, "a.ev")
    assert (
        evalue("get", "a.ev", "r[-1]", "-w", f"len(r) == {10**30} and 7.0 in r and 0.5 not in r").json
        == 10**30 - 1
    )
    evalue("get", "a.ev", "r[*]").assert_fails("at most 1048576 items")
    evalue("get", "a.ev", ".", "-w", "r[*] == 1").assert_fails("at most 1048576 items")


@dataclasses.dataclass
class User:
    name: str
    email: str


class Triple(NamedTuple):
    a: int
    b: int
    c: int


@dataclasses.dataclass(frozen=True)
class Tag:
    name: str
    owner: str


def photo():
    image = PIL.Image.new("L", (2, 1))
    image.info = {"gps": "here", "dpi": 72}
    return image


def photo_with(info):
    image = photo()
    image.info = info
    return image


TABLE = np.array([(1, 2.0)], [("id", "i4"), ("salary", "f8")])


@pytest.mark.parametrize(
    ("value", "path", "expected"),
    [
        (User("ann", "ann@example.org"), "x.email", {"name": "ann"}),
        ([User("ann", "a"), Triple(1, 2, 3)], "x[0].email", [{"name": "ann"}, Triple(1, 2, 3)]),
        (Triple(1, 2, 3), "x[1]", {0: 1, 2: 3}),
        ({Tag("a", "ann"), Tag("a", "bob")}, "x[*].owner", [{"name": "a"}] * 2),
        ({1, 2}, "x[*]", set()),
        (collections.deque([1, 2], 5), "x[0]", collections.deque([2], 5)),
        (collections.Counter("aab"), "x.a", collections.Counter("b")),
        (argparse.Namespace(a=1, b=2), "x.a", argparse.Namespace(b=2)),
        ({DAY: 1, "email": "ann"}, "x.email", {DAY: 1}),
        ({DAY: 1, "email": "ann"}, "x[datetime.date(2026, 1, 1)]", {"email": "ann"}),
        (range(3), "x.step", {"start": 0, "stop": 3}),
        (TABLE, "x.salary", {"id": np.array([1], "i4")}),
        (photo(), "x.info.gps", photo_with({"dpi": 72})),
        (photo(), "x.info", photo_with({})),
        (photo(), "x.pixels", {"mode": "L", "palette": None, "palette_mode": None, "info": photo().info}),
    ],
)
def test_what_is_left_after_a_drop_loads(value, path, expected):
    registry = ev.Registry()
    for kind in (User, Triple):
        registry.register(kind)
    left = Query(drop=[path]).trimmed(as_loaded({"x": value}, registry))
    found = ev.loads(ev.dumps(left), registry=registry)["x"]
    assert type(found) is type(expected)
    assert ev.dumps(found, registry=registry) == ev.dumps(expected, registry=registry)


def test_a_namedtuples_field_is_never_passed_over_by_its_name():
    (registry := ev.Registry()).register(Triple)
    data = written([{"x": {"b": 2}}, {"x": Triple(1, 2, 3)}], registry=registry)
    for option in ({"drop": "x.b"}, {"fields": "x.b"}, {"where": "x.b == 2"}):
        with pytest.raises(ValueError, match="cannot look for b in a namedtuple"):
            list(ev.Reader(io.BytesIO(data), registry=registry, **option))
    assert ev.load(io.BytesIO(saved(Triple(1, 2, 3), registry=registry)), select="b", registry=registry) == 2


def test_a_state_dict_keeps_its_versions_after_a_drop():
    state = everyday.state_dict()
    state["bn.bias"] = np.zeros(2)
    left = ev.loads(ev.dumps(Query(drop=['["*.bias"]']).trimmed(as_loaded(state))))
    assert (list(left), left._metadata) == (["bn.weight"], state._metadata)


@pytest.mark.parametrize("path", ["text[0]", "r[0]", "table[0]", "table[*].salary", "table.id[0]"])
def test_an_element_cannot_be_dropped(path):
    with pytest.raises(ValueError, match="cannot remove a part of a tensor, a text or a range"):
        Query(drop=[path]).trimmed(as_loaded(RECORD | {"table": TABLE}))


def test_get_prints_numpys_times_as_text(evalue):
    days = np.arange(20_000).astype("M8[D]").reshape(2, -1)
    value = {"day": np.datetime64("2026-01-01"), "took": np.array([5, "NaT"], "m8[ms]"), "days": days}
    ev.save(value, "a.ev")
    assert evalue("get", "a.ev", "day").json == "2026-01-01"
    assert evalue("get", "a.ev", "days[1, 0]").json == str(days[1, 0])
    assert evalue("get", "a.ev", ".").json == {
        "day": "2026-01-01",
        "took": ["5 milliseconds", "NaT"],
        "days": days.astype(str).tolist(),
    }
    assert "1970-01-01" in evalue("inspect", "a.ev", "days").text


@pytest.mark.parametrize(
    "numbers", [[1, 2**70, 3], [2**63 + 1, -1], [2**64 - 1, 2**63], [0.5, -(2**70), 7], [1.5, 10**5000]]
)
def test_statistics_count_integers_of_any_size(evalue, numbers):
    Path("a.ev").write_bytes(written({"n": number} for number in numbers))
    stats = evalue("inspect", "a.ev", "n", "--stats", "--json").json["value"]["stats"]
    ends = [int(end, 16) if isinstance(end, str) else end for end in (stats["min"], stats["max"])]
    assert (ends, sum(stats["histogram"])) == ([min(numbers), max(numbers)], len(numbers))
    if max(numbers) < 1e300:
        assert stats["mean"] == pytest.approx(sum(numbers) / len(numbers))
    assert evalue("inspect", "a.ev", "--stats").status == 0


def test_errors_print_plain_quotes(evalue):
    ev.save({"it's": {"a": 1}}, "a.ev")
    evalue("get", "a.ev", '["it\'s"].b').assert_fails('no b in ["it\'s"]')
    evalue("get", "a.ev", ".", "--where", "a + 1 == 'x'").assert_fails("`a + 1` is no number")
    assert_same(evalue("get", "a.ev", '["it\'s"].a').json, 1)


def test_differences_and_errors_name_the_keys_of_such_a_dict():
    first = {"d": {DAY: [1], "total": 2}, "s": {(1, 2)}}
    second = {"d": {DAY: [5], "total": 3, "more": 1}, "s": {(1, 3)}}
    paths = [found.path for found in ev.diff(first, second)]
    assert paths == ["d[datetime.date(2026, 1, 1)][0]", "d.total", "d.more", "s[*][1]"]
    assert [ev.load(io.BytesIO(saved(second)), select=path) for path in paths] == [5, 3, 1, [3]]
    for value, path in (({DAY: 1, "total": [object()]}, "total[0]"), ({DAY: [object()]}, "[*][0]")):
        with pytest.raises(ev.EncodeError) as caught:
            ev.dumps(value)
        assert caught.value.path == path
