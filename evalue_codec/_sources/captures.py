"""What sources must know of a capture with layers, whose records refer to one another.

In a layer's record, a tensor that has been stored already is a *back-reference*: a tuple of how many records
back it is, and under which label. Choosing among the records would break those, so they are resolved first.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .._file_formats import CONVERTED
from .._format.errors import DecodeError, UserError
from .._format.frames import MAGIC
from .._format.paths import Steps, format_path
from .._helpers.spelling import either, option
from .._lazy.references import TensorRef
from .._paths.children import Entries
from .._query.columns import Column
from .base import Indexed
from .metadata import Metadata

CAPTURE = "ev.capture"
"""The key of the metadata by which a capture declares itself."""

_LAYER_KEYS = (
    {"call", "layer", "type", "inputs"},
    {"call", "layer", "outputs"},
    {"call", "layer", "none", "outputs"},
)
_COPIED_INTO_LAYERS = ("args", "kwargs", "output", "after")


def has_capture(records: Indexed) -> bool:
    """Say whether any of the files is a capture, with layers or without."""
    formats = (CONVERTED.get(name) for name in records.format.split(", "))
    if not any(format and format.holds_metadata for format in formats):  # text would be parsed again
        return False
    return any(CAPTURE in file.metadata for file, _ in records.parts(range(records.reachable())))


def is_layer(record: Any) -> bool:
    """Say whether a record is the entry into a layer, or the exit from one."""
    if not isinstance(record, dict) or record.keys() not in _LAYER_KEYS:
        return False
    tensors = record[_side(record)]
    if type(record["call"]) is not int or type(record["layer"]) is not str or type(tensors) is not dict:
        return False
    return all(isinstance(tensor, TensorRef | np.ndarray | tuple) for tensor in tensors.values())


def starts_a_call(record: Any) -> bool:
    return is_layer(record) and "inputs" in record


def predates_metadata(start: bytes) -> bool:
    """Say whether a file starts in format version 1, which has no metadata."""
    return start.startswith(MAGIC + b"\1")


def implied_metadata(first_record: Any) -> Metadata:
    """What a file of format version 1 would have said of itself. Only its first record can show that."""
    return {CAPTURE: {"module": first_record["type"]}} if starts_a_call(first_record) else {}


def resolved(number: int, record: Any, record_at: Callable[[int], Any]) -> Any:
    """Replace a record's back-references by their tensors. `record_at` gives an earlier record."""
    if not is_layer(record):
        return record
    tensors = dict(record[_side(record)])
    for label, tensor in tensors.items():
        if isinstance(tensor, tuple):
            tensors[label] = _referred_to(number, tensor, record_at)
    return record | {_side(record): tensors}


class OpenCalls:
    """Resolves the back-references of a stream. It keeps the layers' records of each call until that ends."""

    def __init__(self) -> None:
        self._calls: dict[int, dict[int, Any]] = {}

    def resolved(self, batch: Column) -> Column:
        return Column(list(map(self._resolved, batch.owners.tolist(), batch.values)), batch.owners)

    def _resolved(self, number: int, record: Any) -> Any:
        if is_layer(record):
            earlier = self._calls.setdefault(record["call"], {})
            earlier[number] = record
            return resolved(number, record, earlier.get)
        if isinstance(record, dict) and type(record.get("call")) is int:
            self._calls.pop(record["call"], None)
        return record


def part_of_a_call(dropped: Iterable[Steps]) -> Steps | None:
    """Give the first of the dropped paths that leads to tensors which the layers' records hold too."""
    entries = Entries(dict.fromkeys(_COPIED_INTO_LAYERS))
    for steps in dropped:
        if steps[0] in _COPIED_INTO_LAYERS or entries.keys_for(steps[0]):
            return steps
    return None


def refuse_copies(steps: Steps, records: Iterable[Any]) -> None:
    """Raise if any of these trimmed records still has a layer's tensors. It may have lost its other keys."""
    for record in records:
        if isinstance(record, dict) and record.get(_side(record)):
            condition = either(python='where="not has(layer)"', command="--where 'not has(layer)'")
            raise UserError(
                f"{option('drop')} cannot remove {format_path(steps)} from a capture with layers, because "
                f"the layers' records hold the same tensors; keep only the calls, with {condition}"
            )


def _side(record: dict[str, Any]) -> str:
    return "inputs" if "inputs" in record else "outputs"


def _referred_to(number: int, reference: tuple[Any, ...], record_at: Callable[[int], Any]) -> Any:
    match reference:
        case (int() as back, str() as label) if 0 <= back <= number:
            earlier = record_at(number - back)
            tensor = earlier[_side(earlier)].get(label) if is_layer(earlier) else None
            if isinstance(tensor, TensorRef | np.ndarray):
                return tensor
    raise DecodeError(f"record {number} refers to a tensor that the layers' records before it lack")
