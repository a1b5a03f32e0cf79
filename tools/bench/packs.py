"""Compressed logs of small records with timestamps, against JSON Lines with zstd and against Parquet."""

import datetime as dt
import functools
import io
import itertools
import random
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.parquet as pq
import zstandard

import evalue_codec as ev

from . import workloads
from .equality import is_same
from .measuring import OURS, Bound, Comparison, Effort, Timer, interleave, once
from .workloads import Make, make_records, moment

_LINES = "orjson with zstd"
_ROUNDS = 3
_DISTINCT = 100_000  # records in a log, which then repeats them. That is far beyond zstd's window.
_ROW_GROUP = 1000
_READS = 1000

_PATHS = ["/v1/chat", "/v1/embed", "/v1/rerank", "/health"]


def _metrics(number: int, draw: random.Random) -> dict[str, Any]:
    return {
        "time": moment(number, draw),
        "step": number,
        "loss": 2 / (1 + number / 1e4) + draw.gauss(0, 0.05),
        "lr": 3e-4 * (1 - number / 2e6),
        "grad_norm": draw.lognormvariate(0, 0.3),
    }


def _event(number: int, draw: random.Random) -> dict[str, Any]:
    """Make a nested record with free text, and a field that is usually None."""
    user = draw.randrange(5000)
    return {
        "time": moment(number, draw),
        "path": draw.choice(_PATHS),
        "user": {"id": user, "tier": "pro" if user % 5 == 0 else "free"},
        "message": f"served {draw.randrange(1, 64)} items from shard {draw.randrange(16)}",
        "error": "the model timed out" if draw.random() < 0.02 else None,
    }


def _tokens(number: int, draw: random.Random) -> dict[str, Any]:
    """Make a record of token ids, in which low ids are the most common, as in a real vocabulary."""
    ids = [int(50_000 ** draw.random()) for _ in range(draw.randrange(8, 40))]
    return {"time": moment(number, draw), "id": number, "tokens": ids}


_SHAPES: dict[str, Make] = {
    "requests": workloads.timed_request,
    "training metrics": _metrics,
    "nested events": _event,
    "token ids": _tokens,
}
_AVERAGE = "a million records with timestamps, compressed: size against JSON Lines with zstd, on average"


def run(effort: Effort, folder: Path) -> Iterator[Comparison | Bound]:
    ratios = []
    for shape, make in _SHAPES.items():
        log = _Log(make, effort, folder / shape)
        sizing = f"a million {shape}, compressed: size against JSON Lines with zstd"
        if effort.wants(sizing) or effort.wants(_AVERAGE):
            ratios.append(log.size_ratio())
            yield Bound(sizing, ratios[-1], "×", 1.3)
        rows: list[tuple[str, Callable[[], dict[str, Timer]], float]] = [
            (f"write a million {shape}, compressed", log.writing, 1.5),
            (f"scan a million {shape}, compressed", log.scanning, 1.5),
            (f"one of a million {shape} at random, compressed", log.seeking, 8),
        ]
        for work, timers, target in rows:
            if effort.wants(work):
                yield Comparison(work, interleave(timers(), min(_ROUNDS, effort.rounds)), target)
    if effort.wants(_AVERAGE):
        yield Bound(_AVERAGE, statistics.mean(ratios), "×", 1)


class _Log:
    """The records of one shape, in each format. A file is written when a row first needs it."""

    def __init__(self, make: Make, effort: Effort, stem: Path) -> None:
        self._make = make
        self._count = effort.sized(1_000_000)
        self._reads = effort.sized(_READS)
        self._stem = stem

    @functools.cached_property
    def _records(self) -> list[Any]:
        distinct = make_records(self._make, min(self._count, _DISTINCT))
        return list(itertools.islice(itertools.cycle(distinct), self._count))

    def size_ratio(self) -> float:
        return self._file(".ev").stat().st_size / self._file(".zst").stat().st_size

    def writing(self) -> dict[str, Timer]:
        def timer(suffix: str) -> float:
            path, records = self._stem.with_suffix(suffix), self._records
            path.unlink(missing_ok=True)
            return once(lambda: _WRITERS[suffix](records, path))

        return {OURS: lambda: timer(".ev"), _LINES: lambda: timer(".zst")}

    def scanning(self) -> dict[str, Timer]:
        log, lines = self._file(".ev"), self._file(".zst")
        assert is_same(ev.Reader(log)[:_READS], self._records[:_READS])

        def scan_log() -> None:
            for _ in ev.Reader(log):
                pass

        def scan_lines() -> None:
            loads, parse_time = orjson.loads, dt.datetime.fromisoformat
            with io.BufferedReader(zstandard.open(lines, "rb"), 1 << 17) as file:
                for line in file:
                    record = loads(line)
                    record["time"] = parse_time(record["time"])

        return {OURS: lambda: once(scan_log), _LINES: lambda: once(scan_lines)}

    def seeking(self) -> dict[str, Timer]:
        """Both files are open already, and each read gives a dict."""
        reader, table = ev.Reader(self._file(".ev")), pq.ParquetFile(self._file(".parquet"))
        numbers = random.Random(0).choices(range(self._count), k=self._reads)

        def from_table(number: int) -> Any:
            group, row = divmod(number, _ROW_GROUP)
            return table.read_row_group(group, use_threads=False).slice(row, 1).to_pylist()[0]

        def timer(read: Callable[[int], Any]) -> float:
            return once(lambda: list(map(read, numbers))) / len(numbers)

        assert reader[numbers[0]] == from_table(numbers[0]) == self._records[numbers[0]]
        return {OURS: lambda: timer(reader.__getitem__), "Parquet": lambda: timer(from_table)}

    def _file(self, suffix: str) -> Path:
        if not (path := self._stem.with_suffix(suffix)).exists():
            _WRITERS[suffix](self._records, path)
        return path


def _write_log(records: list[Any], path: Path) -> None:
    with ev.Writer(path, compress="zstd") as writer:
        for record in records:
            writer.write(record)


def _write_lines(records: list[Any], path: Path) -> None:
    dumps, newline = orjson.dumps, orjson.OPT_APPEND_NEWLINE
    with zstandard.open(path, "wb") as file:
        for record in records:
            file.write(dumps(record, option=newline))


def _write_table(records: list[Any], path: Path) -> None:
    pq.write_table(pa.Table.from_pylist(records), path, row_group_size=_ROW_GROUP, compression="zstd")


_WRITERS = {".ev": _write_log, ".zst": _write_lines, ".parquet": _write_table}
