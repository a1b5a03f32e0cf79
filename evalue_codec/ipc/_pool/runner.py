"""One worker process, as its pool sees it."""

import contextlib
import signal
from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple

from ..._codec.registrations import Registrations
from ..._codec.registry import DEFAULT_REGISTRY, Entry, entries_of
from ..._format.errors import DecodeError
from ..._format.limits import NO_LIMITS
from ..._helpers.forks import ForkAware
from .._channels.connecting import pipe
from . import pickling
from .copies import Copier
from .outcomes import Outcome, Reply, outcome_of, without_frames
from .worker import serve

PATIENCE = 0.2
"""Seconds between two checks that a worker is alive. Its children may keep its channel open after it dies."""

_MOST_HELD = 2  # segments of one worker that results may keep; later results are copied out of theirs
_LONGEST_SEND = 10  # seconds
_TIME_TO_END = 5  # seconds that a worker gets after SIGTERM


class Task(NamedTuple):
    future: Future[Any]
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class Launch(NamedTuple):
    """How to start a worker."""

    context: Any
    initializer: Callable[..., object] | None
    initargs: tuple[Any, ...]


class Runner(ForkAware):
    """Starts a worker, and gives it one task at a time, so that no task waits behind a slow one."""

    def __init__(self, launch: Launch) -> None:
        self._channel, far_end = pipe(shared_memory=True, limits=NO_LIMITS)
        self._pickler = pickling.Pickler()
        self._copier = Copier()
        self._registered: list[Entry] = []
        self._is_abandoned = False
        self.tasks_done = 0
        with far_end:
            arguments = (far_end, launch.initializer, launch.initargs)
            self.process: BaseProcess = launch.context.Process(target=serve, args=arguments)
            self.process.start()

    def after_fork(self) -> None:
        """Close the pool's end. A worker would never see the pool go while any child kept that open."""
        with contextlib.suppress(AttributeError):  # another thread was making this object
            self._channel.close()

    def wait_until_ready(self) -> None:
        """Wait for the initializer, and raise `BrokenProcessPool` if it has failed."""
        _, error = outcome_of(self._reply())
        if error is not None:
            raise BrokenProcessPool("a worker's initializer has failed") from error

    def run(self, task: Task) -> Outcome:
        """Have the worker run a task. Raise `BrokenProcessPool` if the worker dies."""
        self._share_registrations()
        try:
            request = self._pickler.dumps((task.function, task.args, task.kwargs))
        except BaseException as error:
            return None, without_frames(error)
        reply = self._exchange(request)
        self.tasks_done += 1
        must_copy = type(reply[0]) is not bytes and self._channel.segments_held > _MOST_HELD
        return outcome_of(reply, self._copier if must_copy else None)

    def require_alive(self) -> None:
        if self._is_abandoned or self.process.exitcode is not None:
            raise self._death()

    def abandon(self) -> None:
        """End the process, and have its own thread stop waiting for it. Any thread may call this."""
        self._is_abandoned = True
        self.process.terminate()

    def stop(self, *, is_gentle: bool) -> None:
        """End the process, and wait for that."""
        if is_gentle:
            with contextlib.suppress(OSError):
                self._channel.send(None)
        self._channel.close()
        if not is_gentle:
            self.process.terminate()
            self.process.join(_TIME_TO_END)
            self.process.kill()
        self.process.join()

    def _share_registrations(self) -> None:
        """Repeat new calls of `register` in the worker, for tasks that save or load those classes."""
        if (entries := entries_of(DEFAULT_REGISTRY)) != self._registered:
            self._exchange(self._pickler.dumps((bool, (Registrations(),), {})))  # unpickling it does the work
            self._registered = entries

    def _exchange(self, request: pickling.Pickled) -> Reply:
        try:
            self._channel.send(request, _LONGEST_SEND)
        except TimeoutError as error:
            # The worker may be dead. If it is only slow, the rest follows by itself.
            if not error.characters_written:  # type: ignore[attr-defined]
                raise
        except OSError as error:
            raise self._death() from error
        return self._reply()

    def _reply(self) -> Reply:
        while True:
            try:
                reply: Reply = self._channel.recv(PATIENCE)
                return reply
            except TimeoutError:
                if not self._channel.poll():
                    self.require_alive()
            except (EOFError, ConnectionError, DecodeError) as error:
                raise self._death() from error

    def _death(self) -> BrokenProcessPool:
        self.process.join(PATIENCE)
        code = self.process.exitcode
        if code is None:  # as when this process has no memory for a reply
            return BrokenProcessPool("the pool has lost its connection to a worker")
        cause = f"by {signal.strsignal(-code)!r}" if code < 0 else f"with the status {code}"
        return BrokenProcessPool(f"a worker of the pool has ended abruptly, {cause}")
