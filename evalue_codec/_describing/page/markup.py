"""Small pieces of HTML. All text from a file goes through `text`."""

import base64
import html
import json
import math
import re
from typing import Any

from .maps import MOST_MARKS, Map

# Controls, surrogates, and the marks that would turn the text around them. Joiners and the like stay.
_HIDDEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff]")
_PICTURE_TYPES = {b"\xff\xd8\xff": "jpeg", b"\x89PNG\r\n": "png", b"GIF8": "gif"}


def text(value: str) -> str:
    """Text that stays text."""
    return html.escape(_HIDDEN.sub(lambda found: ascii(found[0])[1:-1], value))


def span(style: str, value: str) -> str:
    """`bdi` keeps right-to-left text from moving what stands beside it."""
    return f'<bdi class="{style}">{text(value)}</bdi> ' if value else ""


def note(value: str) -> str:
    return f'<p class="note">{text(value)}</p>'


def fold(summary: str, inside: str, *, is_open: bool, style: str = "") -> str:
    if not inside:
        return f'<div class="row {style}">{summary}</div>'
    opened = " open" if is_open else ""
    return f'<details class="{style}"{opened}><summary>{summary}</summary><div>{inside}</div></details>'


def number(value: Any) -> str:
    """An integer in full, and a float to four digits."""
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def statistics_markup(stats: dict[str, Any]) -> str:
    facts = "  ".join(
        f"{name} {number(stats[name])}" for name in ("min", "max", "mean") if stats[name] is not None
    )
    tallest = max(stats["histogram"], default=1)
    bars = "".join(
        f'<i style="height:{math.ceil(100 * count / tallest)}%"></i>' for count in stats["histogram"]
    )
    histogram = (
        f'<span class="histogram" role="img" aria-label="histogram: {stats["histogram"]}">{bars}</span> '
    )
    counts = (
        span("wrong", f"{name} {stats[name.lower()]}") for name in ("NaN", "Inf") if stats[name.lower()]
    )
    return span("stats", facts) + (histogram if bars else "") + "".join(counts)


def map_markup(drawn: Map, stats: dict[str, Any], name: str) -> str:
    facts = json.dumps(drawn.facts(), separators=(",", ":"))
    label = text(
        f"A {'picture' if drawn.is_picture else 'map'} of {name}. The arrow keys go through its elements."
    )
    return (
        f'<figure><canvas tabindex="0" role="img" aria-label="{label}" data-map=\'{facts}\'></canvas>'
        f"<figcaption>{_legend(drawn, stats)}<output>Point at an element, or use the arrow keys.</output>"
        f"{''.join(map(note, _remarks(drawn, stats)))}</figcaption></figure>"
    )


def picture_markup(data: bytes) -> str:
    """Bytes that are a picture in a format that browsers draw, or else nothing."""
    kind = next((kind for magic, kind in _PICTURE_TYPES.items() if data.startswith(magic)), None)
    source = f"data:image/{kind};base64,{base64.b64encode(data).decode()}" if kind else ""
    return source and f'<figure><img alt="The {kind} picture that these bytes hold" src="{source}"></figure>'


def _legend(drawn: Map, stats: dict[str, Any]) -> str:
    marked = '<i class="swatch"></i>NaN or infinity' if stats["nan"] or stats["inf"] else ""
    if drawn.is_picture or stats["min"] is None:
        return f'<div class="legend">{marked}</div>'
    scale = drawn.scale()
    below, above = ("≤ ", "≥ ") if scale.is_clipped else ("", "")
    ramp = f'<i class="ramp {"diverging" if scale.is_diverging else "rising"}"></i>'
    return f'<div class="legend">{below}{number(scale.low)}{ramp}{above}{number(scale.high)} {marked}</div>'


def _remarks(drawn: Map, stats: dict[str, Any]) -> list[str]:
    remarks = []
    if drawn.is_abridged:
        share = f"1 in {math.prod(drawn.strides)} elements, in steps of {drawn.strides}"
        remarks.append(f"Abridged: the map shows {share}. The statistics are of all.")
    if drawn.is_abridged and stats["nan"] + stats["inf"] > MOST_MARKS:
        remarks.append(f"Of the NaNs and infinities between those, the first {MOST_MARKS} are marked.")
    if drawn.is_complex:
        remarks.append("The map shows magnitudes.")
    return remarks
