"""pydantic models: their real fields, what their schemas do to those, and their validation."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import pydantic

from .._format.errors import ValidationError, found_text
from .._format.paths import printable

_NOT_SCHEMAS = ("metadata", "default", "expected", "members")  # which hold the user's own values
_SERIALIZE_FAITHFULLY = ("pydantic._internal", "pydantic.networks")  # for paths, URLs, deques and the like


def is_model(value: Any) -> bool:
    return isinstance(value, pydantic.BaseModel)


def real_fields(model: Any) -> Any:
    """The values that the model holds, by name. Excluded fields stay out, since they may be secrets."""
    if isinstance(model, pydantic.RootModel):
        return model.root
    values = vars(model)
    fields = type(model).model_fields.items()
    kept = {
        name: values[name]
        for name, field in fields
        if name in values and not _is_excluded(field, values[name])
    }
    if clashes := kept.keys() & (model.model_extra or {}).keys():
        raise ValueError(f"{min(clashes)} is the name of a field, and of an extra item too")
    return kept | (model.model_extra or {})


def serialized(model: Any) -> Any:
    return model.model_dump(round_trip=True, by_alias=False, warnings=False)


def validated_like(model: Any, stored: Any) -> Any:
    """What validating `stored` gives, once it has the model's excluded fields too."""
    if type(stored) is dict and not isinstance(model, pydantic.RootModel):
        stored = {name: vars(model)[name] for name in type(model).model_fields} | stored
    return validated(type(model).model_validate, stored, strict=False, by_alias=False)


@functools.lru_cache(512)
def has_serializers(kind: Any) -> bool:
    """Whether the model's own fields are dumped as something else than they hold."""

    def is_other_model(schema: dict[str, Any]) -> bool:
        return schema.get("type") == "model" and schema.get("cls") is not kind

    return any(map(_changes_its_value, _parts(kind.__pydantic_core_schema__, is_other_model)))


class Validator:
    """The validation of one annotation, and what must be known to get a model back from its own fields."""

    def __init__(self, annotation: Any) -> None:
        adapter = pydantic.TypeAdapter(annotation)
        adapter.rebuild()
        self.validate = adapter.validate_python
        parts = list(_parts(adapter.core_schema, lambda schema: False))
        self.is_strict = any(part.get("strict") is True for part in parts if "lax_schema" not in part)
        self.has_clashes = False  # whether an alias is the name of another field of its class
        self.aliases: set[str] = set()  # the others
        for fields in map(_fields_in, parts):
            for name, field in fields.items():
                aliases = _first_keys(field.get("validation_alias")) - {name}
                self.has_clashes |= bool(aliases & fields.keys())
                self.aliases |= aliases - fields.keys()


def validated(validate: Callable[..., Any], value: Any, **options: Any) -> Any:
    """Fields are stored under their names, so those are always taken."""
    try:
        return validate(value, by_name=True, **options)
    except pydantic.ValidationError as refusal:
        first = refusal.errors(include_url=False)[0]
        found = "nothing" if first["type"] == "missing" else found_text(first["input"])
        error = ValidationError(f"{printable(first['msg'][:300])}, found {found}")
        error.steps = first["loc"]
        raise error from None


def keys_of(name: str, field: Any) -> set[str]:
    """The keys under which a sender may give a field."""
    alias = field.validation_alias or field.alias
    return {name} | _first_keys(alias.convert_to_aliases() if hasattr(alias, "convert_to_aliases") else alias)


def takes_any_keys(kind: Any) -> bool:
    """Whether a model may make something of keys that are none of its fields'."""
    validators = kind.__pydantic_decorators__.model_validators.values()
    sees_input = any(validator.info.mode != "after" for validator in validators)
    return sees_input or getattr(kind, "model_config", {}).get("extra") == "allow"


def _is_excluded(field: Any, value: Any) -> bool:
    exclude_if = getattr(field, "exclude_if", None)
    return bool(field.exclude or (exclude_if and exclude_if(value)))


def _parts(schema: Any, skips: Callable[[dict[str, Any]], bool]) -> Iterator[dict[str, Any]]:
    """Every dict in a core schema, without those that `skips` names or what is inside them."""
    if type(schema) in (list, tuple):
        for item in schema:
            yield from _parts(item, skips)
    elif type(schema) is dict and not skips(schema):
        yield schema
        is_schema = isinstance(schema.get("type"), str)  # as opposed to fields by their names
        for key, item in schema.items():
            if not (is_schema and key in _NOT_SCHEMAS):
                yield from _parts(item, skips)


def _changes_its_value(schema: dict[str, Any]) -> bool:
    serializer = schema.get("serialization")
    if not isinstance(serializer, dict) or str(serializer.get("when_used")).startswith("json"):
        return schema.get("type") == "json"
    module = getattr(serializer.get("function"), "__module__", None) or ""
    return not module.startswith(_SERIALIZE_FAITHFULLY)


def _fields_in(schema: dict[str, Any]) -> dict[str, Any]:
    if schema.get("type") == "dataclass-args":
        return {field["name"]: field for field in schema["fields"]}
    return schema["fields"] if schema.get("type") in ("model-fields", "typed-dict") else {}


def _first_keys(alias: Any) -> set[str]:
    """An alias is a key, a path of keys, or a list of such paths."""
    if not alias:
        return set()
    if isinstance(alias, str):
        return {alias}
    return {alias[0]} if isinstance(alias[0], str) else {path[0] for path in alias}
