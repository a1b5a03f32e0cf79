"""Some records, split into buffers before their table's schema is known.

A *place* is one path in the records, such as `user.id` or the items of `tags`. It has a *slot* for each value
that could be there: one for each dict that might have the key, or for each item of the lists. A *branch*
holds those values of a place that are of one form. A slot that no branch fills is a missing key. A *piece* is
the place of the records themselves.

| kind of a branch | `detail` | contents |
|---|---|---|
| none | | |
| bool, int, uint, float, uuid | | `data` has 1, 8 or 16 bytes for each. A uint is at least 2^63. |
| date, time, timedelta | | `data` has days as int32, or microseconds as int64. |
| datetime | a `Clock` | `data` has microseconds since 1970, in UTC unless it is naive. |
| datetime64, timedelta64 | the unit | `data` has int64 counts. |
| str, bytes, decimal | | `data` and `ends`. A decimal is its text. |
| tensor, scalar | a `Layout` | `data` in dim order, `ends` in bytes, and the dims as int64 in `extra` |
| dict | | `children`, by key |
| short_tuple | the length | `children`, by position |
| list, tuple | | `ends` in items, and the one child `ITEM` |
| encoded | | `values`: whatever has no other form, as objects |
"""

import datetime
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from ..._format.dtypes import Array, numpy_dtype
from ..._format.paths import EACH, format_path

Step = str | int | None
"""A key, a position in a short tuple, or `ITEM`."""

Path = tuple[Step, ...]

ITEM = None
LONGEST_SHORT_TUPLE = 16
NUMBER_TYPES = {"int": "<i8", "uint": "<u8", "float": "<f8"}

_CLOCK = struct.Struct("<Bq")
_IS_AWARE, _HAS_FOLD, _HAS_LABEL = 1, 2, 4


def inside(paths: Sequence[Path], step: Step) -> list[Path]:
    """Take one step along the paths. `ITEM` also stands for each position of a tuple."""
    matches = (step, ITEM) if type(step) is int else (step,)
    return [path[1:] for path in paths if path and path[0] in matches]


def shown_path(path: Path) -> str:
    """Write a path as a user would. The records themselves are the column `value`."""
    return format_path([EACH if step is ITEM else step for step in path]) if path else "value"


class Form(NamedTuple):
    """What the values of a branch have in common."""

    kind: str
    detail: bytes = b""
    name: str | None = None  # that they are stored under, as sets and registered classes are


class Clock(NamedTuple):
    """All of a datetime but its instant."""

    offset: int | None  # in microseconds east of UTC, or None if it is naive
    fold: bool
    zone: str | None
    label: str | None

    @classmethod
    def of(cls, form: Form) -> Self:
        flags, offset = _CLOCK.unpack_from(form.detail)
        text = form.detail[_CLOCK.size :].decode()
        zone, label = (None, text) if flags & _HAS_LABEL else (text or None, None)
        return cls(offset if flags & _IS_AWARE else None, bool(flags & _HAS_FOLD), zone, label)

    @property
    def offset_text(self) -> str:
        """An offset of whole minutes as Arrow writes it, such as `+01:00`."""
        zone = datetime.timezone(datetime.timedelta(microseconds=self.offset or 0))
        return datetime.time(tzinfo=zone).isoformat()[-6:]

    def as_detail(self) -> bytes:
        flags = _IS_AWARE * (self.offset is not None) + _HAS_FOLD * self.fold
        flags += _HAS_LABEL * (self.label is not None)
        return _CLOCK.pack(flags, self.offset or 0) + (self.zone or self.label or "").encode()


class Layout(NamedTuple):
    """All of a tensor but its dims and its elements."""

    code: int
    rank: int
    order: tuple[int, ...] | None

    @classmethod
    def of(cls, form: Form) -> Self:
        code, rank, *order = form.detail
        return cls(code, rank, None if order == sorted(order) else tuple(order))

    def as_detail(self) -> bytes:
        return bytes([self.code, self.rank, *(self.order or ())])


@dataclass(slots=True)
class Branch:
    """The values of one form at one place. Each buffer is anything that has the buffer protocol."""

    form: Form
    size: int = 0  # the number of values
    slots: Any = b""  # as int32, or empty if they are the first ones
    data: Any = b""
    ends: Any = b""  # as int32, after a first 0
    extra: Any = b""
    children: dict[Step, "Place"] = field(default_factory=dict)
    values: Sequence[Any] = ()

    def filled_slots(self) -> Array:
        return np.frombuffer(self.slots, np.int32) if len(self.slots) else np.arange(self.size)

    def bounds(self) -> Array:
        return np.frombuffer(self.ends, np.int32)

    def elements(self) -> Array:
        """Return the numbers of a branch of numbers or of tensors."""
        dtype = NUMBER_TYPES.get(self.form.kind) or numpy_dtype(Layout.of(self.form).code)
        return np.frombuffer(self.data, dtype)

    def shapes(self) -> Array:
        """Return a row of dims for each tensor."""
        return np.frombuffer(self.extra, np.int64).reshape(self.size, Layout.of(self.form).rank)

    def child(self, step: Step) -> "Place":
        """Return the place that a step leads to, which is empty if none of the values has it."""
        return self.children.get(step) or Place(self.bounds().item(-1) if step is ITEM else self.size)


@dataclass(slots=True)
class Place:
    size: int  # the number of slots
    branches: list[Branch] = field(default_factory=list)

    def nbytes(self) -> int:
        """Estimate the memory that it takes, with all that lies inside it."""
        total = 0
        for branch in self.branches:
            total += 500 + sum(map(len, (branch.slots, branch.data, branch.ends, branch.extra)))
            total += 200 * len(branch.values) + sum(child.nbytes() for child in branch.children.values())
        return total
