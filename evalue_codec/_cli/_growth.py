"""What `diff` shows of two captures with layers: how the error grows."""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from typing import IO, Any

from .._convert import UserError
from .._debug.growth import Point, growth
from .._debug.layer_records import calls_in
from .._debug.layer_report import margin, shown_name, table
from .._describing.lines import Line
from .._format.faults import plural
from .._format.paths import printable
from .._helpers.extras import require
from ._records import Input

_ROWS = 24


def growth_between(first: Input, second: Input) -> tuple[int, list[Point]]:
    """Pick the first call with a large step, or else the one with most error.

    Give its number and its curve.
    """
    worst: tuple[float, int, list[Point]] | None = None
    for number, calls in enumerate(zip(calls_in(first), calls_in(second), strict=False)):
        points = list(growth(*calls))
        if any(point.is_large_step for point in points):
            return number, points
        if points and (worst is None or min(margin(point.error) for point in points) < worst[0]):
            worst = min(margin(point.error) for point in points), number, points
    if worst is None:
        raise UserError("the captures have no layer in common; compare one pair of records with --record")
    return worst[1:]


def first_step(points: list[Point]) -> Point | None:
    return next((point for point in points if point.is_large_step), None)


def growth_report(number: int, points: list[Point]) -> dict[str, Any]:
    layers = [dataclasses.asdict(point.error) | {"record": point.record} for point in points]
    step = first_step(points)
    return {"call": number, "first_large_step": step and step.error.name, "layers": layers}


def growth_lines(number: int, points: list[Point]) -> Iterator[Line]:
    """The layers at which the error reaches a new high by the most, and those around the first large step."""
    step, snrs = first_step(points), [point.error.snr for point in points]
    lows = [min(low, 999) for low in itertools.accumulate(snrs, min, initial=math.inf)]
    shown = set(
        sorted(
            (at for at in range(len(points)) if lows[at + 1] < lows[at]),
            key=lambda at: lows[at + 1] - lows[at],
        )[: _ROWS - 4]
    )
    shown |= {len(points) - 1} | ({max(points.index(step) - 1, 0), points.index(step)} if step else set())
    shown |= set([at for at, point in enumerate(points) if point.error.nonfinite][:1])
    shown = set(range(len(points))) if len(points) <= _ROWS else shown
    rows = [points[at] for at in sorted(shown)]
    yield [
        (
            f"Call {number}: the error so far, at {len(rows)} of {plural(len(points), 'place')}",
            "dim",
        )
    ]
    for point, line in zip([None, *rows], table((row.error for row in rows), None, ""), strict=True):
        yield [(line + "  <- first large step", "red") if point and point is step else (line, "")]
    verdict = (
        f"The first large step is at {shown_name(step.error.name)}, in record {step.record}."
        if step
        else "There is no large step."
    )
    yield [(verdict, "bold")]


def draw_growth(points: list[Point], file: IO[bytes]) -> None:
    images, drawing = (require(f"PIL.{name}", "a .png file") for name in ("Image", "ImageDraw"))
    picture, left, right, top, bottom = images.new("RGB", (1000, 420), "white"), 60, 980, 50, 380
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
    width, step = (right - left) / len(points), first_step(points)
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
