"""The core's short way for small messages. Where there is none, stand-ins leave all to the general way."""

from typing import TYPE_CHECKING, Any

from .._codec.engine import ENGINE

__all__ = [
    "HAS_CORE",
    "RING_SIZE",
    "Envelope",
    "Inbox",
    "Mapping",
    "NoInbox",
    "NoOutbox",
    "Outbox",
    "OwnedDescriptor",
    "encode_message",
    "with_messages",
]

HAS_CORE = ENGINE == "core"


class NoOutbox:
    is_paused = False
    offer = None

    def put(self, *message: Any) -> bool:
        return False

    wait_for_room = put

    def end_run(self) -> None:
        pass

    close = end_run


class NoInbox:
    is_paused = True
    frame = None
    ahead = None
    descriptor = -2
    segment = records = offset = last_size = error = 0

    def take(self, *options: Any) -> Any:
        return self

    def fetch(self) -> bool:
        self.is_paused = True
        return False

    def has_message(self) -> bool:
        return False

    def watch(self) -> None:
        pass

    close = close_descriptor = watch


if TYPE_CHECKING or HAS_CORE:
    from .._core.channels.messages import (
        RING_SIZE,
        Envelope,
        Inbox,
        Mapping,
        Outbox,
        OwnedDescriptor,
        encode_message,
        with_messages,
    )
else:
    RING_SIZE = encode_message = None
    Envelope = Inbox = Mapping = Outbox = OwnedDescriptor = object

    def with_messages(*arguments: Any) -> list[Any]:
        return []
