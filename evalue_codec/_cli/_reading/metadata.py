"""An input's metadata, as `convert` carries it and `diff` compares it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._convert.safetensors import split_metadata
from ..._debug.layer_records import CAPTURE, has_layers, is_layer
from .arriving import Arriving
from .base import Input, Records
from .choice import Choice


class Metadata(NamedTuple):
    """Among records on their way to an output: more entries of its metadata."""

    entries: dict[str, Any]


def with_metadata(records: Records, choice: Choice) -> Iterator[Any]:
    """The chosen records, after their `Metadata`. From a pipe or a live log, more of that may follow."""
    if isinstance(records, Input):
        yield Metadata(carried(records))
        yield from records.each(choice)
        return
    assert isinstance(records, Arriving)
    for number, record in records.numbered(choice):
        entries = records.take_metadata()
        if not number and records.predates_metadata and is_layer(record) and "inputs" in record:
            entries[CAPTURE] = {"module": record["type"]}
        if entries:
            yield Metadata(entries)
        yield record
    yield Metadata(records.take_metadata())


def carried(records: Input) -> dict[str, Any]:
    """A capture of release 1.1 is known only by its records, so its copy must say what it is."""
    metadata = records.metadata
    if (
        CAPTURE not in metadata
        and records.format == "ev"
        and records.predates_metadata
        and has_layers(records)
    ):
        metadata[CAPTURE] = {"module": records.lazy(0)["type"]}
    return metadata


def among_the_weights(records: Input) -> dict[str, str]:
    """The metadata of a safetensors file, where release 1.1 has put it into the only record."""
    return split_metadata(records.lazy(0))[1] if records.reachable() == 1 else {}
