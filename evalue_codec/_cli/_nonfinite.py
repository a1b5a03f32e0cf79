"""`evalue inspect --nonfinite`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._codec.sparse_tensor import SparseTensor
from .._compare.numbers import chunks, order_for
from .._convert.bin import is_raw
from .._debug.layer_records import is_layer
from .._debug.layer_report import shown_name
from .._describing.lines import Line
from .._format.errors import PathError
from .._format.faults import plural
from .._format.paths import format_path
from .._lazy.stepping import select
from .._values.tree import leaves
from ._records import Choice, Input
from ._terminal import about, progress, say, show, show_json


def show_nonfinite(records: Input, choice: Choice, path: str, as_json: bool) -> None:
    numbers = records.chosen(choice)
    with progress("reading", [records]), about(records.name):
        found = [
            entry
            for number in numbers
            for entry in _nonfinite_in(records.lazy(number), number, path, number == numbers[0])
        ]
    if as_json:
        show_json({"nonfinite": found})
    else:
        show(map(_nonfinite_line, found))
        say(f"{plural(len(found), 'tensor')} with a NaN or an infinity")


def _nonfinite_in(record: Any, number: int, path: str, must_have_path: bool) -> Iterator[dict[str, Any]]:
    """Report each tensor of a record that has a NaN or an infinity.

    In a capture, a tensor is listed where it was made, and not again for each layer that is given it.
    """
    try:
        start, part = select(record, path)
    except PathError:
        if must_have_path:
            raise
        return
    for steps, leaf in leaves(part):
        nans, infinities = _counts(leaf.values if isinstance(leaf, SparseTensor) else leaf)
        if nans or infinities:
            place = {"record": number, "layer": record["layer"] if is_layer(record) else None}
            yield place | {"path": format_path((*start, *steps)), "nan": nans, "inf": infinities}


def _counts(leaf: Any) -> tuple[int, int]:
    """How many NaNs and how many infinities a leaf has."""
    tensor = np.asarray(leaf) if isinstance(leaf, float | np.generic) else leaf
    nans = infinities = 0
    for piece in chunks(tensor, order_for(tensor)) if is_raw(tensor) else ():
        if not np.isfinite(piece).all():
            nans += int(np.isnan(piece).sum())
            infinities += int(np.isinf(piece).sum())
    return nans, infinities


def _nonfinite_line(entry: dict[str, Any]) -> Line:
    layer = "" if entry["layer"] is None else shown_name(str(entry["layer"])) + "  "
    counts = f"  NaN {entry['nan']}  Inf {entry['inf']}"
    return [(f"record {entry['record']}  ", "dim"), (layer, "cyan"), (entry["path"], "bold"), (counts, "red")]
