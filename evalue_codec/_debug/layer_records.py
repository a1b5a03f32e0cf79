"""Reads the records that `capture` writes for layers. docs/debugging.md gives their form."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from .._format.errors import DecodeError
from .._lazy.references import TensorRef
from .._sources.base import Indexed
from .._sources.captures import CAPTURE, is_layer, starts_a_call


class Event(NamedTuple):
    """The tensors into or out of one call of a layer. They are still in the file."""

    record: int
    layer: str  # "" is the module itself
    side: str  # "inputs" or "outputs"
    type: str  # the layer's class
    turn: int  # how often the layer had been called before, in this call of the module
    parent: str | None  # the recorded layer from whose code it was called
    tensors: dict[str, TensorRef]
    nones: tuple[str, ...] = ()  # the labels of outputs that were None

    @property
    def key(self) -> tuple[str, int, str]:
        return self.layer, self.turn, self.side

    @property
    def owner(self) -> str | None:
        """The layer whose code made these tensors."""
        return self.layer if self.side == "outputs" else self.parent


class Call:
    """One call of the captured module. If the process died in it, it has no `record`."""

    record: int | None = None

    def __init__(self) -> None:
        self.events: list[Event] = []
        self._open: list[Event] = []
        self._turns: dict[str, int] = {}
        self._tensors: dict[int, dict[str, TensorRef]] = {}

    def add(self, number: int, record: dict[str, Any]) -> None:
        side = "inputs" if "inputs" in record else "outputs"
        layer = record["layer"]
        tensors = self._tensors[number] = {}
        for label, tensor in record[side].items():
            if not isinstance(tensor, TensorRef):
                records_back, earlier_label = tensor
                tensor = self._tensors[number - records_back][earlier_label]
            tensors[label] = tensor
        if side == "inputs":
            turn = self._turns[layer] = self._turns.get(layer, -1) + 1
            parent = self._open[-1].layer if self._open else None
            event = Event(number, layer, side, record["type"], turn, parent, tensors)
            self._open.append(event)
        else:
            event = self._open.pop()._replace(
                record=number, side=side, tensors=tensors, nones=tuple(record.get("none", ()))
            )
        self.events.append(event)


def has_layers(records: Indexed) -> bool:
    """Say whether it is a capture, and starts as one with layers does."""
    return len(records) > 0 and CAPTURE in records.spans()[0].metadata and starts_a_call(records.lazy(0))


def is_layered_capture(records: Indexed) -> bool:
    """Whether it is such a capture throughout, with no other record among its own."""
    if not has_layers(records):
        return False
    try:
        return sum(len(call.events) + (call.record is not None) for call in calls_in(records)) == len(records)
    except DecodeError:
        return False


def calls_in(records: Indexed) -> Iterator[Call]:
    """Give each call that has layers, as it ends. The records of several threads' calls may be mixed."""
    under_way: dict[int, Call] = {}
    for number in range(len(records)):
        record = records.lazy(number)
        try:
            if is_layer(record):
                if record["layer"] == "" and "inputs" in record and record["call"] in under_way:
                    yield under_way.pop(record["call"])  # a later run has been appended to one that died
                under_way.setdefault(record["call"], Call()).add(number, record)
            elif isinstance(record, dict) and record.get("call") in under_way:
                under_way[record["call"]].record = number
                yield under_way.pop(record["call"])
        except (LookupError, TypeError, ValueError, AttributeError):
            raise DecodeError(
                f"record {number} does not follow from the layers' records before it", 0
            ) from None
    yield from under_way.values()
