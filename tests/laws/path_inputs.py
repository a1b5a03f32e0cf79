"""Generates the values, paths, sources and conditions for the law of paths."""

import argparse
import collections
import contextlib
import dataclasses
import datetime as dt
import decimal
import enum
import functools
import io
import itertools
import json
import math
import pathlib
import random
import shutil
import types
import uuid
from typing import Any, NamedTuple

import fsspec
import ml_dtypes
import numpy as np
import scipy.sparse
import torch
from hypothesis import note
from hypothesis import strategies as st

import evalue_codec as ev
from tests.laws import plain_python as python
from tests.laws.plain_python import EACH, NoAnswer, path_text
from tests.support import everyday
from tests.support.helpers import Pipe


@dataclasses.dataclass
class Registered:
    a: Any
    b: Any


class Pair(NamedTuple):
    first: Any
    second: Any


@dataclasses.dataclass
class Unregistered:
    a: Any


class Color(enum.Enum):
    RED = "a"


REGISTRY = ev.Registry()
REGISTRY.register(Registered, "registered")
REGISTRY.register(Pair, "pair")

DAY = dt.date(2024, 2, 29)
JSON_LEAVES = [None, True, 0, 1, 5, -2, 2**53 + 1, 2**70, 0.5, 5.0, "", "a", "abc", "5", "2024-02-29"]
LEAVES = [
    *JSON_LEAVES,
    *[math.nan, math.inf, 1 + 2j, b"ab", bytearray(b"abc"), b"ab" * 3000, Color.RED],
    *[np.int64(5), np.uint8(1), np.float32(0.5), np.float32(0.1), np.bool_(True), np.str_("abc")],
    *[
        range(3, 9),
        range(0),
        range(9, 0, -4),
        {1, 5},
        {"a", (1, 5)},
        frozenset({DAY}),
        collections.Counter("aab"),
    ],
    *[DAY, dt.datetime(2024, 2, 29), dt.datetime(2024, 2, 29, 1, tzinfo=dt.UTC), dt.timedelta(seconds=5)],
    *[
        uuid.UUID(int=5),
        decimal.Decimal("0.50"),
        decimal.Decimal(5),
        pathlib.PurePosixPath("a"),
        torch.Size([5, 1]),
    ],
    *[np.datetime64("2024-02-29"), np.datetime64("2024-02-29T00:00", "ns"), np.timedelta64(5, "s")],
    *[np.timedelta64(5000, "ms"), np.array(["2024-02-29", "2024-03-01"], "M8[D]"), np.array([5, 1], "m8[s]")],
    *[np.array(["a", "abc"]), np.array([[b"ab"], [b"c"]]), np.array([0.5, np.nan], ml_dtypes.bfloat16)],
    *[np.array(5), np.zeros((0, 3)), np.arange(6).reshape(2, 3), np.arange(6, dtype=">f4").reshape(2, 3).T],
    *[np.arange(1500.0).reshape(3, 500), np.arange(1500).reshape(3, 500).T[:3].T.astype("M8[D]")],
    *[torch.arange(6).reshape(3, 2), torch.nn.Parameter(torch.ones(2)), torch.tensor(0.5)],
    *[ev.SparseTensor.from_dense([[0, 5.0], [np.inf, 0]]), scipy.sparse.csr_array(np.eye(2))],
    *[random.Random(0), np.random.default_rng(0), torch.Generator()],
    *everyday.everything(),
]
TEXT_KEYS = ["a", "b", "class", "h.1", "h.2", "h.*", "it's", "µ"]
KEYS = [*TEXT_KEYS, 0, 1, None, (0, 1), 2**70, DAY, uuid.UUID(int=5), decimal.Decimal("0.5")]


def _containers(inner):
    items = st.lists(inner, max_size=3)
    by_text = st.dictionaries(st.sampled_from(TEXT_KEYS), inner, max_size=3)
    by_any = st.dictionaries(st.sampled_from(KEYS), inner, max_size=4)
    return st.one_of(
        items,
        items.map(tuple),
        items.map(collections.deque),
        by_text,
        by_any,
        by_any.map(collections.OrderedDict),
        by_text.map(lambda entries: argparse.Namespace(**entries)),
        by_text.map(lambda entries: types.SimpleNamespace(**entries)),
        st.builds(Registered, inner, inner),
        st.builds(Pair, inner, inner),
        st.builds(Unregistered, inner),
    )


VALUES = st.recursive(st.sampled_from(range(len(LEAVES))).map(LEAVES.__getitem__), _containers, max_leaves=5)
JSON_VALUES = st.recursive(
    st.sampled_from(JSON_LEAVES),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(TEXT_KEYS), inner, max_size=3)
    ),
    max_leaves=5,
)
SLICES = st.builds(slice, *[st.none() | st.integers(-2, 2)] * 2, st.sampled_from([None, None, 2, -1]))
ANY_STEP = st.sampled_from([0, -1, 2, EACH, "a", "h.*", "*", (0, 1)]) | SLICES


def parts_at(record, steps):
    try:
        return python.each_at(record, steps)
    except python.Unjudged:
        return []


@st.composite
def paths_in(draw, record):
    """Mostly a path that the record has."""
    steps = [draw(st.sampled_from(["a", "class"]))]
    while (found := parts_at(record, steps)) and draw(st.integers(0, 3)):
        value = found[0]
        options = list(python.entries(value) or python.fields(value))
        if isinstance(value, python.COLLECTIONS | range | python.TENSORS) or python.entries(value):
            options += [EACH]
        is_indexed = isinstance(value, list | tuple | range | str | bytes | bytearray | python.TENSORS)
        choices = [st.sampled_from(options)] * bool(options) + [
            st.sampled_from([0, -1]) | SLICES
        ] * is_indexed
        if isinstance(value, python.TENSORS) and value.ndim > 1:
            choices += [st.tuples(st.integers(-1, 0) | SLICES | st.just(...), st.integers(-1, 0) | SLICES)]
        if not draw(st.integers(0, 7)):
            choices = [ANY_STEP]
        if not choices:
            break
        steps.append(draw(st.one_of(choices)))
    return tuple(steps)


# Sources

OF_FILES = ["small", "large", "compressed", "exact", "large exact", "url", "evt", "jsonl"]
FOR_THE_COMMAND = [*OF_FILES, "pipe", "folder", "glob"]
FOR_PYTHON = [*FOR_THE_COMMAND, "file object", "list"]
OF_ONE_RECORD = [*OF_FILES, "pipe", "file object"]


class Source(NamedTuple):
    kind: str
    name: Any
    records: list  # as a plain load gives them
    data: bytes

    def opened(self):
        if self.kind in ("pipe", "file object"):
            return Pipe(self.data, 9999) if self.kind == "pipe" else io.BytesIO(self.data)
        return self.name


@st.composite
def sources(draw, kinds, evalue, most=4):
    kind = draw(st.sampled_from(kinds))
    values = st.lists(JSON_VALUES if kind == "jsonl" else VALUES, min_size=1, max_size=3)
    values = draw(values)
    if "exact" in kind:
        values = [value for value in values if _is_exact(value)] or [0]
    fields = st.fixed_dictionaries(
        {"a": st.sampled_from(range(len(values))), "class": st.sampled_from(range(len(values)))}
    )
    chosen = draw(st.lists(fields, min_size=1, max_size=most))
    records = [
        {"id": at} | {key: values[one] for key, one in entries.items()} for at, entries in enumerate(chosen)
    ]
    if "large" in kind:
        records = [record | {"padding": np.zeros(40_000, "u1")} for record in records]
    note(f"{kind}: {records!r:.2000}")
    return _stored(kind, records, evalue)


def _is_exact(value):
    with contextlib.suppress(ev.EncodeError):
        return bool(ev.dumps(value, exact=True, registry=REGISTRY))


def _stored(kind, records, evalue):
    shutil.rmtree("data", ignore_errors=True)
    pathlib.Path("data").mkdir()
    options = {
        "exact": "exact" in kind,
        "compress": "zstd" if kind == "compressed" else None,
        "registry": REGISTRY,
    }
    data = _written(records, **options)
    loaded = list(ev.Reader(io.BytesIO(data), registry=REGISTRY))
    name = {"pipe": "-", "folder": "data", "glob": "data/*.ev", "url": "memory://laws/paths.ev"}.get(
        kind, "data/a.ev"
    )
    if kind in ("folder", "glob", "list"):
        for number, record in enumerate(records):
            pathlib.Path(f"data/{number}.ev").write_bytes(_written([record], **options))
        name = sorted(map(str, pathlib.Path("data").iterdir())) if kind == "list" else name
    elif kind == "url":
        fsspec.filesystem("memory").pipe("/laws/paths.ev", data)
    elif kind == "jsonl":
        pathlib.Path(name := "data/a.jsonl").write_text("".join(json.dumps(one) + "\n" for one in records))
    else:
        pathlib.Path("data/a.ev").write_bytes(data)
    if kind == "evt":
        name = "data/a.evt"
        assert evalue("convert", "data/a.ev", name).status == 0
    return Source(kind, name, loaded, data)


def _written(records, **options):
    with ev.Writer(file := io.BytesIO(), **options) as writer:
        for record in records:
            writer.write(record)
    return file.getvalue()


# Conditions

LITERALS = [
    None,
    True,
    0,
    1,
    5,
    2**70,
    0.5,
    0.1,
    "a",
    "5",
    "2024-02-29",
    "2024-02-29T01:00+00:00",
    b"ab",
    [],
    (1, 5),
]


class Operand(NamedTuple):
    text: str
    values: Any  # gives a function for each of a record's values, since Python may have no answer for one


def literal_operand(value):
    def typed(one):
        return (
            python.Typed(one) if type(one) is str else python.TypedFloat(one) if type(one) is float else one
        )

    marked = type(value)(map(typed, value)) if type(value) in (list, tuple) else typed(value)
    return Operand(repr(value), lambda record: [lambda: marked])


def path_operand(steps, function=None):
    def values(record):
        return [functools.partial(python.apply, function, found) for found in python.each_at(record, steps)]

    return Operand(f"{function}({path_text(steps)})" if function else path_text(steps), values)


def spelled(value):
    """The literal that a user would type for a value, or None."""
    value = python.exact(value)
    if isinstance(value, dt.date | dt.time | uuid.UUID | pathlib.PurePath | np.datetime64 | torch.device):
        return value.isoformat() if isinstance(value, dt.date | dt.time) else str(value)
    value = float(value) if isinstance(value, decimal.Decimal) and value.is_finite() else value
    if type(value) in (list, tuple):
        return value if all(type(item) in (int, str) for item in value) else None
    return (
        value
        if type(value) in (bool, int, str, bytes) or (type(value) is float and math.isfinite(value))
        else None
    )


def _near(operand, record, *, inside):
    """Literals for an operand's values, or for what is inside those."""
    found = []
    with contextlib.suppress(NoAnswer, python.Unjudged, TypeError, RuntimeError):
        for value in operand.values(record)[:3]:
            found += list(itertools.islice(value(), 3)) if inside else [value()]
    return [literal for literal in map(spelled, found) if literal is not None]


@st.composite
def simple_conditions(draw, record):
    """The text of a condition, and a function that gives Python's answer for a record."""
    steps = draw(paths_in(record))
    form = draw(st.sampled_from(["compare"] * 3 + ["contains", "among", "paths", "paths", "test"]))
    if form == "test":
        tests = {"has({})": lambda value: True, "nonfinite({})": python.has_nonfinite, "{}": python.is_true}
        text = draw(st.sampled_from(list(tests)))
        return text.format(path_text(steps)), lambda one: python.holds_for_any(
            tests[text], python.each_at(one, steps)
        )
    left = path_operand(
        steps, draw(st.sampled_from([None] * 4 + list(python.FUNCTIONS))) if form != "contains" else None
    )
    near = _near(left, record, inside=form == "contains")
    literals = st.sampled_from(near * (3 * len(LITERALS) // max(1, len(near))) + LITERALS)
    sign = draw(
        st.sampled_from(
            ["in", "in", "not in"] if form in ("contains", "among") else [*python.OPERATORS, "=="]
        )
    )
    if form == "paths":
        right = path_operand(draw(paths_in(record)))
        sign = draw(st.sampled_from([sign, sign, "in"]))
    elif form == "contains":
        left, right = literal_operand(draw(literals.filter(lambda one: type(one) is not list))), left
    else:
        right = literal_operand(
            draw(st.lists(literals, min_size=1, max_size=3) if form == "among" else literals)
        )

    def holds(one):
        pairs = itertools.islice(itertools.product(left.values(one), right.values(one)), 10_001)
        if len(pairs := list(pairs)) > 10_000:
            raise python.Unjudged
        return python.holds_for_any(lambda pair: python.compare(sign, pair[0](), pair[1]()), pairs)

    return f"{left.text} {sign} {right.text}", holds


@st.composite
def conditions(draw, record):
    text, holds = draw(simple_conditions(record))
    form = draw(st.sampled_from([None, None, None, "not", "and", "or"]))
    if form is None:
        return text, holds
    if form == "not":
        return f"not {text}", lambda one: not holds(one)
    other_text, other = draw(simple_conditions(record))
    is_or = form == "or"

    def joined(one):
        return python.holds_for_any(lambda part: part(one) == is_or, [holds, other]) == is_or

    return f"{text} {form} {other_text}", joined
