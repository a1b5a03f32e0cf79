import collections.abc
import enum
import io
import pickle
from dataclasses import InitVar, dataclass, field
from pathlib import Path
from typing import NamedTuple

import attrs
import msgspec
import pydantic
import pytest
from PIL import Image

import evalue_codec as ev


class Mode(enum.Enum):
    FAST = "fast"


class Level(enum.IntEnum):
    LOW = 1


@dataclass
class Optimizer:
    lr: float


@dataclass
class Config:
    optimizer: Optimizer
    mode: Mode = Mode.FAST
    out: Path = Path("run")
    betas: tuple[float, ...] = ()
    hook: collections.abc.Callable | None = None
    steps: int = field(default=0, init=False)

    def __post_init__(self):
        self.out = self.out / "logs"
        self.ready = True


@dataclass
class Tuned(Config):
    rank: int = 8


@dataclass
class Seeded:
    seed: InitVar[int]
    state: int = 0

    def __post_init__(self, seed):
        self.state = seed


@attrs.frozen
class Layer:
    width: int = attrs.field(converter=lambda width: 2 * width)


class Span(NamedTuple):
    mode: Mode


class Model(pydantic.BaseModel):
    mode: Mode


class Message(msgspec.Struct):
    mode: Mode


VALUES = [
    Mode.FAST,
    Level.LOW,
    Config(Optimizer(1), betas=[0.9]),
    Seeded(5),
    Layer(2),
    Span(Mode.FAST),
    Model(mode="fast"),
    Message(Mode.FAST),
]


@pytest.fixture
def registry():
    return ev.Registry()


def test_without_registration_they_are_their_plain_values(codec):
    value = [{Mode.FAST: Mode.FAST, (Level.LOW,): 0}, Layer(1), Model(mode="fast"), Message(Mode.FAST)]
    assert codec.dumps(value) == ev.dumps([{"fast": "fast", (1,): 0}, {"width": 2}, *[{"mode": "fast"}] * 2])


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_the_class_alone_is_enough(codec, registry, value):
    plain = codec.dumps([value] * 3, registry=registry)
    assert registry.register(type(value)) is type(value)
    data = codec.dumps([value] * 3, registry=registry)
    assert data == ev.dumps([value] * 3, registry=registry) != plain
    assert repr(codec.loads(data, registry=pickle.loads(pickle.dumps(registry)))) == repr([value] * 3)
    assert codec.loads(data)[0].name == f"{__name__}.{type(value).__name__}"
    assert repr(
        codec.loads(data, registry=registry, type=list[type(value)] if type(value) is not Config else None)
    ) == repr([value] * 3)


def test_an_instance_keeps_its_state_and_gets_what_post_init_adds(registry):
    registry.register(Config)
    config = Config(Optimizer(None))
    config.steps = 7
    loaded = ev.loads(ev.dumps(config, registry=registry), registry=registry)
    assert vars(loaded) == vars(config)


def test_a_registered_enum_is_itself_as_a_key(registry):
    registry.register(Level)
    assert repr(ev.loads(ev.dumps({Level.LOW: 1}, registry=registry), registry=registry)) == repr(
        {Level.LOW: 1}
    )


def test_a_type_still_checks_a_registered_instance(registry):
    registry.register(Optimizer)
    with pytest.raises(ev.ValidationError, match="lr: expected float, found str"):
        ev.loads(ev.dumps(Optimizer("x"), registry=registry), registry=registry, type=Optimizer)


def test_subclasses_come_back_as_themselves(registry):
    registry.register(Config, "config", subclasses=True)
    values = [Tuned(Optimizer(0.1), rank=2), Config(Optimizer(0.1))]
    assert ev.loads(ev.dumps(values, registry=registry), registry=registry) == values
    for name in ("config:builtins.dict", "config:tests.Missing", f"config:{__name__}.Optimizer"):
        assert ev.loads(ev.dumps(ev.Named(name, {})), registry=registry) == ev.Named(name, {})


def test_a_registration_with_functions_covers_subclasses_and_wins_over_a_built_in_name(registry):
    Image.new("L", (2, 3)).save(file := io.BytesIO(), "JPEG")
    registry.register(Image.Image, "size", encode=lambda image: image.size, decode=list, subclasses=True)
    assert ev.loads(ev.dumps(Image.open(file), registry=registry), registry=registry) == [2, 3]


def test_a_field_that_is_not_set_is_named(codec):
    whole, broken = Optimizer(1.0), Optimizer(1.0)
    del broken.lr
    with pytest.raises(ev.EncodeError, match=r"\[1\]: cannot encode .*Optimizer: AttributeError"):
        codec.dumps([whole, broken])


def test_any_other_class_needs_its_functions(registry):
    for arguments, options in (((io.BytesIO,), {}), ((Config,), {"encode": str}), ((Config, 1), {})):
        with pytest.raises(TypeError):
            registry.register(*arguments, **options)
