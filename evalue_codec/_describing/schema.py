"""What lies at each path of many records: types, dtypes, sizes, and the first records that deviate."""

import collections
import dataclasses
import itertools
import operator
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .._codec.sparse_tensor import SparseTensor
from .._format.dtypes import dtype_name
from .._format.named import DICT, WITH_ATTRIBUTES, Named
from .._format.paths import EACH, Steps, format_path
from .._lazy.references import TensorRef
from .._paths.children import children_of
from .._query.columns import Column
from .._values.tree import as_stored, content

_FIRST = 3  # records that are named for each finding
_MOST_SIZES = 32  # that are counted apart, for one dim
_USUAL = 0.9  # the share that one size must have for the others to be deviations
_LONGEST_TUPLE = 32  # whose items have a path each
# Keys beyond these are probably data, such as ids, and are counted together under `[*]`.
_MOST_KEYS = 256  # of one path's dicts, unless a single dict has more
_MOST_PATHS = 200_000


@dataclasses.dataclass
class Tally:
    """How often something was seen, and in which records first."""

    count: int = 0
    records: list[int] = dataclasses.field(default_factory=list)

    def add(self, count: int, owners: Iterable[Any]) -> None:
        """`owners` are in order, and are looked at only as far as they matter."""
        self.count += count
        for owner, _ in itertools.groupby(owners):
            if len(self.records) == _FIRST and owner >= self.records[-1]:
                break
            self.records = sorted({*self.records, int(owner)})[:_FIRST]

    def as_dict(self) -> dict[str, Any]:
        return {"count": self.count, "records": self.records}


class _Sizes:
    """The lengths of lists or of text, or the sizes of one dim."""

    def __init__(self) -> None:
        self._tallies: dict[int | None, Tally] = collections.defaultdict(Tally)  # None is all the rest
        self.range: list[int] = []

    def add(self, sizes: list[int], owners: Any) -> None:
        counts = collections.Counter(sizes)
        self.range = [min([*counts, *self.range]), max([*counts, *self.range])]
        for size, count in counts.items():
            is_apart = size in self._tallies or len(self._tallies) < _MOST_SIZES
            tally = self._tallies[size if is_apart else None]
            is_settled = len(tally.records) == _FIRST and owners[0] >= tally.records[-1]
            tally.add(count, () if is_settled else itertools.compress(owners, map(size.__eq__, sizes)))

    def deviations(self) -> list[dict[str, Any]]:
        """The other sizes, if nearly all are one."""
        usual = max(self._tallies, key=lambda size: self._tallies[size].count)
        total = sum(tally.count for tally in self._tallies.values())
        if usual is None or self._tallies[usual].count < _USUAL * total:
            return []
        others = ((size, tally) for size, tally in self._tallies.items() if size != usual)
        return [{"size": size, "usual": usual} | tally.as_dict() for size, tally in others]


class _Kind(NamedTuple):
    names: tuple[str, ...]
    type: str
    dtype: str | None = None
    rank: int | None = None


class _Seen:
    """The values of one kind at one path."""

    def __init__(self) -> None:
        self.tally = Tally()
        self.sizes: dict[int | None, _Sizes] = collections.defaultdict(_Sizes)  # by axis; None is the length

    def as_dict(self, kind: _Kind) -> dict[str, Any]:
        facts: dict[str, Any] = {"type": kind.type} | self.tally.as_dict()
        if kind.names:
            facts["name"] = ": ".join(kind.names)
        if kind.dtype:
            facts["dtype"] = kind.dtype
        if kind.rank is not None:
            facts["shape_range"] = [sizes.range for sizes in self.sizes.values()]
        elif self.sizes:
            facts["length_range"] = self.sizes[None].range
        counted = self.sizes.items() if kind.type not in ("str", "bytes") else ()
        deviations = [{"axis": axis} | one for axis, sizes in counted for one in sizes.deviations()]
        return facts | ({"deviations": deviations} if deviations else {})


def _as_dict(pairs: Named) -> Any:
    children = children_of(pairs)
    return pairs.value if children is None else children.values


def _contents(name: str, column: Column) -> Column:
    """Give the content of each `Named`, all of which have this name. The usual forms take no Python call."""
    if name == DICT:
        return column.mapped(_as_dict)
    first = column.values[0]
    if all(map(operator.is_, column.values, itertools.repeat(first))):  # where one stands for all its like
        return Column([content(first)] * len(column.values), column.owners)
    values = column.mapped(operator.attrgetter("value"))
    if name not in WITH_ATTRIBUTES:
        return values
    if set(map(type, values.values)) == {tuple} and set(map(len, values.values)) == {2}:
        contents, attributes = zip(*values.values, strict=True)
        if set(map(type, attributes)) == {dict}:
            return Column(list(contents), column.owners)
    return column.mapped(content)


class Schema:
    """One path, and all below it. Memory does not grow with the number of records."""

    def __init__(self, paths_made: Iterator[int] | None = None) -> None:
        self._paths_made = paths_made or itertools.count()
        self._kinds: dict[_Kind, _Seen] = collections.defaultdict(_Seen)
        self._children: dict[Any, Schema] = {}
        self._keyed = Tally()  # the dicts and short tuples
        self._lacking = (
            Tally()
        )  # of those of its parent, the ones that lack it. Only its records are kept up.
        self._unsettled: set[Any] = set()  # the keys for which such records may still be found

    def add(self, column: Column, names: tuple[str, ...] = ()) -> None:
        for kind, part in column.split_by(type):
            if kind is Named:
                for name, alike in part.split_by(operator.attrgetter("name")):
                    self.add(_contents(name, alike), (*names, name))
            elif kind is SparseTensor:
                self.add(part.mapped(as_stored), names)
            elif issubclass(kind, np.ndarray | TensorRef):
                self._add_tensors(part, names)
            elif issubclass(kind, np.generic):
                self._note(_Kind(names, "scalar", dtype_name(part.values[0].dtype)), part)
            else:
                self._add_plain(kind, part, names)

    def paths(self, steps: Steps, among: int | None = None) -> Iterator[dict[str, Any]]:
        """Describe each path, outermost first. `among` is how many of its parents could have had it."""
        kinds = sorted(self._kinds.items(), key=lambda pair: -pair[1].tally.count)
        count = sum(seen.tally.count for _, seen in kinds)
        facts = {
            "path": format_path(steps),
            "count": count,
            "kinds": [seen.as_dict(kind) for kind, seen in kinds],
        }
        if among is not None and count < among:
            facts["missing"] = {"count": among - count, "records": self._lacking.records}
        if count:
            yield facts
        for step, child in self._children.items():
            yield from child.paths((*steps, step), None if step is EACH else self._keyed.count)

    def _note(self, kind: _Kind, column: Column) -> _Seen:
        seen = self._kinds[kind]
        seen.tally.add(len(column.values), column.owners)
        return seen

    def _add_plain(self, kind: type, column: Column, names: tuple[str, ...]) -> None:
        seen = self._note(_Kind(names, "None" if kind is type(None) else kind.__name__), column)
        if kind in (str, bytes, list, tuple):
            seen.sizes[None].add(list(map(len, column.values)), column.owners)
        if kind is dict:
            self._add_dicts(column)
        elif kind is list:
            self._child(EACH).add(column.flattened())
        elif kind is tuple:
            for is_short, alike in column.split_by(lambda items: len(items) <= _LONGEST_TUPLE):
                if is_short:
                    self._add_dicts(alike.mapped(lambda items: dict(enumerate(items))))
                else:
                    self._child(EACH).add(alike.flattened())

    def _add_tensors(self, column: Column, names: tuple[str, ...]) -> None:
        for dtype, of_dtype in column.split_by(operator.attrgetter("dtype")):
            for rank, alike in of_dtype.mapped(operator.attrgetter("shape")).split_by(len):
                seen = self._note(_Kind(names, "tensor", dtype_name(dtype), rank), alike)
                for axis in range(rank):
                    seen.sizes[axis].add(list(map(operator.itemgetter(axis), alike.values)), alike.owners)

    def _add_dicts(self, column: Column) -> None:
        for keys, alike in column.split_by(tuple):
            for key, values in alike.by_key(keys):
                self._child(self._step_for(key, len(keys))).add(values)
            for key in self._unsettled.difference(keys):
                self._children[key]._lacking.add(0, alike.owners)
            self._keyed.add(len(alike.values), alike.owners)
        last = column.owners[0]
        self._unsettled -= {key for key in self._unsettled if self._children[key]._is_settled(last)}

    def _is_settled(self, record: int) -> bool:
        return len(self._lacking.records) == _FIRST and record > self._lacking.records[-1]

    def _step_for(self, key: Any, key_count: int) -> Any:
        if key in self._children:
            return key
        if len(self._children) >= key_count + _MOST_KEYS or next(self._paths_made) >= _MOST_PATHS:
            return EACH
        self._child(key)._lacking.add(0, self._keyed.records)
        self._unsettled.add(key)
        return key

    def _child(self, step: Any) -> "Schema":
        if step not in self._children:
            self._children[step] = Schema(self._paths_made)
        return self._children[step]
