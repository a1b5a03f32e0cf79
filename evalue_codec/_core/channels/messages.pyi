from collections.abc import Callable
from typing import Any, TypeVar

from evalue_codec._format.engine import Decoding, Lower

T = TypeVar("T")
RING_SIZE: int

class OwnedDescriptor:
    """The descriptor that `open_it(*arguments)` returns. It is closed when this object goes."""

    number: int
    def __init__(self, open_it: Callable[..., int], *arguments: object) -> None: ...

class Mapping:
    """The first `size` bytes of a memfd. It is a writable buffer, and `state` is its first byte."""

    size: int
    state: int
    def __init__(
        self, descriptor: int, size: int, copy_from: int | None = None, turns_private: bool = False
    ) -> None:
        """With `copy_from`, it is a copy-on-write map of any file, from that offset on.

        With `turns_private`, it becomes one if the process forks while it holds arrays from `decode`.
        """

    def __buffer__(self, flags: int, /) -> memoryview: ...
    def change_state(self, old: int, new: int) -> bool:
        """If the state is `old`, with no other thread or process in between."""

    def sign(self, number: int) -> None:
        """Tell the sender that this process reads rings, and knows the segment by `number`."""

    def unsign(self) -> bool:
        """Take that back, and say whether the number may be forgotten: no message with it is under way."""

    def decode(self, data: bytes, sizes: list[int], decoding: Decoding) -> Any:
        """The value whose blobs lie here. The segment is given back once none of its arrays is left."""

class Envelope:
    def hand_over(self) -> tuple[bytes, Any]:
        """The frame, and the segment, which it is now the caller's job to give back."""

def encode_message(lower: Lower, most_blob_bytes: int, store: Any, value: Any, /) -> Any:
    """As `encode_record`, but an `Envelope` if the blobs could be put in one of `store.segments`."""

class Outbox:
    is_paused: bool  # set it while a frame is partly on the socket
    offer: Mapping | None  # a segment that has been sent: the ring is used once the peer has signed that
    def __init__(self, socket: int, ring: Mapping, descriptor: int) -> None: ...
    def put(self, frame: object, segment: Mapping | None = None, /) -> bool:
        """Send a small frame, or the envelope for a segment, and say whether that could be done."""

    def wait_for_room(self) -> bool:
        """Sleep for up to 20 ms while a full ring is being emptied, and say whether that was the case."""

    def end_run(self) -> int:
        """Call it, with the turn on the socket, before writing a frame there."""

    def close(self) -> None: ...

class Inbox:
    is_paused: bool  # set while the next frame is one that the caller has to read
    frame: bytes | None  # the next message, if it has been fetched
    ahead: bytes | None  # or else its first bytes, which `read_ahead` gives
    descriptor: int  # that came with it, or `DROPPED`, or less
    segment: int  # the number of that message's segment, or 0
    records: int  # that have been popped; and their bytes, and the last one's
    offset: int
    last_size: int
    error: int  # the errno that the socket gave, which it may not give again
    def __init__(self, socket: int, largest: int, takes_ring: bool, segments: dict[int, Mapping]) -> None: ...
    def take(self, decoding: Decoding, timeout: float | None, /) -> Any:
        """The value of the next message, if that is small, intact and here in a moment; or else `self`."""

    def fetch(self) -> bool:
        """Set `is_paused` unless nothing has come, and return whether that is now in `frame`."""

    def has_message(self) -> bool:
        """Fetch the next message if it is small and here, and leave it for `take`."""

    def pop(self) -> bytes: ...
    def read_ahead(self, buffer: memoryview) -> int: ...
    def close_descriptor(self) -> None: ...
    def watch(self) -> None:
        """From now on, keep the socket readable only while there are messages."""

    def close(self) -> None: ...

def with_messages(channels: list[T], inboxes: list[Any], /) -> list[T]:
    """The channels whose inboxes have a message. It is also empty if any of them needs a closer look."""
