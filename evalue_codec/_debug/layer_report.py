"""What `compare_layers` and `evalue diff` find, and how it is shown."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from .._format.faults import plural
from .._format.paths import printable
from .._helpers.public import public
from .noise import Noise

Verdict = Literal["agrees", "differs", "inconclusive"]

_FLOAT32_SNR = 104  # dB
_ROWS = 12
_GAPS_SHOWN = 3
_BAR = 20  # cells
_DECIBELS_A_CELL = 4


@public
@dataclass(frozen=True)
class LayerError:
    """How far one layer is from its recording, at the worst of its calls and tensors.

    Attributes:
        name: As in `named_modules()`. "" is the code of the model itself, between its layers.
        snr: The signal-to-noise ratio in dB, which is infinite where nothing differs.
        max_error: The largest difference between two finite elements.
        nonfinite: How many elements are a NaN or an infinity on only one side.
        expected: The ratio that rounding in the layer's dtype stays above.
        note: What kept tensors from being compared, such as their shapes.
    """

    name: str
    snr: float
    max_error: float
    nonfinite: int
    expected: float
    note: str = ""

    @property
    def is_suspect(self) -> bool:
        """Whether it is more than rounding."""
        return bool(self.nonfinite or self.note) or self.snr < self.expected


def margin(layer: LayerError) -> float:
    """By how many dB it is better than rounding explains. Wrong integers count as noise in float32 would."""
    if layer.nonfinite or layer.note:
        return -math.inf
    if layer.snr == math.inf:
        return math.inf
    as_in_float32 = min(layer.snr - _FLOAT32_SNR, -1)  # below 0, and never far below for a tiny error
    return max(layer.snr - layer.expected, as_in_float32)


def merged(old: LayerError | None, new: LayerError) -> LayerError:
    if old is None:
        return new
    worst = min(old, new, key=margin)
    return LayerError(
        new.name,
        worst.snr,
        max(old.max_error, new.max_error),
        old.nonfinite + new.nonfinite,
        worst.expected,
        worst.note,
    )


def error_of(name: str, noise: Noise, expected: float, note: str = "") -> LayerError:
    return LayerError(name, noise.snr, noise.max_error, noise.nonfinite, expected, note)


@public
@dataclass(frozen=True, repr=False)
class LayerReport:
    """Each layer's own error. Printed, it is a table of the worst.

    Iterating gives the layers in the order in which they ran, and `report[name]` gives one.

    Attributes:
        layers: A `LayerError` for each layer that was compared.
        missing: The recorded layers that the model lacks, or did not call. One that was fused away counts as
            compared if a layer round it was.
        left_out: By layer, what was recorded and is not accounted for, and how to include it.
    """

    layers: list[LayerError]
    missing: list[str]
    left_out: dict[str, str] = field(default_factory=dict)

    @property
    def verdict(self) -> Verdict:
        """Whether the model "agrees", "differs", or the run was "inconclusive".

        It agrees only if every recorded tensor is accounted for, and is within rounding.
        """
        if any(layer.is_suspect for layer in self.layers):
            return "differs"
        return "inconclusive" if self.left_out else "agrees"

    @property
    def suspect(self) -> str | None:
        """The name of the layer to look at. It is None only if the model agrees.

        That is the first in which a NaN, an infinity or another shape starts, or else the worst. If the run
        was inconclusive, it is the first layer in `left_out`.
        """
        if self.verdict == "differs":
            return min(self.layers, key=margin).name
        return next(iter(self.left_out), None)

    def __iter__(self) -> Iterator[LayerError]:
        return iter(self.layers)

    def __getitem__(self, name: str) -> LayerError:
        return {layer.name: layer for layer in self.layers}[name]

    def __repr__(self) -> str:
        shown = {layer.name for layer in sorted(self.layers, key=margin)[:_ROWS]}
        marked = self.suspect if self.verdict == "differs" else None
        lines = list(table((layer for layer in self.layers if layer.name in shown), marked, "suspect"))
        if hidden := len(self.layers) - len(shown):
            lines.append(f"{plural(hidden, 'more layer')}, none of them worse.")
        lines += account_lines(self.missing, self.left_out)
        endings = {
            "agrees": "Agrees: all that differs is rounding.",
            "differs": f"Differs. Suspect: {shown_name(marked or '')}",
            "inconclusive": "Inconclusive: what was compared agrees, but not all was.",
        }
        return "\n".join([*lines, endings[self.verdict]])


class Findings:
    """Collects the layers' errors and what was left out, for a `LayerReport`."""

    def __init__(self) -> None:
        self.errors: dict[str, LayerError] = {}
        self.left_out: dict[str, str] = {}

    def add(self, error: LayerError) -> None:
        self.errors[error.name] = merged(self.errors.get(error.name), error)

    def leave_out(self, layer: str, text: str) -> None:
        self.left_out.setdefault(layer, text)

    def report(self, missing: list[str]) -> LayerReport:
        return LayerReport(list(self.errors.values()), missing, self.left_out)


def account_lines(missing: list[str], left_out: dict[str, str]) -> Iterator[str]:
    """Say which layers had no partner, and what was left out."""
    if missing:
        more = f" and {len(missing) - _GAPS_SHOWN} more" if missing[_GAPS_SHOWN:] else ""
        yield f"Not compared by themselves: {', '.join(map(shown_name, missing[:_GAPS_SHOWN]))}{more}"
    for name, text in list(left_out.items())[:_GAPS_SHOWN]:
        yield f"Left out of {shown_name(name)}: {printable(text)}"
    if len(left_out) > _GAPS_SHOWN:
        yield f"Something was left out of {plural(len(left_out) - _GAPS_SHOWN, 'more layer')}."


def shown_name(name: str) -> str:
    return printable(name) or "(the model itself)"


def table(layers: Iterable[LayerError], marked: str | None, mark: str) -> Iterator[str]:
    """The lines of a table of layers, in which a longer bar is more error."""
    rows = list(layers)
    if not rows:
        return
    width = max(len(shown_name(layer.name)) for layer in rows)
    yield f"{'layer':{width}}  {'SNR dB':>6}  {'max error':>9}"
    for layer in rows:
        notes = [f"{layer.nonfinite} NaN or Inf"] if layer.nonfinite else []
        if layer.note:
            notes.append(printable(layer.note))
        if layer.name == marked:
            notes.append(f"<- {mark}")
        figures = f"{shown_name(layer.name):{width}}  {_snr_text(layer):>6}  {layer.max_error:9.3g}"
        yield " ".join([f"{figures}  {_bar(layer)}", *notes])


def _snr_text(layer: LayerError) -> str:
    if layer.snr < math.inf:
        return f"{layer.snr:.1f}"
    return "-" if layer.is_suspect else "exact"


def _bar(layer: LayerError) -> str:
    if margin(layer) == -math.inf:
        return "█" * _BAR
    cells = max(0, min(_BAR, _BAR - layer.snr / _DECIBELS_A_CELL))
    return "█" * round(cells) or "·"
