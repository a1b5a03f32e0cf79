"""Generated annotations: classes of every kind, inside one another, with values of exactly those."""

import dataclasses
import datetime
import enum
import itertools
import typing
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import attrs
import msgspec
import numpy as np
import numpy.typing as npt
import pydantic
from hypothesis import strategies as st
from typing_extensions import TypedDict

from tests.support.helpers import fingerprint

T = TypeVar("T")
NAMES = ["a", "b", "c", "d"]
_numbers = itertools.count()


class Typed(NamedTuple):
    annotation: Any
    values: st.SearchStrategy
    classes: tuple = ()  # that can be registered


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


KEYS = [
    Typed(int, st.integers(-(2**63), 2**63 - 1)),
    Typed(str, st.text("aé", max_size=2)),
    Typed(Colour, st.sampled_from(Colour), (Colour,)),
    Typed(Level, st.sampled_from(Level), (Level,)),
    Typed(datetime.date, st.dates()),
]
LEAVES = [
    *KEYS,
    Typed(float, st.floats()),
    Typed(bool, st.booleans()),
    Typed(bytes, st.binary(max_size=2)),
    Typed(Literal["x", 3], st.sampled_from(["x", 3])),
    Typed(datetime.timedelta, st.timedeltas()),
    Typed(int | str, st.integers(0, 1) | st.sampled_from(["0", ""])),
    Typed(
        npt.NDArray[np.float32], st.sampled_from([0, 2, 1100]).map(lambda size: np.arange(size, dtype="f4"))
    ),
]


@st.composite
def annotations(draw, depth=3):
    if not depth or draw(st.integers(0, 3)) == 0:
        return draw(st.sampled_from(LEAVES))
    return draw(classes(depth) if draw(st.booleans()) else containers(depth))


@st.composite
def containers(draw, depth):
    item = draw(annotations(depth - 1))
    key = draw(st.sampled_from(KEYS))
    items = st.lists(item.values, max_size=2)
    annotation, values = draw(
        st.sampled_from(
            [
                (list[item.annotation], items),
                (tuple[item.annotation, ...], items.map(tuple)),
                (tuple[key.annotation, item.annotation], st.tuples(key.values, item.values)),
                (dict[key.annotation, item.annotation], st.dictionaries(key.values, item.values, max_size=2)),
                (frozenset[key.annotation], st.frozensets(key.values, max_size=2)),
                (typing.Optional[item.annotation], st.none() | item.values),  # noqa: UP045
            ]
        )
    )
    return Typed(annotation, values, item.classes + key.classes)


@st.composite
def classes(draw, depth=3):
    names = draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=3, unique=True))
    fields = {name: draw(annotations(depth - 1)) for name in names}
    declared = {name: field.annotation for name, field in fields.items()}
    make = draw(st.sampled_from([_dataclass, _generic, _attrs, _named_tuple, _typed_dict, _model, _struct]))
    annotation, build = make(draw, f"Class{next(_numbers)}", declared)
    values = st.fixed_dictionaries({name: field.values for name, field in fields.items()}).map(build)
    own = () if make is _typed_dict else (typing.get_origin(annotation) or annotation,)
    return Typed(annotation, values, own + sum((field.classes for field in fields.values()), ()))


def _flags(draw, *names):
    return {name: draw(st.booleans()) for name in names}


def _split(draw, declared):
    """The fields of a base class, and those of its subclass."""
    cut = draw(st.integers(0, len(declared)))
    return list(declared.items())[:cut], list(declared.items())[cut:]


def _dataclass(draw, name, declared):
    options = _flags(draw, "frozen", "slots") | {"kw_only": True}
    inherited, own = _split(draw, declared)
    with_defaults = [(key, kind, None) if draw(st.booleans()) else (key, kind) for key, kind in own]
    base = dataclasses.make_dataclass(f"Base{name}", inherited, **options)
    kind = dataclasses.make_dataclass(name, with_defaults, bases=(base,), **options)
    return kind, lambda values: kind(**values)


def _generic(draw, name, declared):
    first = next(iter(declared))
    kind = dataclasses.make_dataclass(name, list((declared | {first: T}).items()), bases=(Generic[T],))
    return kind[declared[first]], lambda values: kind(**values)


def _attrs(draw, name, declared):
    fields = {key: attrs.field(type=kind, alias=f"given_{key}") for key, kind in declared.items()}
    kind = attrs.make_class(name, fields, **_flags(draw, "frozen", "slots"))
    kind.__annotations__ = declared
    return kind, lambda values: kind(**{f"given_{key}": item for key, item in values.items()})


def _named_tuple(draw, name, declared):
    kind = NamedTuple(name, list(declared.items()))
    return kind, lambda values: kind(**values)


def _typed_dict(draw, name, declared):
    return TypedDict(name, declared, **_flags(draw, "total")), dict


def _model(draw, name, declared):
    """An alias may be the name of another field."""
    aliases = dict(zip(declared, draw(st.permutations([*NAMES, "x", "y"])), strict=False))
    has_aliases = draw(st.booleans())

    def field(key, kind):
        default = None if draw(st.booleans()) else ...
        return kind, pydantic.Field(default, alias=aliases[key] if has_aliases else None)

    inherited, own = ({key: field(key, kind) for key, kind in part} for part in _split(draw, declared))
    config = _flags(draw, "strict", "frozen") | {"arbitrary_types_allowed": True}
    config["extra"] = draw(st.sampled_from(["ignore", "forbid", "allow"]))
    base = pydantic.create_model(f"Base{name}", __config__=config, **inherited)
    kind = pydantic.create_model(name, __base__=base, **own)

    def build(values):
        model = kind.model_construct()
        vars(model).clear()
        vars(model).update({key: values[key] for key in declared})
        return model

    return kind, build


def _struct(draw, name, declared):
    options = _flags(draw, "frozen", "array_like", "tag", "forbid_unknown_fields", "omit_defaults")
    renamed = dict(zip(declared, draw(st.permutations(NAMES)), strict=False))
    kind = msgspec.defstruct(name, list(declared.items()), rename=renamed, **options)
    return kind, lambda values: kind(**values)


def fields_of(value):
    """An object's fields as its own library lists them, or None if it has none."""
    if isinstance(value, pydantic.BaseModel):
        return dict(value)
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    if attrs.has(type(value)):
        return attrs.asdict(value, recurse=False)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value._asdict() if hasattr(value, "_asdict") else None


def anatomy(value):
    """The types and fields of a value, at every depth."""
    if (fields := fields_of(value)) is not None:
        return type(value), {name: anatomy(item) for name, item in fields.items()}
    if type(value) is dict:
        return dict, {(type(key), key): anatomy(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value), list(map(anatomy, value))
    if type(value) is frozenset:
        return frozenset, {(type(item), item) for item in value}
    return (type(value), value) if isinstance(value, enum.Enum) else fingerprint(value)
