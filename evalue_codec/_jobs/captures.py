"""Compares two captures with layers: their calls, and how the error grows from layer to layer."""

from collections.abc import Sequence
from typing import NamedTuple

from .._compare.differences import Difference
from .._compare.rules import Rules
from .._debug.growth import Growth
from .._debug.noise import stated_bits
from .._sources.base import Indexed
from .comparison import calls_of, record_differences


class CaptureComparison(NamedTuple):
    """`agrees` is the verdict on the whole. An inconclusive comparison does not agree."""

    in_calls: list[Difference]
    growth: Growth
    agrees: bool


def compare_captures(
    sides: Sequence[Indexed], rules: Rules, precision: str | None, mask: str | None
) -> CaptureComparison:
    """Compare two captures. Rounding in a layer is allowed only if a tolerance or a precision says so.

    `precision` is what was computed in: the name of a dtype, or a signal-to-noise ratio in dB.
    """
    bits = stated_bits(float(precision) if precision and precision[0].isdigit() else precision)
    in_calls = list(record_differences(list(map(calls_of, sides)), rules))
    growth = Growth(sides[0], sides[1], bits, mask)
    if not all(side.is_finished for side in sides):
        growth.left_out.setdefault("", "a capture is unfinished, so calls may be missing; finish it")
    allows_rounding = bool(rules.rtol or rules.atol or "dtype" in rules.ignored or precision)
    agrees = not in_calls and growth.verdict == "agrees" and (growth.is_exact or allows_rounding)
    return CaptureComparison(in_calls, growth, agrees)
