"""Putting Arrow's arrays together, and taking them apart.

They are taken apart without Arrow's compute functions, which lack many types and misjudge some.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._format.dtypes import Array
from . import arrow


def from_buffers(kind: Any, size: int, *buffers: Any) -> Any:
    """Return an array with no null, which shares the memory of its buffers."""
    return arrow().Array.from_buffers(kind, size, [None, *map(arrow().py_buffer, buffers)], null_count=0)


def from_numpy(numbers: Array) -> Any:
    """Return the array for numpy's. `pyarrow.array` would import pandas."""
    is_bool = numbers.dtype == bool
    data = (
        np.packbits(numbers.view(np.uint8), bitorder="little") if is_bool else np.ascontiguousarray(numbers)
    )
    return from_buffers(arrow().from_numpy_dtype(numbers.dtype), len(numbers), data)


def lists_of(bounds: Array, items: Any) -> Any:
    return list_of_type(bounds, items, arrow().list_(items.type))


def list_of_type(bounds: Array, items: Any, kind: Any) -> Any:
    """Return an array of any type of list. With a fixed size, the bounds must agree with that."""
    types = arrow().types
    is_large = types.is_large_list(kind) or types.is_large_list_view(kind)
    offsets = bounds.astype(np.int64 if is_large else np.int32, copy=False)
    is_view = types.is_list_view(kind) or types.is_large_list_view(kind)
    buffers = [] if types.is_fixed_size_list(kind) else [offsets, np.diff(offsets)] if is_view else [offsets]
    return arrow().Array.from_buffers(
        kind, len(bounds) - 1, [None, *map(arrow().py_buffer, buffers)], children=[items]
    )


def scattered(values: Any, slots: Array, size: int) -> Any:
    """Return an array of that size, with each value in its slot, and nulls in the others."""
    sources = np.zeros(size, np.int32)
    sources[slots] = np.arange(len(slots), dtype=np.int32)
    is_filled = np.zeros(size, bool)
    is_filled[slots] = True
    buffers = [arrow().py_buffer(np.packbits(is_filled, bitorder="little")), arrow().py_buffer(sources)]
    return values.take(arrow().Array.from_buffers(arrow().int32(), size, buffers))


def types_in(kind: Any) -> Iterator[Any]:
    """Give a type and all that are nested in it. An extension type counts as its storage."""
    kind = getattr(kind, "storage_type", kind)
    yield kind
    inner = [kind.field(at).type for at in range(kind.num_fields)]
    for one in [kind.value_type] if arrow().types.is_dictionary(kind) else inner:
        yield from types_in(one)


def is_list(kind: Any) -> bool:
    types = arrow().types
    tests = (types.is_list, types.is_large_list, types.is_list_view, types.is_large_list_view)
    return bool(types.is_fixed_size_list(kind) or any(test(kind) for test in tests))


def list_like(kind: Any, item: Any) -> Any:
    """Return the same sort of list type, with another field for its items."""
    if arrow().types.is_fixed_size_list(kind):
        return arrow().list_(item, kind.list_size)
    makers = (arrow().list_, arrow().large_list, arrow().list_view, arrow().large_list_view)
    return next(make(item) for make in makers if make(item).id == kind.id)


def is_number(kind: Any) -> bool:
    return bool(arrow().types.is_integer(kind) or arrow().types.is_floating(kind))


def validity(array: Any) -> Array:
    """Which items are not null by the array's own bitmap. A dictionary's values may be null too."""
    if arrow().types.is_null(array.type):
        return np.zeros(len(array), bool)
    first_byte, skipped = divmod(array.offset, 8)
    bitmap = np.frombuffer(array.buffers()[0], np.uint8)[first_byte:]
    return np.unpackbits(bitmap, count=skipped + len(array), bitorder="little")[skipped:].view(bool)


def picked(array: Any, places: Array) -> Any:
    """The items at some places, which must ascend."""
    if not len(places):
        return array.slice(0, 0)
    starts = [0, *(np.flatnonzero(np.diff(places) != 1) + 1).tolist(), len(places)]
    runs = [array.slice(places.item(start), end - start) for start, end in itertools.pairwise(starts)]
    return _joined(runs)


def _joined(slices: list[Any]) -> Any:
    return slices[0] if len(slices) == 1 else arrow().concat_arrays(slices)


def flattened(lists: Any) -> tuple[Any, list[int]]:
    """The items of some lists or maps, none of them null; and where each list starts, and the last ends."""
    types = arrow().types
    if types.is_fixed_size_list(lists.type):
        size = lists.type.list_size
        items = lists.values.slice(lists.offset * size, len(lists) * size)
        return items, [at * size for at in range(len(lists) + 1)]
    if types.is_list_view(lists.type) or types.is_large_list_view(lists.type):
        sizes = lists.sizes.to_pylist()
        parts = list(map(lists.values.slice, lists.offsets.to_pylist(), sizes))
        return _joined(parts), list(itertools.accumulate(sizes, initial=0))
    offsets = lists.offsets.to_pylist()
    first = offsets[0]
    return lists.values.slice(first, offsets[-1] - first), [offset - first for offset in offsets]


def cut(items: Any, bounds: list[int]) -> list[Any]:
    return [items[start:end] for start, end in itertools.pairwise(bounds)]
