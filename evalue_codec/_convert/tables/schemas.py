"""The entry of metadata in which the schema of another program's table travels with its records.

It is a schema in base64. Where tables were joined, it is several of those, with spaces between them.
"""

import base64
from collections.abc import Iterable, Mapping
from typing import Any

from ..._file_formats import ARROW_SCHEMA
from ..._format.errors import UserError
from ..._format.paths import EACH, Steps
from ..._paths.resolve import STORED
from ..._paths.trim import only, without
from ..._paths.wanted import Wanted
from . import arrow
from .arrays import is_list, list_like


def schema_entry(fields: Iterable[Any]) -> dict[str, str]:
    """Return the entry for some of Arrow's fields, or no entry if there are none."""
    schema = arrow().schema(fields)
    return {ARROW_SCHEMA: base64.b64encode(schema.serialize()).decode()} if len(schema) else {}


def fields_in(metadata: Mapping[str, Any]) -> list[Any]:
    """Return the fields that the entry lists. A name can occur once for each table that was joined."""
    if ARROW_SCHEMA not in metadata:
        return []
    try:
        messages = map(base64.b64decode, str.split(metadata[ARROW_SCHEMA]))
        return [field for data in messages for field in arrow().ipc.read_schema(arrow().py_buffer(data))]
    except (ValueError, TypeError, OSError, arrow().ArrowException) as error:
        raise UserError(f"the metadata's {ARROW_SCHEMA} is not a schema of Arrow's: {error}") from None


def trimmed_entry(metadata: Mapping[str, Any], wanted: Wanted) -> dict[str, str]:
    """Return the entry without the names and the types of what `fields` and `drop` remove from the records.

    The paths are applied to a sample record of each field, so they mean just what they mean for records.
    """
    fields = []
    for field in fields_in(metadata):
        left = left_of({field.name: _sample_of(field.type)}, wanted)
        if isinstance(left, dict) and field.name in left:
            fields.append(_trimmed_field(field, left[field.name]))
    return schema_entry(fields)


def samples_in(metadata: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return a sample record for each field of the entry."""
    return [{field.name: _sample_of(field.type)} for field in fields_in(metadata)]


def left_of(sample: dict[str, Any], wanted: Wanted) -> Any:
    """Return what `fields` and `drop` leave of a sample record, in which a list's item stands for all."""
    dropped = _for_any_item([path for path in wanted.dropped if not _is_of_some_items(path[-1])])
    left = without(sample, dropped, STORED)
    return left if wanted.kept is None else only(left, _for_any_item(wanted.kept), STORED)


def types_entry(metadata: Mapping[str, Any]) -> dict[str, str]:
    """Return the entry with the names and the types of its fields, and without their metadata."""
    return schema_entry(map(_without_metadata, fields_in(metadata)))


def _without_metadata(field: Any) -> Any:
    """An extension type that pyarrow does not know is in the metadata, and stays."""
    library, kind = arrow(), field.type
    if library.types.is_struct(kind):
        kind = library.struct(map(_without_metadata, kind))
    elif library.types.is_map(kind):
        parts = map(_without_metadata, (kind.key_field, kind.item_field))
        kind = library.map_(*parts, kind.keys_sorted)
    elif is_list(kind):
        kind = list_like(kind, _without_metadata(kind.value_field))
    kept = {key: text for key, text in (field.metadata or {}).items() if key.startswith(b"ARROW:extension:")}
    return library.field(field.name, kind, field.nullable, kept or None)


def _is_of_some_items(step: object) -> bool:
    """A list keeps its type if it loses only some of its items."""
    return isinstance(step, int | slice) and step != slice(None)


def _for_any_item(paths: list[Steps]) -> list[Steps]:
    """A sample's lists have one item, which stands for all."""
    return [tuple(EACH if isinstance(step, int | slice) else step for step in path) for path in paths]


def _sample_of(kind: Any) -> Any:
    types = arrow().types
    kind = getattr(kind, "storage_type", kind)
    if types.is_struct(kind):
        return {field.name: _sample_of(field.type) for field in kind}
    if types.is_map(kind):
        return [[_sample_of(kind.key_type), _sample_of(kind.item_type)]]
    if types.is_dictionary(kind) or types.is_run_end_encoded(kind):
        return _sample_of(kind.value_type)
    return [_sample_of(kind.value_type)] if is_list(kind) else None


def _trimmed_field(field: Any, left: Any) -> Any:
    """Return a field for what is left of its sample. Its metadata goes, since that may describe the rest."""
    kind = field.type
    sample = _sample_of(kind)
    if left == sample or (sample == [None] and left == []):
        return field
    if arrow().types.is_struct(kind) and isinstance(left, dict):
        kind = arrow().struct([_trimmed_field(one, left[one.name]) for one in kind if one.name in left])
    elif is_list(kind) and isinstance(left, list) and left:
        kind = list_like(kind, _trimmed_field(kind.value_field, left[0]))
    else:
        return arrow().field(field.name, arrow().null())  # which no value fits, so its type counts as lost
    return arrow().field(field.name, kind, field.nullable)
