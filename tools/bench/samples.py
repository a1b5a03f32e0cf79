"""100,000 small tokenized samples: written, scanned, and read at random."""

import collections
import functools
import itertools
import pickle
import random
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import evalue_codec as ev

from .measuring import OURS, Bound, Comparison, Effort, Timer, growth, interleave, once
from .memory import extra_peak

_BATCH = 1000  # rows in one Arrow record batch
_PICKED = 256  # records in one batch of random reads

Targets = dict[str | None, float | None]
"""By peer; None is the fastest."""


def make_samples(count: int, form: Any, longest: int = 128) -> list[dict[str, Any]]:
    draw = np.random.default_rng(0)
    return [
        {
            "input_ids": form(draw.integers(30_000, size=n)),
            "attention_mask": form(np.ones(n, int)),
            "label": n % 2,
        }
        for n in draw.integers(longest // 8, longest + 1, count).tolist()
    ]


class EvFile:
    def write(self, samples: Any, path: Path) -> None:
        with ev.Writer(path) as writer:
            for sample in samples:
                writer.write(sample)

    def scan(self, path: Path) -> Iterator[Any]:
        return iter(ev.Reader(path))

    def pick(self, path: Path, batches: list[list[int]]) -> Iterator[list[Any]]:
        return map(ev.Reader(path).take, batches)


class Pickles:
    """It has no index, so the offsets for random reads are found beforehand, untimed."""

    def write(self, samples: Any, path: Path) -> None:
        with path.open("wb", buffering=1 << 16) as file:
            for sample in samples:
                pickle.dump(sample, file, 5)

    def scan(self, path: Path) -> Iterator[Any]:
        with path.open("rb") as file:
            try:
                while True:
                    yield pickle.load(file)
            except EOFError:
                return

    def pick(self, path: Path, batches: list[list[int]]) -> Iterator[list[Any]]:
        with path.open("rb") as file:
            for numbers in batches:
                yield [pickle.load(file) for number in numbers if file.seek(self.offsets[number]) >= 0]

    def find_offsets(self, samples: Any) -> None:
        self.offsets = list(
            itertools.accumulate((len(pickle.dumps(sample, 5)) for sample in samples), initial=0)
        )


class Arrow:
    """A mapped IPC file, whose rows are handed out as the same dicts."""

    SCHEMA = pa.schema(
        [("input_ids", pa.list_(pa.int64())), ("attention_mask", pa.list_(pa.int64())), ("label", pa.int64())]
    )

    def __init__(self, form: Any) -> None:
        self.as_lists = form is not np.asarray

    def write(self, samples: Any, path: Path) -> None:
        with pa.ipc.new_file(str(path), self.SCHEMA) as writer:
            for start in range(0, len(samples), _BATCH):
                writer.write(pa.RecordBatch.from_pylist(samples[start : start + _BATCH], self.SCHEMA))

    def scan(self, path: Path) -> Iterator[Any]:
        for columns in self._batches(path):
            yield from map(functools.partial(self._row, columns), range(len(columns[-1])))

    def pick(self, path: Path, batches: list[list[int]]) -> Iterator[list[Any]]:
        stored = list(self._batches(path))
        return ([self._row(stored[n // _BATCH], n % _BATCH) for n in numbers] for numbers in batches)

    def _batches(self, path: Path) -> Iterator[list[Any]]:
        reader = pa.ipc.open_file(pa.memory_map(str(path)))
        for ids, mask, label in (
            reader.get_batch(number).columns for number in range(reader.num_record_batches)
        ):
            yield [ids.offsets.to_numpy(), ids.values.to_numpy(), mask.values.to_numpy(), label.to_numpy()]

    def _row(self, columns: list[Any], row: int) -> dict[str, Any]:
        offsets, ids, mask, label = columns
        span = slice(offsets.item(row), offsets.item(row + 1))
        ids, mask = (ids[span].tolist(), mask[span].tolist()) if self.as_lists else (ids[span], mask[span])
        return {"input_ids": ids, "attention_mask": mask, "label": label.item(row)}


def run(effort: Effort, folder: Path) -> Iterator[Comparison | Bound]:
    count = effort.sized(100_000)
    arrays, lists = Arrow(np.asarray), Arrow(np.ndarray.tolist)
    targets: dict[str, Targets] = {
        "write": {"Arrow IPC": 0.7, "pickles": 2},
        "scan": {"Arrow IPC": 1, "pickles": 2},
        "pick": {"Arrow IPC": 1.1},
    }
    yield from _compare("samples as arrays", make_samples(count, np.asarray), arrays, targets, effort, folder)
    long = make_samples(count // 10, np.asarray, 2048)
    yield from _compare("long samples as arrays", long, arrays, {}, effort, folder)
    targets = {"write": {"pickles": 2}, "scan": {"pickles": 2}}
    samples = make_samples(count, np.ndarray.tolist)
    yield from _compare("samples as lists", samples, lists, targets, effort, folder)
    yield from _scaling(samples, folder)


def _compare(
    kind: str, samples: list[Any], arrow: Arrow, targets: dict[str, Targets], effort: Effort, folder: Path
) -> Iterator[Comparison]:
    numbers = random.Random(0).sample(range(len(samples)), len(samples) // 10)
    batches = [numbers[at : at + _PICKED] for at in range(0, len(numbers), _PICKED)]
    files: dict[str, Any] = {OURS: EvFile(), "pickles": Pickles(), "Arrow IPC": arrow}
    paths = {name: folder / name for name in files}
    files["pickles"].find_offsets(samples)

    def rows(job: str, work: str, timers: dict[str, Timer], **more: Any) -> Iterator[Comparison]:
        times = interleave(timers, effort.rounds)
        for peer, target in targets.get(job, {None: None}).items():
            yield Comparison(work, times, target, peer, **more)

    sizes: dict[str, int] = {}
    for name, file in files.items():
        _writing(file, samples, paths[name])()
        sizes[name] = paths[name].stat().st_size
        assert all(ev.dumps(a) == ev.dumps(b) for a, b in zip(file.scan(paths[name]), samples, strict=True))
        assert ev.dumps(list(file.pick(paths[name], batches))) == ev.dumps(
            [[samples[n] for n in batch] for batch in batches]
        )
    timers = {name: _writing(file, samples, paths[name]) for name, file in files.items()}
    yield from rows("write", f"write {len(samples):,} {kind}", timers, sizes=sizes)
    timers = {name: _reading(file.scan, paths[name]) for name, file in files.items()}
    yield from rows("scan", f"scan {len(samples):,} {kind}", timers)
    timers = {name: _reading(file.pick, paths[name], batches) for name, file in files.items()}
    yield from rows("pick", f"read {len(numbers):,} {kind} at random", timers)


def _scaling(samples: list[Any], folder: Path) -> Iterator[Bound]:
    file, small, large = EvFile(), folder / "small.ev", folder / "large.ev"
    yield growth(
        "write 100,000 samples", _writing(file, samples, small), _writing(file, samples * 10, large), 3
    )
    yield growth("scan 100,000 samples", _reading(file.scan, small), _reading(file.scan, large), 3)
    times = interleave(
        {"last": lambda: once(lambda: ev.Reader(large)[-1]), "scan": _reading(file.scan, large)}, 3
    )
    share = 100 * statistics.median(times["last"]) / statistics.median(times["scan"])
    yield Bound("open a million records and read the last, as a share of a scan", share, "%", 1)
    for name, path, count in (("100,000", small, len(samples)), ("a million", large, 10 * len(samples))):
        writing = (
            f"with ev.Writer({str(folder / 'peak.ev')!r}, 'w') as w:\n for _ in range({count}): w.write(s)"
        )
        yield Bound(
            f"write {name} records: extra peak memory",
            extra_peak(f"s = {samples[0]}", writing) / 2**20,
            "MiB",
        )
        scanning = f"for _ in ev.Reader({str(path)!r}): pass"
        yield Bound(f"scan {name} records: extra peak memory", extra_peak("", scanning) / 2**20, "MiB")
    times = interleave({"small": _appending(small), "large": _appending(large)}, 9)
    ratio = statistics.median(times["large"]) / statistics.median(times["small"])
    yield Bound("append one record: time at ten times the file's size", ratio, "×")


def _writing(file: Any, samples: Any, path: Path) -> Timer:
    def timer() -> float:
        path.unlink(missing_ok=True)
        return once(lambda: file.write(samples, path))

    return timer


def _reading(read: Any, *arguments: Any) -> Timer:
    return lambda: once(lambda: collections.deque(read(*arguments), maxlen=0))


def _appending(path: Path) -> Timer:
    def append() -> None:
        with ev.Writer(path, "a") as writer:
            writer.write(1)

    return lambda: once(append)
