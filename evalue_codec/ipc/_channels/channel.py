"""A channel for threads."""

import contextlib
import functools
import math
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, TypeVar, overload

from ..._engine import with_messages
from ..._format.errors import DecodeError
from ..._frames.decoder import RecordDecoder
from ..._helpers.forks import ForkAware
from ..._helpers.interrupts import call_and_keep, try_call
from ..._helpers.public import public
from .._links.link import Link
from .._links.messages import Message
from .._links.settings import Settings
from .._links.waiting import READ, Blocked, DeadlineError, deadline_after, keep_trying, ready_now
from .._links.wires import SocketWire, TlsWire, plain_wire

T = TypeVar("T")


class ChannelBase:
    _link: Link

    @property
    def closed(self) -> bool:
        """Whether this end has been closed."""
        return self._link.closed

    @property
    def peer_certificate(self) -> Any:
        """Over TLS, what `SSLSocket.getpeercert()` gives; otherwise None."""
        wire = self._link.wire
        return wire.socket.getpeercert() if isinstance(wire, TlsWire) else None

    @property
    def segments_held(self) -> int:
        """How many of the peer's shared-memory segments are in use, mostly by arrays that were received."""
        return self._link.receiver.segments_held

    def fileno(self) -> int:
        """The descriptor to wait on with `select`, which is readable when a message arrives.

        Once `poll` has said that there is a message, the descriptor no longer shows that one.
        """
        self._link.receiver.inbox.watch()
        return self._link.wire.fileno()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._link}>"


class _Locks(ForkAware):
    def __init__(self) -> None:
        self.after_fork()

    def after_fork(self) -> None:
        """Make new locks, since another thread of the parent may have held the old ones."""
        self.sending = threading.Lock()
        self.receiving = threading.Lock()


@public
class Channel(ChannelBase):
    """One end of a two-way stream of values, as `pipe`, `connect` and `Listener.accept` give.

    Any number of threads may send and receive. Several processes may send on one end, and one may receive.
    """

    def __init__(self, link: Link) -> None:
        self._link = link
        self._locks = _Locks()
        self._sender = link.sender
        self._inbox = link.receiver.inbox

    def send(self, value: Any, timeout: float | None = None) -> None:
        """Send a value. Its arrays may be changed once this returns or raises.

        Raises:
            EncodeError: The value cannot be encoded, and nothing was sent.
            TimeoutError: The peer did not take it all within `timeout` seconds. If the error's
                `characters_written` is 0, it never gets the value. Otherwise the rest follows by itself.
        """
        sender = self._sender
        encoded = sender.try_encode(value)
        if sender.ring is not None:
            outbox = sender.outbox
            if outbox.put(encoded) or (timeout is None and outbox.wait_for_room() and outbox.put(encoded)):
                return
        self._send(Message(encoded), math.inf if timeout is None else deadline_after(timeout))

    @overload
    def recv(self, timeout: float | None = ..., *, type: type[T]) -> T: ...
    @overload
    def recv(self, timeout: float | None = ..., *, type: Any = ...) -> Any: ...
    def recv(self, timeout: float | None = None, *, type: Any = None) -> Any:
        """Wait for the next value. `type` checks it, in place of the channel's own.

        Raises:
            TimeoutError: None came within `timeout` seconds. Nothing is lost.
            EOFError: The peer has closed the channel.
            DecodeError: This message cannot be decoded. Unless it was damaged or cut, the next one can.
        """
        settings = self._link.settings
        inbox = self._inbox
        decoder = settings.decoder if type is None else settings.decoder_checking(type)
        try:
            if (value := inbox.take(decoder.decoding, timeout)) is not inbox:
                return value
        except DecodeError as error:
            self._link.receiver.locate(error)
            raise
        deadline = deadline_after(timeout)
        return _holding(self._locks.receiving, deadline, self._receive, deadline, decoder)

    def poll(self, timeout: float | None = 0) -> bool:
        """Say whether `recv` would return or raise without waiting, within `timeout` seconds."""
        if try_call(self._inbox.has_message):  # or an error, which `recv` would raise too
            return True
        deadline = deadline_after(timeout)
        try:
            _holding(self._locks.receiving, deadline, keep_trying, self._link.require_outcome, deadline)
        except DeadlineError:
            return self._link.has_failed
        return True

    def close(self) -> None:
        """Close this process's end. Arrays that were received stay valid."""
        self._link.close()

    def __iter__(self) -> Iterator[Any]:
        """Every value, until the peer closes the channel."""
        try:
            while True:
                yield self.recv()
        except EOFError:
            if not self._link.receiver.is_at_end:
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pass this end to another process. Only multiprocessing can pickle its socket."""
        wire = self._link.wire
        if (
            not isinstance(wire, SocketWire)
            or isinstance(wire, TlsWire)
            or not self._link.is_between_messages
        ):
            raise TypeError(
                "a channel can go to another process only between messages, on a socket without TLS"
            )
        return over_socket, (wire.socket, self._link.settings, self._sender.ring)

    def _send(self, message: Message, deadline: float, before: Callable[[], None] | None = None) -> None:
        """Send a message in this thread's turn. `before` is called once no other thread can send first."""
        try:
            if deadline == math.inf:  # as `_holding` would, but this is every small message's way
                with self._locks.sending:
                    self._push(message, deadline, before)
            else:
                _holding(self._locks.sending, deadline, self._push, message, deadline, before)
        except TimeoutError as error:
            message.report_progress(error)
            raise

    def _push(self, message: Message, deadline: float, before: Callable[[], None] | None) -> None:
        try:
            if before:
                before()
            try:
                return self._link.attempt_sending(message)
            except Blocked:
                pass
            keep_trying(functools.partial(self._link.attempt_sending, message), deadline)
        except BaseException as error:
            self._link.sender.give_up(message, error)
            raise

    def _receive(self, deadline: float, decoder: RecordDecoder) -> Any:
        keep_trying(self._link.receive_frame, deadline)
        return self._link.receiver.take_value(decoder)


@public
def wait(channels: Iterable[Channel], timeout: float | None = None) -> list[Channel]:
    """Wait until `recv` would return or raise at once on some of the channels, and return all of those.

    So a channel is also returned when its peer has closed it. After `timeout` seconds, the list is empty.
    """
    channels = list(channels)
    if ready := with_messages(channels, [channel._inbox for channel in channels]):
        return ready

    def find_ready() -> list[Channel]:
        waits = [(channel._link.wire.fileno(), READ) for channel in channels if not channel.closed]
        readable = ready_now(waits)
        likely = (one for one in channels if one._link.may_be_ready or one._link.wire.fileno() in readable)
        if ready := [channel for channel in likely if channel.closed or channel.poll()]:
            return ready
        raise Blocked(*waits)

    if not channels and timeout is None:
        raise ValueError("with no channel and no timeout, this would wait for ever")
    with contextlib.suppress(DeadlineError):
        return keep_trying(find_ready, deadline_after(timeout))
    return []


def over_socket(connection: socket.socket, settings: Settings, *ring: Any) -> Channel:
    return Channel(Link(plain_wire(connection), settings, *ring))


def _holding(lock: threading.Lock, deadline: float, action: Callable[..., T], *arguments: Any) -> T:
    """Do something under a lock that is had in time. No interrupt can leave it held."""
    if deadline == math.inf:
        with lock:
            return action(*arguments)
    taken: list[bool] = []
    try:
        seconds = min(max(deadline - time.monotonic(), 0), threading.TIMEOUT_MAX)
        call_and_keep(taken, lock.acquire, True, seconds)
        if not taken[0]:
            raise DeadlineError
        return action(*arguments)
    finally:
        if taken and taken[0]:
            lock.release()
