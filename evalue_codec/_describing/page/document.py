"""The whole page: one file, which fetches nothing."""

import importlib.resources
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from ..._format.dtypes import CODES, DTYPES
from ..._format.faults import plural
from ..._values.arrays import range_of
from ..nodes import PREVIEW, Node
from .markup import fold, note, number, span, statistics_markup, text
from .rows import Rows, stats_of

LARGEST = 5 << 20
MOST_FINDINGS = 10  # of each sort
_MOST_ROWS = 2000
_OUTLIER = 1000  # times the typical magnitude
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"


class Finding(NamedTuple):
    """Something that is wrong or unusual."""

    place: str
    what: str
    node: Node | None = None


class Content(NamedTuple):
    """All that a page is made from."""

    name: str
    facts: str
    wrong: list[Finding]
    more_wrong: int  # how many were left out
    unusual: list[Finding]
    notes: list[str]
    roots: list[Node]


def page(content: Content) -> bytes:
    """Make the HTML, with less of everything where it would be too large."""
    files = importlib.resources.files(__package__)
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<title>{text(content.name)}</title><style>{(files / 'page.css').read_text('utf-8')}</style>"
    )
    script = f"<script>{(files / 'page.js').read_text('utf-8')}</script>"
    pages = (f"{head}{_body(content, 0.5**halvings)}{script}".encode() for halvings in itertools.count())
    return next(one for one in pages if len(one) < LARGEST)


def _body(content: Content, share: float) -> str:
    rows = Rows(
        [*(finding.node for finding in content.wrong if finding.node), *content.roots], _MOST_ROWS, share
    )
    unusual = [*content.unusual, *_oddities(rows)]
    notes = list(content.notes)
    if rows.undrawn:
        notes.append(f"Abridged: {rows.undrawn} more tensors have no heat map. Give a path to see them.")
    wrong = "".join(_finding(one, rows, "wrong", is_open=not at) for at, one in enumerate(content.wrong))
    if content.more_wrong:
        wrong += note(f"… and {content.more_wrong} more; `evalue inspect --nonfinite` lists them all")
    odd = "".join(_finding(one, rows, "odd", is_open=False) for one in unusual[:MOST_FINDINGS])
    if unusual[MOST_FINDINGS:]:
        odd += note(f"… and {plural(len(unusual) - MOST_FINDINGS, 'other')}")
    return (
        f"<header><h1>{span('', content.name)}</h1>{note(content.facts)}</header><main>"
        + _section(
            "wrong", "Wrong", wrong or '<p class="fine">No NaN and no infinity.</p>', has_title=bool(wrong)
        )
        + _section("unusual", "Unusual", odd)
        + _section("contents", "Contents", "".join([*map(note, notes), *map(rows.markup, content.roots)]))
        + "</main>"
    )


def _section(name: str, title: str, inside: str, *, has_title: bool = True) -> str:
    heading = f"<h2>{title}</h2>" if has_title else ""
    return inside and f'<section id="{name}">{heading}{inside}</section>'


def _finding(finding: Finding, rows: Rows, style: str, *, is_open: bool) -> str:
    """Only what is wrong has a map of its own. What is unusual has one in the tree."""
    inside = ""
    if finding.node and (stats := stats_of(finding.node)) and math.prod(finding.node["shape"]) > PREVIEW:
        inside = f"<p>{statistics_markup(stats)}</p>" + (
            rows.contents(finding.node) if style == "wrong" else ""
        )
    return fold(span("key", finding.place[:300]) + span(style, finding.what), inside, is_open=is_open)


def _oddities(rows: Rows) -> Iterator[Finding]:
    """Of the tensors of floats that the page shows."""
    for node in rows.nodes:
        is_float = (
            node["type"] == "tensor" and "float" in node["dtype"] and math.prod(node["shape"]) > PREVIEW
        )
        if is_float and "place" in node and (what := _oddity(node, rows)):
            yield Finding(node["place"], what, node)


def _oddity(node: Node, rows: Rows) -> str | None:
    stats = stats_of(node)
    if not stats or stats["min"] is None:
        return None
    if not (stats["min"] or stats["max"]):
        return "all zeros"
    code = CODES[node["dtype"]]
    limits = range_of(code)
    if DTYPES[code].size < 2 or stats["min"] == limits.low:  # quantised numbers and masks reach their ends
        return None
    extreme = max(stats["min"], stats["max"], key=abs)
    if abs(extreme) > limits.high / 2:
        return f"{number(extreme)} is near the most that {node['dtype']} holds"
    drawn = rows.map_of(node)
    typical = drawn.typical_magnitude() if drawn else 0
    if abs(extreme) > max(1, _OUTLIER * typical) and typical:
        return f"{number(extreme)} is {abs(extreme) / typical:,.0f} times as large as a typical element"
    return None
