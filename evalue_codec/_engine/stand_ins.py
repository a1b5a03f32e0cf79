"""What takes the place of each of the core's shortcuts where the core is not built.

Most shortcuts may decline a job, and the caller then does it in the general way. Their stand-ins always
decline. The others do the same job in Python.
"""

import functools
import itertools
import mmap
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from zlib_ng.zlib_ng import crc32

from .._format.dtypes import Array
from .._format.engine import Decoding, Lower, Split, encode_split
from .._format.frames import ALIGNMENT, CHECKED_PIECE, HEADER_SIZE
from .._format.pack_content import uncut_content
from .._helpers.interrupts import stopped_by


def _declines(*arguments: object) -> None:
    return None


def _is_unknown(*values: object) -> bool:
    return False


# Values

is_plain = is_plain_or_named = are_identical = is_single_threaded = _is_unknown
outline = hashed_bytes = quick_digest = exchange_for = forget_options = _declines


def _general_way(general: Callable[..., Any], *hooks: object) -> Callable[..., Any]:
    """Wrap the general `dumps` or `loads`, which is a method, in a function."""

    @functools.wraps(general)
    def call(*arguments: object, **options: object) -> Any:
        return general(*arguments, **options)

    call.__qualname__ = call.__name__  # by which pickle finds it
    return call


fast_dumps = fast_loads = _general_way


class Encoded:
    """Only the core leaves a value encoded."""


class Peeker:
    found = ()

    def __init__(self, paths: object, sought: object, is_known_zone: object) -> None:
        pass


class _Plan:
    """Takes whatever describes a plan, which the schema never follows."""

    torch_wrap = None
    take_as_they_are = _declines

    def __init__(self, *arguments: object, **attributes: object) -> None:
        vars(self).update(attributes)
        self.known = ByIdentity()


Shortcut = Guide = Layout = Naming = _Plan


class ByIdentity:
    add = get = clear = _declines

    def __class_getitem__(cls, item: object) -> type[Self]:
        return cls


class Lowering:
    def __init__(self, shortcuts: ByIdentity, inexact: "Lowering | None" = None) -> None:
        self.shortcuts = shortcuts
        self.inexact = inexact


class ElementSetter:
    _assign: Callable[[object, object], None]

    def __setitem__(self, index: object, value: object) -> None:
        self._assign(index, value)


# Frames

create_small_file = read_small_file = parse_usual_json = _declines
decode_record = decode_head = gather = read_pack = _declines


def encode_record(
    lower: Lower, most_blob_bytes: int, compress: object, value: object, backlog: object = None
) -> Split:
    from ..schema.value import encode  # which is slow to import, and which channels do not need

    return encode_split(encode, value, lower)


def encode_for_pack(lower: Lower, value: object, backlog: object = None) -> Split:
    return encode_record(lower, 0, None, value)


def pack_content(values: bytes | memoryview, sizes: Sequence[int]) -> tuple[bytes, list[int]]:
    return uncut_content(values, sizes), []


def piece_crcs(data: Array | memoryview | bytes) -> bytes:
    starts = range(0, len(data), CHECKED_PIECE)
    return b"".join(crc32(data[at : at + CHECKED_PIECE]).to_bytes(4, "little") for at in starts)


def split_planes(elements: Array, planes: Array, width: int) -> None:
    planes.reshape(width, -1)[:] = elements.reshape(-1, width).T


def join_planes(planes: Array, elements: Array, width: int) -> None:
    elements.reshape(-1, width).T[:] = planes.reshape(width, -1)


def side_by_side(sizes: list[int]) -> list[Array]:
    """Allocate each array on its own, since Python cannot free a part of an allocation."""
    return [np.empty(size, np.uint8) for size in sizes]


class Backlog:
    """Records that wait in `memory` to be written. Only a caller that holds the writer's lock adds one."""

    def __init__(self, memory: memoryview, holds_values: bool = False) -> None:
        self.memory = memory
        self.holds_values = holds_values
        self.used = 0
        self.room = 0
        self.sizes: list[int] = []
        self.binding = 0

    def offer(self, frame: bytes) -> bool:
        return not self.holds_values and self._add(frame, len(frame), crc32(frame[-4:], self.binding))

    def offer_value(self, value: bytes) -> bool:
        as_a_frame = -(-(HEADER_SIZE + len(value) + 8) // ALIGNMENT) * ALIGNMENT  # with its two CRCs
        return self.holds_values and self._add(value, as_a_frame, 0)

    def _add(self, data: bytes, cost: int, binding: int) -> bool:
        size = len(data)
        if cost > self.room or self.used + size > len(self.memory):
            return False
        # These lines call nothing, so no signal handler runs between them.
        self.memory[self.used : self.used + size] = data
        self.sizes += [size]
        self.binding = binding
        self.used += size
        self.room -= cost
        return True


class Shredder:
    """Leaves every record to the general way."""

    is_crowded = False

    def __init__(self, *arguments: object) -> None:
        pass

    add_values = add_frames = _declines


class QuickWriter:
    """The base of the writers. Every record goes to `_append`."""

    _lower: Lower
    _append: Callable[[Split], None]

    def write(self, value: Any) -> None:
        """Add one record. If the value cannot be encoded, nothing is written and the writer stays usable."""
        self._append(encode_for_pack(self._lower, value))


class Run:
    """Ends before the first record."""

    at = records = in_pack = binding = 0
    entries = ()
    has_open_pack = False

    def __init__(self, block: object, decoding: Decoding, with_blobs: bool, in_pack: int = 0) -> None:
        pass

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> object:
        raise StopIteration

    def viewing(self) -> Self:
        return self

    holding_failures = viewing

    verify = peek = go_on_in = raise_failure = _declines


class Exclusive:
    """Refuses a second caller. After an exception, it goes on only with the items that `resume` returns."""

    def __init__(
        self, items: Iterator[Any], resume: Callable[[BaseException], Iterator[Any]] | None = None
    ) -> None:
        self._items = iter(items)
        self._resume = resume
        self._failure: Any = None  # an exception; without `resume`, only its class
        self._is_busy = False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self._is_busy:
            raise ValueError("the iterator is already executing; give each thread its own, or use a lock")
        self._is_busy = True
        try:
            if self._failure is not None:
                if self._resume is None:
                    raise stopped_by(self._failure)
                self._items = self._resume(self._failure)
                self._failure = None
            try:  # not a method of its own, since a signal handler could run when that returns
                return next(self._items)
            except StopIteration:
                raise
            except BaseException as error:
                self._failure = error.__class__ if self._resume is None else error
                raise
        finally:
            self._is_busy = False


class Listed:
    """Leaves each record to `general`."""

    def __init__(
        self, block: object, sizes: list[int], decoding: Decoding, general: Callable[[int, int, None], object]
    ) -> None:
        self._starts = list(itertools.accumulate(sizes, initial=0))[:-1]
        self._general = general

    def __getitem__(self, number: int) -> object:
        return self._general(number, self._starts[number], None)

    def all(self) -> list[object]:
        return [self[number] for number in range(len(self._starts))]


# Channels. Without shared memory, nothing makes a ring, a segment or an envelope.

RING_SIZE = 0
encode_message = _declines


class Envelope:
    pass


class OwnedDescriptor:
    pass


class Mapping(mmap.mmap):
    """A copy-on-write map of a part of a file. Unlike the core's map, it holds a descriptor."""

    def __new__(cls, descriptor: int, size: int, copy_from: int) -> Self:
        return super().__new__(cls, descriptor, size, access=mmap.ACCESS_COPY, offset=copy_from)


def with_messages(channels: list[object], inboxes: list[object]) -> list[object]:
    return []


class NoOutbox:
    """Takes no message. A channel without a ring uses it even where the core is built."""

    is_paused = False
    offer = None
    put = wait_for_room = _is_unknown
    end_run = close = _declines


class NoInbox:
    """Has no message. A channel that is not a plain socket uses it even where the core is built."""

    frame = None
    ahead = None
    descriptor = -2
    segment = records = offset = last_size = error = 0
    has_message = fetch = bool  # which gives False, and is written in C, as `try_call` requires
    watch = close = close_descriptor = _declines

    def __init__(self, *arguments: object) -> None:
        pass

    def take(self, decoding: Decoding, timeout: float | None) -> Self:
        return self

    @property
    def is_paused(self) -> bool:
        """Always true, since every message goes the general way."""
        return True

    @is_paused.setter
    def is_paused(self, value: bool) -> None:
        pass
