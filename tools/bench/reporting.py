"""The results as rows for the terminal, and a few of them as the manual's tables and chart."""

import importlib.metadata
import os
import platform
import re
import textwrap
from dataclasses import replace
from pathlib import Path

from .measuring import OURS, Bound, Comparison, Untimed

_PACKAGES = (
    "numpy",
    "torch",
    "msgspec",
    "ormsgpack",
    "orjson",
    "pydantic",
    "pyfory",
    "safetensors",
    "pyarrow",
    "duckdb",
    "polars",
    "iceoryx2",
    "grpcio",
)
_IN_THE_MANUAL = (
    "round trip of 1,000 dicts with a UTC datetime",
    "round trip of 1,000 dicts with a UUID",
    "round trip of 1,000 registered dataclasses",
    "round trip of 1,000 typed dataclasses with times, UUIDs, tuples and NamedTuples",
    "round trip of 1,000 typed pydantic models, nested",
    "write a million records with timestamps",
    "scan a million records with timestamps",
    "write a million requests, compressed",
    "scan a million requests, compressed",
    "a percentile by group: a million nested requests, packed",
    "round trip: a small request dict",
    "round trip: a chat of long non-ASCII messages",
    "round trip: 1,000 records of mixed fields",
    "round trip: three int64[1,128], numpy",
    "round trip: three int64[1,128], torch",
    "decode 500 nested dataclasses, Chat",
    "save 512 MiB in 128 tensors",
    "load 512 MiB, verified, in a new process",
    "scan 100,000 samples as arrays",
    "read 10,000 samples as arrays at random",
    "scan 10,000 long samples as arrays",
    "remote: a shuffled epoch of 100 kB records",
    "shared memory: a small dict",
    "shared memory: a 19 MB batch",
    "a small call over TCP, to a plain handler",
    "a pool, one at a time, against the best other: 19 MB",
    "--where on a million requests",
    "a million records with timestamps, compressed: size against JSON Lines with zstd, on average",
    "SmolLM2's bfloat16 weights, compressed",
    "records of 100 words and 128 ids, compressed",
    "save 512 MiB: extra peak memory",
    "the command on 1 GiB, a tensor: peak memory",
)
_GENERATED = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.DOTALL)


def row(result: Comparison | Bound | Untimed) -> str:
    if isinstance(result, Untimed):
        return f"| {result.work} | not timed | {result.reason} |"
    missed = "" if result.holds else " **missed**"
    if isinstance(result, Bound):
        target = "" if result.target is None else f"at most {result.target} {result.unit}{missed}"
        return f"| {result.work} | {result.value:.3g} {result.unit} | {target} |"
    low, middle, high = result.ratios
    target = "" if result.target is None else f"{result.target:.3g}{missed}"
    peers = ", ".join(
        f"{name} {_cost(result, name)}" for name in sorted(result.times, key=result.median) if name != OURS
    )
    ratio = f"**{middle:.2f}** ({low:.2f}–{high:.2f}) × {result.peer}"
    return f"| {result.work} | {ratio} | {target} | {_cost(result, OURS)} | {peers} |"


def for_the_manual(results: list[Comparison | Bound]) -> list[Comparison | Bound]:
    """The rows that a user decides by, each against its fastest peer."""
    by_work = {result.work: result for result in results}
    chosen = [by_work[work] for work in _IN_THE_MANUAL if work in by_work]
    return [replace(one, against=None) if isinstance(one, Comparison) else one for one in chosen]


def update_page(page: Path, results: list[Comparison | Bound]) -> None:
    assert len(results) == len(_IN_THE_MANUAL), "a row of the manual has been renamed"
    comparisons = ["| work | evalue | fastest peer | times as fast (quartiles) |", "|---|---|---|---|"]
    bounds = ["| measure | result |", "|---|---|"]
    for result in results:
        if isinstance(result, Bound):
            bounds.append(f"| {result.work} | {result.value:.3g} {result.unit} |")
            continue
        low, middle, high = result.ratios
        peer = f"{result.peer}, {_cost(result, result.peer)}"
        ratio = f"**{middle:.2f}** ({low:.2f}–{high:.2f})"
        comparisons.append(f"| {result.work} | {_cost(result, OURS)} | {peer} | {ratio} |")
    figures = "\n\n".join(["\n".join(comparisons), "\n".join(bounds), textwrap.fill(_machine(), 110)]) + "\n"
    page.write_text(_GENERATED.sub(lambda _: figures, page.read_text("utf-8")), "utf-8")


def draw_chart(path: Path, results: list[Comparison | Bound]) -> None:
    from matplotlib.figure import Figure

    rows = [result for result in results if isinstance(result, Comparison)][::-1]
    figure = Figure(figsize=(11, 0.3 * len(rows) + 1), layout="constrained")
    axes = figure.subplots()
    for at, result in enumerate(rows):
        ratio = result.ratios[1]
        axes.barh(at, ratio - 1, left=1, color="#2a7fb8" if ratio >= 1 else "#d1603d")
        axes.annotate(
            f"{ratio:.2f} × {result.peer}", (max(ratio, 1), at), (4, -3), textcoords="offset points"
        )
    axes.set_yticks(range(len(rows)), [textwrap.shorten(result.work, 60, placeholder="…") for result in rows])
    axes.set(xscale="log", xlabel="times as fast as the peer", xlim=(0.15, 150), ylim=(-0.7, len(rows) - 0.3))
    axes.set_xticks(ticks := [0.2, 0.5, 1, 2, 5, 10], list(map(str, ticks)))
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def _cost(result: Comparison, name: str) -> str:
    time = _scaled(result.median(name) * 1e9, ("ns", "µs", "ms", "s"))
    return f"{time} ({_scaled(result.sizes[name], ('B', 'kB', 'MB', 'GB'))})" if result.sizes else time


def _scaled(number: float, units: tuple[str, ...]) -> str:
    while number >= 999.5 and len(units) > 1:
        number, units = number / 1000, units[1:]
    return f"{number:.3g} {units[0]}"


def _machine() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in _PACKAGES)
    hardware = (
        f"{os.cpu_count()} cores of {processor[1] if processor else 'a processor'} ({platform.machine()})"
    )
    return f"Measured on {hardware}, {platform.system()}, Python {platform.python_version()}, {versions}."
