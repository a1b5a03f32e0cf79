"""Chooses the node for each kind of annotation."""

import contextlib
import types
import typing
from collections.abc import Iterator
from typing import Any, get_args, get_origin

from . import containers, records, scalars, tensors
from .annotations import NO_DEFAULT, Purpose, default_of, is_self, key_of, name_of, parameters_of
from .compiler import Compiler, Variables
from .nodes import Node, Recursion, Union

_WRAPPERS = ("Final", "Required", "NotRequired", "ReadOnly")
_HAVE_CONSTRAINTS = ("annotated_types", "msgspec", "pydantic", "beartype")
_MOST_NESTING = 64


class Dispatcher(Compiler):
    """Compiles unions, aliases and type variables itself, and hands each class to the module for its kind."""

    def _compile(self, annotation: Any) -> Node:
        if is_self(annotation):
            return self._self()
        kind = get_origin(annotation) or annotation
        # A class that has a decoder now may have been stored as its fields, under an earlier name.
        is_restored = self.restoring and not self._open
        if isinstance(kind, type) and records.is_record(kind, None if is_restored else self.registry):
            return self._record(kind, annotation)
        for other, recursion in self._open:
            if other is annotation:
                return recursion
        with self._opened(annotation) as recursion:
            node = recursion.target = self._special(annotation) or self._class(kind, annotation)
        return node

    def _self(self) -> Node:
        """`Self` is the class that is being built, with its arguments, whichever base has the field."""
        classes = [node for key, node in self._open if type(key) is tuple and isinstance(key[0], type)]
        if not classes:
            raise TypeError("cannot check Self outside a class")
        return classes[-1]

    @contextlib.contextmanager
    def _opened(self, key: Any) -> Iterator[Recursion]:
        if len(self._open) > _MOST_NESTING:
            raise TypeError(f"cannot check {name_of(key)}: it is nested too deeply")
        recursion = Recursion(name_of(key[0] if type(key) is tuple else key))
        self._open.append((key, recursion))
        try:
            yield recursion
        finally:
            self._open.pop()

    def _generic(self, generic: Any, annotation: Any, build: Any) -> Node:
        """A class or an alias, compiled once for each set of arguments."""
        variables = self.variables_of(generic, get_args(annotation))
        key = generic, *(key_of(binding.annotation) for binding in variables.values())
        for other, recursion in self._open:
            if type(other) is tuple and other == key:
                return recursion
        if key not in self._done:
            with self._opened(key) as recursion:
                self._done[key] = recursion.target = build(variables)
        return self._done[key]

    def _record(self, kind: type, annotation: Any) -> Node:
        if self.prepares and records.is_foreign_to(self.purpose, kind):
            return self.compile_for(Purpose.CHECK, annotation)
        outer = self.dim_names
        self.dim_names = set()
        try:
            return self._generic(
                kind, annotation, lambda variables: records.node_for(kind, annotation, variables, self)
            )
        finally:
            self.dim_names = outer

    def _special(self, annotation: Any) -> Node | None:
        """Compile the annotations that are not classes, such as `Any`, unions and `Literal`."""
        origin = get_origin(annotation)
        arguments = get_args(annotation)
        if annotation is Any or annotation is object or annotation is typing.Final:
            return Node("anything")
        if isinstance(annotation, str | typing.ForwardRef):
            return self.compile(self.resolved(annotation))
        if isinstance(annotation, typing.TypeVar):
            return self._variable(annotation)
        if isinstance(annotation, typing.NewType):
            return self.compile(annotation.__supertype__)
        if origin is typing.Annotated and self.purpose is Purpose.CHECK:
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
            node = node or scalars.node_for(kind, self.registry, self.purpose)
        if node is None:
            advice = "; register it, or use Any" if isinstance(kind, type) else ""
            raise TypeError(f"cannot check {name_of(annotation)}{advice}")
        return node

    def _union(self, annotations: tuple[Any, ...]) -> Node:
        if self.restoring:  # a registered class is stored under its name, so a plain value was another option
            annotations = tuple(sorted(annotations, key=self._is_registered))
        options = list(map(self.compile, annotations))
        return Union(" or ".join(option.expected for option in options), options)

    def _is_registered(self, annotation: Any) -> bool:
        kind = get_origin(annotation) or annotation
        return isinstance(kind, type) and self.registry._entry_for(kind) is not None

    def _variable(self, variable: Any) -> Node:
        if variable in self._variables:
            return self._variables[variable].node
        if (default := default_of(variable)) is not NO_DEFAULT:
            return self.compile(default)
        if variable.__constraints__:
            return self._union(variable.__constraints__)
        return self.compile(variable.__bound__ or Any)

    def _alias(self, alias: Any, annotation: Any) -> Node:
        if alias.__name__ == "NDArray":  # from numpy 2.5 on
            return self.compile(alias.__value__[get_args(annotation) or Any])

        def build(variables: Variables) -> Node:
            names = {parameter.__name__: parameter for parameter in (alias, *parameters_of(alias))}
            with self.inside(alias.__module__, variables, **names):
                return self.compile(alias.__value__)

        return self._generic(alias, annotation, build)


def _refuse_constraints(metadata: tuple[Any, ...]) -> None:
    """Other metadata is only a remark, and is ignored."""
    for item in metadata:
        if type(item).__module__.partition(".")[0] in _HAVE_CONSTRAINTS:
            raise TypeError(f"cannot check {item!r} outside a model of pydantic or msgspec")
