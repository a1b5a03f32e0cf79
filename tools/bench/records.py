"""Real records, with timestamps, UUIDs, Enums and models: in memory, in small files, and in long logs."""

import datetime as dt
import functools
import hashlib
import itertools
import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import safetensors.numpy

import evalue_codec as ev

from . import workloads
from .equality import is_same
from .in_process import run_command
from .measuring import OURS, Comparison, Effort, Timer, interleave, once, repeated
from .peers import FORY, MSGSPEC, PICKLE, PYDANTIC, Codec, fastest_ways
from .workloads import WORKLOADS, make_records

Targets = dict[str | None, float | None]
"""By peer; None is the fastest."""

_ROUND_TRIPS: dict[str, Targets] = {
    "plain dicts": {None: None},
    "dicts with a UTC datetime": {MSGSPEC: 1, PICKLE: 3},
    "dicts with a zoned time": {PICKLE: 2},
    "dicts with a date": {PICKLE: 2},
    "dicts with a duration": {PICKLE: 2},
    "dicts with a UUID": {PICKLE: 4},
    "dicts with numpy scalars": {PICKLE: 4},
    "dicts with a set": {PICKLE: 1.2},
    "dicts with an Enum's member": {MSGSPEC: 1},
    "registered dataclasses": {MSGSPEC: 1.25, FORY: 1.25},
    "registered dataclasses with exact=True": {PICKLE: 2.5},
    "typed dataclasses with times, UUIDs, tuples and NamedTuples": {MSGSPEC: 1.25},
    "typed TypedDicts": {MSGSPEC: 1.25},
    "typed NamedTuples": {MSGSPEC: 1},
    "typed Structs": {MSGSPEC: 0.8},
    "typed pydantic models, flat": {PYDANTIC: 1.2},
    "typed pydantic models, nested": {PYDANTIC: 1.2},
}

# Digests are to be four times as fast as in release 2.0, which a checkout cannot run. So they are timed
# against the standard library's SHA-256 of sorted JSON. These are the ratios that release 2.0 scores there.
_DIGEST_IN_2_0 = 0.15
_HASH_IN_2_0 = 0.61
_SORTED_JSON = "SHA-256 of sorted JSON"

_LOG_ROUNDS = 3
_DISTINCT = 50_000  # records in a log, which then repeats them


def run(effort: Effort, folder: Path) -> Iterator[Comparison]:
    for name, targets in _ROUND_TRIPS.items():
        if effort.wants(work := f"round trip of 1,000 {name}"):
            times = _round_trips(WORKLOADS[name], effort)
            yield from (Comparison(work, times, target, peer) for peer, target in targets.items())
    logs = _Logs(effort, folder)
    rows: list[tuple[str, Callable[[], dict[str, Timer]], float]] = [
        ("two small numpy tensors with exact=True", lambda: _exact_tensors("numpy", effort), 0.5),
        ("two small torch tensors with exact=True", lambda: _exact_tensors("torch", effort), 0.5),
        ("save one small new file", lambda: _small_saves(effort, folder), 0.8),
        ("load one small new file", lambda: _small_loads(effort, folder), 1.2),
        ("digest of 1,000 small dicts", lambda: _digests(effort), 4 * _DIGEST_IN_2_0),
    ]
    for work, timers, target in rows:
        if effort.wants(work):
            yield Comparison(work, interleave(timers(), 3 * effort.rounds), target)
    rows = [
        ("hash a million small dicts", logs.hashing, 4 * _HASH_IN_2_0),
        ("write a million records with timestamps", logs.writing, 1.5),
        ("scan a million records with timestamps", logs.scanning, 1.5),
        ("verify a million records with timestamps", lambda: logs.command("verify", "LOG"), 0.7),
        ("diff a million records with timestamps", lambda: logs.command("diff", "LOG", "COPY"), 0.7),
        (
            "--schema of a million records with timestamps",
            lambda: logs.command("inspect", "LOG", "--schema"),
            0.7,
        ),
        ("--where on the timestamp of a million records", logs.searching, 0.7),
        ("convert a million records from JSON Lines", logs.converting, 1),
    ]
    for work, timers, target in rows:
        if effort.wants(work):
            yield Comparison(work, interleave(timers(), min(_LOG_ROUNDS, effort.rounds)), target)


def _round_trips(workload: workloads.Workload, effort: Effort) -> dict[str, list[float]]:
    value = workload.records(max(20, effort.sized(1000)))
    expected = list(map(workload.comes_back_as, value))
    assert is_same(workload.loads(workload.dumps(value)), expected)
    classes = [workload.cls] if workload.cls else []
    codecs = {OURS: Codec(workload.dumps, workload.loads)} | fastest_ways(
        value, expected, workload.kind, classes
    )
    timers = {
        name: repeated("decode(encode(value))", effort.seconds, value=value, **codec._asdict())
        for name, codec in codecs.items()
    }
    return interleave(timers, 2 * effort.rounds)


def _small_tensors() -> dict[str, Any]:
    return {"attention_mask": np.ones((1, 128), np.int64), "input_ids": np.arange(128)[None]}


def _exact_tensors(framework: str, effort: Effort) -> dict[str, Timer]:
    value = ev.loads(ev.dumps(_small_tensors()), framework=framework)
    calls = {
        OURS: "ev.loads(ev.dumps(value, exact=True))",
        "without it": f"ev.loads(ev.dumps(value), framework={framework!r})",
    }
    assert all(is_same(eval(call, {"ev": ev, "value": value}), value) for call in calls.values())
    return {name: repeated(call, effort.seconds, ev=ev, value=value) for name, call in calls.items()}


def _small_saves(effort: Effort, folder: Path) -> dict[str, Timer]:
    value = _small_tensors()

    def timer(save: Callable[[Any, str], Any], suffix: str) -> float:
        (place := folder / "new").mkdir()
        paths = [str(place / f"{number}{suffix}") for number in range(effort.sized(200))]
        seconds = once(lambda: [save(value, path) for path in paths])
        shutil.rmtree(place)
        return seconds / len(paths)

    return {
        OURS: lambda: timer(ev.save, ".ev"),
        "safetensors": lambda: timer(safetensors.numpy.save_file, ".safetensors"),
    }


def _small_loads(effort: Effort, folder: Path) -> dict[str, Timer]:
    value, timers = _small_tensors(), {}
    for name, path, save, load in (
        (OURS, str(folder / "small.ev"), ev.save, ev.load),
        (
            "safetensors",
            str(folder / "small.safetensors"),
            safetensors.numpy.save_file,
            safetensors.numpy.load_file,
        ),
    ):
        save(value, path)
        assert is_same(dict(sorted(load(path).items())), value)
        timers[name] = repeated("load(path)", effort.seconds, load=load, path=path)
    return timers


def _json_digest(value: Any) -> bytes:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()


def _digests(effort: Effort) -> dict[str, Timer]:
    value = make_records(workloads.request, effort.sized(1000))
    return {
        name: repeated("digest(value)", effort.seconds, digest=digest, value=value)
        for name, digest in ((OURS, ev.digest), (_SORTED_JSON, _json_digest))
    }


class _Logs:
    """The rows on a million records. Each input is written when a row first needs it."""

    def __init__(self, effort: Effort, folder: Path) -> None:
        self._count = effort.sized(1_000_000)
        self._folder = folder
        self._distinct = functools.cache(lambda make: make_records(make, min(self._count, _DISTINCT)))

    def hashing(self) -> dict[str, Timer]:
        log, lines = self._file("plain.ev", workloads.request), self._file("plain.jsonl", workloads.request)

        def hash_lines() -> bytes:
            whole = hashlib.sha256()
            with lines.open() as file:
                for line in file:
                    whole.update(_json_digest(json.loads(line)))
            return whole.digest()

        return _timers({OURS: lambda: run_command("hash", log), _SORTED_JSON: hash_lines})

    def writing(self) -> dict[str, Timer]:
        def timer(path: Path) -> float:
            records = self._records(workloads.timed_request)
            path.unlink(missing_ok=True)
            return once(lambda: _WRITERS[path.suffix](records, path))

        return {
            OURS: lambda: timer(self._folder / "new.ev"),
            "orjson": lambda: timer(self._folder / "new.jsonl"),
        }

    def scanning(self) -> dict[str, Timer]:
        make = workloads.timed_request
        log, lines = self._file("timed.ev", make), self._file("timed.jsonl", make)
        for records in (ev.Reader(log), _timed_lines(lines)):
            assert is_same(list(itertools.islice(records, _DISTINCT)), self._distinct(make))

        def scan_log() -> None:
            for _ in ev.Reader(log):
                pass

        def scan_lines() -> None:
            loads, parse_time = orjson.loads, dt.datetime.fromisoformat
            with lines.open("rb") as file:
                for line in file:
                    record = loads(line)
                    record["time"] = parse_time(record["time"])

        return _timers({OURS: scan_log, "orjson": scan_lines})

    def command(self, *arguments: str) -> dict[str, Timer]:
        """Time a command on each log. LOG stands for the log's path, and COPY for that of an equal file."""
        actions = {}
        for name, stem, make in _WITH_AND_WITHOUT_DATETIMES:
            files = {"LOG": f"{stem}.ev", "COPY": f"{stem}-copy.ev"}
            filled = [self._file(files[word], make) if word in files else word for word in arguments]
            actions[name] = functools.partial(run_command, *filled)
        return _timers(actions)

    def searching(self) -> dict[str, Timer]:
        """About one record in a hundred is late enough."""
        since = workloads.START + dt.timedelta(
            seconds=int(0.99 * workloads.STEP * min(self._count, _DISTINCT))
        )
        actions, printed = {}, []
        bounds = (repr(since.isoformat()), since.timestamp())
        for (name, stem, make), bound in zip(_WITH_AND_WITHOUT_DATETIMES, bounds, strict=True):
            log, output = self._file(f"{stem}.ev", make), self._folder / f"{stem}.txt"
            actions[name] = functools.partial(
                run_command, "get", log, "id", "-w", f"time > {bound}", output=output
            )
            actions[name]()
            printed.append(output.read_text())
        assert printed[0] == printed[1] != ""
        return _timers(actions)

    def converting(self) -> dict[str, Timer]:
        lines = self._file("plain.jsonl", workloads.request)
        ours, theirs = self._folder / "converted.ev", self._folder / "looped.ev"

        def loop() -> None:
            with lines.open() as file, ev.Writer(theirs, "w") as writer:
                for line in file:
                    writer.write(json.loads(line))

        actions = {OURS: lambda: run_command("convert", lines, ours), "a loop of json.loads": loop}
        for action in actions.values():
            action()
        run_command("diff", ours, theirs)
        return _timers(actions)

    def _records(self, make: workloads.Make) -> list[Any]:
        return list(itertools.islice(itertools.cycle(self._distinct(make)), self._count))

    def _file(self, name: str, make: workloads.Make) -> Path:
        path = self._folder / name
        if not path.exists():
            _WRITERS[path.suffix](self._records(make), path)
        return path


def _timers(actions: dict[str, Callable[[], Any]]) -> dict[str, Timer]:
    return {name: functools.partial(once, action) for name, action in actions.items()}


def _write_log(records: list[Any], path: Path) -> None:
    with ev.Writer(path) as writer:
        for record in records:
            writer.write(record)


def _write_lines(records: list[Any], path: Path) -> None:
    dumps, newline = orjson.dumps, orjson.OPT_APPEND_NEWLINE
    with path.open("wb", buffering=1 << 16) as file:
        for record in records:
            file.write(dumps(record, option=newline))


def _timed_lines(path: Path) -> Iterator[dict[str, Any]]:
    with path.open("rb") as file:
        for record in map(orjson.loads, file):
            yield record | {"time": dt.datetime.fromisoformat(record["time"])}


_WRITERS = {".ev": _write_log, ".jsonl": _write_lines}
_WITH_AND_WITHOUT_DATETIMES = (
    (OURS, "timed", workloads.timed_request),
    ("a float in its place", "floats", workloads.float_timed_request),
)
