"""Queries and tables on a log, beside the same work on the same records as JSON Lines."""

import functools
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import duckdb
import orjson
import polars
import pyarrow.json

import evalue_codec as ev

from .measuring import OURS, Comparison, Effort, interleave, once
from .workloads import Make, moment, request_with, timed_request

PERCENTILE = "select model, quantile_cont(latency_ms, 0.99) from {} group by 1 order by 1"
_ROUTES = ["/v1/chat/completions", "/v1/embeddings", "/v1/rerank", "/health"]


def _user(number: int, draw: random.Random) -> dict[str, Any]:
    return {"id": draw.randrange(50_000), "plan": draw.choice(["free", "pro", "team"])}


def _nested_request(number: int, draw: random.Random) -> dict[str, Any]:
    record = timed_request(number, draw) | {"route": draw.choice(_ROUTES), "user": _user(number, draw)}
    return record | {"error": "upstream timed out"} if draw.random() < 0.02 else record


SHAPES: dict[str, Make] = {
    "flat requests": timed_request,
    "nested requests": _nested_request,
    "requests with lists": request_with(
        time=moment,
        prompt=lambda number, draw: draw.choices(range(50_000), k=draw.randrange(4, 28)),
        scores=lambda number, draw: [draw.random() for _ in range(3)],
    ),
}
FILES = {"plain": None, "packed": "zstd"}


def run(effort: Effort, folder: Path) -> Iterator[Comparison]:
    jobs = [("a percentile by group", _percentile, 2), ("all fields to Arrow", _table, 1.5)]
    for shape, make in SHAPES.items():
        write_logs(folder, effort.sized(1_000_000), make)
        for job, contenders, target in [*jobs, ("a log to Parquet", _parquet, 1)]:
            works = {file: f"{job}: a million {shape}, {file}" for file in FILES}
            if not any(map(effort.wants, works.values())):
                continue
            timers = {name: functools.partial(once, work) for name, work in contenders(folder).items()}
            times = interleave(timers, min(effort.rounds, 5))
            theirs = {name: samples for name, samples in times.items() if name not in FILES}
            for file, work in works.items():
                yield Comparison(work, {OURS: times[file], **theirs}, target)


def write_logs(folder: Path, count: int, make: Make) -> None:
    draw = random.Random(0)
    with (
        ev.Writer(folder / "plain.ev", "w", sync=False) as plain,
        ev.Writer(folder / "packed.ev", "w", sync=False, compress="zstd") as packed,
        open(folder / "log.jsonl", "wb") as lines,
    ):
        for number in range(count):
            plain.write(record := make(number, draw))
            packed.write(record)
            lines.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))


def _connection() -> Any:
    return duckdb.connect(config={"autoinstall_known_extensions": False})


def _percentile(folder: Path) -> dict[str, Callable[[], Any]]:
    connection = _connection()
    lines = folder / "log.jsonl"

    def ours(file: str) -> Any:
        with ev.Reader(folder / f"{file}.ev", fields=["model", "latency_ms"]) as records:
            connection.register("records", records)
            return connection.sql(PERCENTILE.format("records")).fetchall()

    def by_duckdb() -> Any:
        return connection.sql(PERCENTILE.format(f"read_ndjson('{lines}')")).fetchall()

    def by_polars() -> Any:
        percentile = polars.col("latency_ms").quantile(0.99, "linear")
        return polars.scan_ndjson(lines).group_by("model").agg(percentile).sort("model").collect()

    assert ours("plain") == ours("packed") == by_duckdb()
    return _for_each_file(ours) | {"DuckDB on JSON Lines": by_duckdb, "polars on JSON Lines": by_polars}


def _table(folder: Path) -> dict[str, Callable[[], Any]]:
    def ours(file: str) -> Any:
        with ev.Reader(folder / f"{file}.ev") as records:
            return records.to_arrow()

    theirs = functools.partial(pyarrow.json.read_json, folder / "log.jsonl")
    assert ours("packed").drop_columns("time").equals(theirs().drop_columns("time"))
    return _for_each_file(ours) | {"pyarrow's JSON reader": theirs}


def _parquet(folder: Path) -> dict[str, Callable[[], Any]]:
    connection = _connection()
    copy = f"copy (from read_ndjson('{folder / 'log.jsonl'}')) to '{folder / 'theirs.parquet'}'"

    def ours(file: str) -> None:
        ev.convert(folder / f"{file}.ev", folder / "ours.parquet")

    return _for_each_file(ours) | {"DuckDB from JSON Lines": lambda: connection.execute(copy)}


def _for_each_file(work: Callable[[str], Any]) -> dict[str, Callable[[], Any]]:
    return {file: functools.partial(work, file) for file in FILES}
