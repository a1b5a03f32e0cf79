"""What is wrong or unusual in records."""

from collections.abc import Iterable, Iterator
from typing import Any

from .._debug.layer_report import shown_name
from .._format.faults import plural
from .._format.lines import Line
from .._format.paths import Steps, format_path
from .._jobs.parts import having_path
from .._paths.parse import parse_path
from .._paths.resolve import places
from .._query.columns import Column, column_of
from .._query.nonfinite import nonfinite_leaves, owners_of_nonfinite
from .._sources.captures import is_layer


def nonfinite_entries(records: Column, steps: Steps) -> Iterator[dict[str, Any]]:
    """Report each tensor or number at or below a path that has a NaN or an infinity.

    In a capture, a tensor is listed where it was made, and not again for each layer that is given it.
    """
    suspects = owners_of_nonfinite(column_of(records.values).at(steps))
    for at in sorted(set().union(*(owners.tolist() for owners in suspects))):
        record = records.values[at]
        place = {"record": records.owners.item(at), "layer": record["layer"] if is_layer(record) else None}
        for start, part in places(record, steps):
            for inner, found in nonfinite_leaves(part):
                counts = {"nan": found.nan, "inf": found.inf, "index": list(found.first[0][0])}
                yield place | {"path": format_path((*start, *inner))} | counts


def nonfinite_in(batches: Iterable[Column], path: str) -> Iterator[dict[str, Any]]:
    """Give the `nonfinite_entries` of all records, as they are found. Some record must have the path."""
    steps = parse_path(path)
    for batch in having_path(batches, steps):
        yield from nonfinite_entries(batch, steps)


def nonfinite_line(entry: dict[str, Any]) -> Line:
    layer = "" if entry["layer"] is None else shown_name(str(entry["layer"])) + "  "
    counts = f"  NaN {entry['nan']}  Inf {entry['inf']}"
    first = f"  first at {entry['index']}" if entry["index"] else ""
    return [
        (f"record {entry['record']}  ", "dim"),
        (layer, "cyan"),
        (entry["path"], "bold"),
        (counts, "red"),
        (first, ""),
    ]


def nonfinite_total(count: int) -> str:
    return f"{plural(count, 'tensor')} with a NaN or an infinity"
