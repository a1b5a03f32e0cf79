"""Beside the usual values: nested classes, small torch tensors, many tensors, and larger records."""

import collections
import dataclasses
import enum
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import torch
from zlib_ng.zlib_ng import crc32

import evalue_codec as ev

from .measuring import OURS, Comparison, Effort, interleave, once, repeated


class Role(enum.Enum):
    USER = "user"
    MODEL = "model"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


@dataclasses.dataclass
class Turn:
    role: Role
    text: str
    kind: Literal["text", "image"] = "text"
    weight: float | None = None


@dataclasses.dataclass
class Chat:
    id: int
    turns: list[Turn]
    scores: dict[str, float]
    last: Turn | None = None


@dataclasses.dataclass(slots=True)
class Sensor:
    level: Level
    readings: list[float]
    unit: Literal["m", "s"] | None


@dataclasses.dataclass
class Station:
    name: str
    sensors: dict[str, Sensor]
    counts: dict[int, list[int]]


def run(effort: Effort, folder: Path) -> Iterator[Comparison]:
    yield from _nested_classes(effort)
    yield from _small_torch_tensors(effort)
    yield from _many_tensors(effort)
    yield from _scans(effort, folder / "records.ev")


def _nested_classes(effort: Effort) -> Iterator[Comparison]:
    turns = [Turn(Role.USER, "Hello there"), Turn(Role.MODEL, "Hi", "image", 0.5)]
    sensors = {name: Sensor(Level.HIGH, [0.5, 1.5], unit) for name, unit in (("a", "m"), ("wind", None))}
    count = effort.sized(500)
    for kind, value in (
        (list[Chat], [Chat(n, turns * 2, {"helpful": 0.5, "safe": 1.0}, turns[0]) for n in range(count)]),
        (dict[str, Station], {f"s{n}": Station("North", sensors, {n: [1, 2, 3]}) for n in range(count)}),
    ):
        decode = msgspec.msgpack.Decoder(kind).decode
        ours, theirs = ev.dumps(value), msgspec.msgpack.encode(value)
        assert ev.loads(ours, type=kind) == decode(theirs) == value
        timers = {
            OURS: repeated("loads(data, type=kind)", effort.seconds, loads=ev.loads, data=ours, kind=kind),
            "msgspec": repeated("decode(data)", effort.seconds, decode=decode, data=theirs),
        }
        work = f"decode 500 nested dataclasses, {kind.__args__[-1].__name__}"
        yield Comparison(work, interleave(timers, 3 * effort.rounds), 1.25)


def _small_torch_tensors(effort: Effort) -> Iterator[Comparison]:
    for name, tensors in (
        ("100 of float32[16]", {f"w{n}": torch.randn(16) for n in range(100)}),
        ("20 of int64[1,128]", {f"ids{n}": torch.ones(1, 128, dtype=torch.int64) for n in range(20)}),
    ):
        names = {"ev": ev, "torch": torch, "tensors": tensors}
        calls = {
            OURS: "ev.loads(ev.dumps(tensors), framework='torch')",
            "from_numpy(t.numpy())": "[torch.from_numpy(t.numpy()) for t in tensors.values()]",
        }
        timers = {key: repeated(call, effort.seconds, **names) for key, call in calls.items()}
        yield Comparison(
            f"round trip of small torch tensors: {name}", interleave(timers, 3 * effort.rounds), 1.2
        )


def _many_tensors(effort: Effort) -> Iterator[Comparison]:
    def timer_for_each(count: int, shape: tuple[int, ...]) -> Any:
        value = {f"layers.{n}.weight": np.ones(shape, "f4") for n in range(count)}
        timer = repeated("ev.loads(ev.dumps(value))", effort.seconds, ev=ev, value=value)
        return lambda: timer() / count

    for count in (10_000, 100_000):
        for shape in ((4,), (8, 16)):
            timers = {OURS: timer_for_each(effort.sized(count), shape), "1,000": timer_for_each(1000, shape)}
            work = f"round trip of {count:,} of float32{list(shape)}, for each"
            yield Comparison(work, interleave(timers, effort.rounds), 0.7)


def _scans(effort: Effort, path: Path) -> Iterator[Comparison]:
    def scan(**options: Any) -> float:
        return once(lambda: collections.deque(ev.Reader(path, **options), maxlen=0))

    for name, record in (
        ("10 kB", {"id": 7, "audio": np.ones(5000, "i2")}),
        ("30 kB", {"ids": np.ones(1900, "i8"), "mask": np.ones(1900, "i8"), "label": 1}),
    ):
        with ev.Writer(path, "w") as writer:
            for _ in range(effort.sized(10_000)):
                writer.write(record)
        timers = {
            OURS: scan,
            "mapped": lambda: scan(mmap=True),
            "bare": lambda: once(lambda: _bare_read(path)),
        }
        times = interleave(timers, effort.rounds)
        yield Comparison(
            f"scan records of {name}", {OURS: times[OURS], "a bare read with CRC-32": times["bare"]}, 0.8
        )
        yield Comparison(
            f"scan records of {name} with mmap=True", {OURS: times["mapped"], "without": times[OURS]}, 1.2
        )


def _bare_read(path: Path) -> int:
    block = memoryview(bytearray(256 << 10))
    crc = 0
    with path.open("rb", buffering=0) as file:
        while size := file.readinto(block):
            crc = crc32(block[:size], crc)
    return crc
