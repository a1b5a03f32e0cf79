from collections.abc import Callable, Iterator, Sequence
from typing import Any

from evalue_codec._core.values.peeking import Peeker
from evalue_codec._format.engine import Decoding, Lower
from evalue_codec._format.tensor_bytes import StoredTensor

class Backlog:
    """Records that wait to be written: their frames, or with `holds_values` their bare values."""

    holds_values: bool
    memory: memoryview
    used: int
    room: int
    sizes: Sequence[int]
    binding: int  # the CRC of the frames' closing CRCs
    def __init__(self, memory: memoryview, holds_values: bool = False) -> None: ...
    def offer(self, frame: bytes) -> bool:
        """Add a frame if there is room, and say whether there was."""

    def offer_value(self, value: bytes) -> bool:
        """Do the same for a bare value. It uses as much of the room as its frame would."""

class QuickWriter:
    """The base of the writers. Its `write` adds a small record to `_backlog` with no Python frame."""

    _lower: Lower
    _packs: bool
    _backlog: Backlog  # one that is out of date has no room
    def write(self, value: Any) -> None:
        """Add one record. If the value cannot be encoded, nothing is written and the writer stays usable."""

    def _append(self, encoded: bytes | tuple[bytes, list[StoredTensor]]) -> None:
        """Take what `encode_record` or `encode_for_pack` gives. A subclass defines this."""

def encode_record(
    lower: Lower,
    most_blob_bytes: int,
    compress: Callable[[bytes], bytes | None] | None,
    value: Any,
    backlog: Backlog | None = None,
    /,
) -> bytes | tuple[bytes, list[StoredTensor]] | None:
    """The frame, or None if `backlog` took it. If it is large: the value's bytes and its large tensors."""

def encode_for_pack(
    lower: Lower, value: Any, backlog: Backlog | None = None, /
) -> tuple[bytes, list[StoredTensor]] | None:
    """Return the value's bytes and its large tensors, or None if `backlog` took the value."""

def decode_record(block: Any, decoding: Decoding, with_blobs: bool, /) -> tuple[Any, int] | None:
    """The value and the size of the frame that starts `block`; None unless it is an intact, plain record."""

class Listed:
    """The records of these sizes that fill `block`, each decoded when it is asked for.

    One that is not intact and plain, or that fails, is `general(its number, its start, the error or None)`.
    """

    def __init__(
        self, block: Any, sizes: list[int], decoding: Decoding, general: Callable[..., Any]
    ) -> None: ...
    def __getitem__(self, number: int) -> Any: ...
    def all(self) -> list[Any]: ...

class Run(Iterator[Any]):
    """The values of the records in the intact, plain frames and packs at the start of `block`."""

    records: int  # that have been passed
    at: int  # the bytes of the frames that have been passed whole
    entries: Sequence[int]  # of those frames, for an index
    binding: int  # of those frames, as in a `Backlog`
    in_pack: int  # the records that have been passed of the pack at `at`, by this run or before it
    has_open_pack: bool  # whether the next record is in a pack that has been verified
    def __init__(self, block: Any, decoding: Decoding, with_blobs: bool, in_pack: int = 0) -> None: ...
    def __next__(self) -> Any: ...
    def holding_failures(self) -> Run:
        """From now on, an exception ends the iteration quietly, and waits for `raise_failure`."""

    def raise_failure(self) -> None: ...
    def go_on_in(self, block: Any) -> None:
        """Take another block, which starts where the last record ended."""

    def viewing(self) -> Run:
        """From now on, tensors in blobs are views of the block, and their data is not verified."""

    def verify(self) -> None:
        """Go to the end, as iterating does, but make no value where that can be helped."""

    def peek(self, peeker: Peeker) -> None:
        """Go up to any compressed value, and let `peeker` look at each record."""

class Exclusive(Iterator[Any]):
    """The items of an iterator. As with a generator, a `next` during another one is a `ValueError`.

    After an exception, the next step passes that to `resume`, which returns the remaining items or raises.
    Without `resume`, every later step is a `RuntimeError`.
    """

    def __init__(
        self, items: Iterator[Any], resume: Callable[[BaseException], Iterator[Any]] | None = None
    ) -> None: ...
    def __next__(self) -> Any: ...

def decode_head(start: Any, frame_size: int, decoding: Decoding, get_blob: Callable[..., Any], /) -> Any:
    """The value of a record whose first bytes these are; or None, unless they hold its head, intact."""
