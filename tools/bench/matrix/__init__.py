"""Every type through every interface, in small and large inputs, with the worst cells first.

A cell is named "INTERFACE: TYPE, SIZE", so `--rows '^loads: .*time, large'` chooses some. It compares us with
the fastest peer that gives the same types back. Where there is none, it compares with our own time on the
same content as plain values.
"""

import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import evalue_codec as ev
from evalue_codec._jobs.sql.database import QueryError

from ..measuring import Comparison, Effort, Untimed, calibrated, interleave
from ..type_samples import SAMPLES, Sample
from .commands import COMMAND_INTERFACES
from .inputs import Input
from .interfaces import Actions, python_interfaces

TARGET = 0.5
_ROUNDS = 3
_REFUSALS = ("cannot check", "SQL has no name")  # beside any EncodeError; other errors stop the run
_SHARE_OF_A_SAMPLE = 0.05  # of the time that other groups give it, since there are thousands of cells

Interfaces = dict[str, Callable[[Input], Actions]]


def run(effort: Effort, folder: Path) -> Iterator[Comparison | Untimed]:
    results: list[Comparison | Untimed] = []
    with python_interfaces() as interfaces, warnings.catch_warnings(action="ignore"):
        interfaces |= COMMAND_INTERFACES
        chosen = [(sample, cells) for sample in SAMPLES if (cells := _chosen(sample, interfaces, effort))]
        for sample, _ in chosen:  # so that forked workers inherit the libraries
            Input(sample, None, folder)
        for number, (sample, cells) in enumerate(chosen, 1):
            if sys.stderr.isatty():
                print(f"{number} of {len(chosen)}: {sample.name}", end="\x1b[K\r", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=folder) as place:
                results += _measure(sample, cells, effort, Path(place))
    yield from sorted((one for one in results if isinstance(one, Comparison)), key=lambda one: one.ratios[1])
    yield from (one for one in results if isinstance(one, Untimed))


def _chosen(sample: Sample, interfaces: Interfaces, effort: Effort) -> dict[str, Interfaces]:
    """Return the wanted cells of one sample, by size and then by name."""
    by_size = {}
    for size in ("large",) if effort.is_tiny else ("small", "large"):
        cells = {f"{name}: {sample.name}, {size}": interface for name, interface in interfaces.items()}
        if wanted := {work: interface for work, interface in cells.items() if effort.wants(work)}:
            by_size[size] = wanted
    return by_size


def _measure(
    sample: Sample, by_size: dict[str, Interfaces], effort: Effort, folder: Path
) -> Iterator[Comparison | Untimed]:
    for size, cells in by_size.items():
        given = Input(sample, effort.sized(sample.count) if size == "large" else None, folder)
        for work, interface in cells.items():
            try:
                yield _cell(work, interface, given, effort)
            except QueryError as error:
                yield Untimed(work, f"refused: {error}")
            except Exception as error:
                error.add_note(f"in the cell {work!r}")
                raise


def _cell(
    work: str, interface: Callable[[Input], Actions], given: Input, effort: Effort
) -> Comparison | Untimed:
    try:
        actions = interface(given)
        for action in actions.values():
            action()
    except (ev.Error, TypeError) as error:
        if not isinstance(error, ev.EncodeError) and not str(error).startswith(_REFUSALS):
            raise
        return Untimed(work, f"refused: {error}")
    if len(actions) == 1:
        return Untimed(work, "these are plain values, which other groups compare with peers")
    if effort.is_tiny:
        return Untimed(work, "it only ran")
    timers = {
        name: calibrated(action, _SHARE_OF_A_SAMPLE * effort.seconds) for name, action in actions.items()
    }
    return Comparison(work, interleave(timers, min(_ROUNDS, effort.rounds), warm_up=False), TARGET)
