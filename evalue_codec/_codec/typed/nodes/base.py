# cython: language_level=3, auto_pickle=False, annotation_typing=False
"""What every node has and does."""

from collections.abc import Callable
from typing import Any

from evalue_codec._format.errors import DecodeError, ValidationError, cause_text, found_text, leave_item
from evalue_codec._format.named import Named

ABSENT = object()

_REFUSALS = (ValueError, TypeError, AssertionError, LookupError, ArithmeticError, AttributeError)


class State:
    """What one pass remembers."""

    def __init__(self) -> None:
        self.dims: Any = None  # the sizes that names of dims have in the current object
        self.tried: Any = None  # below a union, what records and recursive types made of each value


class Node:
    """One step of the check. This base takes any value. `expected` is how errors name it."""

    def __init__(self, expected: str, exact: Any = None, native: Any = None) -> None:
        self.expected = expected
        self.exact = exact  # values of exactly this type pass as they are, with no call
        self.native = native or exact  # in a union, values of this type try this node first

    def check(self, value: Any, state: State) -> Any:
        return value

    def built(self, value: Any, state: State) -> Any:
        """`check`, with no memory of earlier calls. Only nodes that are `remembered` have it."""
        raise NotImplementedError

    def misfit(self, value: Any) -> int:
        """How badly a value fits, at a glance. A union tries its nodes in this order."""
        return 0 if type(value) is self.native else 1

    def mismatch(self, value: Any) -> ValidationError:
        return ValidationError(f"expected {self.expected}, found {found_text(value)}")

    def checked(self, value: Any, state: State) -> Any:
        return value if type(value) is self.exact else self.check(value, state)

    def checked_at(self, step: Any, value: Any, state: State) -> Any:
        if type(value) is self.exact:
            return value
        try:
            return self.check(value, state)
        except DecodeError as error:
            leave_item(error, step)
            raise

    def made(self, make: Any, parts: Any) -> Any:
        """Call `make(parts)`, the class's own code, and wrap what that raises in a `ValidationError`."""
        try:
            return make(parts)
        except (DecodeError, MemoryError):
            raise
        except Exception as error:
            raise ValidationError(f"{self.expected} refused it: {cause_text(error)}") from error

    def refuse(self, reword: Any, error: Exception) -> None:
        """Raise what `made` would for an exception of the class's own code, which `reword` raises anew."""
        self.made(reword, error)

    def remembered(self, value: Any, state: State) -> Any:
        """What this node makes of a value that several options of a union may offer it.

        So a class's own code runs once for each object, and recursive unions take no exponential time.
        """
        if not _has_identity(value):
            return self.built(value, state)
        key = id(self), id(value)
        if key not in state.tried:
            try:
                state.tried[key] = _Outcome(value, self.built(value, state), None)
            except ValidationError as error:
                state.tried[key] = _Outcome(value, None, error)
        return state.tried[key].repeat()


class _Outcome:
    """What a node made of a value: a result, or a refusal."""

    def __init__(self, value: Any, result: Any, error: ValidationError | None) -> None:
        self.value = value  # kept alive, so that no other value takes its id
        self.result = result
        self.error = error

    def repeat(self) -> Any:
        if self.error is None:
            return self.result
        again = type(self.error)(self.error.reason)  # a new one, since each caller adds to its path
        again.steps = self.error.steps
        raise again from self.error.__cause__


class Check:
    """Checks a whole value against the tree of nodes, when it is called."""

    def __init__(self, node: Node) -> None:
        self.node = node

    def __call__(self, value: Any) -> Any:
        return self.node.checked(value, State())


class Custom(Node):
    """Leaves all but its exact type to `convert`, which gives ABSENT for a value that it does not take."""

    def __init__(
        self, expected: str, convert: Callable[[Any], Any], exact: Any = None, native: Any = None
    ) -> None:
        Node.__init__(self, expected, exact, native)
        self.convert = convert

    def check(self, value: Any, state: State) -> Any:
        result = self.made(self.convert, value)
        if result is ABSENT:
            raise self.mismatch(value)
        return result


class Choice(Custom):
    """An Enum or a Literal. It takes each of its `values`, and always makes the same of it."""

    def __init__(
        self, expected: str, convert: Callable[[Any], Any], values: list[Any], exact: Any = None
    ) -> None:
        Custom.__init__(self, expected, convert, exact)
        self.values = values


def is_refusal(error: ValidationError) -> bool:
    """Whether the value was found not to fit, so that another node may be tried.

    Any other exception from a class's own code, such as an alarm's `TimeoutError`, must not be swallowed.
    """
    return error.__cause__ is None or isinstance(error.__cause__, _REFUSALS)


def unnamed(value: Any) -> Any:
    """The writer may have registered the class, and the reader not."""
    return value.value if type(value) is Named and not value.name.startswith("ev.") else value


def _has_identity(value: Any) -> bool:
    """Whether `id(value)` stands for one place. Python shares the empty tuple, and small numbers."""
    if isinstance(value, tuple):
        return len(value) > 0
    return type(value) is dict or type(value) is list or type(value) is Named
