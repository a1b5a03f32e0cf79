"""An exception from a signal handler at every moment at which Python would run one, one after another."""

import contextlib
import errno
import functools
import itertools
import operator
import os
import signal
import sys
import threading

import evalue_codec

_PACKAGE = os.path.dirname(evalue_codec.__file__)
WITH_THREADING = (_PACKAGE, threading.__file__)

KINDS = {
    "Ctrl-C": KeyboardInterrupt,
    "exit": lambda: SystemExit(1),
    "alarm": TimeoutError,
    "OSError": lambda: OSError(errno.EIO, "from a handler"),
    "BlockingIOError": lambda: BlockingIOError(errno.EAGAIN, "from a handler"),
    "ValueError": ValueError,
    "RuntimeError": RuntimeError,
}
"""What handlers raise. Most can be mistaken for an error of the work that they interrupt."""


def raising(kind):
    """A handler. What it raises is known by `is_injected`."""

    def handler():
        error = KINDS[kind]()
        error.is_injected = True
        raise error

    return handler


def is_caused_by_injected(error):
    """Whether it is what a handler raised, or our own error with that as its cause."""
    return is_injected(error) or is_injected(getattr(error, "__cause__", None))


def is_injected(error):
    return getattr(error, "is_injected", False)


ctrl_c = raising("Ctrl-C")


@contextlib.contextmanager
def _interrupting(moment, handler, code):
    """Python runs signal handlers when a function starts, and when a call into C returns."""
    moments = itertools.count()

    def profile(frame, event, argument):
        is_ours = frame.f_code.co_filename.startswith(code)
        is_unlocking = event == "c_return" and argument.__name__ == "__exit__"
        can_be = event == "c_return" or (event == "call" and frame.f_code.co_name != "__exit__")
        if is_ours and can_be and not is_unlocking and next(moments) == moment:
            sys.setprofile(None)
            happened.append(True)
            handler()

    happened = []
    sys.setprofile(profile)
    try:
        yield happened
    finally:
        sys.setprofile(None)


def at_every_moment(action, prepare=lambda: None, handler=ctrl_c, code=_PACKAGE):
    """Run `action` once for each moment, and yield what it raised, whose traceback is still alive."""
    for moment in itertools.count():
        prepare()
        error = None
        with _interrupting(moment, handler, code) as happened:
            try:
                action()
            except BaseException as raised:
                error = raised
        if not happened:
            assert error is None, error
            assert moment > 0
            return
        yield error


def attempt(action, *arguments):
    """What a step of a script raises, or None."""
    try:
        action(*arguments)
    except BaseException as error:
        return error
    return None


def _forgetful(number, frame):
    del number, frame
    raise TimeoutError


def _raise(error, *arguments):
    del arguments
    raise error()


class _Callable:
    def __call__(self, *arguments):
        raise OSError(errno.EIO, "from a handler")


def _once(number, frame):
    signal.signal(number, signal.SIG_IGN)
    raise ConnectionError


def _blocking_error():
    return BlockingIOError(errno.EAGAIN, "from a handler")


HANDLERS = {
    "deletes its arguments": (_forgetful, TimeoutError),
    "partial": (functools.partial(_raise, TimeoutError), TimeoutError),
    "partial with an errno": (functools.partial(_raise, _blocking_error), BlockingIOError),
    "object": (_Callable(), OSError),
    "method": (_Callable().__call__, OSError),
    "uninstalls itself": (_once, ConnectionError),
    "written in C": (signal.default_int_handler, KeyboardInterrupt),
    "written in C, with an Exception": (operator.getitem, TypeError),
}
"""Real signal handlers of every shape, each with the class that it raises."""


@contextlib.contextmanager
def alarm(handler, seconds):
    """Have a real SIGALRM call `handler` after so long, unless the block has ended."""
    before = signal.signal(signal.SIGALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
