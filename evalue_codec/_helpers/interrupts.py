"""Living with signal handlers, which may raise anything between any two steps of Python code.

An *interrupt* is whatever a handler raises: Ctrl-C's `KeyboardInterrupt`, or the `TimeoutError` of an alarm.
Code that must survive one keeps its state true at every step, so that it never needs to know what was raised.

An interrupt must not be swallowed, though it may become the `__cause__` of our own exception. A handler can
raise any built-in class, so `except OSError` around a block would not do. Catch a private class instead, or
use `try_call`, which catches only what one call raises. Where the call runs another library's Python code,
which may raise anything too, use `SignalHandlers`.
"""

import _signal  # type: ignore[import-not-found]  # `signal.getsignal` takes 20 times as long
import collections
import contextlib
import functools
import itertools
import operator
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any, TypeVar

T = TypeVar("T")
E = TypeVar("E", bound=Exception)

_LONGEST_CHAIN = 5  # of causes, which can form a cycle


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


def stopped_by(kind: type[BaseException]) -> RuntimeError:
    """Return the error for a step of an iterator that has failed. To end quietly would hide records."""
    return RuntimeError(f"reading was stopped by {kind.__name__}, and cannot go on without losing records")


class SignalHandlers:
    """The process's signal handlers. Make this before a call, since a handler may uninstall itself."""

    def __init__(self) -> None:
        self._handlers = _installed_handlers()

    def have_raised(self, error: BaseException) -> bool:
        """Whether a handler's own code is in the traceback of this exception, or of one of its causes.

        A handler that is written in C leaves nothing in a traceback, so it is not recognized.
        """
        handlers = filter(callable, self._handlers + _installed_handlers())
        codes = set(map(_code_of, handlers))
        return any(code in codes for cause in causes_of(error) for code in _codes_in_traceback(cause))


@contextlib.contextmanager
def suppress_except_interrupts(*kinds: type[Exception]) -> Iterator[None]:
    """Like `contextlib.suppress`, but what a signal handler raises passes. Prefer `try_call` to this."""
    handlers = SignalHandlers()
    try:
        yield
    except kinds as error:
        if handlers.have_raised(error):
            raise


def causes_of(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an exception, its `__cause__`, that one's cause, and so on."""
    for _ in range(_LONGEST_CHAIN):
        if error is None:
            return
        yield error
        error = error.__cause__


def _installed_handlers() -> list[object]:
    return list(map(_signal.getsignal, range(1, _signal.NSIG)))


def _code_of(handler: object) -> CodeType | None:
    """Return the code that a call of a function, a method, a `partial` or a callable object runs first."""
    while isinstance(handler, functools.partial):
        handler = handler.func
    return getattr(handler, "__code__", None) or getattr(type(handler).__call__, "__code__", None)


def _codes_in_traceback(error: BaseException) -> Iterator[CodeType]:
    trace = error.__traceback__
    while trace is not None:
        yield trace.tb_frame.f_code
        trace = trace.tb_next
