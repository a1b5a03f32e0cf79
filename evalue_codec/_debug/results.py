"""What a call gave beside the tensors that its layers' records hold: caches, numbers and other objects."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._compare.differences import differences, facts_of
from .._compare.rules import Rules
from .._format.dtypes import code_of
from .._format.paths import Steps, format_path
from .._lazy.references import TensorRef
from .._values.tree import leaves
from .calls import Record
from .layer_records import Event
from .layer_report import LayerError, error_of
from .noise import Noise
from .pairing import Judgement, judged, mismatch, paired
from .places import Places


class Finding(NamedTuple):
    """What became of one recorded leaf. With a `gap` it was not compared, and that says why."""

    steps: Steps  # in the call's record
    error: LayerError | None = None
    gap: str = ""


def compared_results(
    recorded: Record, found: Record, exit: Event, bits: float, places: Places
) -> Iterator[Finding]:
    """Compare two records of one call, but for the tensors of `exit`, the called module's own outputs."""
    theirs = _results_in(found)
    for steps, leaf in _results_in(recorded).items():
        label = ".".join(map(str, steps[1:])) or "0"
        if leaf is None or (steps[0] == "output" and label in exit.tensors):
            continue
        path = format_path(steps)
        if theirs.get(steps) is None:
            yield Finding(steps, gap=f"{path} has no partner; return that too")
            continue
        error, doubt = _judged(exit.layer, path, leaf, theirs[steps], bits, places)
        yield Finding(steps, gap=doubt) if doubt else Finding(steps, error)


def _results_in(record: Record) -> dict[Steps, Any]:
    """The leaves of the output, and of each argument that the call changed, under that argument's path."""
    results = dict(leaves({"output": record["output"]}))
    for steps, value in record.get("after", ()):
        results |= {(*steps, *inside): leaf for inside, leaf in leaves(value)}
    return results


def _judged(name: str, path: str, recorded: Any, found: Any, bits: float, places: Places) -> Judgement:
    if _is_numeric(recorded) and _is_numeric(found):
        first, second = (
            {path: one if isinstance(one, TensorRef) else np.asarray(one)} for one in (recorded, found)
        )
        if next(paired(first, second), None):
            return judged(name, path, (first[path], second[path]), bits, places)
        fault = mismatch(name, first, second)
        return Judgement(error_of(name, Noise(), 0, f"{path} {fault and fault.note}"))
    difference = next(differences(recorded, found, Rules()), None)
    note = "" if difference is None else f"{path}: {facts_of(difference)[0]}"
    return Judgement(error_of(name, Noise(), 0, note))


def _is_numeric(leaf: Any) -> bool:
    is_tensor = isinstance(leaf, TensorRef | np.ndarray | np.generic) and code_of(leaf.dtype) is not None
    return is_tensor or type(leaf) in (float, complex)
