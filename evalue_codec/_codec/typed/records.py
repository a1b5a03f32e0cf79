"""Nodes for classes with fields: dataclasses, attrs classes, TypedDicts and NamedTuples."""

import contextlib
import dataclasses
import enum
import functools
import inspect
import itertools
import typing
from collections.abc import Callable, Iterator
from typing import Any, get_args, get_origin

from ..._engine import encode
from ..._format.errors import EncodeError
from ..anonymous import Anonymous
from ..classes import field_names, has_descriptors, is_config, is_struct, plain_form
from ..registry import Registry
from ..sameness import ATOMS
from . import models
from .annotations import Purpose, own_annotations, parameters_of
from .compiler import Compiler, Variables
from .nodes import ABSENT, Field, Items, KeyRule, Node, Outline, Record, Row, SetAsList, Union

Default = Callable[[], Any] | None


def is_record(kind: type, registry: Registry | None) -> bool:
    """A class with a decoder of its own is that decoder's to check."""
    entry = registry and registry._entry_for(kind)
    if (entry and entry.decode) or issubclass(kind, enum.Enum):
        return False
    return _is_typed_dict(kind) or plain_form(kind) is not None


def is_foreign_to(purpose: Purpose, kind: type) -> bool:
    """Whether the library that is to judge a value cannot build this class, and must be given an instance."""
    is_attrs = hasattr(kind, "__attrs_attrs__")
    return purpose is Purpose.FOR_PYDANTIC and (is_attrs or is_struct(kind))


def node_for(kind: Any, annotation: Any, variables: Variables, compiler: Compiler) -> Node:
    if is_config(kind):
        return models.config_node(kind)
    if hasattr(kind, "__pydantic_validator__"):
        return models.pydantic_node(kind, annotation, compiler)
    if is_struct(kind):
        return models.struct_node(kind, annotation, compiler)
    fields = _Fields(kind, variables, compiler)
    if issubclass(kind, tuple):
        defaults = {name: _constant(value) for name, value in kind._field_defaults.items()}
        row = [Field(at, fields.node(name), defaults.get(name)) for at, name in enumerate(kind._fields)]
        # A library takes an instance on trust, so it gets a plain tuple.
        return Row(kind.__name__, row, tuple if compiler.prepares else kind)
    record = Record(kind.__name__, kind)
    if _is_typed_dict(kind):
        _typed_dict(record, fields)
    else:
        _class(record, fields)
    known = frozenset(field.key for field in record.fields)
    if compiler.restoring and _is_typed_dict(kind):  # it comes back with whatever keys it had
        return Outline(kind.__name__, None, record.fields, KeyRule(kind.__name__, frozenset(), frozenset()))
    record.keys = KeyRule(
        kind.__name__, known, known - fields.not_stored if compiler.restoring else frozenset()
    )
    if compiler.prepares:
        return Outline(kind.__name__, kind, record.fields, record.keys)
    return record


def _typed_dict(record: Record, fields: "_Fields") -> None:
    names = own_annotations(record.kind)
    record.fields = [Field(name, fields.node(name), fields.default_in_dict(name)) for name in names]
    record.build = dict


def _class(record: Record, fields: "_Fields") -> None:
    kind = record.kind
    (_dataclass if dataclasses.is_dataclass(kind) else _attrs)(record, fields)
    if not fields.compiler.restoring:
        record.rebuild = functools.partial(_set_all, but=fields.not_stored)
        return
    build = record.build or functools.partial(_without_init, kind, record.after)
    record.rebuild = lambda instance, values: instance
    record.keeps_instances = not issubclass(kind, dict)
    record.keywords = ()
    # The stored fields are put back, so that `__post_init__` and converters do not change one a second time.
    is_rebuilt = functools.partial(_is_object_for, fields.compiler)
    record.build = lambda values: _set_all(build(values), values, fields.not_stored, is_rebuilt)


def _is_object_for(compiler: Compiler, current: object, stored: object) -> bool:
    """Whether the class's own code has made, of a stored value, the very objects that are stored so."""
    if type(current) in ATOMS:
        return False
    anonymous = Anonymous(compiler.registry, compiler.lower)
    with contextlib.suppress(EncodeError):
        anonymous.plain(current)
        return bool(anonymous.met) and encode(current, compiler.lower) == encode(stored, compiler.lower)
    return False


class _Fields:
    """Compiles the annotations of a class, each in the module and with the type variables of its own base."""

    def __init__(self, kind: Any, variables: Variables, compiler: Compiler) -> None:
        self._kind = kind
        self.compiler = compiler
        self._variables = dict(self._inherited(kind, variables))
        self.not_stored: set[str] = set()

    def node(self, name: str, fallback: Any = Any) -> Node:
        with self._inside(name) as annotation:
            annotation = fallback if annotation is ABSENT else annotation
            if name in self.not_stored:
                annotation = getattr(self.compiler.resolved(annotation), "type", Any)  # of an InitVar
            return self.compiler.field(self._kind, name, annotation)

    def default_in_dict(self, name: str) -> Default:
        """`__required_keys__` is wrong where `Required` or `NotRequired` stands between quotes."""
        with self._inside(name) as annotation:
            annotation = self.compiler.resolved(annotation)
        while (marker := getattr(get_origin(annotation), "__name__", None)) in ("Annotated", "ReadOnly"):
            annotation = get_args(annotation)[0]
        is_required = marker == "Required" or (
            marker != "NotRequired" and name in self._kind.__required_keys__
        )
        return None if is_required else _constant(ABSENT)

    @contextlib.contextmanager
    def _inside(self, name: str) -> Iterator[Any]:
        owners = (base for base in self._kind.__mro__ if name in own_annotations(base))
        owner = next(owners, self._kind)
        annotation = own_annotations(owner).get(name, ABSENT)
        module = getattr(annotation, "__forward_module__", None) or owner.__module__
        variables = self._variables.get(owner, {})
        if _is_typed_dict(owner):  # which has its bases' annotations as its own
            variables = {
                key: node for inherited in self._variables.values() for key, node in inherited.items()
            }
        nested = {
            key: value
            for key, value in vars(owner).items()
            if isinstance(value, type) and value.__name__ == key
        }
        parameters = {parameter.__name__: parameter for parameter in parameters_of(owner)}
        with self.compiler.inside(
            module, variables, **(nested | parameters | {owner.__name__: owner, "Self": typing.Self})
        ):
            yield annotation

    def _inherited(self, kind: Any, variables: Variables) -> Iterator[tuple[Any, Variables]]:
        yield kind, variables
        for base in vars(kind).get("__orig_bases__", kind.__bases__):
            origin = get_origin(base) or base
            if isinstance(origin, type) and origin not in (object, typing.Generic, typing.Protocol):
                arguments: Variables = {}
                if is_record(origin, self.compiler.registry):
                    with self.compiler.inside(kind.__module__, variables):
                        arguments = self.compiler.variables_of(origin, get_args(base))
                yield from self._inherited(origin, arguments)


def _dataclass(record: Record, fields: _Fields) -> None:
    kind = record.kind
    stored = dataclasses.fields(record.kind)
    members = [field for field in kind.__dataclass_fields__.values() if not _is_class_variable(field)]
    fields.not_stored = {field.name for field in members if field not in stored}
    defaults = {field.name: _default_of(field) for field in members}
    lacks_arguments = fields.compiler.restoring and any(defaults[name] is None for name in fields.not_stored)
    members = list(stored) if lacks_arguments else members
    record.fields = [Field(field.name, fields.node(field.name), defaults[field.name]) for field in members]
    if hasattr(kind, "__post_init__") and fields.compiler.purpose is Purpose.CHECK:
        _allow_sets(record)
    arguments = {field.name: field.name for field in members if field.init}
    is_generated = getattr(getattr(kind.__init__, "__code__", None), "co_filename", None) == "<string>"
    if not lacks_arguments and (fields.not_stored or (not is_generated and _takes(kind, arguments))):
        record.build = functools.partial(_with_init, kind, arguments, defaults)
        return
    record.after = None if lacks_arguments else getattr(kind, "__post_init__", None)
    is_ordinary = kind.__new__ is object.__new__ and not has_descriptors(kind, field_names(kind) or ())
    is_ordinary &= not inspect.isabstract(kind)
    sets_plainly = kind.__setattr__ is object.__setattr__
    record.is_plain = is_ordinary and (sets_plainly or kind.__dataclass_params__.frozen)
    if not (is_ordinary and sets_plainly):
        record.build = functools.partial(_without_init, kind, record.after)


def _is_class_variable(field: Any) -> bool:
    """Tell a `ClassVar` from an `InitVar`.

    Either may stand between quotes, so only a private mark of `dataclasses` can.
    """
    return bool(field._field_type.name == "_FIELD_CLASSVAR")


def _allow_sets(record: Record) -> None:
    """A class may declare what its `__init__` takes and then hold a set, as peft's configs do."""
    for at, field in enumerate(record.fields):
        options = field.node.options if isinstance(field.node, Union) else [field.node]
        kinds = {option.native for option in options if isinstance(option, Items)}
        if kinds == {list} and not any(type(option) is Node for option in options):
            record.fields[at] = Field(field.key, SetAsList(field.node), field.default)
            record.may_be_sets.append(record.fields[at])


def _default_of(field: Any) -> Default:
    if field.default is not dataclasses.MISSING:
        return _constant(field.default)
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory  # type: ignore[no-any-return]
    return None if field.init else _constant(ABSENT)


def _takes(kind: type, arguments: dict[str, str]) -> bool:
    return inspect.signature(kind).parameters.keys() == arguments.keys()


def _attrs(record: Record, fields: _Fields) -> None:
    import attr

    members = record.kind.__attrs_attrs__
    optional = _constant(ABSENT)
    for member in members:
        default = None if member.default is attr.NOTHING and member.init else optional
        record.fields.append(Field(member.name, fields.node(member.name, member.type or Any), default))
    arguments = {member.name: member.alias for member in members if member.init}
    defaults: dict[str, Default] = {
        m.name: _constant(m.default) for m in members if type(m.default).__name__ != "Factory"
    }
    record.build = functools.partial(_with_init, record.kind, arguments, defaults)
    record.keywords = tuple(arguments.values()) if len(arguments) == len(members) else ()


def _with_init(
    kind: type, arguments: dict[str, str], defaults: dict[str, Default], values: dict[str, Any]
) -> Any:
    """A field that `__init__` does not take gets its stored value, unless the class has computed one."""
    instance = kind(**{arguments[name]: value for name, value in values.items() if name in arguments})
    for name in values.keys() - arguments.keys():
        current = getattr(instance, name, ABSENT)
        default = defaults.get(name)
        if current is ABSENT or default is None or current is default():
            object.__setattr__(instance, name, values[name])
    return instance


def _without_init(kind: Any, after: Any, values: dict[str, Any]) -> Any:
    instance = object.__new__(kind) if kind.__new__ is object.__new__ else kind.__new__(kind)
    assign = object.__setattr__ if kind.__dataclass_params__.frozen else setattr
    for name, value in values.items():
        assign(instance, name, value)
    if after:
        after(instance)
    return instance


def _set_all(
    instance: Any,
    values: dict[str, Any],
    but: set[str],
    keeps: Callable[[object, object], bool] | None = None,
) -> Any:
    for name in values.keys() - but:
        current = getattr(instance, name, ABSENT)
        if current is not values[name] and not (keeps and keeps(current, values[name])):
            object.__setattr__(instance, name, values[name])
    return instance


def _is_typed_dict(kind: type) -> bool:
    return issubclass(kind, dict) and hasattr(kind, "__required_keys__")


def _constant(value: Any) -> Callable[[], Any]:
    return itertools.repeat(value).__next__
