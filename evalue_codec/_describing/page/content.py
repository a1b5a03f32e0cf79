"""Chooses what a page shows of some records: first what is wrong in any of them."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..._debug.layer_records import Call, Event, calls_in
from ..._debug.layer_report import shown_name
from ..._paths.parse import parse_path
from ..._query.columns import Column
from ..._sources.base import Indexed
from ..findings import nonfinite_entries
from ..nodes import Detail, Node, node_at, node_for, walk
from ..schema import Schema
from ..schema_lines import deviations, kind_text
from .document import MOST_FINDINGS, Finding

MOST_RECORDS = 16
DETAIL = Detail(keeps_values=True)
_RARE = 0.05  # the share of a path's values that may deviate, and still be worth a finding


class Overview:
    """One pass over all chosen records."""

    def __init__(self, batches: Iterable[Column], path: str) -> None:
        self._steps = parse_path(path)
        self._schema = Schema()
        self.nonfinite: list[dict[str, Any]] = []  # the first
        self.nonfinite_count = 0
        for batch in batches:
            self._schema.add(batch.at(self._steps))
            for entry in nonfinite_entries(batch, self._steps):
                self.nonfinite_count += 1
                if self.nonfinite_count <= MOST_FINDINGS:
                    self.nonfinite.append(entry)

    def wrong(self, records: Indexed, *, is_several: bool) -> list[Finding]:
        return [_finding_for(entry, records, is_several=is_several) for entry in self.nonfinite]

    def unusual(self) -> Iterator[Finding]:
        """What only a few records have."""
        for entry in self._schema.paths(self._steps):
            total = entry["count"] + entry.get("missing", {"count": 0})["count"]
            for one in deviations(entry):
                if one.count <= _RARE * total:
                    usual = "" if one.what == "only in" else f"; most are {kind_text(entry['kinds'][0])}"
                    what = one.what.removesuffix(" in")
                    yield Finding(entry["path"], f"{what} in {one.count} of {total}: {one.where}{usual}")

    def worth_showing(self, numbers: Sequence[int]) -> list[int]:
        """The records with a NaN or an infinity, up to half of the room, and then the first."""
        wrong = list(dict.fromkeys(entry["record"] for entry in self.nonfinite))[: MOST_RECORDS // 2]
        return sorted(itertools.islice(dict.fromkeys([*wrong, *numbers[:MOST_RECORDS]]), MOST_RECORDS))


def record_root(records: Indexed, number: int, path: str, *, is_several: bool) -> Node:
    """The tree of one record, in which each node knows its place."""
    root = node_at(records.lazy(number), path, DETAIL)
    prefix = f"record {number}  " if is_several else ""
    for node in walk(root):
        node["place"] = prefix + node["path"]
    return root | {"label": (prefix + root["path"].removeprefix(".")).strip(), "key": None}


def capture_roots(records: Indexed, overview: Overview) -> list[Node]:
    """The layers of one call, and then its own record. It is the first call that has anything wrong."""
    wanted = overview.nonfinite[0]["record"] if overview.nonfinite else 0
    having = (
        call for call in calls_in(records) if wanted in (call.record, *(one.record for one in call.events))
    )
    call = next(having, None) or next(calls_in(records))
    own = [] if call.record is None else [record_root(records, call.record, ".", is_several=True)]
    return [_layer_root(call), *own]


def _layer_root(call: Call) -> Node:
    """Under each layer are the layers that it calls, and then its outputs."""
    stack: list[Node] = [{"children": []}]
    for event in call.events:
        if event.side == "inputs":
            name = event.layer.removeprefix(f"{event.parent}.") or "the module"
            inputs = [] if stack[1:] else _tensor_nodes(event)
            stack.append(
                {"label": name, "path": event.layer, "type": event.type, "is_layer": True, "children": inputs}
            )
            stack[-2]["children"].append(stack[-1])
            continue
        layer = stack.pop()
        if outputs := _tensor_nodes(event):
            layer["children"] += outputs
            layer["output"] = outputs[0]
    root: Node = stack[0]["children"][0]
    for node in walk(root):
        if "is_layer" in node:
            node["length"] = len(node["children"])
    return root


def _tensor_nodes(event: Event) -> list[Node]:
    return [
        node_for(tensor, (event.side, label), DETAIL)
        | {"key": label, "place": f"{shown_name(event.layer)}  {event.side} {label}"}
        for label, tensor in event.tensors.items()
    ]


def _finding_for(entry: dict[str, Any], records: Indexed, *, is_several: bool) -> Finding:
    layer = [] if entry["layer"] is None else [f"layer {shown_name(entry['layer'])}"]
    place = "  ".join([*[f"record {entry['record']}"] * is_several, *layer, entry["path"]])
    counts = " and ".join(
        f"{entry[key]} {name}" for key, name in (("nan", "NaN"), ("inf", "Inf")) if entry[key]
    )
    first = "the first " if entry["nan"] + entry["inf"] > 1 else ""
    what = f"{counts}, {first}at {entry['index']}" if entry["index"] else counts
    node = node_at(records.lazy(entry["record"]), entry["path"], DETAIL)
    node.pop("text", None)
    return Finding(place, what, node)
