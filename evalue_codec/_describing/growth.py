"""What `diff` shows of two captures with layers: how the error grows."""

import dataclasses
import math
from collections.abc import Iterator
from typing import IO, Any

from .._debug.growth import Growth, Point
from .._debug.layer_report import account_lines, margin, shown_name, table
from .._format.faults import plural
from .._format.lines import Line
from .._format.paths import printable
from .._helpers.extras import require

_ROWS = 24
_EXACT = 999.0  # dB, in place of the infinite ratio before any error


def growth_report(growth: Growth) -> dict[str, Any]:
    step = growth.first_step
    return {
        "verdict": growth.verdict,
        "call": growth.call,
        "first_large_step": step and step.error.name,
        "layers": [dataclasses.asdict(point.error) | {"record": point.record} for point in growth.points],
        "missing": growth.missing,
        "left_out": growth.left_out,
    }


def growth_lines(growth: Growth) -> Iterator[Line]:
    step = growth.first_step
    rows = _telling_points(growth.points, step) if growth.points else []
    if rows:
        places = f"{len(rows)} of {plural(len(growth.points), 'place')}"
        yield [(f"Call {growth.call}: the error so far, at {places}", "dim")]
    for point, line in zip([None, *rows], table((row.error for row in rows), None, ""), strict=False):
        yield [(line + "  <- first large step", "red") if point and point is step else (line, "")]
    yield from ([(line, "")] for line in account_lines(growth.missing, growth.left_out))
    if step:
        place = f"{shown_name(step.error.name)}, in record {step.record}"
        yield [(f"The first large step is at {place}. Verdict: differs.", "bold")]
    else:
        yield [(f"There is no large step. Verdict: {growth.verdict}.", "bold")]


def _telling_points(points: list[Point], step: Point | None) -> list[Point]:
    """Pick the rows to show: where the error grows the most, and around its first large step."""
    if len(points) <= _ROWS:
        return points
    lowest = _EXACT
    drops = {}  # in dB, by place
    for at, point in enumerate(points):
        if point.error.snr < lowest:
            drops[at] = lowest - point.error.snr
            lowest = point.error.snr
    always = {len(points) - 1}
    if step:
        always |= {max(points.index(step) - 1, 0), points.index(step)}
    always.update([at for at, point in enumerate(points) if point.error.nonfinite][:1])
    largest = sorted(drops, key=drops.__getitem__, reverse=True)[: _ROWS - len(always)]
    return [points[at] for at in sorted(always.union(largest))]


def draw_growth(growth: Growth, file: IO[bytes]) -> None:
    points = growth.points
    images, drawing = (require(f"PIL.{name}", "a .png file") for name in ("Image", "ImageDraw"))
    picture = images.new("RGB", (1000, 420), "white")
    left = 60
    right = 980
    top = 50
    bottom = 380
    pen = drawing.Draw(picture)
    finite = [point.error.snr for point in points if math.isfinite(point.error.snr)]
    best = 20 * math.ceil(max(finite, default=60) / 20) + 20
    worst = min(0, 20 * math.floor(max(min(finite, default=0), -100) / 20))

    def height(snr: float) -> float:
        return top + (bottom - top) * (min(max(snr, worst), best) - worst) / (best - worst)

    for level in range(worst, best + 1, 20):
        pen.line([left, height(level), right, height(level)], "#dddddd")
        pen.text(
            (left - 6, height(level)),
            "exact" if level == best else f"{level} dB",
            "black",
            anchor="rm",
            font_size=12,
        )
    width = (right - left) / max(len(points), 1)
    step = growth.first_step
    for at, point in enumerate(points):
        summit = top if margin(point.error) == -math.inf else height(point.error.snr)
        pen.rectangle(
            [left + at * width, summit, left + (at + 1) * width - (width > 4), bottom],
            "#d1603d" if point is step else "#2a7fb8",
        )
    verdict = f"first large step: {printable(shown_name(step.error.name))!a}" if step else "no large step"
    pen.text((left, 14), f"Error after each layer; {verdict}", "black", font_size=16)
    pen.text((left, bottom + 10), "layers, in the order in which they ran", "black", font_size=12)
    picture.save(file, "png")
