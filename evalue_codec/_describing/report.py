"""What is said of a file's records: as nested dicts, which `inspect --json` prints, and as lines of text."""

import functools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._debug.layer_records import calls_in, has_layers
from .._format.errors import PathError
from .._format.faults import plural
from .._format.lines import Line
from .._format.text import human_size
from .._helpers.spelling import either, option
from .._sources.base import Indexed
from .._sources.captures import CAPTURE
from .._sources.choice import Choice
from .._sources.metadata import Span, conflicting_keys, values_of, without_schema
from .drawing import Tree
from .nodes import Detail, Node, node_at, node_for, walk

if TYPE_CHECKING:
    from .across import Batches

Report = dict[str, Any]

_SAMPLES = 32
_MOST_VALUES = 16  # of metadata that differs between shards
_MOST_FILES = 3  # for each of those
_NO_PREVIEW = (
    "Large tensors of format version 1 have no preview: {stats} reads them, and convert upgrades the file."
)


def report_on(records: Indexed, choice: Choice, path: str, detail: Detail) -> Report:
    """Report the file's facts and metadata, the first of the chosen records, and how the others differ."""
    report = records.facts(choice)
    is_all = choice is None and records.is_as_stored and path == "."
    metadata = without_schema(records.metadata) if is_all else {}
    if is_all and not detail.stats and has_layers(records):
        metadata.pop(CAPTURE, None)  # which says no more than the layers do
        from .layers import layer_tree

        content = {"layers": layer_tree(next(calls_in(records)))}
    else:
        numbers = records.chosen(choice)
        batches = functools.partial(records.batches, choice, in_part=True)
        content = _on_records(records, numbers, path, detail, batches)
        if len(numbers) > 1 and (sizes := records.record_sizes) is not None:
            among = sizes[_as_index(numbers)]
            content["summary"]["record_bytes"] = [int(among.min()), int(among.max())]
    if metadata:
        report["metadata"] = node_for(metadata, (), detail)
    if is_all and "files" in report and (by_file := _metadata_by_file(records.spans(), detail)):
        report["metadata_by_file"] = by_file
    return report | content


def _metadata_by_file(spans: Sequence[Span], detail: Detail) -> list[Report]:
    """Report each value of the keys on which shards disagree, with the shards that have it."""
    return [
        {"value": node_for(value, (key,), detail), "files": list(dict.fromkeys(files))}
        for key in conflicting_keys(spans)
        for value, files in values_of(key, spans)
    ]


def _on_records(
    records: Indexed, numbers: Sequence[int], path: str, detail: Detail, batches: "Batches"
) -> Report:
    if not numbers:
        return {"chosen": 0}
    value = node_at(records.lazy(numbers[0]), path, detail)
    report: Report = {"chosen": len(numbers), "record": numbers[0], "value": value}
    if len(numbers) > 1:
        report["summary"] = _summarise(records, numbers, path, value)
        if detail.stats:
            from .across import add_statistics

            report["summary"]["nonfinite_records"] = add_statistics(value, batches)
    return report


def _as_index(numbers: Sequence[int]) -> Any:
    return (
        slice(numbers.start, numbers.stop, numbers.step)
        if isinstance(numbers, range)
        else np.asarray(numbers)
    )


def _summarise(records: Indexed, numbers: Sequence[int], path: str, first: Node) -> dict[str, Any]:
    """Add to `first` how sizes vary in records from all over the file, and return what else differs."""
    sampled = sorted({numbers[round(at)] for at in np.linspace(0, len(numbers) - 1, _SAMPLES).tolist()})
    nodes = {node["path"]: node for node in walk(first)}
    others: dict[str, int] = {}
    for number in sampled[1:]:
        try:
            sample = node_at(records.lazy(number), path, Detail(previews=False))
        except PathError:  # it has nothing at this path
            continue
        for node in walk(sample):
            if not _widen(nodes.get(node["path"]), node):
                others.setdefault(node["path"], number)
    return {"sampled": len(sampled), "other_paths": others}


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


def heading(report: Report) -> Line:
    facts = [
        report["format"] != "ev" and report["format"],
        "files" in report and plural(report["files"], "file"),
        plural(report["records"], "record"),
        report["size"] and human_size(report["size"]),
        not report["finished"] and ("unfinished, cut short" if report.get("cut") else "unfinished"),
    ]
    return [(report["file"], "bold"), (": " + ", ".join(fact for fact in facts if fact), "")]


def report_lines(report: Report, tree: Tree, everything: bool) -> Iterator[Line]:
    yield heading(report)
    if "metadata" in report:
        yield from tree.lines(report["metadata"] | {"type": "metadata"})
    if "metadata_by_file" in report:
        yield from _by_file_lines(report["metadata_by_file"], tree, everything)
    if "layers" in report:
        yield [("The layers of its first call, each with the record of its outputs:", "dim")]
        from .layers import tree_lines

        yield from tree_lines(report["layers"], everything)
        return
    if summary := report.get("summary"):
        yield [(_introduction(report, summary), "dim")]
    elif "record" not in report and report["records"]:
        yield [("No record is chosen.", "dim")]
    elif report["records"] > 1:
        yield [(f"Record {report['record']}:", "dim")]
    if "value" in report:
        yield from tree.lines(report["value"])
        if any("no_preview" in node for node in walk(report["value"])):
            yield [(_NO_PREVIEW.format(stats=option("stats", True)), "dim")]
    others = list(summary["other_paths"].items()) if summary else []
    if others:
        yield [("Other records have more, or other types, at:", "dim")]
        yield from (
            [(f"  {path}", "bold"), (f"  in {_record_option(number)}", "dim")] for path, number in others[:5]
        )
    if others[5:]:
        yield [(f"  … and {len(others) - 5} more", "dim")]
    if summary:
        yield from _remarks(report["chosen"], summary)


def _by_file_lines(entries: list[Report], tree: Tree, everything: bool) -> Iterator[Line]:
    yield [("The shards' metadata differs:", "dim")]
    shown = entries if everything else entries[:_MOST_VALUES]
    for entry in shown:
        files = entry["files"] if everything else entry["files"][:_MOST_FILES]
        more = len(entry["files"]) - len(files)
        yield from tree.lines(entry["value"])
        yield [(f"  in {', '.join(files)}" + (f" and {more} more" if more else ""), "dim")]
    if len(shown) < len(entries):
        yield [(f"… and {len(entries) - len(shown)} more values", "dim")]


def _introduction(report: Report, summary: Report) -> str:
    sizes = " to ".join(dict.fromkeys(map(human_size, summary.get("record_bytes", ()))))
    source = "a sample of " if summary["sampled"] < report["chosen"] else ""
    which = f"Record {report['record']}, with size ranges from {source}{summary['sampled']} records:"
    return f"{sizes} each. {which}" if sizes else which


def _remarks(count: int, summary: Report) -> Iterator[Line]:
    if "nonfinite_records" in summary:
        found = summary["nonfinite_records"]
        yield [(f"The statistics are of all {count} records.", "dim")]
        if found:
            advice = f"{_report_option('nonfinite')} lists those"
            yield [(f"NaNs or infinities are in {found} of them; {advice}.", "red")]
    if summary["sampled"] < count:
        advice = f"{_report_option('schema')} reads them all"
        yield [(f"Only {summary['sampled']} of {count} were sampled; {advice}.", "dim")]


def _record_option(number: int) -> str:
    return either(python=f"record={number}", command=f"--record {number}")


def _report_option(name: str) -> str:
    return either(python=option(name, True), command=f"`inspect {option(name)}`")
