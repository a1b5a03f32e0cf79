"""One frame that has been found, and the place in its file or stream that errors are to name."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._format.dtypes import Array
from .._format.errors import DecodeError, relocate
from .._format.frames import HEADER_SIZE, INDEX, METADATA, PACK, RECORD, UNCOMPRESSED
from .checksums import CRC, piece_crcs
from .expansion import expanded_blob
from .layout import Blob, FrameHead, Header


class Place(NamedTuple):
    """Where a frame starts. In a `with` block, it turns offsets within the frame into absolute ones."""

    offset: int
    record: int | None = None  # for another kind of frame, how many records precede it
    kind: int = RECORD
    is_packed: bool = False  # whether this is a record inside the pack at `offset`

    def locate(self, error: DecodeError) -> DecodeError:
        if self.is_packed:  # a place in a pack's content has no offset of its own
            error.offset = HEADER_SIZE
        relocate(error, self.offset)
        if self.kind == PACK:
            error.reason = f"in a pack: {error.reason}"
            error.record = self.record
        elif self.kind != RECORD:
            where = {None: "", 0: " at the start"}.get(self.record, f" after record {(self.record or 0) - 1}")
            what = {INDEX: "the index", METADATA: "the metadata"}.get(self.kind, "a frame of a newer kind")
            error.reason = f"in {what}{where}: {error.reason}"
        else:
            error.record = self.record
        return error

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, DecodeError):
            self.locate(error)


class BlobBytes(NamedTuple):
    """A blob and its tail in memory, with the `piece_crcs` of its stored bytes unless those are mapped."""

    blob: Blob
    data: Array
    crcs: bytes | None

    @property
    def tail(self) -> bytes:
        return self.data[self.blob.stored_size :].tobytes()

    def raw(self) -> Array:
        """The raw bytes, verified."""
        blob = self.blob
        stored = self.data[: self.blob.stored_size]
        blob.check_tail(self.tail, self.crcs)
        return stored if blob.codec == UNCOMPRESSED else expanded_blob(stored, blob)

    def summed(self) -> "BlobBytes":
        """The same, to be verified even if it is mapped."""
        if self.crcs is not None:
            return self
        return BlobBytes(self.blob, self.data, piece_crcs(self.data[: self.blob.stored_size]))


class Frame:
    """A frame whose header is valid. `data` is all of its bytes; without it, a subclass fetches them."""

    is_in_file = False  # as opposed to a channel, where a stranger may send any number of them

    def __init__(self, header: Header, place: Place, data: Any = None) -> None:
        self.header = header
        self.place = place
        self.data = data
        self._head: FrameHead | None = None

    @property
    def head(self) -> FrameHead:
        if self._head is None:
            self._head = FrameHead(self.header, self.read(0, self.header.head_size))
        return self._head

    @property
    def closing(self) -> bytes:
        """Its closing CRC, as it is stored."""
        if self.data is not None:
            return bytes(self.data[-CRC.size :])
        return self.read(self.header.frame_size - CRC.size, CRC.size).tobytes()

    def read(self, start: int, size: int) -> Array:
        """A new array of some of the frame's bytes."""
        return np.frombuffer(self.data, np.uint8, size, start).copy()

    def read_blobs(self, blobs: Sequence[Blob]) -> list[BlobBytes]:
        copies = ((blob, self.read(blob.offset, blob.size)) for blob in blobs)
        return [BlobBytes(blob, copy, piece_crcs(copy[: blob.stored_size])) for blob, copy in copies]
