"""Other people's classes come back whole, or are refused."""

import collections.abc
import dataclasses
import enum
import functools
import io
import threading
from dataclasses import dataclass, field
from typing import Annotated

import attrs
import msgspec
import numpy as np
import numpy.typing as npt
import pydantic
import pytest
from PIL import Image

import evalue_codec as ev

built = []


def through(value, annotation, **options):
    return ev.loads(ev.dumps(value, **options), type=annotation, **options)


@dataclass
class Inner:
    number: int

    def __post_init__(self):
        built.append(self.number)


@dataclass
class Outer:
    a: Inner
    b: int
    c: int


@dataclass
class OuterOfText(Outer):
    c: str


@pytest.mark.parametrize(("annotation", "c"), [(Outer, 3), (Outer | OuterOfText, "3")])
def test_a_classes_own_code_runs_once_for_each_object(codec, annotation, c):
    built.clear()
    found = codec.loads(codec.dumps({"a": {"number": 1}, "c": c, "b": 2}), type=annotation)
    assert (found.a.number, found.b, found.c, built) == (1, 2, c, [1])


def test_a_key_that_is_repeated_after_the_fields_is_still_refused():
    data = ev.dumps({"number": 1, "numbex": 2}).replace(b"numbex", b"number")
    with pytest.raises(ev.DecodeError, match="number"):
        ev.loads(data, type=Inner)


@dataclass
class Run:
    size: int = 2
    epochs = 10

    def __post_init__(self):
        self.weights = np.ones(self.size)
        self.lock = threading.Lock()

    @functools.cached_property
    def total(self):
        return self.weights.sum()


class WithArray(Run):
    def __init__(self):
        super().__init__()
        self.array = np.ones(3)


@dataclass
class Items(list):
    name: str = ""


@attrs.define
class Slotted:
    name: str = ""


class MoreSlots(Slotted):
    __slots__ = ("more",)


class Private(pydantic.BaseModel):
    _seen: int = 0


class Open(msgspec.Struct, dict=True):
    pass


@dataclass
class Labelled(dict):
    label: str = "kept apart"


def changed(value, **attributes):
    for name, item in attributes.items():
        setattr(value, name, item)
    return value


def with_items(items):
    items.append(1)
    return items


@pytest.mark.parametrize("is_registered", [False, True])
@pytest.mark.parametrize(
    ("make", "lost"),
    [
        (WithArray, "array"),
        (lambda: changed(Run(), epochs=99), "epochs"),
        (lambda: changed(Run(), weights=np.zeros(2)), "weights"),
        (lambda: with_items(Items()), "its content"),
        (lambda: changed(MoreSlots(), more=1), "more"),
        (lambda: changed(Private(), _seen=1), "_seen"),
        (lambda: changed(Open(), more=1), "more"),
    ],
)
def test_state_outside_the_fields_is_refused_by_name(codec, make, lost, is_registered):
    registry = ev.Registry()
    if is_registered:
        registry.register(type(make()))
    for _ in range(2):  # the second time, the core knows the class
        with pytest.raises(ev.EncodeError, match=f"^key: .* so {lost} would be lost"):
            codec.dumps({"key": make()}, registry=registry)


def test_state_that_loading_builds_again_is_no_loss(codec):
    run = Run(3)
    assert run.total == 3
    assert codec.loads(codec.dumps([run, run, Items("a"), Private()])) == [{"size": 3}] * 2 + [
        {"name": "a"},
        {},
    ]


def test_a_mapping_with_a_field_of_its_own_is_refused():
    with pytest.raises(ev.EncodeError, match="label would be lost"):
        ev.dumps(Labelled())


def test_trying_a_class_leaves_the_object_as_it_was():
    @dataclass
    class Growing:
        items: list

        def __post_init__(self):
            self.items.append(0)
            self.ready = True

    value = Growing([])
    assert ev.loads(ev.dumps(value)) == {"items": [0]} == {"items": value.items}


DEFAULTS = [
    dataclasses.make_dataclass("Settings", [("rate", float, 0.1), ("steps", int, 1)]),
    attrs.make_class("Settings", {"rate": attrs.field(default=0.1), "steps": attrs.field(default=1)}),
    pydantic.create_model("Settings", rate=(float, 0.1), steps=(int, 1)),
    msgspec.defstruct("Settings", [("rate", float, 0.1), ("steps", int, 1)]),
]


@pytest.mark.parametrize("kind", DEFAULTS)
def test_defaults_never_stand_for_what_was_stored(kind):
    registry = ev.Registry()
    registry.register(kind, "settings")
    with pytest.raises(ev.ValidationError, match="with rate, found lr instead"):
        through(ev.Named("settings", {"lr": 0.5, "steps": 2}), None, registry=registry)
    for annotation in (list[kind], pydantic.RootModel[list[kind]] if kind is DEFAULTS[2] else list[kind]):
        with pytest.raises(ev.ValidationError, match="found lr instead"):
            through([{"lr": 0.5}], annotation)
    added = ev.Named("settings", {"rate": 0.5, "steps": 2, "new": 1})
    assert through(added, None, registry=registry) == kind(rate=0.5, steps=2)
    assert through(ev.Named("settings", {"steps": 2}), None, registry=registry) == kind(steps=2)
    assert through({}, kind) == kind()


@dataclass
class Targets:
    names: list[str] | None = None
    order: list[str] = field(default_factory=list)

    def __post_init__(self):
        self.names = None if self.names is None else set(self.names)


def test_a_set_passes_for_a_list_only_if_the_class_makes_that_set_of_it(codec):
    assert codec.loads(codec.dumps(Targets(["q", "v"])), type=Targets) == Targets(["v", "q"])
    with pytest.raises(ev.ValidationError, match=r"order: expected list\[str\], found set"):
        codec.loads(codec.dumps({"names": None, "order": {"a"}}), type=Targets)


class Mode(enum.Enum):
    FAST = "fast"


class Swapped(pydantic.BaseModel):
    a: int = pydantic.Field(alias="b")
    b: int = pydantic.Field(alias="c")


class Base(pydantic.BaseModel):
    number: int = 0
    password: str = pydantic.Field("", exclude=True)


class Derived(Base):
    more: int


class Holder(pydantic.BaseModel):
    item: Base


class Strict(pydantic.BaseModel, strict=True):
    mode: Mode
    count: int = 0


class Serialized(pydantic.BaseModel):
    data: pydantic.Base64Bytes
    document: pydantic.Json[list[int]]


class Doubling(pydantic.BaseModel):
    number: Annotated[int, pydantic.AfterValidator(lambda number: 2 * number)]


class Arrays(msgspec.Struct):
    weights: npt.NDArray[np.float32]


@pytest.mark.parametrize(
    "model",
    [
        Swapped(b=1, c=2),
        Strict(mode=Mode.FAST),
        Serialized(data=b"YWJj", document="[1]"),
    ],
)
def test_a_model_takes_its_own_bytes(model):
    assert through(model, type(model)) == model


def test_a_model_still_takes_aliases_and_stays_strict():
    assert through({"b": 1, "c": 2}, Swapped) == Swapped(b=1, c=2)
    assert through({"mode": "fast"}, Strict) == Strict(mode=Mode.FAST)
    with pytest.raises(ev.ValidationError):
        through({"mode": "fast", "count": "1"}, Strict)


def test_a_subclass_keeps_its_fields_and_a_secret_stays_out():
    assert through(Holder(item=Derived(more=1, password="secret")), None) == {
        "item": {"number": 0, "more": 1}
    }


def test_a_registered_models_validators_do_not_change_it_twice():
    registry = ev.Registry()
    registry.register(Doubling)
    assert through(Doubling(number=1), None, registry=registry).number == 2


def test_a_struct_with_an_array():
    assert through(Arrays(np.ones(2, "f4")), Arrays).weights.tolist() == [1, 1]
    with pytest.raises(ev.ValidationError):
        through(Arrays(np.ones(2, "f8")), Arrays)


def test_no_result_depends_on_earlier_calls():
    first, second = (dataclasses.make_dataclass(name, [("x", int)]) for name in "AB")
    assert [type(through({"x": 1}, kind)) for kind in (first | second, second | first)] == [first, second]

    class Table:
        def items(self):
            return [("a", 1)]

    with pytest.raises(ev.EncodeError):
        ev.dumps(Table())
    collections.abc.Mapping.register(Table)
    assert through(Table(), None) == {"a": 1}

    registry = ev.Registry()
    assert through({"x": 1}, first, registry=registry) == first(1)
    registry.register(first, encode=lambda value: value.x, decode=first)
    with pytest.raises(ev.ValidationError):
        through({"x": 1}, first, registry=registry)


def test_an_image_of_several_pictures_is_refused():
    file = io.BytesIO()
    Image.new("RGB", (2, 2)).save(file, "MPO", save_all=True, append_images=[Image.new("RGB", (2, 2))])
    with pytest.raises(ev.EncodeError, match="several frames"):
        ev.dumps(Image.open(file))


@pytest.mark.parametrize(
    ("value", "advice"),
    [(io.BytesIO(), "getvalue"), (list, "the class list; store its name"), (iter([]), "a list")],
)
def test_advice_that_works(value, advice):
    with pytest.raises(ev.EncodeError, match=advice):
        ev.dumps(value)


@pytest.mark.parametrize("name", ["ipc.pipe", "ipc.listen", "datasets.RecordDataset", "datasets.read_bag"])
def test_an_unknown_keyword_names_the_users_call(name):
    module, function = name.split(".")
    with pytest.raises(
        TypeError, match=rf"^{function}(.__init__)?\(\) got an unexpected keyword argument 'colour'"
    ):
        getattr(getattr(ev, module), function)(*["a.ev"] * (module == "datasets"), colour=1)
