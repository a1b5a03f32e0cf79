"""Living with signal handlers, which may raise anything between any two steps of Python code.

An *interrupt* is whatever a handler raises: Ctrl-C's `KeyboardInterrupt`, or the `TimeoutError` of an alarm.
Code that must survive one keeps its state true at every step, so that it never needs to know what was raised.

An interrupt must not be swallowed, though it may become the `__cause__` of our own exception. A handler can
raise any built-in class, so `except OSError` around a block would not do. Catch a private class instead, or
use `try_call`, which catches only what one call raises.
"""

import collections
import itertools
import operator
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
E = TypeVar("E", bound=Exception)


def call_and_keep(results: list[T], function: Callable[..., T], *arguments: Any) -> None:
    """Call a function that is written in C, and append its result, with no room for an interrupt in between.

    Handlers run only between the steps of Python code. `map` and `list.extend` are C, so this is one step.
    """
    results.extend(map(function, *zip(arguments)))


def call_and_pass(consume: Callable[[T], object], function: Callable[[Any], T], argument: Any) -> None:
    """Do `consume(function(argument))` in one step, as `call_and_keep` does. Both must be written in C."""
    collections.deque(map(consume, map(function, [argument])), maxlen=0)


def try_and_keep(
    results: list[T], catch: type[E] | tuple[type[E], ...], function: Callable[..., T], *arguments: Any
) -> E | None:
    """Do as `call_and_keep` does, but return an error of the class `catch` if the function raises one.

    An exception from before the call or after it is an interrupt, and passes. So does an `OSError` with no
    `errno`, such as an alarm's `TimeoutError` that arrives while a system call waits.
    """
    calls = iter((arguments,))
    count = len(results)
    try:
        results.extend(itertools.starmap(function, calls))
    except catch as error:
        is_from_call = not operator.length_hint(calls) and len(results) == count
        if not is_from_call or getattr(error, "errno", 0) is None:
            raise
        return error.with_traceback(None)  # which would form a cycle with the caller's variables
    return None


def try_call(function: Callable[..., T], *arguments: Any) -> T | OSError:
    """Make a system call, and return its result or its `OSError`. An interrupt passes, whatever its class."""
    results: list[T] = []
    error = try_and_keep(results, OSError, function, *arguments)
    return results[0] if error is None else error


def to_the_end(action: Callable[[], None], tries: int = 3) -> None:
    """Run an action that can be repeated. If it raises, run it again, and then let the exception pass."""
    try:
        action()
    except BaseException:
        if tries > 1:
            to_the_end(action, tries - 1)
        raise
