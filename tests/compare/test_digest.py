import collections
import dataclasses
import hashlib
import tracemalloc
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given

import evalue_codec as ev
from evalue_codec._compare import digest as digests
from evalue_codec._frames.round_trip import as_loaded
from evalue_codec._values.tree import rebuild
from tests.support import strategies
from tests.support.everyday import everything
from tests.support.helpers import written
from tests.support.stored import stored_records


def rearranged(node):
    if isinstance(node, np.ndarray):
        return np.array(node, order="F")
    return dict(reversed(node.items())) if type(node) is dict else node


def canonical(value):
    """Bytes that are equal just if the content is."""

    def arrange(node):
        if isinstance(node, np.ndarray):
            return np.array(node, order="C")
        return (
            dict(sorted(node.items(), key=lambda entry: ev.dumps(entry[0]))) if type(node) is dict else node
        )

    return ev.dumps(rebuild(arrange, as_loaded(value)))


@given(strategies.values)
def test_layouts_and_the_order_of_keys_do_not_count(value):
    assert ev.digest(rebuild(rearranged, value)) == ev.digest(value) == ev.digest(ev.loads(ev.dumps(value)))


@given(strategies.values, strategies.values)
def test_all_else_does(first, second):
    assert (ev.digest(first) == ev.digest(second)) == (canonical(first) == canonical(second))


def test_values_that_are_nearly_the_same():
    zeros = np.zeros(4, "f4")
    values = [0, 0.0, -0.0, False, np.int64(0), np.array(0), [], (), {}, "", b"", set(), frozenset(), None]
    values += [zeros, zeros.view("i4"), zeros.reshape(2, 2), -zeros, [[], []], [[[]]], ["a", "b"], ["ab"]]
    values += [{"a": 1, "b": 2}, {"a": 2, "b": 1}, ev.Named("a", "b"), ev.Named("ab", "")]
    assert len(set(map(ev.digest, values))) == len(values)


@given(strategies.views())
def test_any_view_is_its_elements(view):
    assert ev.digest(view) == ev.digest(view.copy())


@pytest.mark.torch
@pytest.mark.parametrize("compress", [None, "zstd"])
def test_frameworks_ties_compression_and_lazy_tensors_do_not_count(evalue, compress):
    weight = np.arange(6000, dtype="f4").reshape(2, 3, 1000).transpose(2, 0, 1)
    value = {"all": everything(), "a": weight, "b": weight, "times": np.arange(999).astype("M8[s]")}
    ev.save(value, "a.ev", compress=compress, metadata={"by": "me"})
    expected = ev.digest(value | {"b": weight.astype(">f4").copy()})
    with ev.Reader("a.ev") as reader:
        assert ev.digest(reader.lazy(0)) == expected
    assert ev.digest(ev.load("a.ev", framework="torch")) == expected
    assert evalue("hash", "a.ev").text == f"{expected}  a.ev\n"


def test_a_registered_class_counts_by_its_name():
    @dataclasses.dataclass
    class Point:
        x: int

    registry = ev.Registry()
    registry.register(Point, name="my.Point")
    assert ev.digest(Point(1), registry=registry) == ev.digest(ev.Named("my.Point", {"x": 1}))
    with pytest.raises(ev.EncodeError, match=r"a\[0\]: cannot encode object"):
        ev.digest({"a": [object()]})


def test_memory_is_bounded(path):
    large = np.ones((4096, 2048), "f4")
    ev.save({"w": large}, path)
    with ev.Reader(path) as reader:
        tracemalloc.start()
        digests = ev.digest(reader.lazy(0)), ev.digest({"w": large}), ev.digest(large.T)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert digests[0] == digests[1] != digests[2]
    assert peak < large.nbytes / 4


def test_the_command_on_many_records(evalue):
    records = [{"id": number, "x": np.full(3, number, "f4")} for number in range(5)]
    Path("a.ev").write_bytes(written(records))
    Path("swapped.ev").write_bytes(written(records[::-1]))
    evalue("convert", "a.ev", "a.parquet")
    evalue("convert", "a.ev", "part-*.ev")
    lines = evalue("hash", "a.ev", "a.parquet", "part-*.ev", "swapped.ev").text.splitlines()
    assert [line[:64] == lines[0][:64] for line in lines] == [True, True, True, False]
    each = evalue("hash", "a.ev", "--each", "--where", "id > 2", "--fields", "x").text.splitlines()
    assert each == [f"{ev.digest({'x': records[at]['x']})}  a.ev  record {at}" for at in (3, 4)]
    assert evalue("hash", "a.ev", "-r", 1, "--json").json == {"digest": ev.digest(records[1]), "file": "a.ev"}


@pytest.mark.torch
def test_exact_types_and_the_versions_of_modules_do_not_count(evalue):
    import torch

    linear, norm = torch.nn.Linear(2, 2).state_dict(), torch.nn.BatchNorm1d(2).state_dict()
    for value in (np.str_("a"), np.bytes_(b"a"), linear, norm):
        ev.save(value, "exact.ev", exact=True)
        assert evalue("hash", "exact.ev").text[:64] == ev.digest(value)
    assert evalue("convert", "exact.ev", "norm.safetensors").status == 0
    assert evalue("hash", "norm.safetensors").text[:64] == ev.digest(norm)


OTHER_NAN = np.array(0x7FF8_0000_0000_0001).view("f8").item()


@pytest.mark.parametrize(
    ("first", "second", "text"),
    [
        ([1.0, 0.0], [1.0, -0.0], "[1]: values: 0.0 vs -0.0"),
        (np.float16([1, 0]), np.float16([1, -0.0]), ".: values: 0.0 vs -0.0 at [1]"),
        (np.nan, OTHER_NAN, ".: values: nan (0x7ff8000000000000) vs nan (0x7ff8000000000001)"),
        (
            ev.SparseTensor("coo", (2,), [[[0]]], [1.0]),
            ev.SparseTensor("coo", (2,), [[[0, 1]]], [1.0, 0.0]),
            ".: layout: 1 entries with int64 indices vs 2 entries",
        ),
    ],
)
def test_with_no_tolerance_diff_finds_each_bit_that_changes_a_digest(first, second, text):
    (found,) = ev.diff(first, second)
    assert str(found).startswith(text)
    assert ev.diff(first, second, atol=1e-300) == ev.diff(first, first) == []


@pytest.mark.parametrize(
    ("first", "second", "kinds"),
    [
        ({1: "a"}, {1.0: "a"}, ["missing", "missing"]),
        (collections.Counter(a=1), {"a": 1}, ["type"]),
        (np.zeros(1, [("a", "U1")]), np.zeros(1, [("a", "U2")]), ["dtype"]),
        (ev.Named("a" * 99, 1), ev.Named("a" * 98, 1), ["type"]),
        ({range(1): 1, range(2): 2}, {range(2): 2, range(1): 1}, []),
    ],
)
def test_diff_and_digest_agree_on_types(first, second, kinds):
    assert [found.kind for found in ev.diff(first, second)] == kinds
    assert (ev.digest(first) == ev.digest(second)) == (not kinds)


def digest_without_the_core(value):
    with mock.patch.multiple(digests, hashed_bytes=lambda value: None, quick_digest=lambda value: None):
        return digests.digest_of_loaded(value)


@given(stored_records)
def test_the_core_hashes_what_python_does(value):
    assert digests.digest_of_loaded(value) == digest_without_the_core(value)
    assert ev.digest(value) == digest_without_the_core(as_loaded(value)).hex()


def test_every_size_of_a_hashed_entry():
    for size in [*range(200), *range(2030, 2050), 65_530, 65_537]:
        data = bytes(np.arange(size).astype("u1"))
        assert ev.digest(data) == hashlib.sha256(b"\x0e" + size.to_bytes(8, "little") + data).hexdigest()
        value = [{"k": data, "t": np.frombuffer(data, "?")}, dict.fromkeys(range(size % 40))]
        assert digests.digest_of_loaded(value) == digest_without_the_core(value)


@dataclasses.dataclass
class Inner:
    x: int


@dataclasses.dataclass
class Outer:
    known: Inner | None = None
    anything: object = None


@pytest.mark.parametrize("before", [0, 1, 3])
def test_an_anonymous_object_counts_the_same_after_instances_without_one(before):
    registry = ev.Registry()
    registry.register(Outer, "outer")
    first = [Outer()] * before
    stored = [ev.Named("outer", {"known": None, "anything": None})] * before
    stored.append(ev.Named("outer", {"known": {"x": 1}, "anything": None}))
    assert ev.digest([*first, Outer(Inner(1))], registry=registry) == ev.digest(stored)
    for late in (Outer(None, Inner(1)), Outer(None, [Inner(1)]), Inner(1)):
        with pytest.raises(ev.EncodeError, match=r"the class of a .*Inner is not stored") as caught:
            ev.digest([*first, late], registry=registry)
        assert type(caught.value) is ev.EncodeError
