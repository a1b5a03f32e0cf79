"""Every operation on a wire is tried without blocking. These two drivers do the waiting in between."""

import asyncio
import math
import os
import select
import time
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")
_Waits = tuple[tuple[int, int], ...]

READ = select.POLLIN
WRITE = select.POLLOUT
_LONGEST_SLEEP = 0.2  # closing a descriptor does not wake a thread that waits on it
_SHORT_SLEEP = 0.002
_WATCH = 0.0003


class Blocked(Exception):
    """Try again once one of these `(descriptor, READ or WRITE)` pairs is ready; with none, shortly."""


class Idle(Blocked):
    """Nothing of a message has come, and the core has watched for it already."""


class DeadlineError(TimeoutError):
    """One of our own deadlines has passed. A plain `TimeoutError` may come from a signal handler instead."""

    def __init__(self, text: str = "timed out") -> None:
        super().__init__(text)


def deadline_after(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


def keep_trying(attempt: Callable[[], T], deadline: float = math.inf) -> T:
    """Call `attempt` until it is not `Blocked`, or raise `DeadlineError`."""
    is_lively = True  # until a sleep has brought nothing
    while True:
        try:
            return attempt()
        except Blocked as blocked:
            waits = blocked.args
            is_lively = is_lively and not isinstance(blocked, Idle)
        left = deadline - time.monotonic()
        if left <= 0:
            raise DeadlineError
        poller = _poller(waits)
        if not (is_lively and waits and _is_ready_soon(poller)):
            is_lively = bool(poller.poll(1000 * min(left, _LONGEST_SLEEP if waits else _SHORT_SLEEP)))


def ready_now(waits: Iterable[tuple[int, int]]) -> set[int]:
    return {descriptor for descriptor, _ in _poller(waits).poll(0)}


def _poller(waits: Iterable[tuple[int, int]]) -> "select.poll":
    poller = select.poll()
    for descriptor, event in waits:
        if descriptor >= 0:  # or else another thread has just closed it
            poller.register(descriptor, event)
    return poller


def _is_ready_soon(poller: "select.poll") -> bool:
    """Watch for a moment before sleeping: waking an idle core takes longer than a message does."""
    until = time.monotonic() + _WATCH
    while not poller.poll(0):
        if time.monotonic() > until:
            return False
        os.sched_yield()  # the peer may be waiting for this core
    return True


class AsyncWaits:
    """The tasks that wait on one channel or listener.

    With `lingers`, the loop goes on watching a descriptor for one more turn, in case its task waits again:
    to register it costs more than a small message does. It is only for an owner that closes by `wake_all`.
    """

    def __init__(self) -> None:
        self.lingers = False
        self._watched: dict[_Waits, tuple[asyncio.AbstractEventLoop, asyncio.Event]] = {}

    async def keep_trying(self, attempt: Callable[[], T]) -> T:
        while True:
            try:
                return attempt()
            except Blocked as blocked:
                waits = blocked.args
            await (self._wait(waits) if waits else asyncio.sleep(_SHORT_SLEEP))

    def wake_all(self) -> None:
        """Call before closing: the loop must forget a descriptor before its number is reused."""
        for waits in list(self._watched):
            self._stop_watching(waits)

    async def _wait(self, waits: _Waits) -> None:
        loop = asyncio.get_running_loop()
        ready = asyncio.Event()
        self._watched[waits] = loop, ready
        try:
            for descriptor, event in waits:  # this cancels any call that is due from an earlier wait
                add = loop.add_reader if event == READ else loop.add_writer
                add(descriptor, self._wake, waits, ready)
            await ready.wait()
        finally:
            if not ready.is_set():
                self._stop_watching(waits)

    def _wake(self, waits: _Waits, ready: asyncio.Event) -> None:
        if self.lingers and not ready.is_set():
            ready.set()
        else:
            self._stop_watching(waits)

    def _stop_watching(self, waits: _Waits) -> None:
        if watched := self._watched.pop(waits, None):
            loop, ready = watched
            for descriptor, event in waits:
                (loop.remove_reader if event == READ else loop.remove_writer)(descriptor)
            ready.set()
