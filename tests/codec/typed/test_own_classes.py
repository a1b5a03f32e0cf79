"""An object comes back as its own class and with its attributes, or is refused."""

import collections
import dataclasses
import enum
import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import attrs
import msgspec
import numpy as np
import pydantic
import pytest
import scipy.stats
from typing_extensions import TypeAliasType, TypedDict

import evalue_codec as ev


def registry_of(*kinds):
    registry = ev.Registry()
    for kind in kinds:
        registry.register(kind)
    return registry


def through(value, registry, codec=ev, **options):
    return codec.loads(codec.dumps(value, registry=registry, **options), registry=registry)


class Base:
    def __init__(self, number):
        self.number = number


class Sub(Base):
    pass


def test_exact_and_digest_refuse_a_subclass_that_decode_does_not_give_back():
    registry = ev.Registry()
    registry.register(Base, encode=lambda one: one.number, decode=Base, subclasses=True)
    assert type(through(Sub(1), registry)) is type(through(Base(1), registry, exact=True)) is Base
    for refuse in (
        lambda value: through(value, registry, exact=True),
        lambda value: ev.digest(value, registry=registry),
    ):
        with pytest.raises(ev.EncodeError, match="^key: .*Sub is stored as its base"):
            refuse({"key": Sub(1)})


def test_a_decode_that_gives_the_subclass_back_is_exact():
    registry = ev.Registry()
    registry.register(
        Base,
        encode=lambda one: {"is_sub": type(one) is Sub, "number": one.number},
        decode=lambda stored: (Sub if stored.pop("is_sub") else Base)(**stored),
        subclasses=True,
    )
    assert type(through(Sub(1), registry, exact=True)) is Sub
    assert ev.digest(Sub(1), registry=registry) != ev.digest(Base(1), registry=registry)


@dataclass
class Adam:
    lr: float = 0.1


@dataclass
class Sgd:
    lr: float = 0.1


class Speed(enum.Enum):
    FAST = "fast"


class Pace(enum.StrEnum):
    FAST = "fast"


@dataclass
class Normalizing:
    optimizer: dict | None = None
    speeds: list[str] = dataclasses.field(default_factory=list)

    def __post_init__(self):
        if not isinstance(self.optimizer, Adam):
            self.optimizer = Adam(**self.optimizer or {})
        self.speeds = list(map(Speed, self.speeds))


def test_what_post_init_makes_of_a_field_is_kept(codec):
    value = Normalizing({"lr": 0.5}, ["fast"])
    assert through(value, registry_of(Normalizing), codec) == value


@pytest.mark.torch
def test_training_arguments_come_back_whole(tmp_path):
    from transformers import TrainingArguments

    value = TrainingArguments(str(tmp_path), accelerator_config={"split_batches": True}, use_cpu=True)
    found = through(value, registry_of(TrainingArguments))
    assert found == value
    assert found.accelerator_config.split_batches
    assert {key: type(item) for key, item in vars(found).items()} == {
        key: type(item) for key, item in vars(value).items()
    }


HOLDERS = [
    lambda annotation: dataclasses.make_dataclass("Holder", [("item", annotation)]),
    lambda annotation: attrs.make_class("Holder", {"item": attrs.field(type=annotation)}),
    lambda annotation: NamedTuple("Holder", [("item", annotation)]),
    lambda annotation: pydantic.create_model("Holder", item=(annotation, ...)),
]


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize(
    ("annotation", "wrap"),
    [
        (Adam | Sgd, lambda one: one),
        (dict[str, list[Adam | Sgd]], lambda one: {"a": [one]}),
        (TypeAliasType("Optimizer", Adam | Sgd), lambda one: one),
        (TypedDict("Options", {"a": Adam | Sgd}), lambda one: {"a": one}),
    ],
)
def test_a_field_that_would_come_back_as_a_rival_class_is_refused(codec, holder, annotation, wrap):
    kind = holder(annotation)
    registry = registry_of(kind)
    assert through(kind(item=wrap(Adam())), registry, codec) == kind(item=wrap(Adam()))
    with pytest.raises(ev.EncodeError, match="item: .*Sgd would come back as .*Adam"):
        codec.dumps(kind(item=wrap(Sgd())), registry=registry)
    registry.register(Sgd)
    assert through(kind(item=wrap(Sgd())), registry, codec) == kind(item=wrap(Sgd()))


def test_a_subclass_in_a_field_is_refused_even_if_it_is_defined_late(codec):
    base = dataclasses.make_dataclass("Base", [("lr", float)])
    kind = HOLDERS[0](base)
    registry = registry_of(kind)
    assert through([kind(base(0.1))] * 2, registry, codec) == [kind(base(0.1))] * 2
    derived = dataclasses.make_dataclass("Derived", [("decay", float)], bases=(base,))
    with pytest.raises(ev.EncodeError, match="Derived would come back as .*Base"):
        codec.dumps(kind(derived(0.1, 0.2)), registry=registry)


def test_a_member_may_come_back_as_a_value_only_if_it_equals_that():
    kind = HOLDERS[0](str | Speed | Pace)
    assert through(kind(Pace.FAST), registry_of(kind)) == kind(Pace.FAST)
    with pytest.raises(ev.EncodeError, match="Speed would come back as str"):
        ev.dumps(kind(Speed.FAST), registry=registry_of(kind))


def with_attribute(base, *arguments, name="extra"):
    value = type("Mine", (base,), {})(*arguments)
    setattr(value, name, 1)
    return value


BASES = [(dict,), (list,), (tuple,), (set,), (collections.deque,), (str,), (bytes,), (int,), (float,)]
BASES += [(collections.OrderedDict,), (collections.namedtuple("Point", "x"), 1)]


@pytest.mark.parametrize("base", BASES, ids=lambda base: base[0].__name__)
def test_a_subclass_of_a_built_in_type_is_refused_if_it_has_a_public_attribute(codec, base):
    with pytest.raises(ev.EncodeError, match="extra would be lost"):
        codec.dumps(with_attribute(*base))
    assert codec.dumps(with_attribute(*base, name="_cache")) == codec.dumps(base[0](*base[1:]))


def test_results_that_are_tuples_with_further_fields_are_refused():
    with pytest.raises(ev.EncodeError, match="df would be lost"):
        ev.dumps(scipy.stats.ttest_ind([1, 2, 3], [2, 3, 5]))
    with pytest.raises(ev.EncodeError, match="tm_zone"):
        ev.dumps(time.gmtime(0))


@pytest.mark.parametrize("measure", [scipy.stats.spearmanr, scipy.stats.pearsonr, scipy.stats.kendalltau])
def test_a_second_name_for_an_item_is_no_loss(measure):
    result = measure([1, 2, 3, 4], [2, 3, 5, 4])
    assert ev.loads(ev.dumps(result)) == tuple(result)


def test_digest_refuses_an_enums_member_in_an_array_of_objects():
    with pytest.raises(ev.EncodeError, match="register the class"):
        ev.digest(np.array([enum.StrEnum("Split", "train").train], object))


def test_attributes_that_mirror_the_items_are_no_loss():
    class Attributes(dict):
        def __init__(self, **items):
            super().__init__(items)
            self.__dict__ = self

    assert ev.loads(ev.dumps(Attributes(a=1))) == {"a": 1}


@dataclass(frozen=True)
class Frozen:
    lr: float = 0.1


ANONYMOUS = [
    Adam(),
    Speed.FAST,
    Pace.FAST,
    collections.namedtuple("Point", "x")(1),
    attrs.make_class("Settings", ["lr"])(0.1),
    pydantic.create_model("Settings", lr=float)(lr=0.1),
    msgspec.defstruct("Settings", ["lr"])(0.1),
]


@pytest.mark.parametrize("value", ANONYMOUS, ids=lambda value: type(value).__name__)
def test_a_digest_needs_the_class_to_be_registered(value):
    holder = HOLDERS[0](Any)
    for nested in (value, {"a": [value]}, holder(value)):
        with pytest.raises(ev.EncodeError, match="register the class"):
            ev.digest(nested, registry=registry_of(holder))
    registry = registry_of(type(value))
    stored = ev.loads(ev.dumps(value, registry=registry), registry=ev.Registry())
    assert ev.digest(value, registry=registry) == ev.digest(stored) != ev.digest(stored.value)


@pytest.mark.parametrize("key", [Speed.FAST, Pace.FAST, Frozen(), (1, Speed.FAST), frozenset({Pace.FAST})])
def test_that_holds_for_keys_and_items_of_sets_too(key):
    for value in ({key: 1}, {key}, collections.Counter([key])):
        with pytest.raises(ev.EncodeError, match="register the class"):
            ev.digest(value)


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize(
    ("annotation", "item"),
    [
        (Adam, Adam()),
        (list[Speed] | None, [Speed.FAST]),
        (dict[Speed, Adam], {Speed.FAST: Adam()}),
        (set[Frozen], {Frozen()}),
    ],
)
def test_a_class_that_an_annotation_names_needs_no_registration(holder, annotation, item):
    value = holder(annotation)(item=item)
    registry = registry_of(type(value))
    stored = ev.loads(ev.dumps(value, registry=registry), registry=ev.Registry())
    assert ev.digest(value, registry=registry) == ev.digest(stored)


def test_an_exception_that_is_no_refusal_is_not_swallowed_by_a_union():
    @dataclass
    class Slow:
        lr: float

        def __post_init__(self):
            raise TimeoutError

    with pytest.raises(ev.ValidationError) as caught:
        ev.loads(ev.dumps({"lr": 0.1}), type=Slow | Adam)
    assert type(caught.value.__cause__) is TimeoutError


def holder_of(annotation):
    kind = dataclasses.make_dataclass("Holder", [("item", annotation)])
    registry = ev.Registry()
    registry.register(kind)
    return kind, registry


def test_a_dict_that_would_come_back_as_its_rival_class_is_refused(codec):
    holder, registry = holder_of(list[Frozen | dict])
    with pytest.raises(ev.EncodeError, match=r"item: dict would come back as .*Frozen"):
        codec.dumps(holder([{"lr": 0.5}]), registry=registry)
    value = holder([{"other": 1}, Frozen(0.5)])
    assert codec.loads(codec.dumps(value, registry=registry), registry=registry) == value
    registry.register(Frozen)
    value = holder([{"lr": 0.5}, Frozen(0.5)])
    assert codec.loads(codec.dumps(value, registry=registry), registry=registry) == value


def test_a_subclass_is_noticed_although_it_is_defined_after_the_first_use(codec):
    base = dataclasses.make_dataclass("Base", [("lr", float)])
    holder, registry = holder_of(base)
    for _ in range(2):  # the second time, the core knows the class
        data = codec.dumps(holder(base(0.5)), registry=registry)
    later = type("Later", (base,), {})
    with pytest.raises(ev.EncodeError, match="Later would come back as"):
        codec.dumps(holder(later(0.5)), registry=registry)
    assert codec.dumps(holder(base(0.5)), registry=registry) == data
