"""What all pieces of a table have at each place: the forms of its values, and facts about those."""

import abc
import datetime
import zoneinfo
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from ..._format.dtypes import DTYPES, Array
from ..._helpers.extras import require
from ..._helpers.interrupts import try_and_keep
from . import arrow
from .arrays import from_buffers
from .pieces import NUMBER_TYPES, Branch, Clock, Form, Layout, Path, Place, Step, inside

# Facts that hold if they are true of any one value
NEGATIVE = "negative"
BEYOND_INT64 = "beyond int64"
BEYOND_DOUBLE = "beyond a double"  # an int that a double might not hold
WHOLE = "whole"  # a float that has no fraction
NEGATIVE_ZERO = "negative zero"  # a decimal
OTHER_CLOCK = "other clock"  # a datetime whose instant and zone do not give it back

_MOST_FIELDS = 1000
_DAY = 86_400_000_000
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_MICROSECOND = datetime.timedelta(microseconds=1)
_DECIMAL = r"^(?P<sign>-?)0*(?P<whole>[0-9]*)\.?(?P<zeros>0*)(?P<rest>[0-9]*)(?:E\+?(?P<exponent>.*))?$"


class _Total(abc.ABC):
    """Facts that can be summed up. A new instance has none."""

    __slots__ = ()

    @abc.abstractmethod
    def add(self, other: Self) -> None:
        """Take in the facts of another, of which nothing is shared afterwards."""

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        total = cls()
        for part in parts:
            total.add(part)
        return total


@dataclass(slots=True)
class Sightings(_Total):
    """What has been seen of one form at one place."""

    size: int = 0  # the number of values
    facts: set[str] = field(default_factory=set)
    shapes: set[tuple[int, ...]] = field(default_factory=set)  # of tensors: one, or any two if they differ
    scales: set[int] = field(default_factory=set)  # of decimals: the fewest places, and the most
    whole_digits: int = 0  # of decimals
    children: dict[Step, "Survey"] = field(default_factory=dict)

    def add(self, other: "Sightings") -> None:
        self.size += other.size
        self.facts |= other.facts
        self.shapes = set(sorted(self.shapes | other.shapes)[:2])
        scales = self.scales | other.scales
        self.scales = {min(scales), max(scales)} if scales else scales
        self.whole_digits = max(self.whole_digits, other.whole_digits)
        for step, child in other.children.items():
            self.children.setdefault(step, Survey()).add(child)


@dataclass(slots=True)
class Survey(_Total):
    """What has been seen at one place."""

    forms: dict[Form, Sightings] = field(default_factory=dict)
    has_keys_as_data: bool = False  # whether its dicts had too many different keys to be structs

    @classmethod
    def of(cls, place: Place) -> Self:
        return cls({branch.form: sightings_of(branch) for branch in place.branches})

    @property
    def size(self) -> int:
        """The number of values, None included."""
        return sum(seen.size for seen in self.forms.values())

    def with_keys_as_data(self, path: Path = ()) -> Iterator[Path]:
        """Give the places whose dicts have too many different keys."""
        if self.has_keys_as_data:
            yield path
        for seen in self.forms.values():
            for step, child in seen.children.items():
                yield from child.with_keys_as_data((*path, step))

    def summary(self, opaque: Sequence[Path]) -> object:
        """Return what every pass over the same records finds, if it keeps the places in `opaque` whole."""
        if () in opaque:
            return self.size
        seen = Sightings.joined(self.forms.values())
        children = {step: child.summary(inside(opaque, step)) for step, child in seen.children.items()}
        return self.size, {form.kind for form in self.forms}, seen.facts, seen.scales, children

    def add(self, other: "Survey") -> None:
        self.has_keys_as_data |= other.has_keys_as_data
        for form, seen in other.forms.items():
            total = self.forms.setdefault(form, Sightings())
            total.add(seen)
            if self.has_keys_as_data or _is_sparse(total):
                self.has_keys_as_data = True
                total.children.clear()  # or it would grow with each record


def _is_sparse(seen: Sightings) -> bool:
    """Whether some dicts have many different keys, of which each has only a few."""
    keys = len(seen.children)
    return keys > _MOST_FIELDS and keys * seen.size > 10 * sum(key.size for key in seen.children.values())


def is_number(form: Form) -> bool:
    """Whether the values are Python's numbers, or numpy's scalars of a real type."""
    if form.kind != "scalar":
        return form.kind in NUMBER_TYPES
    dtype = DTYPES[Layout.of(form).code]
    return dtype.in_numpy and dtype.name.startswith(("int", "uint", "float"))


def sightings_of(branch: Branch) -> Sightings:
    children = {step: Survey.of(place) for step, place in branch.children.items()}
    seen = Sightings(branch.size, children=children)
    kind = branch.form.kind
    if is_number(branch.form):
        seen.facts = _facts_of_numbers(branch.elements())
    if kind in ("tensor", "scalar"):
        shapes = branch.shapes()
        other = shapes[(shapes != shapes[0]).any(axis=1).argmax()]
        seen.shapes = {tuple(shapes[0].tolist()), tuple(other.tolist())}
    elif kind == "decimal":
        _measure_decimals(branch, seen)
    elif kind == "datetime" and not _keeps_clock(np.frombuffer(branch.data, np.int64), Clock.of(branch.form)):
        seen.facts = {OTHER_CLOCK}
    return seen


def _facts_of_numbers(numbers: Array) -> set[str]:
    if numbers.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            return {WHOLE} if np.isfinite(numbers[np.trunc(numbers) == numbers]).any() else set()
    low, high = int(numbers.min()), int(numbers.max())
    facts = {NEGATIVE: low < 0, BEYOND_INT64: high >= 1 << 63, BEYOND_DOUBLE: max(-low, high) > 1 << 53}
    return {fact for fact, holds in facts.items() if holds}


class _Decimals(NamedTuple):
    """For each decimal of a branch: its digits before and after the point, and whether it is -0."""

    whole_digits: Array
    places: Array
    is_negative_zero: Array


def _decimals_of(branch: Branch) -> _Decimals:
    compute = require("pyarrow.compute", "a table of decimals")
    texts = from_buffers(arrow().string(), branch.size, branch.ends, branch.data)
    parts = compute.extract_regex(texts, _DECIMAL)
    sign, whole, zeros, rest = (compute.binary_length(parts.field(at)).to_numpy() for at in range(4))
    exponents = compute.ascii_lpad(parts.field("exponent"), 1, "0").cast(arrow().int64()).to_numpy()
    return _Decimals(whole + exponents, zeros + rest - exponents, (sign > 0) & (whole + rest == 0))


def places_of(branch: Branch) -> Array:
    """Return each decimal's digits after the point. For `1E+3` that is -3."""
    return _decimals_of(branch).places


def _measure_decimals(branch: Branch, seen: Sightings) -> None:
    decimals = _decimals_of(branch)
    seen.scales = {int(decimals.places.min()), int(decimals.places.max())}
    seen.whole_digits = max(0, int(decimals.whole_digits.max()))
    if decimals.is_negative_zero.any():
        seen.facts = {NEGATIVE_ZERO}


def _keeps_clock(instants: Array, clock: Clock) -> bool:
    """Whether a column of these instants, in their zone, gives each its offset and its fold back."""
    if clock.offset is None:
        return not clock.fold
    if clock.zone is None:
        if clock.fold or clock.offset % 60_000_000:
            return False
        ends = [int(instants.min()), int(instants.max())]
    else:  # no zone leaves an offset and returns to it within a day, so each day's ends stand for all of it
        instants = np.sort(instants)
        changes = np.flatnonzero(np.diff(instants // _DAY))
        ends = np.unique(instants[[0, -1, *changes, *(changes + 1)]]).tolist()
    found: list[bool] = []
    unusable = (OverflowError, ValueError, zoneinfo.ZoneInfoNotFoundError, IsADirectoryError, PermissionError)
    return not try_and_keep(found, unusable, _have_clock, ends, clock) and found[0]


def _have_clock(instants: list[int], clock: Clock) -> bool:
    offset = (clock.offset or 0) * _MICROSECOND
    zone: Any = zoneinfo.ZoneInfo(clock.zone) if clock.zone else datetime.timezone(offset)
    moments = ((_EPOCH + instant * _MICROSECOND).astimezone(zone) for instant in instants)
    return all(moment.utcoffset() == offset and moment.fold == clock.fold for moment in moments)
