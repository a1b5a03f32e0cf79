"""pydantic models: their real fields, what their schemas do to those, and their validation."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import pydantic
from pydantic_core import SchemaValidator

from .._format.errors import ValidationError, found_text
from .._format.paths import printable

Schema = dict[str, Any]
"""A part of a core schema."""

NOT_SCHEMAS = ("metadata", "default", "expected", "members")  # which hold the user's own values
_COMPILED = {
    *(
        "model",
        "model-fields",
        "model-field",
        "definitions",
        "definition-ref",
        "default",
        "nullable",
        "union",
    ),
    *("any", "none", "bool", "int", "float", "str", "bytes", "literal", "enum", "list", "tuple", "dict"),
    *("date", "time", "datetime", "timedelta", "uuid"),
}


def real_fields(model: Any) -> Any:
    """Return what a model or a dataclass holds, by name. Excluded fields stay out, as they may be secrets."""
    if isinstance(model, pydantic.RootModel):
        return model.root
    fields = type(model).__pydantic_fields__
    kept = {
        name: item for name, item in _all_fields(model).items() if not _is_excluded(fields.get(name), item)
    }
    extra = getattr(model, "__pydantic_extra__", None) or {}
    if clashes := kept.keys() & extra.keys():
        raise ValueError(f"{min(clashes)} is the name of a field, and of an extra item too")
    return kept | extra


def _all_fields(model: Any) -> dict[str, Any]:
    if not isinstance(model, pydantic.BaseModel):
        return {field.name: getattr(model, field.name) for field in dataclasses.fields(model)}
    values = vars(model)
    return {name: values[name] for name in type(model).__pydantic_fields__ if name in values}


def excludes_fields(kind: Any) -> bool:
    fields = kind.__pydantic_fields__.values()
    return any(field.exclude or getattr(field, "exclude_if", None) for field in fields)


def validated_like(model: Any, stored: Any) -> Any:
    """Validate `stored` as the model's class, once it has the model's excluded fields too."""
    kind = type(model)
    if type(stored) is dict and not isinstance(model, pydantic.RootModel):
        fields = kind.__pydantic_fields__
        excluded = {
            name: item for name, item in _all_fields(model).items() if _is_excluded(fields.get(name), item)
        }
        stored = excluded | stored
    return validated(kind.__pydantic_validator__.validate_python, stored, strict=False, by_alias=False)


class Validator:
    """The validation of one annotation, and what must be known to get a model back from its own fields."""

    def __init__(self, annotation: Any) -> None:
        adapter = pydantic.TypeAdapter(annotation)
        adapter.rebuild()
        self.validate = adapter.validate_python
        parts = list(_parts(adapter.core_schema))
        self.is_strict = any(part.get("strict") is True for part in parts if "lax_schema" not in part)
        self.has_clashes = False  # whether an alias is the name of another field of its class
        self.aliases: set[str] = set()  # the others
        for fields in map(fields_in, parts):
            for name, field in fields.items():
                aliases = _first_keys(field.get("validation_alias")) - {name}
                self.has_clashes |= bool(aliases & fields.keys())
                self.aliases |= aliases - fields.keys()
        self.is_compiled = type(adapter.validator) is SchemaValidator and not any(map(_runs_python, parts))
        self.validate_directly: Callable[..., Any] = adapter.validator.validate_python
        """Does what `validated` does with aliases allowed, but runs no Python code and words no error."""
        if self.aliases or any("validation_alias" in part for part in parts):
            self.validate_directly = functools.partial(self.validate_directly, by_name=True, by_alias=True)


def _runs_python(schema: Schema) -> bool:
    """Whether validating a value of just the annotated type may call Python code."""
    if not isinstance(schema.get("type"), str):
        return False
    has_copied_default = type(schema.get("default")) not in (type(None), bool, int, float, str, bytes)
    has_code = any(schema.get(key) for key in ("custom_init", "post_init", "version", "pattern"))
    has_code |= schema["type"] == "model" and schema["cls"].__new__ is not object.__new__
    has_factory = schema.get("default_factory", list) not in (list, dict, set)
    return schema["type"] not in _COMPILED or has_code or has_copied_default or has_factory


def validated(validate: Callable[..., Any], value: Any, **options: Any) -> Any:
    """Fields are stored under their names, so those are always taken."""
    try:
        return validate(value, by_name=True, **options)
    except pydantic.ValidationError as refusal:
        reword(refusal)


def reword(refusal: Exception) -> NoReturn:
    """Raise our `ValidationError` for pydantic's, and any other exception as it is."""
    if not isinstance(refusal, pydantic.ValidationError):
        raise refusal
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
    return bool(getattr(field, "exclude", False) or (exclude_if and exclude_if(value)))


def _parts(schema: object) -> Iterator[Schema]:
    """Yield every dict in a core schema."""
    if isinstance(schema, list | tuple):
        for item in schema:
            yield from _parts(item)
    elif type(schema) is dict:
        yield schema
        is_schema = isinstance(schema.get("type"), str)  # as opposed to fields by their names
        for key, item in schema.items():
            if not (is_schema and key in NOT_SCHEMAS):
                yield from _parts(item)


def fields_in(schema: Schema) -> dict[str, Schema]:
    """Return the fields that a schema lists, by name."""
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
