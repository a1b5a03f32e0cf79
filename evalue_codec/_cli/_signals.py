"""Ctrl-C and SIGTERM. The command leaves by an exception, so that its temporary files go."""

import contextlib
import signal
import sys
from collections.abc import Callable, Iterator
from typing import Any

received: list[int] = []
"""The signals that have come. A library may turn the exception into another, or drop it."""

_STOPPING = (signal.SIGINT, signal.SIGTERM)
_raised: list[int] = []
_spared = 0  # how many signals are only noted


def handle_with(handler: Callable[[int, Any], None]) -> None:
    for number in _STOPPING:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as for a job in the background
            signal.signal(number, handler)


def unwind(number: int, frame: Any) -> None:
    received.append(number)
    if len(received) > _spared:
        _raised.append(number)
        sys.exit(128 + number)


def has_interrupted() -> bool:
    return bool(_raised)


@contextlib.contextmanager
def put_off() -> Iterator[None]:
    """For work that looks at `received` and then ends in good order. A second signal ends it at once."""
    global _spared
    _spared = 1
    try:
        yield
    finally:
        _spared = 0
