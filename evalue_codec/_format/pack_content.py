"""The content of a pack, read in Python. This is the general way, which also words each fault."""

import collections
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from . import faults
from .errors import DecodeError
from .frames import MAX_PACK_BYTES

# The forms of columns
CONSTANT, FIXED, VARYING, CHOICE = range(4)

_MAX_GROUPS = 256
_MAX_OPTIONS = 256


class Column(NamedTuple):
    form: int
    span: range  # of its bytes in the content
    cells: Sequence[bytes]


class Group(NamedTuple):
    records: list[int]  # their numbers in the pack
    columns: list[Column]


def read_values(content: bytes, count: int) -> list[bytes]:
    """Return the bare value of each record. An error's offset counts from the start of the content."""
    values = [b""] * count
    for group in read_groups(content, count):
        rows = zip(*(column.cells for column in group.columns), strict=True)
        for number, cells in zip(group.records, rows, strict=True):
            values[number] = b"".join(cells)
    if b"" in values:
        raise DecodeError("a record has no bytes", 0)
    return values


def read_groups(content: bytes, count: int) -> list[Group]:
    """Parse the content of a pack of `count` records."""
    parser = _Parser(content)
    groups = [Group(records, parser.columns(len(records))) for records in parser.membership(count)]
    if parser.at < len(content):
        raise DecodeError(
            f"{faults.plural(len(content) - parser.at, 'byte')} follow the last column", parser.at
        )
    return groups


def uncut_content(values: bytes | memoryview, sizes: Sequence[int]) -> bytes:
    """Build the simplest content, which has one cell for each value."""
    return b"".join([bytes([1, 1, VARYING, 1]), *map(_uvar, sizes), values])


def _uvar(number: int) -> bytes:
    groups = [number >> shift & 0x7F for shift in range(0, number.bit_length() or 1, 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


class _Parser:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self._value_bytes = 0
        self.at = 0

    def membership(self, count: int) -> list[list[int]]:
        """Return the numbers of each group's records."""
        groups = self._number("the number of groups", _MAX_GROUPS)
        members = collections.defaultdict(list)
        for number, group in enumerate(self._take(count, "the membership") if groups > 1 else bytes(count)):
            members[group].append(number)
        if sorted(members) != list(range(groups)):
            raise DecodeError(f"the records are not in exactly the {groups} groups that there are", 0)
        return [members[group] for group in range(groups)]

    def columns(self, records: int) -> list[Column]:
        return [self._column(records) for _ in range(self._number("the number of columns"))]

    def _column(self, records: int) -> Column:
        start = self.at
        form = self._take(1, "a column's form")[0]
        if form > CHOICE:
            raise faults.newer(start, "column form", form)
        cells = (self._constant, self._fixed, self._varying, self._choice)[form](records)
        self._value_bytes += sum(map(len, cells))
        if self._value_bytes > MAX_PACK_BYTES:
            raise DecodeError(f"its values expand to more than {MAX_PACK_BYTES} bytes", start)
        return Column(form, range(start, self.at), cells)

    def _constant(self, records: int) -> list[bytes]:
        return [self._take(self._number("a cell's size"), "a constant")] * records

    def _fixed(self, records: int) -> list[bytes]:
        planes = self._planes()
        size = self._number("a cell's size")
        if size % planes:
            raise DecodeError(f"a cell of {size} bytes cannot have {planes} planes", self.at)
        return self._cells([size] * records, planes)

    def _varying(self, records: int) -> list[bytes]:
        planes = self._planes()
        return self._cells([planes * self._uvar("a cell's length") for _ in range(records)], planes)

    def _choice(self, records: int) -> list[bytes]:
        count = self._number("the number of options", _MAX_OPTIONS)
        options = self._cells([self._uvar("an option's size") for _ in range(count)], 1)
        choices = self._take(records, "the choices")
        if max(choices) >= count:
            raise DecodeError(f"there is no option {max(choices)} among {count}", self.at - records)
        return [options[choice] for choice in choices]

    def _cells(self, sizes: list[int], planes: int) -> list[bytes]:
        stored = self._take(sum(sizes), "a column")
        joined = bytearray(len(stored))
        plane_size = len(stored) // planes
        for plane in range(planes):
            joined[plane::planes] = stored[plane * plane_size : (plane + 1) * plane_size]
        bounds = itertools.accumulate(sizes, initial=0)
        return [bytes(joined[start:end]) for start, end in itertools.pairwise(bounds)]

    def _planes(self) -> int:
        if planes := self._take(1, "the number of planes")[0]:
            return planes
        raise DecodeError("a column cannot have 0 planes", self.at - 1)

    def _number(self, what: str, most: int = MAX_PACK_BYTES) -> int:
        start = self.at
        if not 1 <= (number := self._uvar(what)) <= most:
            raise DecodeError(f"{what} is {number}, and must be from 1 to {most}", start)
        return number

    def _uvar(self, what: str) -> int:
        start = self.at
        number = 0
        for shift in range(0, 63, 7):
            byte = self._take(1, what)[0]
            number |= (byte & 0x7F) << shift
            if byte < 0x80 and (byte or not shift):
                return number
            if not byte:
                break
        raise faults.bad_uvar(start, what)

    def _take(self, size: int, what: str) -> bytes:
        """The frame is whole, so content that ends early is invalid. It must not pass for a torn tail."""
        if size > (left := len(self._content) - self.at):
            raise DecodeError(
                f"{what} needs {faults.plural(size, 'byte')}, and the content has {left}", self.at
            )
        self.at += size
        return self._content[self.at - size : self.at]
