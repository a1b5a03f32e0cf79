"""One worker, as its pool sees it."""

import contextlib
import signal
from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from typing import Any, NamedTuple

from ..._codec.registrations import Registrations
from ..._codec.registry import DEFAULT_REGISTRY, Entry, entries_of
from ..._format.errors import DecodeError
from ..._format.limits import NO_LIMITS
from ..._helpers.forks import ForkAware
from .._channel import receive_with
from .._connecting import pipe
from .messages import copied, decoder_for, error_in, mark, pickled, pickled_function
from .worker import serve

PATIENCE = 0.2
"""Seconds between two looks at whether a worker lives. Its children may keep its channel open."""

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
    """It has one task at a time, so no task ever waits behind a slow one, and nothing can deadlock."""

    def __init__(self, launch: Launch) -> None:
        self._channel, far_end = pipe(shared_memory=True, limits=NO_LIMITS)
        self._viewing = decoder_for()
        self._copying = decoder_for(copied)
        self._registered: list[Entry] = []
        self._is_abandoned = False
        self.tasks_done = 0
        with far_end:
            arguments = (far_end, launch.initializer, launch.initargs)
            self.process = launch.context.Process(target=serve, args=arguments)
            self.process.start()

    def after_fork(self) -> None:
        """A worker would never see the pool go, if it or any other child kept the pool's end open."""
        with contextlib.suppress(AttributeError):  # another thread was making this object
            self._channel.close()

    def wait_until_ready(self) -> None:
        if "error" in (reply := self._reply()):
            raise BrokenProcessPool("a worker's initializer has failed") from error_in(reply)

    def run(self, task: Task) -> dict[str, Any]:
        """Give the worker's reply, which has the task's result or its error."""
        if (entries := entries_of(DEFAULT_REGISTRY)) != self._registered:
            self._exchange({"registrations": pickled(Registrations())})
            self._registered = entries
        request = mark({"args": task.args, "kwargs": task.kwargs} if task.kwargs else {"args": task.args})
        request["function"] = pickled_function(task.function)
        reply = self._exchange(request)
        self.tasks_done += 1
        return reply

    def require_alive(self) -> None:
        if self._is_abandoned or self.process.exitcode is not None:
            raise self._death()

    def abandon(self) -> None:
        """For any thread: end the process, and have this worker's own thread wait for it no longer."""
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

    def _exchange(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            self._channel.send(request, _LONGEST_SEND)
        except TimeoutError as error:
            # The worker may be dead. If it is only slow, the rest follows by itself.
            if not error.characters_written:  # type: ignore[attr-defined]
                raise
        except OSError as error:
            raise self._death() from error
        return self._reply()

    def _reply(self) -> dict[str, Any]:
        link = self._channel._link
        decoder = self._copying if link.receiver.segments_held >= _MOST_HELD else self._viewing
        while True:
            try:
                reply: dict[str, Any] = receive_with(self._channel, decoder, PATIENCE)
                return reply
            except TimeoutError:
                if not self._channel.poll():
                    self.require_alive()
            except (EOFError, ConnectionError) as error:
                raise self._death() from error
            except DecodeError as error:
                if link.has_failed:
                    raise self._death() from error
                raise

    def _death(self) -> BrokenProcessPool:
        self.process.join(PATIENCE)
        code = self.process.exitcode
        cause = f"by {signal.strsignal(-code)!r}" if code and code < 0 else f"with the status {code}"
        return BrokenProcessPool(f"a worker of the pool has ended abruptly, {cause}")
