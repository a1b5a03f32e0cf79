"""What the modules that make nodes ask of the compiler: nested annotations, names and type variables."""

import abc
import contextlib
import sys
import typing
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, get_origin

from ..._engine import Guide
from ..._format.engine import Lower
from ..registry import Registry
from .annotations import NO_DEFAULT, Purpose, default_of, key_of, parameters_of, unpacked
from .guides import guide_for
from .nodes import Check, Lenient, Node


class Binding(NamedTuple):
    """What a type variable stands for. For a `TypeVarTuple`, that is a tuple type of its arguments."""

    annotation: Any
    node: Node


Variables = dict[Any, Binding]


class Compiler(abc.ABC):
    """Compiles one annotation, for one purpose. `dispatch.py` has the subclass that chooses each node."""

    def __init__(self, registry: Registry, lower: Lower, purpose: Purpose) -> None:
        self.registry = registry
        self.lower = lower  # to tell whether a model that was built holds what was stored
        self.purpose = purpose
        self.is_for_core = False  # if so, the nodes only describe a type, and are never run
        self.dim_names: set[str] = set()  # that the current object's earlier fields bind
        self._variables: Variables = {}
        self._namespace: dict[str, Any] = {}  # in which names between quotes are looked up
        self._open: list[tuple[Any, Node]] = []
        self._done: dict[Any, Node] = {}

    @classmethod
    def check_for(
        cls, annotation: Any, registry: Registry, lower: Lower, *, restoring: bool = False
    ) -> tuple[Callable[[Any], Any], Guide | None]:
        """Compile an annotation, or find it among those that were compiled for this registry.

        Returns a function that converts a value or raises `ValidationError`, and a guide for the core.
        `restoring` is for a registered class, whose instances must come back even against their annotations.
        """
        key = key_of(annotation), restoring
        found = registry._checks.get(key)
        if found is None:
            node = cls(registry, lower, Purpose.RESTORE if restoring else Purpose.CHECK).compile(annotation)
            found = registry._checks.remember(key, (Check(node), None if restoring else guide_for(node)))
        return found

    @property
    def restoring(self) -> bool:
        return self.purpose is Purpose.RESTORE

    @property
    def prepares(self) -> bool:
        return self.purpose in (Purpose.FOR_PYDANTIC, Purpose.FOR_MSGSPEC)

    def compile_for(self, purpose: Purpose, annotation: Any) -> Node:
        """Compile an annotation, as it stands here, for another purpose."""
        other = type(self)(self.registry, self.lower, purpose)
        return other.field(object, "", self.substituted(annotation))

    def compile_for_core(self, annotation: Any) -> Node:
        """Compile an annotation only for its guide. That leaves out all that another library would check."""
        other = type(self)(self.registry, self.lower, Purpose.CHECK)
        other.is_for_core = True
        return other.compile(annotation)

    def compile(self, annotation: Any) -> Node:
        try:
            return self._compile(annotation)
        except TypeError:
            if self.purpose is Purpose.CHECK:
                raise
            return Node("anything")

    def field(self, owner: type, name: str, annotation: Any) -> Node:
        try:
            node = self.compile(annotation)
        except TypeError as error:
            raise TypeError(f"{owner.__name__}.{name}: {error}") from None
        return node if self.purpose is Purpose.CHECK else Lenient(node, self.prepares)

    @contextlib.contextmanager
    def inside(self, module: str, variables: Variables, **names: Any) -> Iterator[None]:
        """In the block, resolve names and type variables as one class or alias sees them."""
        outer = self._namespace, self._variables
        self._namespace = getattr(sys.modules.get(module), "__dict__", {}) | names
        self._variables = variables
        try:
            yield
        finally:
            self._namespace, self._variables = outer

    def variables_of(self, generic: Any, arguments: tuple[Any, ...]) -> Variables:
        """Bind a class's or an alias's parameters. A `TypeVarTuple` takes what the others leave."""
        parameters = parameters_of(generic)
        given = list(arguments)
        for at, parameter in enumerate(parameters):
            if isinstance(parameter, typing.TypeVarTuple) and arguments:
                end = len(given) - (len(parameters) - at - 1)
                given[at:end] = [tuple[tuple(given[at:end])]]  # type: ignore[misc]
        pairs = zip(parameters, given, strict=False)
        return {parameter: Binding(self.substituted(one), self.compile(one)) for parameter, one in pairs}

    def substituted(self, annotation: Any) -> Any:
        """The annotation with what its type variables stand for, where that must be read and not just run."""
        if isinstance(annotation, typing.TypeVar):
            if annotation in self._variables:
                return self._variables[annotation].annotation
            default = default_of(annotation)
            return self.substituted(annotation.__bound__ or Any if default is NO_DEFAULT else default)
        parameters = getattr(annotation, "__parameters__", ()) if get_origin(annotation) else ()
        if parameters and all(isinstance(parameter, typing.TypeVar) for parameter in parameters):
            return annotation[tuple(map(self.substituted, parameters))]
        return annotation

    def spread(self, argument: Any) -> Node | None:
        """The tuple whose items an argument such as `*tuple[str, ...]` or `*Ts` stands for, or else None."""
        inner = unpacked(self.resolved(argument))
        if isinstance(inner, typing.TypeVarTuple):
            binding = self._variables.get(inner)
            return binding.node if binding else self.compile(tuple)
        return None if inner is None else self.compile(inner)

    def resolved(self, annotation: Any) -> Any:
        """What an annotation between quotes names."""
        while isinstance(text := getattr(annotation, "__forward_arg__", annotation), str):
            try:
                annotation = eval(text, dict(self._namespace))  # the program's own text, never the bytes'
            except (NameError, AttributeError, SyntaxError, TypeError) as error:
                annotation = self._alias_called(text, error)
        return annotation

    @abc.abstractmethod
    def _compile(self, annotation: Any) -> Node:
        """Make the node of an annotation, or raise TypeError if it cannot be checked."""

    def _alias_called(self, name: str, error: Exception) -> Any:
        """`Tree = list["Tree"] | int` does not know its module, but some module has it under that name."""
        for module in list(sys.modules.values()):
            alias = getattr(module, "__dict__", {}).get(name)
            if alias is not None and any(alias is other for other, _ in self._open):
                return alias
        raise TypeError(f"cannot check {name!r}: {error}")
