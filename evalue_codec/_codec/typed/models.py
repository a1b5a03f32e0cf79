"""Nodes for classes that their own libraries validate: pydantic, msgspec and transformers."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, Literal

from ..._engine import encode
from ..._format.engine import Lower
from ..._format.errors import EncodeError, ValidationError
from ..classes import SERIALIZER, plain_form
from ..stored_forms import stored_form
from .annotations import Purpose, key_of
from .compiler import Compiler
from .nodes import ABSENT, Check, Custom, Field, KeyRule, Lenient, Model, Node, Outline, Row, unnamed

_NO_KEYS: frozenset[str] = frozenset()


def config_node(kind: Any) -> Node:
    from ..._integrations.transformers import rebuild_config

    def convert(value: Any) -> Any:
        value = unnamed(value)
        if isinstance(value, kind):
            return value
        return rebuild_config(kind, value) if type(value) is dict else ABSENT

    return Custom(kind.__name__, convert, kind, dict)


def pydantic_node(kind: Any, annotation: Any, compiler: Compiler) -> Node:
    """pydantic only asks `isinstance` of a tensor, and knows no `Named`, so its input is prepared first."""
    from ..._integrations import pydantic, pydantic_serializers

    fields = kind.__pydantic_fields__
    is_root = getattr(kind, "__pydantic_root_model__", False)
    keys = {name: pydantic.keys_of(name, field) for name, field in fields.items()}
    known = _NO_KEYS.union(*keys.values())
    if compiler.prepares:
        nodes = {name: compiler.field(kind, name, field.annotation) for name, field in fields.items()}
        if is_root:
            return nodes["root"]
        by_key = {key: nodes[name] for name in fields for key in keys[name]} | nodes
        rule = KeyRule(kind.__name__, _NO_KEYS if pydantic.takes_any_keys(kind) else known, _NO_KEYS)
        return Outline(kind.__name__, kind, [Field(*item) for item in by_key.items()], rule)

    if compiler.is_for_core:
        return Custom(kind.__name__, unnamed, kind)
    validator = pydantic.Validator(compiler.substituted(annotation))
    validate: Callable[[Any], Any] = functools.partial(_validated, validator, compiler.lower)
    outline = compiler.compile_for(Purpose.FOR_PYDANTIC, annotation)
    prepare = Check(outline)
    if compiler.restoring and not is_root:
        written = frozenset(name for name, field in fields.items() if not field.exclude)
        rule = KeyRule(kind.__name__, _NO_KEYS if pydantic.takes_any_keys(kind) else known, written)
        is_as_stored = not pydantic_serializers.serialized_fields(kind)
        annotations = {name: field.annotation for name, field in fields.items() if is_as_stored}
        validate = _Restoring(kind, validate, rule, annotations, compiler, _set_model_field)
    fit = KeyRule(kind.__name__, frozenset(fields), _NO_KEYS)
    convert = _until_rebuilt(kind, annotation, compiler, lambda value: validate(prepare(unnamed(value))))
    model = Model(kind.__name__, convert, kind, fit)
    model.current_keys = functools.partial(_current_keys, kind, fit)
    model.class_attribute = SERIALIZER, getattr(kind, SERIALIZER)
    model.outline = outline.target if isinstance(outline, Lenient) and not is_root else None
    model.validate = validate
    if not (compiler.restoring or validator.is_strict or validator.has_clashes):
        model.validate, model.reword = validator.validate_directly, pydantic.reword
        model.is_compiled = validator.is_compiled
    return model


def _current_keys(kind: Any, first: KeyRule) -> KeyRule:
    """Return the keys by which a union ranks a pydantic class. `model_rebuild` may have changed them."""
    fields = kind.__pydantic_fields__
    return first if fields.keys() == first.known else KeyRule(kind.__name__, frozenset(fields), _NO_KEYS)


def _until_rebuilt(
    kind: Any, annotation: Any, compiler: Compiler, convert: Callable[[Any], Any]
) -> Callable[[Any], Any]:
    """Wrap the conversion for a pydantic class, which may have other rules after `model_rebuild`."""
    serializer = getattr(kind, SERIALIZER)
    annotation = compiler.substituted(annotation)
    forget_once = functools.cache(compiler.registry._forget)  # an open Reader goes on using this node

    def convert_by_current_rules(value: Any) -> Any:
        if getattr(kind, SERIALIZER) is serializer:
            return convert(value)
        forget_once()
        return _checked_as(compiler, annotation, value)

    return convert_by_current_rules


def struct_node(kind: Any, annotation: Any, compiler: Compiler) -> Node:
    from ..._integrations import msgspec

    annotation = compiler.substituted(annotation)
    config = kind.__struct_config__
    annotations = msgspec.fields_of(annotation)
    tags = [] if config.tag_field is None else [config.tag_field]
    known = frozenset([*tags, *annotations])
    rule = KeyRule(kind.__name__, known, _NO_KEYS)
    if compiler.prepares:
        fields = [Field(key, compiler.field(kind, key, item)) for key, item in annotations.items()]
        if not config.array_like:
            return Outline(kind.__name__, kind, fields, rule)
        nodes = [Node("anything")] * len(tags) + [field.node for field in fields]
        return Row(kind.__name__, [Field(at, node) for at, node in enumerate(nodes)])

    if compiler.is_for_core:
        return _with_fields_for_core(
            Model(kind.__name__, unnamed, kind, rule), annotation, annotations, compiler
        )
    for other in msgspec.field_annotations(annotation):  # so that what cannot be checked is refused now
        compiler.field(kind, "<field>", other)
    hook = functools.partial(_checked_as, compiler)
    validate: Callable[[Any], Any] = functools.partial(msgspec.validated, kind=annotation, convert_other=hook)
    prepare = Check(compiler.compile_for(Purpose.FOR_MSGSPEC, annotation))
    if compiler.restoring and not config.array_like:
        names = dict(zip(annotations, kind.__struct_fields__, strict=True))
        rule = KeyRule(kind.__name__, known, known)
        validate = _Restoring(
            kind, validate, rule, annotations, compiler, lambda *change: _set_struct_field(names, *change)
        )
    model = Model(kind.__name__, lambda value: validate(prepare(unnamed(value))), kind, rule)
    return _with_fields_for_core(model, annotation, annotations, compiler)


def _with_fields_for_core(
    model: Model, annotation: Any, annotations: dict[str, Any], compiler: Compiler
) -> Model:
    from ..._integrations import msgspec

    if msgspec.is_built_from_fields(model.exact):
        model.fields_for_core = functools.partial(_struct_fields, model.exact, annotations, compiler)
        model.key = key_of(annotation)
    return model


def _struct_fields(kind: Any, annotations: dict[str, Any], compiler: Compiler) -> list[Field] | None:
    """List the tag and the fields of a Struct, or give None if only msgspec can check one of them."""
    config = kind.__struct_config__
    tag = {} if config.tag_field is None else {config.tag_field: Literal[config.tag]}
    try:
        return [Field(key, compiler.compile_for_core(item)) for key, item in (tag | annotations).items()]
    except TypeError:  # such as a constraint
        return None


class _Restoring:
    """Validates a registered model, and then puts back each stored field that its own code has changed."""

    def __init__(
        self,
        kind: type,
        validate: Callable[[Any], Any],
        rule: KeyRule,
        annotations: dict[str, Any],
        compiler: Compiler,
        set_field: Callable[[Any, str, Any], None],
    ) -> None:
        self._validate = validate
        self._rule = rule
        self._set_field = set_field
        self._lower = compiler.lower
        self._checks = {key: Check(compiler.field(kind, key, item)) for key, item in annotations.items()}

    def __call__(self, stored: Any) -> Any:
        if type(stored) is not dict:
            return self._validate(stored)
        self._rule.require_fit(stored)
        instance = self._validate(stored)
        form = plain_form(type(instance)) if self._checks else None
        for key, item in form(instance).items() if form else ():
            is_changed = key in self._checks and key in stored and item is not stored[key]
            if is_changed and not _holds(item, stored[key], self._lower):
                self._set_field(instance, key, self._checks[key](stored[key]))
        return instance


def _set_model_field(model: Any, name: str, value: Any) -> None:
    object.__setattr__(model, name, value)


def _set_struct_field(names: dict[str, str], struct: Any, key: str, value: Any) -> None:
    from ..._integrations import msgspec

    msgspec.set_field(struct, names[key], value)


def _checked_as(compiler: Compiler, annotation: Any, value: Any) -> Any:
    check, _ = compiler.check_for(annotation, compiler.registry, compiler.lower, restoring=compiler.restoring)
    return check(value)


def _validated(validator: Any, lower: Lower, value: Any) -> Any:
    """Whatever its aliases and however strict it is, a model takes what it was stored as.

    So a lax reading by name is tried first, and is taken if storing the result would give the same value.
    """
    from ..._integrations.pydantic import validated

    if validator.is_strict or validator.has_clashes:
        with contextlib.suppress(ValidationError):
            result = validated(validator.validate, value, strict=False, by_alias=False)
            if _holds(result, value, lower):
                return result
    by_alias = not validator.has_clashes or _has_any_key(value, validator.aliases)
    return validated(validator.validate, value, by_alias=by_alias)


def _holds(built: Any, stored: Any, lower: Lower) -> bool:
    """Whether storing `built` would give `stored`, but for fields that have taken their defaults."""
    if built is stored:
        return True
    if type(built) is type(stored) and type(built) in (str, int, bytes):
        return bool(built == stored)
    if type(stored) in (dict, list, tuple) and (form := stored_form(type(built), lower)):
        return _holds(form(built), stored, lower)
    if type(stored) is dict and isinstance(built, dict) and stored.keys() <= built.keys():
        return all(_holds(built[key], item, lower) for key, item in stored.items())
    if type(stored) in (list, tuple) and isinstance(built, list | tuple):
        return len(built) == len(stored) and all(map(_holds, built, stored, [lower] * len(built)))
    if type(stored) is list and isinstance(built, set | frozenset):  # whose items had no hash yet
        return {_bytes_of(_plain(item, lower), lower) for item in built} == {
            _bytes_of(item, lower) for item in stored
        }
    return _bytes_of(_plain(built, lower), lower) == _bytes_of(_plain(stored, lower), lower)


def _plain(value: Any, lower: Lower) -> Any:
    form = stored_form(type(value), lower)
    return form(value) if form else unnamed(value)


def _bytes_of(value: Any, lower: Lower) -> object:
    with contextlib.suppress(EncodeError):
        return encode(value, lower)
    return object()


def _has_any_key(value: Any, keys: set[str]) -> bool:
    if type(value) is dict:
        return not keys.isdisjoint(value) or any(_has_any_key(item, keys) for item in value.values())
    return type(value) in (list, tuple) and any(_has_any_key(item, keys) for item in value)
