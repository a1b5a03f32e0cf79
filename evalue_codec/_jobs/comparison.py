"""Compares two inputs record by record, and their metadata."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from .._compare.differences import Difference, differences
from .._compare.rules import Rules
from .._convert.safetensors import split_metadata
from .._debug.calls import is_call
from .._debug.layer_records import has_layers
from .._file_formats import CONVERTED
from .._format.faults import plural
from .._sources.base import Indexed, Records, is_read_from_frames
from .._sources.captures import CAPTURE, is_layer
from .._sources.choice import Choice
from .._sources.metadata import Metadata, differing_keys, values_of, without_schema
from .._sources.stored import decoded, with_detail
from .._values.plain import are_identical
from .._values.tree import MISSING
from .conversion import among_the_weights

R = TypeVar("R", bound=Records)


class Side(NamedTuple):
    """An input, and the numbers of its records that are compared."""

    records: Indexed
    numbers: Sequence[int]


def chosen_sides(inputs: Sequence[Indexed], choice: Choice, *, has_condition: bool) -> list[Side]:
    """The shorter input is taken whole if it is as long as what is chosen from the other."""
    first, second = inputs
    if has_condition and len(first) == len(second):  # what differs may be what the condition tests
        either = sorted({*first.chosen(choice), *second.chosen(choice)})
        return [Side(first, either), Side(second, either)]
    longer = max(inputs, key=len)
    count = len(longer.chosen(choice)) if choice else None
    return [
        Side(records, range(len(records)) if count == len(records) < len(longer) else records.chosen(choice))
        for records in inputs
    ]


def calls_of(records: Indexed) -> Side:
    """Leave out the layers of a capture."""
    return Side(records, [number for number in range(len(records)) if not is_layer(records.lazy(number))])


def for_comparing(inputs: list[R]) -> list[R]:
    """Let two .ev files give their small records `Encoded`, since equal bytes need no decoding."""
    if not all(map(is_read_from_frames, inputs)):
        return inputs
    return [records.with_decoder(with_detail(records.decoder, "encoded")) for records in inputs]


def record_differences(
    sides: Sequence[Side], rules: Rules, *, is_single: bool = False, splits: bool = False
) -> Iterator[Difference]:
    """Compare the records in pairs. Those that only one side has are one difference, at the end."""
    first, second = (side.records for side in sides)
    is_several = max(len(first), len(second)) > 1 and not is_single
    sources = for_comparing([first, second])
    passes = [records.at(side.numbers) for records, side in zip(sources, sides, strict=True)]
    for number, a, b in zip(sides[0].numbers, *passes, strict=False):
        if are_identical(a, b):
            continue
        found = pair_differences((first, second), a, b, rules, splits=splits)
        yield from (dataclasses.replace(item, record=number if is_several else None) for item in found)
    counts = [len(side.numbers) for side in sides]
    shorter = min(counts)
    for records, count in zip(passes, counts, strict=True):
        if count == shorter:
            next(records, None)  # at its end, a pass holds the records to their index
    if counts[0] != counts[1]:
        extra = [plural(count - shorter, "more record") if count > shorter else None for count in counts]
        yield Difference(".", "missing", extra[0], extra[1], record=shorter)


def pair_differences(
    inputs: Sequence[Records], a: Any, b: Any, rules: Rules, *, splits: bool
) -> Iterator[Difference]:
    """Compare one record of each input: in stored form, `Encoded`, or `MISSING` if that input has ended.

    With `splits`, safetensors' metadata does not count where release 1.1 has put it among the weights.
    """
    a, b = decoded(a, inputs[0].decoder), decoded(b, inputs[1].decoder)
    if are_identical(a, b):
        return iter(())
    if a is MISSING or b is MISSING:
        return differences(a, b, rules)
    if splits:
        a = split_metadata(a)[0]
        b = split_metadata(b)[0]
    return differences(_comparable(inputs[0], a, b), _comparable(inputs[1], b, a), rules)


def has_safetensors(inputs: Sequence[Records]) -> bool:
    return any(records.format == "safetensors" for records in inputs)


def can_hold_metadata(inputs: Sequence[Records]) -> bool:
    formats = [format for records in inputs for format in records.format.split(", ")]
    return all(CONVERTED[format].holds_metadata for format in formats)


def metadata_differences(inputs: Sequence[Records], *, splits: bool = False) -> list[Difference]:
    """Compare the inputs' metadata exactly. What a capture says of itself does not count."""
    varies = any(len(records.paths) > 1 and differing_keys(records.spans()) for records in inputs)
    both = [without_schema(_every_value(records) if varies else records.metadata) for records in inputs]
    for records, metadata in zip(inputs, both, strict=True):
        metadata.pop(CAPTURE, None)
        if splits and isinstance(records, Indexed):
            for key, text in among_the_weights(records).items():
                metadata.setdefault(key, text)
    found = differences(both[0], both[1], Rules())
    return [dataclasses.replace(one, path=f"(metadata) {one.path}") for one in found]


def _every_value(records: Records) -> Metadata:
    """Give a list for each key that has several values."""
    spans = records.spans()
    keys = dict.fromkeys(key for span in spans for key in span.metadata)
    found = {key: [value for value, _ in values_of(key, spans)] for key in keys}
    return {key: values if len(values) > 1 else values[0] for key, values in found.items()}


def _comparable(records: Records, value: Any, other: Any) -> Any:
    """Leave out the key that ties a captured call to its layers, and the name of a lone ONNX tensor."""
    if is_call(value) and "call" in value and _has_layers(records):
        return {key: item for key, item in value.items() if key != "call"}
    is_named = records.format == "onnx" and isinstance(value, dict) and not isinstance(other, dict)
    return next(iter(value.values())) if is_named else value


def _has_layers(records: Records) -> bool:
    """A pipe cannot go back to its first record, so its metadata must tell."""
    return has_layers(records) if isinstance(records, Indexed) else CAPTURE in records.spans()[0].metadata
