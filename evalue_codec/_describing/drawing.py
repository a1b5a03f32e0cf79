"""A described value as the lines of a tree."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from rich.cells import cell_len, set_cell_size

from .._format.lines import Line
from .._format.paths import printable
from .._format.text import brief, human_size
from .._helpers.spelling import either
from .nodes import Node

_STYLES = ("bold", "cyan", "magenta", "green")  # label, type, layout, size
_BARS = " ▁▂▃▄▅▆▇█"
_WIDEST_COLUMN = 44


class Tree(NamedTuple):
    width: int  # in columns

    def lines(self, root: Node) -> Iterator[Line]:
        """Draw a node and all below it. Previews are cut to fit, but labels never are."""
        return self._draw(root | {"label": "" if root["path"] == "." else root["path"]}, "", "", [0] * 4)

    def _draw(self, node: Node, guide: str, indent: str, widths: list[int]) -> Iterator[Line]:
        yield from _node_lines(node, guide, indent, widths, self.width)
        children = node.get("children", [])
        hidden = node["length"] - len(children) if children else 0
        columns = _column_widths(children, self.width - len(indent) - 3)
        for child in children:
            branch, below = ("└─ ", "   ") if child is children[-1] and not hidden else ("├─ ", "│  ")
            yield from self._draw(child, indent + branch, indent + below, columns)
        if hidden:
            option = either(python="everything=True", command="--all")
            yield [(f"{indent}└─ … {hidden} more; {option} shows them", "dim")]


def _column_widths(nodes: list[Node], room: int) -> list[int]:
    """Align siblings, as far as that leaves their tensors' facts on one line."""
    rows = [cells(node) for node in nodes]
    tensors = [row for row in rows if row[2]]
    facts = [max((cell_len(row[column]) for row in tensors), default=0) for column in (1, 2, 3)]
    longest_label = max((cell_len(row[0]) for row in rows), default=0)
    room_for_labels = max(0, room - sum(facts) - 2 * len(facts))
    return [min(longest_label, _WIDEST_COLUMN, room_for_labels), *facts]


def _node_lines(node: Node, guide: str, indent: str, widths: list[int], width: int) -> Iterator[Line]:
    pieces = [(guide, "dim")]
    below = indent + ("│  " if node.get("children") else "  ")
    for row in (widths, [0] * 4):  # unaligned, if only that fits
        columns = zip(cells(node), row, _STYLES, strict=True)
        pieces[1:] = [
            (cell + " " * max(2, size + 2 - cell_len(cell)), style) for cell, size, style in columns if cell
        ]
        if _length(pieces) - 2 <= width:
            break
    if _length(pieces) - 2 > width and node["label"]:
        yield pieces[:2]
        pieces[:2] = [(below, "dim")]
    yield [*pieces, ("" if "text" in node else _fitted(preview_words(node), width - _length(pieces)), "")]
    yield from ([(below, "dim"), (line, "")] for line in node.get("text", "").splitlines())
    if "stats" in node:
        yield [(below, "dim"), *statistics_line(node["stats"])]


def cells(node: Node) -> list[str]:
    """A node's label, type, layout and size. Only a tensor has the last two."""
    facts = ", ".join(f"{key}={item}"[:60] for key, item in node.get("attributes", {}).items())
    name = ""
    if "name" in node:
        name = printable(node["name"][:60] + (f"({facts})" if facts else "")) + ": "
    if node["type"] == "tensor":
        shape = ",".join(map(size_range, node.get("shape_range") or node["shape"]))
        return [node["label"], f"{name}{node['dtype']}[{shape}]", node["layout"], human_size(node["nbytes"])]
    length = (
        f"({size_range(node.get('length_range') or node['length'])})"
        if "length" in node and "is_layer" not in node
        else ""
    )
    return [node["label"], name + (node.get("dtype") or node["type"]) + length, "", ""]


def size_range(size: int | list[int]) -> str:
    return str(size) if isinstance(size, int) else "..".join(map(str, dict.fromkeys(size)))


def preview_words(node: Node) -> list[str]:
    if "compression" in node:
        return [f"zstd, {human_size(node['stored_bytes'])}"]
    if node.get("preview") is None:
        return []
    if not isinstance(node["preview"], list):
        return [node["preview"] if node["type"] == "bytes" else _number(node["preview"], digits=17)]
    count = math.prod(node["shape"]) if "shape" in node else node["length"]
    return [*map(_number, node["preview"]), *(["…"] if count > len(node["preview"]) else [])]


def _number(value: Any, digits: int = 4) -> str:
    if isinstance(value, int):
        return brief(value)
    return f"{value:.{digits}g}" if isinstance(value, float | complex) and digits < 17 else repr(value)


def _fitted(items: list[str], room: int) -> str:
    """Join as many whole items as fit, since part of a number would read as another number."""
    for count in range(len(items), 0, -1):
        text = " ".join([*items[:count], *(["…"] if count < len(items) else [])])
        if cell_len(text) <= room:
            return text
    is_text = items and items[0].endswith(("'", '"', "…"))
    return set_cell_size(items[0], room - 1) + "…" if is_text and room > 4 else ""


def statistics_line(stats: dict[str, Any]) -> Line:
    facts = "".join(
        f"{name} {_number(stats[name])}  " for name in ("min", "max", "mean") if stats[name] is not None
    )
    tallest = max(stats["histogram"], default=1)
    bars = "".join(_BARS[math.ceil(8 * count / tallest)] for count in stats["histogram"])
    counts = [
        (f"{name} {stats[name.lower()]}  ", "red" if stats[name.lower()] else "") for name in ("NaN", "Inf")
    ]
    return [(facts, ""), *counts, (bars, "blue")]


def _length(pieces: Line) -> int:
    return sum(cell_len(text) for text, _ in pieces)
