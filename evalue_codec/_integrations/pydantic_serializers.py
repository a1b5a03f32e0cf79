"""What the serializers of a pydantic class do to its fields, as its core schema describes them."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pydantic

from .pydantic import NOT_SCHEMAS, Schema, fields_in

_SERIALIZE_FAITHFULLY = ("pydantic._internal", "pydantic.networks")  # for paths, URLs, deques and the like
_EXTRAS = ("extras_schema", "extras_keys_schema")


class SerializedFields(NamedTuple):
    """The fields of one class that its serializers may change. A model inside a field does not count."""

    always: frozenset[str]
    for_json: frozenset[str]
    is_whole: bool  # whether a serializer takes the whole object, and may return anything

    def __bool__(self) -> bool:
        return bool(self.always or self.for_json or self.is_whole)


def serialized_fields(kind: Any) -> SerializedFields:
    """Find the fields of a class that are dumped as something other than what they hold."""
    return _find_serialized_fields(kind, kind.__pydantic_serializer__)


@functools.lru_cache(512)
def _find_serialized_fields(kind: Any, serializer: object) -> SerializedFields:
    """`serializer` is part of the cache's key, since `model_rebuild` gives a class a new one."""
    schema = kind.__pydantic_core_schema__
    definitions = {one["ref"]: one for one in schema.get("definitions", ())}
    layers = list(_layers(schema, definitions, kind))
    fields = fields_in(layers[-1]) or {"root": layers.pop()}
    # Extra items have no names to pick them by, so their serializers count as those of the whole object.
    extras = [layer[key] for layer in layers for key in _EXTRAS if key in layer]
    layers += [part for extra in extras for part in _inside(extra, definitions)]

    def changed_by(changes: Callable[[Schema], bool]) -> frozenset[str]:
        if any(map(changes, layers)):
            return frozenset(fields)
        return frozenset(name for name in fields if any(map(changes, _inside(fields[name], definitions))))

    is_whole = "root" in fields or any(_always_changes(one) or _changes_for_json(one) for one in layers)
    always, for_json = changed_by(_always_changes), changed_by(_changes_for_json)
    return SerializedFields(always, for_json, is_whole and bool(always or for_json))


def dumped(instance: Any, names: frozenset[str] | None, *, for_json: bool = False) -> Any:
    """Run the serializers of some fields, or with None for `names`, of the whole object."""
    options: dict[str, Any] = {"mode": "json", "fallback": _nothing} if for_json else {}
    options |= {"include": names and set(names), "round_trip": True, "by_alias": False, "warnings": False}
    if isinstance(instance, pydantic.BaseModel):
        return instance.model_dump(**options)
    return type(instance).__pydantic_serializer__.to_python(instance, **options)


def _nothing(value: object) -> None:
    return None


def _layers(schema: Schema, definitions: dict[str, Schema], kind: Any) -> Iterator[Schema]:
    """Yield the schemas that stand for the whole object, and last the one of its fields or of its root."""
    while not fields_in(schema):
        yield schema
        if schema.get("cls") is kind and schema.get("root_model"):
            yield schema["schema"]
            return
        inner = definitions.get(schema.get("schema_ref", "")) or schema.get("schema")
        if inner is None:  # it has no fields, or a schema of its own making
            yield {}
            return
        schema = inner
    yield schema


def _inside(field: Schema, definitions: dict[str, Schema]) -> Iterator[Schema]:
    """Yield every schema in a field's, but none inside a pydantic class, which is lowered on its own."""
    unseen = dict(definitions)
    pending: list[Any] = [{key: item for key, item in field.items() if not key.startswith("serialization_")}]
    while pending:
        part = pending.pop()
        if type(part) in (list, tuple):
            pending += part
        elif type(part) is dict and not isinstance(part.get("type"), str):  # fields or choices, by name
            pending += part.values()
        elif type(part) is dict:
            yield part
            pending.append(unseen.pop(part.get("schema_ref", ""), None))
            if not hasattr(part.get("cls"), "__pydantic_serializer__"):
                pending += (item for key, item in part.items() if key not in NOT_SCHEMAS)


def _always_changes(schema: Schema) -> bool:
    if schema.get("type") == "json" or schema.get("serialization_exclude"):
        return True
    if schema.get("serialization_exclude_if"):
        return True
    serializer = schema.get("serialization")
    if not serializer or _is_for_json(serializer):
        return False
    return not _module_of(serializer).startswith(_SERIALIZE_FAITHFULLY)


def _changes_for_json(schema: Schema) -> bool:
    serializer = schema.get("serialization", {})
    is_pydantics_own = _module_of(serializer).startswith("pydantic.")
    return _is_for_json(serializer) and "function" in serializer and not is_pydantics_own


def _is_for_json(serializer: Schema) -> bool:
    return str(serializer.get("when_used")).startswith("json")


def _module_of(serializer: Schema) -> str:
    return getattr(serializer.get("function"), "__module__", None) or ""
