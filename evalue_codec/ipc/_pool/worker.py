"""A worker process's whole life."""

import contextlib
import pickle
import signal
from collections.abc import Callable
from typing import Any

from ..._format.errors import DecodeError, EncodeError
from .._channel import Channel, receive_with
from .messages import decoder_for, failure_message, mark


def serve(channel: Channel, initializer: Callable[..., object] | None, initargs: tuple[Any, ...]) -> None:
    """Say whether the initializer has worked. Then do tasks, until the pool says None or is gone."""
    worker = _Worker(channel)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, worker.on_ctrl_c)
    with channel, contextlib.suppress(EOFError, ConnectionError):
        worker.answer(worker.outcome_of(_initialize, initializer, initargs))
        while worker.do_next_task():
            pass


class _Worker:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._decoder = decoder_for()
        self._is_in_task = False

    def on_ctrl_c(self, number: int, frame: object) -> None:
        """It ends a task, whose Future gets it. Between tasks it is the parent's business."""
        if self._is_in_task:
            self._is_in_task = False
            raise KeyboardInterrupt

    def do_next_task(self) -> bool:
        try:
            request = receive_with(self._channel, self._decoder)
        except DecodeError as error:
            if self._channel._link.has_failed:
                return False
            self.answer(failure_message(error))
            return True
        if request is None:
            return False
        self.answer(self.outcome_of(_call, request))
        return True

    def outcome_of(self, work: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
        try:
            try:
                self._is_in_task = True
                return {"result": work(*arguments)}
            finally:
                self._is_in_task = False
        except BaseException as error:
            return failure_message(error)

    def answer(self, outcome: dict[str, Any]) -> None:
        try:
            self._channel.send(mark(outcome))
        except EncodeError as error:
            self._channel.send(failure_message(error))


def _initialize(initializer: Callable[..., object] | None, initargs: tuple[Any, ...]) -> None:
    if initializer:
        initializer(*initargs)


def _call(request: dict[str, Any]) -> Any:
    if "registrations" in request:  # which are made as they are unpickled
        pickle.loads(request["registrations"])
        return None
    return pickle.loads(request["function"])(*request["args"], **request.get("kwargs", {}))
