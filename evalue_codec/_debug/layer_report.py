"""What `compare_layers` and `evalue diff` find, and how it is shown."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .._format.faults import plural
from .._format.paths import printable
from .._helpers.public import public
from .noise import Noise

_ROWS, _BAR, _DECIBELS_A_CELL = 12, 20, 4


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
    return -math.inf if layer.nonfinite or layer.note else layer.snr - layer.expected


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
        missing: The recorded layers that the model lacks, or did not call.
    """

    layers: list[LayerError]
    missing: list[str]

    @property
    def suspect(self) -> str | None:
        """The name of the layer at fault, or None if all that differs is rounding.

        It is the first in which a NaN, an infinity or another shape starts, or else the worst.
        """
        worst = min(self.layers, key=margin)
        return worst.name if worst.is_suspect else None

    def __iter__(self) -> Iterator[LayerError]:
        return iter(self.layers)

    def __getitem__(self, name: str) -> LayerError:
        return {layer.name: layer for layer in self.layers}[name]

    def __repr__(self) -> str:
        shown = {layer.name for layer in sorted(self.layers, key=margin)[:_ROWS]}
        lines = list(table((layer for layer in self.layers if layer.name in shown), self.suspect, "suspect"))
        if hidden := len(self.layers) - len(shown):
            lines.append(f"{plural(hidden, 'more layer')}, none of them worse.")
        if self.missing:
            lines.append(
                f"Not compared: {', '.join(map(shown_name, self.missing[:3]))}"
                + f" and {len(self.missing) - 3} more" * (len(self.missing) > 3)
            )
        verdict = (
            "No suspect: all that differs is rounding."
            if self.suspect is None
            else f"Suspect: {shown_name(self.suspect)}"
        )
        return "\n".join([*lines, verdict])


def shown_name(name: str) -> str:
    return printable(name) or "(the model itself)"


def table(layers: Iterable[LayerError], marked: str | None, mark: str) -> Iterator[str]:
    """A longer bar is more error."""
    rows = list(layers)
    width = max(len(shown_name(layer.name)) for layer in rows)
    yield f"{'layer':{width}}  {'SNR dB':>6}  {'max error':>9}"
    for layer in rows:
        cells = (
            _BAR
            if margin(layer) == -math.inf
            else round(max(0, min(_BAR, _BAR - layer.snr / _DECIBELS_A_CELL)))
        )
        notes = [
            f"{layer.nonfinite} NaN or Inf" * bool(layer.nonfinite),
            layer.note,
            f"<- {mark}" * (layer.name == marked),
        ]
        snr = f"{layer.snr:.1f}" if layer.snr < math.inf else "-" if layer.is_suspect else "exact"
        figures = f"{shown_name(layer.name):{width}}  {snr:>6}  {layer.max_error:9.3g}"
        yield f"{figures}  {'█' * cells or '·'} {' '.join(filter(None, notes))}".rstrip()
