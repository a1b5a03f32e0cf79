"""The input of a cell: some values of one type, the same content as plain values, and their peers."""

import functools
import itertools
from pathlib import Path
from typing import Any

import numpy as np

import evalue_codec as ev
from evalue_codec._sources.opening import open_records
from evalue_codec._sources.options import SourceOptions
from evalue_codec._sources.stored import stored_decoder
from evalue_codec._values.tree import sparse_fields

from .. import workloads
from ..equality import is_same
from ..peers import Codec, fastest_ways
from ..type_samples import Sample


class Input:
    """A small input is one value. A large input is a list of values, or a log with a record for each."""

    def __init__(self, sample: Sample, count: int | None, folder: Path) -> None:
        self.sample = sample
        self.folder = folder
        self.items = workloads.make_records(sample.make, count or 1)
        self.item_kind = sample.annotation_of(self.items[0])
        self.is_small = count is None
        self.value = self.items[0] if self.is_small else self.items
        self.kind = self.item_kind if self.is_small else list[self.item_kind]  # type: ignore[name-defined]
        self.writing: dict[str, Any] = {"registry": workloads.REGISTRY} if sample.is_registered else {}
        self.reading = self.writing | ({} if sample.framework == "numpy" else {"framework": sample.framework})
        self._names = itertools.count()
        self._logs: dict[tuple[bool, str, int | None], Path] = {}

    @functools.cached_property
    def loaded_items(self) -> list[Any]:
        return ev.loads(ev.dumps(self.items, **self.writing), **self.reading)

    @functools.cached_property
    def plain_items(self) -> list[Any]:
        """The items' stored content, with only JSON's types and numpy's arrays in C order."""
        ev.save(self.items, path := self.new_path(), **self.writing)
        records = open_records(path, stored_decoder(), SourceOptions())
        try:
            return _without_names(records.only_value())
        finally:
            records.close()

    @property
    def plain(self) -> Any:
        return self.plain_items[0] if self.is_small else self.plain_items

    @functools.cached_property
    def is_plain(self) -> bool:
        return is_same(self.items, self.plain_items)

    @functools.cached_property
    def is_stored_as_plain(self) -> bool:
        return ev.dumps(self.items, **self.writing) == ev.dumps(self.plain_items)

    @functools.cached_property
    def exact_peers(self) -> dict[str, Codec]:
        """The peers that give the value itself back."""
        return fastest_ways(self.value, self.value, self.kind, self._classes)

    @functools.cached_property
    def peers(self) -> dict[str, Codec]:
        """The peers that give the value back as a plain `loads` does, or better."""
        loaded = self.loaded_items[0] if self.is_small else self.loaded_items
        if is_same(loaded, self.value):
            return self.exact_peers
        return self.exact_peers | fastest_ways(self.value, loaded)

    @functools.cached_property
    def item_peers(self) -> dict[str, Codec]:
        """The peers for one item at a time. Each has been checked on every item."""
        codecs = self.peers if self.is_small else Input(self.sample, None, self.folder).peers
        return {name: codec for name, codec in codecs.items() if self._suits_each_item(codec)}

    def new_path(self, suffix: str = ".ev") -> Path:
        return self.folder / f"{'small' if self.is_small else 'large'}-{next(self._names)}{suffix}"

    def log(self, is_plain: bool, role: str, limit: int | None = None) -> Path:
        """Return a file with the record {"id": ..., "value": ...} for each item. Each role has its own."""
        if (key := (is_plain, role, limit)) not in self._logs:
            self._logs[key] = self.new_path()
            with ev.Writer(self._logs[key], **self.writing) as writer:
                for number, item in enumerate((self.plain_items if is_plain else self.items)[:limit]):
                    writer.write({"id": number, "value": item})
        return self._logs[key]

    @property
    def _classes(self) -> list[type]:
        cls = type(self.items[0])
        return [cls] if cls.__module__.startswith(workloads.__package__) else []

    def _suits_each_item(self, codec: Codec) -> bool:
        found = [codec.decode(codec.encode(item)) for item in self.items]
        return is_same(found, self.items) or is_same(found, self.loaded_items)


def _without_names(value: Any) -> Any:
    if isinstance(value, ev.Named):
        return _without_names(value.value)
    if isinstance(value, ev.SparseTensor):
        return _without_names(sparse_fields(value))
    if isinstance(value, dict):
        return {str(key): _without_names(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_without_names, value))
    if isinstance(value, np.ndarray | ev.TensorRef):
        return _plain_array(np.asarray(value))
    if isinstance(value, np.generic):
        return _without_names(value.item())
    if isinstance(value, complex):
        return [value.real, value.imag]
    if isinstance(value, bytes):
        return value.hex()[: len(value)]
    if isinstance(value, int) and value.bit_length() > 63:
        return hex(value)
    return value


def _plain_array(array: np.ndarray) -> Any:
    if array.dtype.names:
        return {name: _plain_array(array[name]) for name in array.dtype.names}
    if array.dtype.kind in "USTO":
        return _without_names(array.tolist())
    return np.array(array if array.dtype.kind in "biuf" else array.view(f"i{array.itemsize}"), order="C")
