"""Removes from a table's metadata what `fields` and `drop` remove from its records."""

import importlib.util
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from ..._file_formats import ARROW_SCHEMA, LOST_TYPES, TABLE_KEYS
from ..._format.paths import quoted
from ..._paths.wanted import Wanted
from ..._values.tree import unnamed
from .descriptions import CannotTrim, Names, Trimmer, has_path
from .schemas import left_of, samples_in, trimmed_entry


class Trimmed(NamedTuple):
    metadata: dict[str, Any]
    losses: tuple[str, ...]  # what had to be left out, though it is about more than the removed parts


def trimmed_metadata(metadata: Mapping[str, Any], wanted: Wanted, first_record: Callable[[], Any]) -> Trimmed:
    """Trim the schema, and the entries that may describe columns. `first_record` gives None if it cannot."""
    trimmed = dict(metadata)
    losses = []
    samples: list[Any] = []
    if ARROW_SCHEMA in metadata:
        del trimmed[ARROW_SCHEMA]
        if importlib.util.find_spec("pyarrow"):
            trimmed |= trimmed_entry(metadata, wanted)
            samples = samples_in(metadata)
        else:
            losses.append(LOST_TYPES)
    keys = [key for key, value in metadata.items() if _may_describe_columns(key, value, metadata)]
    trimmer = _trimmer_for(samples, first_record() if keys else None, wanted)
    for key in keys:
        try:
            if isinstance(metadata[key], bytes):
                raise CannotTrim
            trimmed[key] = trimmer.trimmed(key, metadata[key])
        except CannotTrim:
            trimmed[key] = None
            losses.append(f"the metadata's {quoted(key)}, which may describe a column that is removed")
        if trimmed[key] is None:
            del trimmed[key]
    return Trimmed(trimmed, tuple(losses))


def _may_describe_columns(key: str, value: object, metadata: Mapping[str, Any]) -> bool:
    """Release 2.0 kept a table's metadata with no schema, so there only the key shows its origin."""
    is_of_a_table = ARROW_SCHEMA in metadata or key in TABLE_KEYS
    return is_of_a_table and isinstance(value, str | bytes) and not key.startswith("ev.")


def _trimmer_for(samples: list[Any], record: Any, wanted: Wanted) -> Trimmer:
    """The record adds the columns that the schema lacks, such as those that were made from records."""
    sample = _sample_of_all([*samples, record])
    if not isinstance(sample, dict) or not (samples or _shows_inner_paths(sample, wanted)):
        sample = {}

    def names_left(names: Names) -> Names:
        return _names_in(left_of(dict.fromkeys(names) | sample, wanted))

    return Trimmer(_names_in(sample), names_left, are_all=record is not None)


def _shows_inner_paths(sample: dict[str, Any], wanted: Wanted) -> bool:
    """A None in one record hides the keys that the other records have there."""
    paths = ([step for step in path.steps if isinstance(step, str)] for path in wanted.paths)
    return all(has_path(_names_in(sample), keys) for keys in paths if len(keys) > 1)


def _sample_of_all(values: Iterable[Any]) -> Any:
    """Return one value that has the keys of all of these. Each of its lists has one item."""
    values = list(map(unnamed, values))
    if dicts := [value for value in values if isinstance(value, dict)]:
        keys = dict.fromkeys(key for one in dicts for key in one if isinstance(key, str))
        return {key: _sample_of_all(one[key] for one in dicts if key in one) for key in keys}
    lists = [value for value in values if isinstance(value, list | tuple)]
    return [_sample_of_all(item for one in lists for item in one)] if lists else None


def _names_in(sample: Any) -> Names:
    while isinstance(sample, list) and sample:
        sample = sample[0]
    return {key: _names_in(item) for key, item in sample.items()} if isinstance(sample, dict) else {}
