"""Chooses the columns of a Parquet file that get a dictionary.

pyarrow tries one for every column of every row group. For ids, times and measurements, that costs a hash of
each value and makes the file larger.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from . import arrow
from .arrays import is_list

_SMALL_COLUMN = 256 << 10  # bytes, for which a dictionary costs less than a sample does
_SAMPLE_VALUES = 1 << 16
_INDEX_BYTES = 2  # of a value's number in a dictionary


def gains_from_dictionary(batches: Sequence[Any]) -> list[bool]:
    """Say for each of Parquet's columns whether a dictionary suits its values in these batches."""
    leaves = ([leaf for column in batch.columns for leaf in _leaves_of(column)] for batch in batches)
    return [_repeats_enough(arrow().chunked_array(chunks)) for chunks in zip(*leaves, strict=True)]


def _leaves_of(array: Any) -> Iterator[Any]:
    """Give the innermost arrays, in the order in which Parquet has a column for each."""
    array = getattr(array, "storage", array)
    if arrow().types.is_struct(array.type):
        for at in range(array.type.num_fields):
            yield from _leaves_of(array.field(at))
    elif is_list(array.type) or arrow().types.is_map(array.type):
        yield from _leaves_of(array.values)
    else:
        yield array


def _repeats_enough(values: Any) -> bool:
    if values.get_total_buffer_size() < _SMALL_COLUMN or not _can_be_sampled(values.type):
        return True
    sample = values[:_SAMPLE_VALUES].drop_null()
    return bool(sample.unique().nbytes + _INDEX_BYTES * len(sample) <= sample.nbytes or not len(sample))


def _can_be_sampled(kind: Any) -> bool:
    """Narrower types have few values anyway, and Arrow cannot hash all of the others."""
    library = arrow()
    if library.types.is_primitive(kind):
        return bool(kind != library.null() and kind.bit_width >= 32)
    texts = (library.string(), library.large_string(), library.binary(), library.large_binary())
    return kind in texts or library.types.is_fixed_size_binary(kind) or library.types.is_decimal128(kind)
