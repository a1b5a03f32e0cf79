"""What `inspect --stats` and `--nonfinite` say about tensors."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._codec.sparse_tensor import SparseTensor
from .._convert.bin import is_raw
from .._debug.layer_records import is_layer
from .._debug.layer_report import shown_name
from .._debug.numbers import chunks
from .._files.selecting import select
from .._format.dtypes import Array
from .._format.errors import PathError
from .._format.faults import plural
from .._format.paths import format_path
from .._values.tree import leaves
from ._inputs import Input
from ._terminal import Line, about, progress, say, show, show_json

BINS = 12


def statistics(array: Array) -> dict[str, Any]:
    """Over the finite elements, beside the counts of the others. Complex numbers count by their magnitude."""
    lows, highs, count, mean, nans, infinities = [], [], 0, 0.0, 0, 0
    for part, finite in _finite_parts(array):
        nans += int(np.isnan(part).sum())
        infinities += int(np.isinf(part).sum())
        if len(finite):
            lows.append(finite.min().item())
            highs.append(finite.max().item())
            count += len(finite)
            mean = mean * (1 - len(finite) / count) + float((finite.astype(np.float64) / count).sum())
    if not count:
        return {"min": None, "max": None, "mean": None, "nan": nans, "inf": infinities, "histogram": []}
    low, high = min(lows), max(highs)
    histogram = np.sum(
        [_bin_counts(finite, low, high) for _, finite in _finite_parts(array)], axis=0
    ).tolist()
    return {"min": low, "max": high, "mean": mean, "nan": nans, "inf": infinities, "histogram": histogram}


def _finite_parts(array: Array) -> Iterator[tuple[Array, Array]]:
    for part in chunks(array):
        real = (
            np.abs(part) if part.dtype.kind == "c" else part.astype(np.uint8) if part.dtype == bool else part
        )
        yield real, real[np.isfinite(real)]


def _bin_counts(finite: Array, low: float, high: float) -> Array:
    """`np.histogram` refuses a range that is very narrow or very wide."""
    levels = (finite.astype(np.float64) / 2 - low / 2) / ((high / 2 - low / 2) or 1)
    return np.bincount(np.clip((levels * BINS).astype(int), 0, BINS - 1), minlength=BINS)


def show_nonfinite(records: Input, record: int | None, path: str, as_json: bool) -> None:
    numbers = range(len(records)) if record is None else [records.checked(record)]
    with progress("reading", records.sources), about(records.name):
        records.require_whole()
        found = [entry for number in numbers for entry in _nonfinite_in(records.lazy(number), number, path)]
    if as_json:
        show_json({"nonfinite": found})
    else:
        show(map(_nonfinite_line, found))
        say(f"{plural(len(found), 'tensor')} with a NaN or an infinity")


def _nonfinite_in(record: Any, number: int, path: str) -> Iterator[dict[str, Any]]:
    """In a capture, a tensor is listed where it was made, and not again for each layer that is given it."""
    try:
        start, part = select(record, path)
    except PathError:
        if not number:
            raise
        return
    for steps, leaf in leaves(part):
        tensor = (
            leaf.values
            if isinstance(leaf, SparseTensor)
            else np.asarray(leaf)
            if isinstance(leaf, float | np.generic)
            else leaf
        )
        counts = (
            [(np.isnan(piece).sum(), np.isinf(piece).sum()) for piece in chunks(tensor)]
            if is_raw(tensor)
            else []
        )
        nans, infinities = np.sum([(0, 0), *counts], axis=0).tolist()
        if nans or infinities:
            place = {"record": number, "layer": record["layer"] if is_layer(record) else None}
            yield place | {"path": format_path((*start, *steps)), "nan": nans, "inf": infinities}


def _nonfinite_line(entry: dict[str, Any]) -> Line:
    layer = "" if entry["layer"] is None else shown_name(str(entry["layer"])) + "  "
    counts = f"  NaN {entry['nan']}  Inf {entry['inf']}"
    return [(f"record {entry['record']}  ", "dim"), (layer, "cyan"), (entry["path"], "bold"), (counts, "red")]
