"""The content of a pack: its records in groups, whose values are cut into columns of cells."""

import itertools
from collections.abc import Callable
from typing import Any

from construct import Array, Computed, If, Struct, Switch, this
from construct.core import evaluate

from .._format import faults
from .._format.errors import DecodeError, TruncatedError
from .._format.frames import MAX_PACK_BYTES
from .._format.pack_content import CHOICE, CONSTANT, FIXED, VARYING
from .primitives import U8, Checked, Construct, Field, Octets, Uvar
from .streams import NO_ROOT, Cursor, Span

MOST_GROUPS = MOST_OPTIONS = 256


class Uvars(Field):
    """`count` uvars, as one field."""

    def __init__(self, count: Any) -> None:
        super().__init__()
        self.count = count

    def read(self, cursor: Cursor, context: Any, label: str) -> list[int]:
        return [Uvar.read(cursor, context, label) for _ in range(evaluate(self.count, context))]

    def write(self, value: list[int], sink: Any, context: Any) -> None:
        for number in value:
            Uvar.write(number, sink, context)


def _required(subcon: Construct, test: Callable[[Any, Any], object], reason: str) -> Construct:
    return Checked(subcon, test, lambda at, _: DecodeError(reason, at))


def _count(what: str, most: int = MAX_PACK_BYTES) -> Construct:
    return _required(Uvar, lambda number, _: 1 <= number <= most, f"{what} must be from 1 to {most}")


def _members(context: Any) -> list[int]:
    """Give the numbers of the records in the group that is being parsed."""
    membership = context._.membership or bytes(context._params.count)
    return [record for record, group in enumerate(membership) if group == context._index]


def _cell_count(column: Any) -> int:
    return len(column._._.members)


Planes = _required(U8, lambda planes, _: planes, "a column must have a plane")

Constant = Struct("cell_size" / _count("a cell's size"), "cell" / Octets(this.cell_size))

Fixed = Struct(
    "planes" / Planes,
    "cell_size"
    / _required(
        _count("a cell's size"), lambda size, this: not size % this.planes, "planes must divide a cell's size"
    ),
    "cells" / Octets(lambda this: _cell_count(this) * this.cell_size),
)

Varying = Struct(
    "planes" / Planes,
    "lengths" / Uvars(_cell_count),
    "cells" / Octets(lambda this: this.planes * sum(this.lengths)),
)

Choice = Struct(
    "option_count" / _count("the number of options", MOST_OPTIONS),
    "option_sizes" / Uvars(this.option_count),
    "options" / Octets(lambda this: sum(this.option_sizes)),
    "choices"
    / _required(
        Octets(_cell_count),
        lambda choices, this: max(choices) < this.option_count,
        "a record has an option that its column does not have",
    ),
)

FORMS: dict[int, Construct] = {CONSTANT: Constant, FIXED: Fixed, VARYING: Varying, CHOICE: Choice}

Column = Struct(
    "form" / Checked(U8, lambda form, _: form in FORMS, lambda at, n: faults.newer(at, "form of column", n)),
    "fields" / Switch(this.form, FORMS),
)

Group = Struct(
    "members" / Computed(_members),
    "column_count" / _count("the number of columns"),
    "columns" / Array(this.column_count, Column),
)

Content = Struct(
    "group_count" / _count("the number of groups", MOST_GROUPS),
    "membership"
    / If(
        this.group_count > 1,
        _required(
            Octets(this._params.count),
            lambda membership, this: set(membership) == set(range(this.group_count)),
            "each record must have a group, and each group a record",
        ),
    ),
    "groups" / Array(this.group_count, Group),
)


def parse_content(
    content: bytes | memoryview, count: int, on_span: Callable[[Span], None] | None = None
) -> Any:
    """Parse the content of a pack that has `count` records. An error's offset counts from its start."""
    cursor: Any = Cursor(content, on_span)
    try:
        fields = Content.parse_stream(cursor, count=count, **NO_ROOT)
    except TruncatedError as error:  # the frame is complete, so this is no torn tail
        raise DecodeError(error.reason, error.offset) from None
    if cursor.remaining:
        raise faults.trailing_bytes(cursor.at, cursor.remaining)
    return fields


def values_of(content: Any, count: int) -> list[bytes]:
    """Join each record's cells, from the fields that `parse_content` gave."""
    values = [bytearray() for _ in range(count)]
    total = 0
    for group in content.groups:
        for column in group.columns:
            cells = _cells_of(column.form, column.fields, len(group.members))
            total += sum(map(len, cells))
            if total > MAX_PACK_BYTES:
                raise DecodeError(f"a pack's values cannot have more than {MAX_PACK_BYTES} bytes", 0)
            for record, cell in zip(group.members, cells, strict=True):
                values[record] += cell
    if not all(values):
        raise DecodeError("a record of the pack has no bytes", 0)
    return list(map(bytes, values))


def _cells_of(form: int, column: Any, count: int) -> list[memoryview]:
    if form == CONSTANT:
        return [column.cell] * count
    if form == CHOICE:
        options = _cut(column.options, column.option_sizes)
        return [options[choice] for choice in column.choices]
    sizes = [column.cell_size] * count if form == FIXED else [column.planes * n for n in column.lengths]
    return _cut(_out_of_planes(column.cells, column.planes), sizes)


def _cut(data: memoryview, sizes: list[int]) -> list[memoryview]:
    return [data[start:end] for start, end in itertools.pairwise(itertools.accumulate(sizes, initial=0))]


def _out_of_planes(stored: memoryview, planes: int) -> memoryview:
    joined = bytearray(len(stored))
    for number, plane in enumerate(_cut(stored, [len(stored) // planes] * planes)):
        joined[number::planes] = plane
    return memoryview(joined)
