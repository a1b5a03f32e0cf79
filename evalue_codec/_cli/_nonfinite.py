"""`evalue inspect --nonfinite`."""

from collections.abc import Iterator
from typing import Any

from .._debug.layer_report import shown_name
from .._describing.findings import nonfinite_entries
from .._format.faults import plural
from .._format.lines import Line
from .._jobs.parts import having_path
from .._paths.parse import parse_path
from .._sources.base import Records, about
from .._sources.choice import Choice
from ._terminal import progress, say, show, show_json


def show_nonfinite(records: Records, choice: Choice, path: str, *, as_json: bool, follows: bool) -> None:
    """Each is printed as it is found. JSON is one document, unless there is no end to wait for."""
    with progress("reading", [records], prints=not as_json), about(records.name):
        found = _entries(records, choice, path)
        if as_json and not follows:
            show_json({"nonfinite": list(found)})
            return
        count = 0
        for entry in found:
            if as_json:
                show_json(entry, indent=None)
            else:
                show([_line(entry)])
            count += 1
    say(f"{plural(count, 'tensor')} with a NaN or an infinity")


def _entries(records: Records, choice: Choice, path: str) -> Iterator[dict[str, Any]]:
    steps = parse_path(path)
    for batch in having_path(records.batches(choice, in_part=True), steps):
        yield from nonfinite_entries(batch, steps)


def _line(entry: dict[str, Any]) -> Line:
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
