"""What a model's serializers hide is not stored, and what they only reshape is stored whole."""

import base64
import collections.abc
import dataclasses
import datetime
import enum
import json
from typing import Annotated

import numpy as np
import pydantic
import pytest
from pydantic import BaseModel, Field, PlainSerializer, field_serializer, model_serializer

import evalue_codec as ev

NUMBER = "4111111111111111"
MASKED = "****1111"


def mask(number):
    return "****" + str(number)[-4:]


Card = Annotated[str, PlainSerializer(mask)]
Listed = Annotated[np.ndarray, PlainSerializer(np.ndarray.tolist)]


class Open(BaseModel, arbitrary_types_allowed=True):
    pass


def model(annotation, value, **others):
    fields = {"card": (annotation, value)} | others
    kind = pydantic.create_model(
        "Payment", __base__=Open, **{key: (one[0], ...) for key, one in fields.items()}
    )
    return kind(**{key: one[1] for key, one in fields.items()})


class Decorated(BaseModel):
    card: str = Field(pattern="^[0-9]+$")

    @field_serializer("card")
    def hide(self, card):
        return mask(card)


class Whole(BaseModel):
    card: str

    @model_serializer(mode="wrap")
    def hide(self, handler):
        return handler(self) | {"card": mask(self.card)}


@pydantic.dataclasses.dataclass
class OfPydantic:
    card: Card


@dataclasses.dataclass
class OfPython:
    card: Card


class Unmasked(BaseModel):
    card: str


class Tree(BaseModel):
    card: Card
    children: list["Tree"] = []


class Extras(BaseModel, extra="allow"):
    __pydantic_extra__: dict[str, Card]


class NamedExtras(Extras):
    name: str


class AlsoMapping(BaseModel, collections.abc.Mapping):
    card: Card

    def __getitem__(self, key):
        return getattr(self, key)

    def __iter__(self):
        return iter(["card"])

    def __len__(self):
        return 1


def hidden_in_json(annotation, value):
    return model(Annotated[annotation, PlainSerializer(lambda _: "hidden", when_used="json")], value)


MASKS = [
    (Extras(card=NUMBER), {"card": MASKED}),
    (NamedExtras(name="a", card=NUMBER), {"name": "a", "card": MASKED}),
    (AlsoMapping(card=NUMBER), {"card": MASKED}),
    (hidden_in_json(set[str], {NUMBER}), {"card": "hidden"}),
    (hidden_in_json(tuple[str, float], (NUMBER, 0.5)), {"card": "hidden"}),
    (hidden_in_json(dict, {"number": NUMBER, "name": None}), {"card": "hidden"}),
    (hidden_in_json(Unmasked, Unmasked(card=NUMBER)), {"card": "hidden"}),
    (Decorated(card=NUMBER), {"card": MASKED}),
    (Whole(card=NUMBER), {"card": MASKED}),
    (OfPydantic(NUMBER), {"card": MASKED}),
    (pydantic.RootModel[Card](NUMBER), MASKED),
    (model(Card | None, NUMBER), {"card": MASKED}),
    (model(Annotated[int, PlainSerializer(mask)], int(NUMBER)), {"card": MASKED}),
    (model(Annotated[str, PlainSerializer(mask, when_used="json")], NUMBER), {"card": MASKED}),
    (model(dict[str, list[Card]], {"a": [NUMBER]}), {"card": {"a": [MASKED]}}),
    (model(set[Card], {NUMBER}), {"card": {MASKED}}),
    (model(dict[Card, int], {NUMBER: 1}), {"card": {MASKED: 1}}),
    (model(OfPython, OfPython(NUMBER)), {"card": {"card": MASKED}}),
    (model(Annotated[Unmasked, PlainSerializer(lambda one: {})], Unmasked(card=NUMBER)), {"card": {}}),
    (model(Card, NUMBER, data=(pydantic.Base64Bytes, b"YWJj")), {"card": MASKED, "data": b"YWJj"}),
    (
        Tree(card=NUMBER, children=[Tree(card=NUMBER)]),
        {"card": MASKED, "children": [{"card": MASKED, "children": []}]},
    ),
]


@pytest.mark.parametrize(("value", "stored"), MASKS)
def test_a_mask_is_honoured(codec, value, stored):
    for _ in range(2):  # the second time, the core knows the class
        assert codec.loads(codec.dumps([value])) == [stored]


@pytest.mark.parametrize("value", [value for value, _ in MASKS])
def test_exact_and_digest_refuse_a_masked_model(value):
    registry = ev.Registry()
    registry.register(type(value))
    assert NUMBER.encode() not in ev.dumps(value, registry=registry)
    with pytest.raises(ev.EncodeError, match="hides or rounds a field"):
        ev.dumps(value, exact=True, registry=registry)
    with pytest.raises(ev.EncodeError, match="hides or rounds a field"):
        ev.digest(value, registry=registry)


def test_digest_refuses_a_masked_model_that_is_a_mapping():
    with pytest.raises(ev.EncodeError, match="hides or rounds a field"):
        ev.digest(AlsoMapping(card=NUMBER))


def test_a_mask_inside_another_model_is_honoured():
    value = model(list[Decorated], [Decorated(card=NUMBER)])
    assert ev.loads(ev.dumps(value)) == {"card": [{"card": MASKED}]}


def test_a_subclass_of_a_dataclass_keeps_the_mask():
    assert ev.loads(ev.dumps(type("Sub", (OfPydantic,), {})(NUMBER))) == {"card": MASKED}


def test_a_dataclass_keeps_its_excluded_field_out():
    @pydantic.dataclasses.dataclass
    class Login:
        user: str
        password: str = Field(exclude=True)

    assert ev.loads(ev.dumps([Login("me", "secret")] * 2)) == [{"user": "me"}] * 2


@pytest.mark.parametrize(
    "annotation",
    [
        Listed,
        Annotated[np.ndarray, PlainSerializer(lambda array: list(array))],
        Annotated[Listed, pydantic.BeforeValidator(lambda data: np.asarray(data, "f2"))],
        Annotated[np.ndarray, PlainSerializer(lambda array: {"data": array.ravel().tolist(), "rank": 2})],
        Annotated[np.ndarray, PlainSerializer(lambda array: base64.b64encode(array.tobytes()).decode())],
        Annotated[np.ndarray, PlainSerializer(np.ndarray.tolist, when_used="json")],
    ],
)
def test_a_tensor_keeps_its_dtype_beside_a_mask(annotation):
    array = np.array([[1, np.nan]], "f2")
    found = ev.loads(ev.dumps(model(Card, NUMBER, weights=(annotation, array))))
    assert ev.diff(found, {"card": MASKED, "weights": array}) == []


def test_a_torch_tensor_keeps_its_dtype_and_is_exact():
    import torch

    value = model(Annotated[torch.Tensor, PlainSerializer(torch.Tensor.tolist)], torch.ones(2).bfloat16())
    registry = ev.Registry()
    registry.register(type(value))
    assert (
        ev.loads(ev.dumps(value, exact=True, registry=registry), registry=registry).card.dtype
        is torch.bfloat16
    )


def test_torch_values_are_kept_if_only_their_form_changes():
    import torch

    def stored(value, serialize):
        original = model(Annotated[type(value), PlainSerializer(lambda one: serialize(one))], value)
        return ev.loads(ev.dumps(original), framework="torch")["card"]

    assert stored(torch.float16, str) is torch.float16
    assert stored(torch.device("cpu"), str) == torch.device("cpu")
    tensor = torch.arange(6).half().reshape(2, 3).T
    assert ev.diff(stored(tensor, lambda one: base64.b64encode(one.numpy().tobytes())), tensor) == []
    assert stored(tensor.to_sparse(), lambda one: "hidden") == "hidden"


class Mode(enum.Enum):
    FAST = "fast"


@pytest.mark.parametrize(
    ("value", "serialize"),
    [
        (datetime.datetime(2026, 1, 2, 3), datetime.datetime.timestamp),
        (datetime.date(2026, 1, 2), datetime.date.isoformat),
        (Mode.FAST, lambda mode: mode.name),
        (b"\xff\x00", bytes.hex),
        ({2, 1}, sorted),
        (2**60, str),
        (1234, "{:,}".format),
        ((224, 224), lambda size: "x".join(map(str, size))),
        (["a", "bc", ""], ", ".join),
        ([], ",".join),
        ({"a": [1, None]}, json.dumps),
    ],
)
@pytest.mark.parametrize("when", ["always", "json"])
def test_a_model_whose_serializer_only_changes_the_form_comes_back(value, serialize, when):
    serializer = PlainSerializer(lambda one: serialize(one), when_used=when)
    original = model(Annotated[type(value), serializer], value)
    assert ev.loads(ev.dumps(original), type=type(original)) == original


def test_a_serializer_that_rounds_is_a_mask():
    value = model(Annotated[float, PlainSerializer(lambda number: round(number, 1))], 0.123)
    assert ev.loads(ev.dumps(value)) == {"card": 0.1}
