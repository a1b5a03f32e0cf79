"""The main loop of a worker process."""

import contextlib
import signal
from collections.abc import Callable
from typing import Any

from .._channels.channel import Channel
from . import pickling
from .outcomes import Reply, failure_reply


def serve(channel: Channel, initializer: Callable[..., object] | None, initargs: tuple[Any, ...]) -> None:
    """Report whether the initializer has worked. Then run tasks, until the pool sends None or is gone."""
    worker = _Worker(channel)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, worker.on_ctrl_c)
    with channel, contextlib.suppress(EOFError, ConnectionError):
        channel.send(worker.reply_for(_initialize, initializer, initargs))
        while worker.do_next_task():
            pass


class _Worker:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._pickler = pickling.Pickler()
        self._is_in_task = False

    def on_ctrl_c(self, number: int, frame: object) -> None:
        """End the running task, whose Future gets the interrupt. Between tasks, leave it to the parent."""
        if self._is_in_task:
            self._is_in_task = False
            raise KeyboardInterrupt

    def do_next_task(self) -> bool:
        """Run one task, and return whether there may be another."""
        request = self._channel.recv()
        if request is None:
            return False
        self._channel.send(self.reply_for(_call, request))
        return True

    def reply_for(self, work: Callable[..., object], *arguments: Any) -> Reply:
        """Call `work`, and pickle its result or its exception."""
        try:
            try:
                self._is_in_task = True
                return self._pickler.dumps(work(*arguments)), None
            finally:
                self._is_in_task = False
        except BaseException as error:
            return failure_reply(error)


def _initialize(initializer: Callable[..., object] | None, initargs: tuple[Any, ...]) -> None:
    if initializer:
        initializer(*initargs)


def _call(request: pickling.Pickled) -> object:
    function, args, kwargs = pickling.loads(request)
    return function(*args, **kwargs)
