"""Records as one web page, which treescope draws: a foldable tree, with a heat map for each tensor."""

import html
import itertools
import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._format.dtypes import FLOAT4_PAIR, code_of
from .._format.paths import printable
from .._helpers.extras import require
from .drawing import statistics_line, summary_line
from .lines import CSS, Line
from .nodes import PREVIEW, Node
from .sampling import elements_at, strides_for
from .statistics import statistics

LARGEST = 5 << 20
_MOST_ROWS = 2000
_MOST_MAPS = 400
_ELEMENTS_IN_ALL = 280_000  # one takes about 7 bytes of the page
_ELEMENTS_IN_ONE = 128 * 128
_LONGEST_LABEL = 200
_OPEN_MAPS = 12
# Scripts in the page may run, and nothing may be fetched.
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; img-src data:"
)


def page(title: str, heading: list[Line], roots: list[Node]) -> bytes:
    """Make the HTML page, with fewer rows where it would be too large. `roots` must hold their tensors."""
    for most_rows in (_MOST_ROWS >> halvings for halvings in itertools.count()):
        text = (
            '<!doctype html><html lang="en"><meta charset="utf-8">'
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
            f"<title>{html.escape(printable(title))}</title><body>{_Page(roots, most_rows).html(heading)}"
        ).encode()
        if len(text) < LARGEST:
            break
    return text


class _Page:
    def __init__(self, roots: list[Node], most_rows: int) -> None:
        self._treescope = require("treescope", "`evalue view`")
        self._parts = self._treescope.rendering_parts
        self._roots = roots
        rows = list(itertools.islice(_by_level(roots), max(most_rows, len(roots))))
        self._shown = set(map(id, rows))
        drawable = [node for node in rows if _is_worth_a_map(node)]
        self._maps = {id(node): at for at, node in enumerate(drawable[:_MOST_MAPS])}
        self._undrawn = len(drawable[_MOST_MAPS:])
        self._elements = min(_ELEMENTS_IN_ONE, _ELEMENTS_IN_ALL // (len(self._maps) or 1))

    def html(self, heading: list[Line]) -> str:
        note = f"Abridged: {self._undrawn} more tensors have no heat map. Give a path to see them."
        lines = [*heading, *([[(note, "dim")]] if self._undrawn else [])]
        rows = [*map(self._text, lines), *(self._row(root, 0) for root in self._roots)]
        return str(self._treescope.lowering.render_to_html_as_root(self._parts.on_separate_lines(rows)))

    def _row(self, node: Node, depth: int) -> Any:
        name = node["label"]
        if len(name) > _LONGEST_LABEL:
            name = name[:_LONGEST_LABEL] + "…"
        label = self._text(summary_line(node | {"label": name}))
        inside = self._tensor_rows(node) if "tensor" in node else self._child_rows(node, depth)
        if not inside:
            return self._parts.build_one_line_tree_node(label)
        is_open = self._maps.get(id(node), 0) < _OPEN_MAPS if "tensor" in node else depth < 4
        contents = self._parts.fold_condition(expanded=self._parts.indented_children(inside))
        state = self._parts.ExpandState.EXPANDED if is_open else self._parts.ExpandState.COLLAPSED
        return self._parts.build_custom_foldable_tree_node(contents, label=label, expand_state=state)

    def _child_rows(self, node: Node, depth: int) -> list[Any]:
        rows = [self._row(child, depth + 1) for child in node.get("children", ()) if id(child) in self._shown]
        if "children" in node and (hidden := node["length"] - len(rows)):
            rows.append(self._text([(f"… {hidden} more; give a path to see one", "dim")]))
        return rows

    def _tensor_rows(self, node: Node) -> list[Any]:
        if math.prod(node["shape"]) <= 1:
            return []
        if "stats" not in node:
            node["stats"] = statistics(node["tensor"])
        rows = [self._text(statistics_line(node["stats"]))]
        return rows + self._heat_map(node["tensor"]) if id(node) in self._maps else rows

    def _heat_map(self, tensor: Any) -> list[Any]:
        strides = strides_for(tensor.shape, self._elements)
        places = [np.arange(0, dim, stride) for dim, stride in zip(tensor.shape, strides, strict=True)]
        sample = elements_at(tensor, places)
        longest = sorted(np.argsort(sample.shape, kind="stable")[-2:].tolist())
        with warnings.catch_warnings(action="ignore"):  # about the range of a tensor that is all NaN
            figure = self._treescope.render_array(
                (np.abs(sample) if sample.dtype.kind == "c" else sample).astype(np.float32),
                rows=longest[:-1],
                columns=longest[-1:],
                axis_labels={axis: f"axis {axis}: {dim}" for axis, dim in enumerate(tensor.shape)},
                axis_item_labels={
                    axis: list(map(str, at)) for axis, at in enumerate(places) if strides[axis] > 1
                },
                pixels_per_cell=max(3, min(10, 320 // max(sample.shape))),
            )
        abridged = f"Abridged: the map shows 1 in {math.prod(strides)} elements, in steps of {strides}."
        notes = []
        if max(strides) > 1:
            notes.append(f"{abridged} The statistics are of all.")
        if sample.dtype.kind == "c":
            notes.append("The map shows magnitudes.")
        return [*(self._text([(note, "dim")]) for note in notes), figure.treescope_part]

    def _text(self, line: Line) -> Any:
        pieces = (
            self._parts.custom_style(self._parts.text(printable(text)), CSS[style])
            for text, style in line
            if text
        )
        return self._parts.siblings(*pieces)


def _by_level(nodes: list[Node]) -> Iterator[Node]:
    while nodes:
        yield from nodes
        nodes = [child for node in nodes for child in node.get("children", ())]


def _is_worth_a_map(node: Node) -> bool:
    return (
        "tensor" in node
        and math.prod(node["shape"]) > PREVIEW
        and code_of(node["tensor"].dtype) != FLOAT4_PAIR
    )
