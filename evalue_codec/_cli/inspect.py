"""`evalue inspect`."""

from collections.abc import Iterator
from typing import Any

import click
import numpy as np

from .._debug.layer_records import calls_in, has_layers
from .._files.selecting import select
from .._format.errors import PathError
from . import _options
from ._describing import Detail, Node, describe, walk
from ._drawing import heading, tree
from ._inputs import EvInput, Input, open_records
from ._terminal import Line, about, human_size, progress, show, show_json

_SAMPLES = 32


@click.command("inspect")
@click.argument("file")
@click.argument("path", default=".")
@_options.record
@click.option(
    "--stats", is_flag=True, help="Read each tensor, and add min, max, mean, NaN, Inf and a histogram."
)
@click.option("--nonfinite", is_flag=True, help="List each tensor that has a NaN or an infinity, in order.")
@click.option("--all", "everything", is_flag=True, help="Show every item of long lists and dicts.")
@_options.as_json
@_options.input_format
@_options.like
@_options.layout
def command(
    file: str,
    path: str,
    record: int | None,
    stats: bool,
    nonfinite: bool,
    everything: bool,
    as_json: bool,
    input_format: str | None,
    like: str | None,
    layout: Any,
) -> None:
    """Show the structure of FILE, or of the part at PATH.

    Of a .ev file only the structure and the previews are read. A file of many records is summarised,
    and a capture with layers is shown as their tree.
    """
    records = open_records(file, input_format, like, record, layout)
    report: dict[str, Any] = {"file": records.name, "format": records.format, "size": records.size}
    report |= {"records": len(records), "finished": records.finished} if record is None else _count(records)
    if nonfinite:
        from ._statistics import show_nonfinite

        return show_nonfinite(records, record, path, as_json)
    if record is None and not len(records):
        records.require_whole()
    elif record is None and path == "." and not stats and has_layers(records):
        from ._layers import layer_tree

        report["layers"] = layer_tree(next(calls_in(records)))
    else:
        number = records.checked(record or 0)
        with progress("reading", records.sources), about(records.name):
            report |= {"record": number, "value": _describe(records, number, path, Detail(everything, stats))}
            if record is None and len(records) > 1:
                report["summary"] = _summarise(records, path, report["value"])
    show_json(report) if as_json else show(_lines(report, everything))
    return None


def _count(records: Input) -> dict[str, Any]:
    """The records that can be found, since one of them may be asked for in a damaged file."""
    found = len(records.directory.offsets) if isinstance(records, EvInput) else len(records)
    return {"records": found, "finished": records.finished}


def _describe(records: Input, number: int, path: str, detail: Detail) -> Node:
    steps, part = select(records.lazy(number), path)
    return describe(part, steps, detail)


def _summarise(records: Input, path: str, first: Node) -> dict[str, Any]:
    """Add to `first` how sizes vary in records from all over the file, and return what else differs."""
    numbers = sorted({round(at) for at in np.linspace(0, len(records) - 1, _SAMPLES).tolist()})
    nodes = {node["path"]: node for node in walk(first)}
    others: dict[str, int] = {}
    for number in numbers[1:]:
        try:
            sample = _describe(records, number, path, Detail(previews=False))
        except PathError:  # it has nothing at this path
            continue
        for node in walk(sample):
            if not _widen(nodes.get(node["path"]), node):
                others.setdefault(node["path"], number)
    summary: dict[str, Any] = {"sampled": len(numbers), "other_paths": others}
    if isinstance(records, EvInput):
        summary["record_bytes"] = [int(records.directory.sizes.min()), int(records.directory.sizes.max())]
    return summary


def _widen(node: Node | None, other: Node) -> bool:
    """Whether the two are of one kind; if so, the ranges in `node` now take in the sizes of `other`."""
    if node is None or any(node.get(key) != other.get(key) for key in ("type", "dtype", "name")):
        return False
    if "length" in node:
        node["length_range"] = _taking_in(node.get("length_range", [node["length"]]), other["length"])
    if "shape" in node:
        if len(node["shape"]) != len(other["shape"]):
            return False
        ranges = node.get("shape_range", [[dim] for dim in node["shape"]])
        node["shape_range"] = list(map(_taking_in, ranges, other["shape"]))
    return True


def _taking_in(extremes: list[int], size: int) -> list[int]:
    return [min(*extremes, size), max(*extremes, size)]


def _lines(report: dict[str, Any], everything: bool) -> Iterator[Line]:
    yield heading(report)
    if "layers" in report:
        from ._layers import tree_lines

        yield [("The layers of its first call, each with the record of its outputs:", "dim")]
        yield from tree_lines(report["layers"], everything)
        return
    summary = report.get("summary")
    if summary:
        sizes = " to ".join(dict.fromkeys(map(human_size, summary.get("record_bytes", ()))))
        yield [
            (
                f"{sizes} each. " * bool(sizes)
                + f"Record 0, with size ranges from {summary['sampled']} records:",
                "dim",
            )
        ]
    elif report["records"] > 1:
        yield [(f"Record {report['record']}:", "dim")]
    if "value" in report:
        yield from tree(report["value"])
    if summary and summary["other_paths"]:
        others = list(summary["other_paths"].items())
        yield [("Other records have more, or other types, at:", "dim")]
        yield from (
            [(f"  {path}", "bold"), (f"  in --record {number}", "dim")] for path, number in others[:5]
        )
        if others[5:]:
            yield [(f"  … and {len(others) - 5} more", "dim")]
