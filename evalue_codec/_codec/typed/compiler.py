"""Annotations to nodes."""

import contextlib
import sys
import types
import typing
from collections.abc import Iterator
from typing import Any, get_args, get_origin

from ..._helpers.interrupts import let_interrupt_pass
from ..classes import type_name
from ..registry import Registry
from . import containers, records, scalars, tensors
from .nodes import Lenient, Node, Recursion, Union

_WRAPPERS = ("Final", "Required", "NotRequired", "ReadOnly")
_HAVE_CONSTRAINTS = ("annotated_types", "msgspec", "pydantic", "beartype")
_MOST_NESTING = 64


class Compiler:
    """Compiles one annotation. What it cannot check is a TypeError, unless it is `restoring`."""

    def __init__(self, registry: Registry, restoring: bool) -> None:
        self.registry, self.restoring = registry, restoring
        self.dim_names: set[str] = set()  # that the current object's earlier fields bind
        self._variables: dict[Any, Node] = {}
        self._namespace: dict[str, Any] = {}  # in which names between quotes are looked up
        self._open: list[tuple[Any, Recursion]] = []
        self._done: dict[Any, Node] = {}

    def compile(self, annotation: Any) -> Node:
        kind = get_origin(annotation) or annotation
        if isinstance(kind, type) and records.is_record(kind, self.registry):
            return self._record(kind, annotation)
        for other, recursion in self._open:
            if other is annotation:
                return recursion
        with self._opened(annotation) as recursion:
            recursion.target = self._special(annotation) or self._class(kind, annotation)
        return recursion.target

    def field(self, owner: type, name: str, annotation: Any) -> Node:
        try:
            node = self.compile(annotation)
        except TypeError as error:
            if not self.restoring:
                raise TypeError(f"{owner.__name__}.{name}: {error}") from None
            return Node("anything")
        return Lenient(node) if self.restoring else node

    @contextlib.contextmanager
    def inside(self, module: str, variables: dict[Any, Node], **names: Any) -> Iterator[None]:
        """In the block, resolve names and type variables as one class or alias sees them."""
        outer = self._namespace, self._variables
        self._namespace, self._variables = getattr(sys.modules.get(module), "__dict__", {}) | names, variables
        try:
            yield
        finally:
            self._namespace, self._variables = outer

    def variables_of(self, generic: Any, arguments: tuple[Any, ...]) -> dict[Any, Node]:
        parameters = getattr(generic, "__type_params__", ()) or getattr(generic, "__parameters__", ())
        return dict(zip(parameters, map(self.compile, arguments), strict=False))

    def resolved(self, annotation: Any) -> Any:
        """What an annotation between quotes names."""
        while isinstance(text := getattr(annotation, "__forward_arg__", annotation), str):
            try:
                annotation = eval(text, dict(self._namespace))  # the program's own text, never the bytes'
            except Exception as error:
                let_interrupt_pass(error)
                annotation = self._alias_called(text, error)
        return annotation

    @contextlib.contextmanager
    def _opened(self, key: Any) -> Iterator[Recursion]:
        if len(self._open) > _MOST_NESTING:
            raise TypeError(f"cannot check {name_of(key)}: it is nested too deeply")
        self._open.append((key, recursion := Recursion(name_of(key[0] if type(key) is tuple else key))))
        try:
            yield recursion
        finally:
            self._open.pop()

    def _generic(self, generic: Any, annotation: Any, build: Any) -> Node:
        """A class or an alias, compiled once for each set of arguments."""
        variables = self.variables_of(generic, get_args(annotation))
        key = generic, get_args(annotation), *(node.expected for node in variables.values())
        for other, recursion in self._open:
            if type(other) is tuple and other == key:
                return recursion
        if key not in self._done:
            with self._opened(key) as recursion:
                self._done[key] = recursion.target = build(variables)
        return self._done[key]

    def _record(self, kind: type, annotation: Any) -> Node:
        outer, self.dim_names = self.dim_names, set()
        try:
            return self._generic(
                kind, annotation, lambda variables: records.node_for(kind, annotation, variables, self)
            )
        finally:
            self.dim_names = outer

    def _special(self, annotation: Any) -> Node | None:
        """Compile the annotations that are not classes, such as `Any`, unions and `Literal`."""
        origin, arguments = get_origin(annotation), get_args(annotation)
        if annotation is Any or annotation is object or annotation is typing.Final:
            return Node("anything")
        if isinstance(annotation, str | typing.ForwardRef):
            return self.compile(self.resolved(annotation))
        if isinstance(annotation, typing.TypeVar):
            return self._variables.get(annotation) or self._unbound(annotation)
        if isinstance(annotation, typing.NewType):
            return self.compile(annotation.__supertype__)
        if origin is typing.Annotated:
            _refuse_constraints(arguments[1:])
        if origin is typing.Annotated or getattr(origin, "__name__", None) in _WRAPPERS:
            return self.compile(arguments[0])
        if origin in (typing.Union, types.UnionType):
            return self._union(arguments)
        if origin is typing.Literal:
            return scalars.literal(arguments)
        is_alias = type(origin or annotation).__name__ == "TypeAliasType"
        return self._alias(origin or annotation, annotation) if is_alias else None

    def _class(self, kind: Any, annotation: Any) -> Node:
        kind = type(None) if kind is None else kind
        node = None
        if isinstance(kind, type):
            node = tensors.node_for(kind, annotation, self) or containers.node_for(kind, annotation, self)
            node = node or scalars.node_for(kind, self.registry, self.restoring)
        if node is None:
            advice = "; register it, or use Any" if isinstance(kind, type) else ""
            raise TypeError(f"cannot check {name_of(annotation)}{advice}")
        return node

    def _union(self, annotations: tuple[Any, ...]) -> Node:
        options = list(map(self.compile, annotations))
        return Union(" or ".join(option.expected for option in options), options)

    def _unbound(self, variable: Any) -> Node:
        if variable.__constraints__:
            return self._union(variable.__constraints__)
        return self.compile(variable.__bound__ or Any)

    def _alias(self, alias: Any, annotation: Any) -> Node:
        if alias.__name__ == "NDArray":  # from numpy 2.5 on
            return self.compile(alias.__value__[get_args(annotation) or Any])

        def build(variables: dict[Any, Node]) -> Node:
            with self.inside(alias.__module__, variables, **{alias.__name__: alias}):
                return self.compile(alias.__value__)

        return self._generic(alias, annotation, build)

    def _alias_called(self, name: str, error: Exception) -> Any:
        """`Tree = list["Tree"] | int` does not know its module, but some module has it under that name."""
        for module in list(sys.modules.values()):
            alias = getattr(module, "__dict__", {}).get(name)
            if alias is not None and any(alias is other for other, _ in self._open):
                return alias
        raise TypeError(f"cannot check {name!r}: {error}")


def name_of(annotation: Any) -> str:
    return type_name(annotation).rpartition(".")[2] if isinstance(annotation, type) else repr(annotation)


def _refuse_constraints(metadata: tuple[Any, ...]) -> None:
    """Other metadata is only a remark, and is ignored."""
    for item in metadata:
        if type(item).__module__.partition(".")[0] in _HAVE_CONSTRAINTS:
            raise TypeError(f"cannot check {item!r} outside a model of pydantic or msgspec")
