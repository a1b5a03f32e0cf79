"""The target for `type=` and registered classes, which the core builds as it reads."""

import dataclasses
import datetime as dt
import enum
import uuid
from typing import Any, Literal, NamedTuple

import attrs
import msgspec
import numpy as np
import pydantic
from typing_extensions import TypedDict

import evalue_codec as ev
from evalue_codec._codec.registry import NO_NAMES
from tests.laws.classes import anatomy


class Colour(enum.Enum):
    RED = "red"
    ONE = 1


class Place(NamedTuple):
    x: float
    y: int = 0


class Extras(TypedDict, total=False):
    a: list[Colour]
    b: tuple[int, str]


@dataclasses.dataclass
class Tree:
    at: dt.datetime | None
    place: Place
    children: list["Tree"]


@dataclasses.dataclass(slots=True)
class Checked:
    a: set[str]
    b: np.ndarray

    def __post_init__(self):
        if "bad" in self.a:
            raise ValueError("bad")


@attrs.define
class Counted:
    a: int = attrs.field(validator=attrs.validators.ge(0))
    b: Extras = attrs.Factory(dict)


class Tagged(msgspec.Struct, tag=True):
    a: dict[str, float]
    b: "Tagged | None" = None
    c: Any = None


class Model(pydantic.BaseModel):
    a: uuid.UUID
    b: Literal["x", 2] = "x"
    c: list["Model"] = pydantic.Field(default_factory=list)
    d: Colour | None = None


_LEAF = Tree(None, Place(0.5), [])
SAMPLES = [
    (Tree, Tree(dt.datetime(2026, 1, 1, tzinfo=dt.UTC), Place(1.5, 2), [_LEAF])),
    (Checked, Checked({"a", "b"}, np.ones(2))),
    (Counted, Counted(1, {"a": [Colour.RED], "b": (1, "a")})),
    (Tagged, Tagged({"a": 1.0}, Tagged({}), [dt.date(2026, 1, 1)])),
    (Model, Model(a=uuid.UUID(int=1), c=[Model(a=uuid.UUID(int=2), d=Colour.ONE)])),
]
"""The first byte of an input picks one of these types. The corpus has each value, with names and without."""

REGISTRY = ev.Registry()
for kind in (Colour, Place, Tree, Checked, Counted, Tagged, Model):
    REGISTRY.register(kind, kind.__name__)


def typed(data):
    if not data:
        return
    exact = np.frombuffer(data, np.uint8)[1:].copy()
    is_valid = not isinstance(_outcome(ev.loads, exact, registry=NO_NAMES), str)
    for kind in (None, SAMPLES[data[0] % len(SAMPLES)][0]):
        found, expected = (_outcome(loads, exact, type=kind) for loads in (ev.loads, ev.reference.loads))
        # The core may refuse a field before it has come to the invalid bytes behind that.
        assert found == expected if is_valid else type(found) is type(expected) is str


def _outcome(loads, data, registry=REGISTRY, **options):
    try:
        return anatomy(loads(data, registry=registry, limits=ev.Limits(max_record_bytes=1 << 20), **options))
    except ev.DecodeError as error:
        return f"{type(error).__name__}: {error}"
