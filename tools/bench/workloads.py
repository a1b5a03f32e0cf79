"""Records like those of real programs: a model server's log, orders, and users.

from tools.bench.workloads import WORKLOADS
workload = WORKLOADS["dicts with a UTC datetime"]
records = workload.records(1000)
workload.loads(workload.dumps(records))
"""

import dataclasses
import datetime as dt
import enum
import functools
import random
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import pydantic
from typing_extensions import TypedDict  # pydantic wants this one before Python 3.12

import evalue_codec as ev

START = dt.datetime(2026, 3, 1, tzinfo=dt.UTC)
STEP = 0.25  # the seconds between two records, on average
ZONES = [ZoneInfo(name) for name in ("Europe/Berlin", "America/New_York", "Asia/Tokyo")]
_MODELS = ["all-MiniLM-L6-v2", "bge-small-en", "SmolLM2-135M", "whisper-tiny", "clip-vit-base"]
_TAGS = ["batch", "cached", "eu", "us", "mobile", "retry", "trial", "web"]
_NAMES = ["Ada Okafor", "Bruno Díaz", "Chen Wei", "Dana Levi", "Emil Novák", "Farah Khan", "Grace Park"]

Make = Callable[[int, random.Random], Any]
"""Makes the record with a given number."""


class Outcome(enum.Enum):
    OK = "ok"
    TIMEOUT = "timeout"
    REJECTED = "rejected"


@dataclasses.dataclass
class Request:
    id: int
    model: str
    latency_ms: float
    tokens: int
    cached: bool


class RequestDict(TypedDict):
    id: int
    model: str
    latency_ms: float
    tokens: int
    cached: bool


class RequestTuple(NamedTuple):
    id: int
    model: str
    latency_ms: float
    tokens: int
    cached: bool


class RequestStruct(msgspec.Struct):
    id: int
    model: str
    latency_ms: float
    tokens: int
    cached: bool


class RequestModel(pydantic.BaseModel):
    id: int
    model: str
    latency_ms: float
    tokens: int
    cached: bool


class Place(NamedTuple):
    latitude: float
    longitude: float


@dataclasses.dataclass
class Delivery:
    id: uuid.UUID
    customer: str
    ordered: dt.datetime
    delivered: dt.datetime | None
    size_cm: tuple[int, int, int]
    place: Place


class Line(pydantic.BaseModel):
    sku: str
    quantity: int
    price: float


class Order(pydantic.BaseModel):
    id: uuid.UUID
    customer: str
    placed: dt.datetime
    outcome: Outcome
    lines: list[Line]
    note: str | None = None


def moment(number: int, draw: random.Random) -> dt.datetime:
    return START + dt.timedelta(seconds=STEP * (number + draw.random()))


def new_uuid(draw: random.Random) -> uuid.UUID:
    return uuid.UUID(int=draw.getrandbits(128), version=4)


def request(number: int, draw: random.Random) -> dict[str, Any]:
    """Make a record of plain values. Its text is a new object, as text that came from a socket is."""
    return {
        "id": 100_000 + number,
        "model": draw.choice(_MODELS).encode().decode(),
        "latency_ms": round(draw.expovariate(1 / 60), 3),
        "tokens": draw.randrange(1, 2048),
        "cached": draw.random() < 0.3,
    }


def request_with(**fields: Make) -> Make:
    return lambda number, draw: (
        request(number, draw) | {key: make(number, draw) for key, make in fields.items()}
    )


def request_as(cls: type) -> Make:
    return lambda number, draw: cls(**request(number, draw))


timed_request = request_with(time=moment)
float_timed_request = request_with(time=lambda number, draw: moment(number, draw).timestamp())


def _numpy_request(number: int, draw: random.Random) -> dict[str, Any]:
    record = request(number, draw)
    return record | {"latency_ms": np.float32(record["latency_ms"]), "tokens": np.int64(record["tokens"])}


def _delivery(number: int, draw: random.Random) -> Delivery:
    ordered = moment(number, draw)
    return Delivery(
        new_uuid(draw),
        draw.choice(_NAMES),
        ordered,
        ordered + dt.timedelta(hours=draw.uniform(2, 90)) if draw.random() < 0.8 else None,
        (draw.randrange(5, 120), draw.randrange(5, 80), draw.randrange(1, 60)),
        Place(round(draw.uniform(-60, 70), 5), round(draw.uniform(-180, 180), 5)),
    )


def _order(number: int, draw: random.Random) -> Order:
    lines = [
        Line(
            sku=f"SKU-{draw.randrange(10**5)}", quantity=draw.randint(1, 5), price=draw.randrange(9999) / 100
        )
        for _ in range(draw.randint(1, 4))
    ]
    return Order(
        id=new_uuid(draw),
        customer=draw.choice(_NAMES),
        placed=moment(number, draw),
        outcome=draw.choice(list(Outcome)),
        lines=lines,
        note="Leave it at the door." if draw.random() < 0.2 else None,
    )


def make_records(make: Make, count: int) -> list[Any]:
    draw = random.Random(0)
    return [make(number, draw) for number in range(count)]


REGISTRY = ev.Registry()
REGISTRY.register(Request, "bench.Request")


@dataclasses.dataclass(frozen=True)
class Workload:
    """One kind of record, and the options with which a list of them is encoded and decoded."""

    make: Make
    cls: type | None = None  # the class of a record, if it is not a plain dict
    is_registered: bool = False  # otherwise, `cls` is given as `type=`
    exact: bool = False
    comes_back_as: Callable[[Any], Any] = lambda record: record

    def records(self, count: int) -> list[Any]:
        return make_records(self.make, count)

    @property
    def kind(self) -> Any:
        """The annotation of a list of these records, or None for plain dicts."""
        return None if self.cls is None else list[self.cls]  # type: ignore[name-defined]

    @property
    def dumps(self) -> Callable[[Any], bytes]:
        if self.is_registered:
            return functools.partial(ev.dumps, registry=REGISTRY, exact=self.exact)
        return functools.partial(ev.dumps, exact=True) if self.exact else ev.dumps

    @property
    def loads(self) -> Callable[[bytes], Any]:
        if self.is_registered:
            return functools.partial(ev.loads, registry=REGISTRY)
        return ev.loads if self.cls is None else functools.partial(ev.loads, type=self.kind)


WORKLOADS = {
    "plain dicts": Workload(request),
    "dicts with a UTC datetime": Workload(timed_request),
    "dicts with a zoned time": Workload(
        request_with(time=lambda number, draw: moment(number, draw).astimezone(draw.choice(ZONES)))
    ),
    "dicts with a date": Workload(
        request_with(day=lambda _, draw: START.date() - dt.timedelta(draw.randrange(3000)))
    ),
    "dicts with a duration": Workload(
        request_with(waited=lambda _, draw: dt.timedelta(seconds=draw.expovariate(0.1)))
    ),
    "dicts with a UUID": Workload(request_with(trace=lambda _, draw: new_uuid(draw))),
    "dicts with numpy scalars": Workload(_numpy_request),
    "dicts with a set": Workload(
        request_with(tags=lambda _, draw: set(draw.sample(_TAGS, draw.randint(1, 4))))
    ),
    "dicts with an Enum's member": Workload(
        request_with(outcome=lambda _, draw: draw.choice(list(Outcome))),
        comes_back_as=lambda record: record | {"outcome": record["outcome"].value},
    ),
    "registered dataclasses": Workload(request_as(Request), Request, is_registered=True),
    "registered dataclasses with exact=True": Workload(
        request_as(Request), Request, is_registered=True, exact=True
    ),
    "typed dataclasses with times, UUIDs, tuples and NamedTuples": Workload(_delivery, Delivery),
    "typed TypedDicts": Workload(request, RequestDict),
    "typed NamedTuples": Workload(request_as(RequestTuple), RequestTuple),
    "typed Structs": Workload(request_as(RequestStruct), RequestStruct),
    "typed pydantic models, flat": Workload(request_as(RequestModel), RequestModel),
    "typed pydantic models, nested": Workload(_order, Order),
}
