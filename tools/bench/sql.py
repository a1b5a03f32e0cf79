"""`evalue sql` on a log, beside the same query on the same records as JSON Lines."""

import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb
import polars

from .columns import FILES, PERCENTILE, SHAPES, write_logs
from .in_process import run_command
from .measuring import OURS, Comparison, Effort, interleave, once

_SHAPE = "nested requests"


def run(effort: Effort, folder: Path) -> Iterator[Comparison]:
    works = {file: f"a percentile by group through evalue sql: a million {_SHAPE}, {file}" for file in FILES}
    if not any(map(effort.wants, works.values())):
        return
    write_logs(folder, effort.sized(1_000_000), SHAPES[_SHAPE])
    ours = {file: functools.partial(_by_command, folder / f"{file}.ev") for file in FILES}
    theirs = {
        "DuckDB on JSON Lines": functools.partial(_by_duckdb, folder / "log.jsonl"),
        "polars on JSON Lines": functools.partial(_by_polars, folder / "log.jsonl"),
    }
    assert ours["plain"]() == ours["packed"]() == _by_duckdb(folder / "log.jsonl")
    timers = {name: functools.partial(once, work) for name, work in (ours | theirs).items()}
    times = interleave(timers, min(effort.rounds, 5))
    for file, work in works.items():
        yield Comparison(work, {OURS: times[file], **{name: times[name] for name in theirs}}, 2)


def _by_command(log: Path) -> list[tuple[Any, ...]]:
    printed = log.with_suffix(".out")
    run_command("sql", log, PERCENTILE.format("records"), "--json", output=printed)
    return [tuple(json.loads(line).values()) for line in printed.read_text("utf-8").splitlines()]


def _by_duckdb(lines: Path) -> list[tuple[Any, ...]]:
    """Like the command, it starts a database for the query."""
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        return connection.sql(PERCENTILE.format(f"read_ndjson('{lines}')")).fetchall()


def _by_polars(lines: Path) -> Any:
    percentile = polars.col("latency_ms").quantile(0.99, "linear")
    return polars.scan_ndjson(lines).group_by("model").agg(percentile).sort("model").collect()
