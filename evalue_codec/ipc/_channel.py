"""A channel for threads."""

import functools
import socket
import threading
from collections.abc import Callable, Iterator
from typing import Any, Self, TypeVar, overload

from .._format.errors import DecodeError
from .._helpers.public import public
from ._link import Link, Settings
from ._waiting import deadline_after, keep_trying
from ._wires import SocketWire, TlsWire, plain_wire

T = TypeVar("T")


class ChannelBase:
    _link: Link

    @property
    def closed(self) -> bool:
        return self._link.closed

    @property
    def peer_certificate(self) -> Any:
        """Over TLS, what `SSLSocket.getpeercert()` gives; otherwise None."""
        wire = self._link.wire
        return wire.socket.getpeercert() if isinstance(wire, TlsWire) else None

    def fileno(self) -> int:
        """Readable when bytes arrive. A message that `poll` has reported is already off it."""
        return self._link.wire.fileno()


@public
class Channel(ChannelBase):
    """One end of a two-way stream of values. Any number of threads may send and receive."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._sending, self._receiving = threading.Lock(), threading.Lock()

    def send(self, value: Any) -> None:
        """Send a value whole, or nothing if it cannot be encoded. Its arrays may be changed afterwards."""
        link = self._link
        encoded = link.encode(value)
        with self._sending:
            outgoing = link.start_sending(encoded)
            try:
                keep_trying(functools.partial(link.push, outgoing))
            except BaseException:
                link.abandon_sending()
                raise

    @overload
    def recv(self, timeout: float | None = ..., *, type: type[T]) -> T: ...
    @overload
    def recv(self, timeout: float | None = ..., *, type: Any = ...) -> Any: ...
    def recv(self, timeout: float | None = None, *, type: Any = None) -> Any:
        """Wait for the next value. `type` checks it, in place of the channel's own.

        `TimeoutError` loses nothing, and a clean close by the peer is `EOFError`.
        """
        decoder = self._link.settings.decoder_for(type)
        return self._once_received(functools.partial(self._link.take_value, decoder), timeout)

    def poll(self, timeout: float | None = 0) -> bool:
        """Whether `recv` would return or raise without waiting, within `timeout` seconds."""
        try:
            return self._once_received(lambda: True, timeout)
        except (DecodeError, EOFError, OSError) as error:
            if self.closed:
                raise
            return not isinstance(error, TimeoutError) or self._link.has_failed

    def close(self) -> None:
        """Close this process's end. Arrays that were received stay valid."""
        self._link.close()

    def __iter__(self) -> Iterator[Any]:
        """Every value, until the peer closes the channel."""
        try:
            while True:
                yield self.recv()
        except EOFError:
            return

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """Only multiprocessing can pickle the socket in this."""
        wire = self._link.wire
        if (
            not isinstance(wire, SocketWire)
            or isinstance(wire, TlsWire)
            or not self._link.is_between_messages
        ):
            raise TypeError(
                "a channel can go to another process only between messages, on a socket without TLS"
            )
        return over_socket, (wire.socket, self._link.settings)

    def _once_received(self, then: Callable[[], T], timeout: float | None) -> T:
        deadline = deadline_after(timeout)
        if not self._receiving.acquire(
            timeout=-1 if timeout is None else min(max(timeout, 0), threading.TIMEOUT_MAX)
        ):
            raise TimeoutError("timed out")
        try:
            keep_trying(self._link.receive_frame, deadline)
            return then()
        finally:
            self._receiving.release()


def over_socket(connection: socket.socket, settings: Settings) -> Channel:
    return Channel(Link(plain_wire(connection), settings))
