"""Described values as foldable rows, within a bound on the rows and on the bytes of their maps."""

import contextlib
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._codec.decoding import rebuilt
from ..._format.dtypes import FLOAT4_PAIR, code_of
from ..._format.named import IMAGE, Named
from ..._paths.tensors import is_tensor
from ..drawing import cells, preview_words
from ..nodes import PREVIEW, Node
from ..statistics import statistics
from .maps import Map
from .markup import fold, map_markup, note, picture_markup, span, statistics_markup, text

_MOST_MAPS = 400
_BYTES_OF_MAPS = 2_400_000  # a third more on the page
_OPEN_MAPS = 12
_OPEN_DEPTH = 3
_LONGEST_LABEL = 200
_LONGEST_PREVIEW = 80
_LONGEST_TEXT = 2000  # characters, unless a path asks for it
_DIRECT_MODES = ("1", "L", "RGB", "RGBA")


class Rows:
    """Nodes must hold their values. Outer ones come first. With `share` below 1, there is less of all."""

    def __init__(self, roots: list[Node], most_rows: int, share: float) -> None:
        self.nodes = list(itertools.islice(_by_level(roots), max(int(most_rows * share), len(roots))))
        self._shown = set(map(id, self.nodes))
        self._share = share
        drawable = [node for node in self.nodes if _is_worth_a_map(node)]
        self.undrawn = len(drawable[_MOST_MAPS:])
        self._bytes_each = int(share * _BYTES_OF_MAPS) // (len(drawable[:_MOST_MAPS]) or 1)
        self._ranks = {id(node): rank for rank, node in enumerate(drawable[:_MOST_MAPS])}
        self._maps: dict[int, Map | None] = {}

    def map_of(self, node: Node) -> Map | None:
        if id(node) in self._ranks and id(node) not in self._maps:
            self._maps[id(node)] = _map_for(node, self._bytes_each)
        return self._maps.get(id(node))

    def markup(self, node: Node, depth: int = 0) -> str:
        inside = self.contents(node) + self._children(node, depth)
        is_wrong = self._has_nonfinite(node)
        is_open = (
            depth < _OPEN_DEPTH if "children" in node else self._ranks.get(id(node), _OPEN_MAPS) < _OPEN_MAPS
        )
        is_open = is_open or not depth or (is_wrong and "children" in node)
        return fold(_summary(node), inside, is_open=is_open, style="has-nonfinite" if is_wrong else "")

    def contents(self, node: Node) -> str:
        """What a node shows of itself when it is open."""
        value = node.get("value")
        most = int(self._share * (1 << 20 if "text" in node else _LONGEST_TEXT))
        if isinstance(value, str):
            return _block(value, most, "text") if len(value) > _LONGEST_PREVIEW or "\n" in value else ""
        whole = _block(node["text"], most, "numbers") if "text" in node else ""
        if isinstance(value, bytes) and id(node) in self._ranks and len(value) <= self._bytes_each:
            return picture_markup(value) or whole
        if drawn := self.map_of(node):
            return map_markup(drawn, node["picture_stats"], node["path"]) + whole
        return whole

    def _children(self, node: Node, depth: int) -> str:
        shown = [child for child in node.get("children", ()) if id(child) in self._shown]
        hidden = node["length"] - len(shown) if "children" in node else 0
        rest = note(f"… {hidden} more; give a path to see one") if hidden else ""
        return "".join(self.markup(child, depth + 1) for child in shown) + rest

    def _has_nonfinite(self, node: Node) -> bool:
        stats = stats_of(node)
        shown = (child for child in node.get("children", ()) if id(child) in self._shown)
        return bool(stats and (stats["nan"] or stats["inf"])) or any(map(self._has_nonfinite, shown))


def stats_of(node: Node) -> dict[str, Any] | None:
    """Those of a tensor, or of a layer's first output. They are computed once."""
    if "output" in node:
        return stats_of(node["output"])
    value: Any = node.get("value")
    if "stats" not in node and is_tensor(value) and code_of(value.dtype) is not None:
        node["stats"] = statistics(value)
    return node.get("stats")


def _summary(node: Node) -> str:
    label, kind, layout, size = cells(node)
    label = node["key"] if isinstance(node.get("key"), str) and node["key"].strip() else label
    facts = span("key", _cut(label, _LONGEST_LABEL)) + span("type", kind)
    if "output" in node:
        facts += span("type", cells(node["output"])[1])
    facts += span("layout", "" if layout == "C" else layout) + span("size", size)
    stats = stats_of(node)
    if stats and math.prod(node.get("output", node)["shape"]) > PREVIEW:
        return facts + statistics_markup(stats)
    if isinstance(node.get("value"), str):
        return facts + span("string", _cut(node["value"], _LONGEST_PREVIEW))
    return facts + "".join(span("value", word) for word in preview_words(node))


def _block(content: str, most: int, style: str) -> str:
    rest = note(f"… {len(content) - most} more characters; `evalue get` gives all") if content[most:] else ""
    direction = "auto" if style == "text" else "ltr"
    return f'<pre class="{style}" dir="{direction}">\n{text(content[:most])}</pre>{rest}'


def _cut(content: str, most: int) -> str:
    return content[:most] + "…" if len(content) > most else content


def _by_level(nodes: list[Node]) -> Iterator[Node]:
    while nodes:
        yield from nodes
        nodes = [child for node in nodes for child in node.get("children", ())]


def _is_worth_a_map(node: Node) -> bool:
    value: Any = node.get("value")
    if isinstance(value, bytes):
        return bool(picture_markup(value[:8]))
    if isinstance(value, Named):
        return value.name == IMAGE and math.prod(value.value["pixels"].shape) > 0
    is_drawable = is_tensor(value) and code_of(value.dtype) not in (None, FLOAT4_PAIR)
    return is_drawable and math.prod(node["shape"]) > PREVIEW


def _map_for(node: Node, most_bytes: int) -> Map | None:
    value = node["value"]
    if isinstance(value, bytes):
        return None
    if not isinstance(value, Named):
        node["picture_stats"] = stats_of(node)
        return Map(value, node["picture_stats"], most_bytes)
    if (pixels := _colours_of(value)) is None:
        return None
    node["picture_stats"] = statistics(pixels)
    return Map(pixels, node["picture_stats"], most_bytes, is_image=True)


def _colours_of(image: Named) -> Any:
    """An image as grey, RGB or RGBA. Other modes need Pillow; without it, `pixels` still has its map."""
    if image.value["mode"] in _DIRECT_MODES or image.value["mode"].startswith(("I", "F")):
        return image.value["pixels"]
    with contextlib.suppress(ValueError):  # a mode that Pillow cannot convert
        if not isinstance(found := rebuilt(image), Named):
            return np.asarray(found.convert("RGBA"))
    return None
