"""Dataclasses against msgspec, the cost of checking a shape, and the memory of `load_into`."""

import dataclasses
import statistics
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np
import torch
from jaxtyping import Int64

import evalue_codec as ev

from .measuring import OURS, Bound, Comparison, Effort, interleave, repeated
from .memory import extra_peak
from .values import records


@dataclasses.dataclass
class Record:
    id: int
    name: str
    score: float
    valid: bool
    tags: list[str]
    box: list[int]


def run(effort: Effort, folder: Path) -> Iterator[Comparison | Bound]:
    yield from _dataclasses(effort)
    for kind in (np.ndarray, torch.Tensor):
        yield _shape_check(kind, effort)
    yield _load_into(effort, folder / "model.ev")


def _dataclasses(effort: Effort) -> Iterator[Comparison]:
    value, kind = [Record(**record) for record in records(effort.sized(1000))], list[Record]
    encode, decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(kind).decode
    ours, theirs = ev.dumps(value), encode(value)
    assert ev.loads(ours, type=kind) == decode(theirs) == value
    names = {
        "ev": ev,
        "encode": encode,
        "decode": decode,
        "value": value,
        "kind": kind,
        "ours": ours,
        "theirs": theirs,
    }
    for work, calls, target in (
        ("encode", {OURS: "ev.dumps(value)", "msgspec": "encode(value)"}, 1),
        ("decode", {OURS: "ev.loads(ours, type=kind)", "msgspec": "decode(theirs)"}, 1.25),
    ):
        timers = {name: repeated(call, effort.seconds, **names) for name, call in calls.items()}
        yield Comparison(f"{work} 1,000 dataclass records", interleave(timers, 3 * effort.rounds), target)


def _shape_check(kind: type, effort: Effort) -> Bound:
    count = effort.sized(1000)
    data = ev.dumps([np.ones((2, 8), np.int64)] * count)
    timers = {
        name: repeated("loads(data, type=kind)", effort.seconds, loads=ev.loads, data=data, kind=list[item])
        for name, item in (("plain", kind), ("shaped", Int64[kind, "batch tokens"]))
    }
    times = interleave(timers, 3 * effort.rounds)
    extra = statistics.median(a - b for a, b in zip(times["shaped"], times["plain"], strict=True))
    return Bound(f"check the dtype and shape of one {kind.__module__} tensor", 1e6 * extra / count, "µs", 1)


def _load_into(effort: Effort, path: Path) -> Bound:
    """One tensor is half of the model, as an embedding can be."""
    rows = effort.sized(16_384)
    layers = f"torch.nn.Embedding({rows}, 2048), *(torch.nn.Linear(2048, {rows // 8}) for _ in range(8))"
    make = f"torch.nn.Sequential({layers})"
    ev.save(state := eval(make).state_dict(), path)
    extra = extra_peak(f"import torch; model = {make}; ev.load_into", f"ev.load_into(model, {str(path)!r})")
    share = 100 * extra / sum(tensor.nbytes for tensor in state.values())
    return Bound("`load_into` a model of 256 MiB: extra peak memory", share, "%", 10)
