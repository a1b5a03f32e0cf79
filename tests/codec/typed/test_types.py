import collections
import contextlib
import dataclasses
import datetime as dt
import enum
import functools
import io
import pickle
import random
import typing
from collections import abc
from dataclasses import InitVar, dataclass
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, NewType, NotRequired, TypedDict, TypeVar

import annotated_types
import attrs
import msgspec
import numpy as np
import pydantic
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from typing_extensions import TypeAliasType

import evalue_codec as ev
from tests.codec.typed.classes import Colour, Request, Span
from tests.support import everyday, strategies
from tests.support.helpers import outcome, run_python

T = TypeVar("T")
Tree = int | list["Tree"]
Nested = TypeAliasType("Nested", "T | list[Nested[T]]", type_params=(T,))


class Access(enum.Flag):
    READ = 1
    WRITE = 2


@dataclass(frozen=True, slots=True, kw_only=True)
class Box(Generic[T]):
    item: T


@dataclass(frozen=True, kw_only=True)
class Ints(Box[list[int]]):
    more: "Box[str] | None" = None


@dataclass
class Scaled:
    value: float
    factor: InitVar[int] = 1

    def __post_init__(self, factor):
        self.value *= factor


@dataclass
class Add:
    left: "Expression"
    op: Literal["+"]


@dataclass
class Multiply:
    left: "Expression"
    op: Literal["*"]


Expression = Add | Multiply | int


class Options(TypedDict):
    name: str
    seed: "NotRequired[int]"


@attrs.define
class Layer:
    _width: int = attrs.field(validator=attrs.validators.gt(0))
    spans: list[Span] = attrs.Factory(list)


class Model(pydantic.BaseModel, arbitrary_types_allowed=True):
    user_id: int = pydantic.Field(gt=0, alias="userId")
    home: pydantic.HttpUrl | None = None
    when: list[dt.date] = []
    weights: torch.Tensor | None = None


class Message(msgspec.Struct, rename="camel", tag=True):
    reply_to: list[Annotated[int, msgspec.Meta(ge=0)]]
    weights: torch.Tensor | None = None


def through(value, annotation, **options):
    return ev.loads(ev.dumps(value), type=annotation, **options)


CASES = [
    (None, type(None)),
    (2**70, NewType("Id", int)),
    ([1, "a", None], list[int | str | None]),
    ((1, "a"), tuple[int, str]),
    ((), tuple[()]),
    ((1, 2), tuple[int, ...]),
    ((1, "a"), tuple),
    ([1, "a"], typing.List),  # noqa: UP006
    ((1,), list[int] | tuple[int]),
    (1, float | int),
    ({Colour.RED: {Access.READ | Access.WRITE}}, dict[Colour, set[Access]]),
    ([Colour.PAIR, 1], list[Literal[1, Colour.PAIR]]),
    (collections.deque([Colour.RED], 3), collections.deque[Colour]),
    (collections.Counter({Colour.RED: 2}), collections.Counter[Colour]),
    (collections.OrderedDict(a=(1,)), collections.OrderedDict[str, abc.Sequence[int]]),
    (bytearray(b"a"), Annotated[bytearray, "a remark"]),
    (Request("é", 2, ["a"], Colour.RED), Request),
    (Ints(item=[1], more=Box(item="a")), Ints),
    ([Box(item=Colour.RED)], list[Box[Colour]]),
    (Multiply(Add(1, "+"), "*"), Expression),
    ([1, [2, [3]]], Tree),
    ([[Colour.RED], Colour.RED], Nested[Colour]),
    ({"name": "a"}, Options),
    (Layer(3, [Span(1, 2)]), Layer),
    (Model(userId=1, home="https://example.org/a", when=[dt.date(2024, 1, 1)]), Model),
    ({"a": Message([1])}, abc.Mapping[str, Message]),
]


@pytest.mark.parametrize(("value", "annotation"), CASES, ids=str)
def test_a_value_comes_back_as_its_type(codec, value, annotation):
    assert repr(codec.loads(codec.dumps(value), type=annotation)) == repr(value)
    assert codec.dumps([value] * 3) == ev.dumps([value] * 3)


def test_the_nodes_also_run_uncompiled():
    code = """
        import sys
        from importlib.machinery import FileFinder, SourceFileLoader
        import evalue_codec
        folder = evalue_codec.__path__[0] + "/_codec/typed/nodes"
        sys.path_importer_cache[folder] = FileFinder(folder, (SourceFileLoader, [".py"]))
        from evalue_codec._codec.typed.nodes import base
        assert base.__file__.endswith(".py")
        import pytest
        quick = "not uncompiled and not checker and not any_value and not memory_cap"
        sys.exit(pytest.main(["-q", "tests/codec/typed", "-k", quick]))
    """
    assert "passed" in run_python(code)


@pytest.mark.parametrize("value", everyday.everything(), ids=lambda value: type(value).__name__)
def test_an_everyday_type(value):
    kinds = [kind for kind in (torch.Tensor, Image.Image, np.dtype, type) if isinstance(value, kind)]
    annotation = Any if kinds == [type] else kinds[0] if kinds else type(value)
    assert ev.dumps(through(value, annotation)) == ev.dumps(value)
    if annotation is not Any:
        with pytest.raises(ev.ValidationError):
            through("text", annotation)


@pytest.mark.parametrize(
    ("value", "annotation", "expected"),
    [
        ({"prompt": "ab", "new": [1], "size": 99}, Request, Request("ab")),
        ({"value": 2, "factor": 3}, Scaled, Scaled(6.0)),
        ({"name": "a", "new": 1}, Options, {"name": "a"}),
        ([[1], [1, 2, 3]], list[Span], [Span(1), Span(1, 2)]),
        ([1, np.float32(0.5), np.int8(2)], list[float], [1.0, 0.5, 2.0]),
        ({"userId": 2}, Model, Model(userId=2)),
        (ev.Named("another.Request", {"prompt": "a"}), Request, Request("a")),
        ({"item": [], "more": None}, Box[list] | Ints, Ints(item=[])),
    ],
)
def test_other_senders(value, annotation, expected):
    assert repr(through(value, annotation)) == repr(expected)


@pytest.mark.parametrize(
    ("value", "annotation", "message"),
    [
        ([{"prompt": "a", "stop": ["b", 3]}], list[Request], "[0].stop[1]: expected str, found int 3"),
        ({}, Request, "prompt: expected str, found nothing: it is missing"),
        ({"prompt": "a", "top_k": 0}, Request, "Request refused it: ValueError: top_k must be positive"),
        (
            {"prompt": "", "colour": "\x1b"},
            Request,
            r"colour: expected Colour ('red', (1, 2)) or None, found str '\x1b'",
        ),
        ({"a": {"item": "x"}}, dict[str, Box[int] | None], "a.item: expected int, found str 'x'"),
        ({"item": ["x"]}, Ints, "item[0]: expected int, found str 'x'"),
        (True, int, "expected int, found bool True"),
        (True, Literal[1], "expected 1, found bool True"),
        (True, Access, "expected Access (1, 2), found bool True"),
        (2**53 + 1, float, "expected float, found int 9007199254740993"),
        ("ab", abc.Sequence[str], "expected Sequence[str], found str 'ab'"),
        ((1, 2), tuple[int], "expected tuple[int], found 2 item(s)"),
        ({1: 1}, dict[str, int], "[1]: expected str, found int 1"),
        (dt.datetime(2024, 1, 1), dt.date, "expected date, found datetime"),
        (np.ones(2), Path, "expected Path, found float64[2]"),
        ([1, ["a"]], Tree, "[1][0]: expected int or list["),
        ({"_width": 0}, Layer, "Layer refused it: ValueError: '_width' must be > 0"),
        (
            [{"user_id": 1, "when": [None]}],
            list[Model],
            "[0].when[0]: Input should be a valid date, found None",
        ),
        ({"replyTo": [1, -1]}, Message, "replyTo[1]: Expected `int` >= 0"),
    ],
)
def test_an_error_gives_the_path_what_was_expected_and_what_was_found(codec, value, annotation, message):
    with pytest.raises(ev.ValidationError) as caught:
        codec.loads(codec.dumps(value), type=annotation)
    assert str(caught.value).startswith(message)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    "annotation",
    [
        abc.Callable[[], int],
        list[io.BytesIO],
        type[int],
        typing.SupportsInt,
        Annotated[int, annotated_types.Gt(0)],
        "Undefined",
        dataclasses.make_dataclass("Lazy", [("later", "list[Undefined] | None", None)]),
        msgspec.defstruct("Odd", [("file", io.BytesIO)]),
        5,
    ],
    ids=str,
)
def test_what_cannot_be_checked_is_a_type_error_at_once(annotation, path):
    for use in (functools.partial(ev.loads, b""), functools.partial(ev.Reader, path), ev.ipc.pipe):
        with pytest.raises(TypeError, match="cannot check"):
            use(type=annotation)


def test_classes_of_one_name_are_told_apart():
    first, second = (dataclasses.make_dataclass("Config", [("x", kind)]) for kind in (int, str))
    value = Box(item=first(1)), Box(item=second("a"))
    assert through(value, tuple[Box[first], Box[second]]) == value


def test_a_union_of_recursive_types_takes_little_time():
    def nested(innermost):
        return functools.reduce(lambda left, _: {"left": left, "op": "*"}, range(60), innermost)

    assert type(through(nested(1), Expression).left.left) is Multiply
    with pytest.raises(ev.ValidationError) as caught:
        through(nested("x"), Expression)
    assert caught.value.path.count("left") == 60


@given(strategies.values)
def test_any_value_gives_the_type_or_a_validation_error(value):
    for _, annotation in CASES:
        for wrapped in (
            value,
            dict.fromkeys(["prompt", "item", "left", "name", "replyTo", "user_id"], value),
        ):
            with contextlib.suppress(ev.ValidationError):
                assert through(through(wrapped, annotation), annotation) is not NotImplemented


@dataclass(frozen=True)
class Everything:
    number: float
    numbers: list[float]
    requests: list[Request]
    box: Box[int] | None
    ünicode: Box[str] | None = None


@given(st.data())
def test_the_core_builds_what_the_nodes_alone_would(data):
    whole = Everything(1, [1, 2], [Request("a", stop=["b"]), Request("", colour=Colour.RED)], Box(item=1))
    reordered = [dict(data.draw(st.permutations(list(ev.loads(ev.dumps(whole)).items()))))]
    damaged = data.draw(strategies.mutations(st.just(ev.dumps([Box(item=whole.requests)]))))
    for encoded, annotation in ((ev.dumps(reordered), list[Everything]), (damaged, list[Box[list[Request]]])):
        results = []
        for codec in (ev, ev.reference):
            try:
                results.append(repr(codec.loads(encoded, type=annotation)))
            except ev.ValidationError as error:
                results.append(str(error) if outcome(ev.loads, encoded)[0] is list else None)
            except ev.DecodeError:
                results.append(None)
        assert results[0] == results[1]


def test_models_get_their_tensors_in_the_annotated_framework():
    for value in (Model(userId=1, weights=torch.ones(2)), Message([], torch.ones(2))):
        assert torch.equal(through(value, type(value)).weights, torch.ones(2))


def test_generators_and_sizes_are_types_too():
    for generator in (random.Random(1), np.random.default_rng(1), np.random.PCG64(1), torch.Generator()):
        assert type(ev.loads(ev.dumps(generator), type=type(generator))) is type(generator)
        with pytest.raises(ev.ValidationError, match="found int"):
            ev.loads(ev.dumps(1), type=type(generator))
    size = ev.loads(ev.dumps(torch.Size([2, 3])), type=torch.Size)
    assert (type(size), size) == (torch.Size, (2, 3))
    with pytest.raises(ev.ValidationError, match="expected Size"):
        ev.loads(ev.dumps((2, "3")), type=torch.Size)
