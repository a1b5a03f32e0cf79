"""The core learns a class from its first instance. Later instances, and a changed class, must not fool it."""

import abc
import dataclasses
import datetime as dt
import enum
import gc
import io
import pathlib
from typing import Annotated, Any

import annotated_types
import msgspec
import pydantic
import pytest

import evalue_codec as ev
from tests.support.helpers import written


class Level(enum.Enum):
    LOW = 1


def nested(value, depth):
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(("hide", "expected"), [("exclude", {}), ("mask", {"pin": "***"})])
def test_a_field_that_a_rebuilt_model_hides_is_not_stored(hide, expected):
    class Login(pydantic.BaseModel):
        pin: str

    login = Login(pin="1234")
    assert ev.loads(ev.dumps([login, login])) == [{"pin": "1234"}] * 2
    if hide == "exclude":
        Login.model_fields["pin"].exclude = True
    else:
        Login.model_fields["pin"].metadata.append(pydantic.PlainSerializer(lambda _: "***"))
    Login.model_rebuild(force=True)
    assert ev.loads(ev.dumps([login, login])) == [login.model_dump()] * 2 == [expected] * 2


@pytest.mark.parametrize("is_registered", [False, True])
def test_a_rebuilt_model_is_validated_by_its_new_rules(codec, is_registered):
    class Order(pydantic.BaseModel):
        count: int

    registry = ev.Registry()
    if is_registered:
        registry.register(Order)
    options = {"registry": registry, "type": None if is_registered else list[Order]}
    orders = [Order(count=1), Order(count=0)]
    good, bad = (ev.dumps([order] * 2, registry=registry) for order in orders)
    assert codec.loads(bad, **options) == [orders[1]] * 2
    Order.model_fields["count"].metadata.append(annotated_types.Gt(0))
    Order.model_rebuild(force=True)
    with pytest.raises(pydantic.ValidationError):
        Order(count=0)
    with pytest.raises(ev.ValidationError, match="greater than 0"):
        codec.loads(bad, **options)
    assert codec.loads(good, **options) == [orders[0]] * 2


def test_a_union_ranks_a_rebuilt_model_by_its_new_fields(codec):
    narrow = pydantic.create_model("Narrow", x=(int, 0))
    wide = pydantic.create_model("Wide", x=(int, 0), y=(int, 0))
    data = ev.dumps({"x": 1, "y": 2, "p": 3, "q": 4})
    assert codec.loads(data, type=narrow | wide) == wide(x=1, y=2)
    for name in "pq":
        narrow.model_fields[name] = pydantic.fields.FieldInfo(annotation=int, default=0)
    narrow.model_rebuild(force=True)
    assert codec.loads(data, type=narrow | wide) == narrow(x=1, p=3, q=4)


def test_an_open_reader_follows_each_rebuild_of_a_model():
    class Order(pydantic.BaseModel):
        count: int = 0

    records = iter(ev.Reader(io.BytesIO(written([{}] * 3)), type=Order))
    counts = []
    for default in range(3):
        Order.model_fields["count"].default = default
        Order.model_rebuild(force=True)
        counts.append(next(records).count)
    assert counts == [0, 1, 2]


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("depth", range(56, 62))
def test_a_set_near_the_limit_of_nesting(depth, exact):
    days = {dt.date(2020, 1, 1)}
    ev.dumps(days, exact=exact)
    for value in (nested(days, depth), nested({"days": days, "more": 1}, depth - 1)):
        assert ev.loads(ev.dumps(value, exact=exact)) == value


@pytest.mark.parametrize("is_registered", [False, True])
def test_a_struct_takes_an_enum_of_ints_in_any_order(codec, is_registered):
    class Alarm(msgspec.Struct):
        level: Level
        levels: frozenset[Level] = frozenset()
        count: Annotated[int, msgspec.Meta(ge=0)] = 0

    registry = ev.Registry()
    if is_registered:
        registry.register(Level)
    alarm = Alarm(Level.LOW, frozenset(Level))
    for value in (alarm, {"levels": alarm.levels, "level": Level.LOW}):
        assert codec.loads(codec.dumps(value, registry=registry), type=Alarm, registry=registry) == alarm


def test_no_object_is_built_and_dropped_while_loading():
    registry, dropped = ev.Registry(), []

    @registry.register
    @dataclasses.dataclass
    class Temporary:
        name: str

        def __del__(self):
            dropped.append(self.name)

    job = registry.register(dataclasses.make_dataclass("Job", [("files", list[Any])]))
    values = [job([Temporary("a"), pathlib.PurePath("p")])]
    data = ev.dumps(values[0], registry=registry)
    values += [ev.loads(data, registry=registry) for _ in range(3)]
    assert not dropped


def test_an_instance_whose_dict_is_a_subclass():
    box = dataclasses.make_dataclass("Box", ["item"])(1)
    ev.dumps(box)
    box.__dict__ = type("Attributes", (dict,), {})(item=2)
    assert ev.loads(ev.dumps(box)) == {"item": 2}


def test_an_abstract_class_is_refused_each_time():
    @dataclasses.dataclass
    class Shape(abc.ABC):
        size: int

        @abc.abstractmethod
        def area(self): ...

    registry = ev.Registry()
    registry.register(Shape, "shape")
    for _ in range(2):
        with pytest.raises(ev.ValidationError, match="Shape refused it"):
            ev.loads(ev.dumps(ev.Named("shape", {"size": 1})), registry=registry)


def test_bytes_that_are_cut_short_are_reported_before_a_wrong_type(codec):
    point = dataclasses.make_dataclass("Point", [("x", int)])
    with pytest.raises(ev.TruncatedError):
        codec.loads(ev.dumps([{"x": "text"}] * 2)[:-1], type=list[point])


def test_the_collector_is_on_while_a_model_runs_its_own_code():
    seen = []

    class Note(pydantic.BaseModel):
        text: str

        def __new__(cls, *arguments, **fields):
            seen.append(gc.isenabled())
            return super().__new__(cls)

    ev.loads(ev.dumps([{"text": "x" * 600}]), type=list[Note])
    assert seen == [True]


def test_an_old_name_stays_readable_once_its_class_has_a_decoder(codec):
    point, registry = dataclasses.make_dataclass("Point", [("x", int)]), ev.Registry()
    registry.register(point, "v1")
    old = codec.dumps(point(1), registry=registry)
    registry.register(point, "v2", encode=lambda one: one.x, decode=point)
    assert [codec.loads(old, registry=registry) for _ in range(2)] == [point(1)] * 2
