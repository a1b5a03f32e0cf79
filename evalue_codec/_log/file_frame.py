"""A frame in a file that can seek, whose parts are read when they are needed."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._format import faults
from .._format.dtypes import Array
from .._format.errors import DecodeError
from .._format.frames import HEADER_SIZE, UNCOMPRESSED
from .._frames.checksums import piece_crcs
from .._frames.decoder import blame_tensor
from .._frames.frame import BlobBytes, Frame, Place
from .._frames.layout import Blob, Header, parse_header
from .._storage.sources import Source
from .blob_reading import Maps, read_blobs


class FileFrame(Frame):
    is_in_file = True
    start: Any = None  # its first bytes, if some have been read already

    def __init__(
        self, source: Source, header: Header, place: Place, data: Any = None, maps: Maps | None = None
    ) -> None:
        super().__init__(header, place, data)
        self.source = source
        self._maps = maps

    def read(self, start: int, size: int) -> Array:
        if self.data is not None:
            return super().read(start, size)
        if self.start is not None and start + size <= len(self.start):
            return np.frombuffer(self.start, np.uint8, size, start).copy()
        return self.source.read_array(self.place.offset + start, size)

    def read_blobs(self, blobs: Sequence[Blob]) -> list[BlobBytes]:
        if self._maps:
            return [self._mapped(blob, self._maps) for blob in blobs]
        if self.data is not None:
            return super().read_blobs(blobs)
        return read_blobs(self.source, self.place.offset, blobs)

    def pieces(self, start: int, end: int) -> Iterator[Array]:
        for at in range(start, end, self.source.piece_size):
            yield self.read(at, min(self.source.piece_size, end - at))

    def tail_of(self, blob: Blob) -> bytes:
        return self.read(blob.offset + blob.stored_size, blob.size - blob.stored_size).tobytes()

    def damage(self) -> list[DecodeError]:
        """An error for each damaged tensor, or for other damage. Only a piece at a time is in memory."""
        errors = []
        tails = []
        try:
            for number, blob in enumerate(self.head.blobs):
                crcs = b"".join(map(piece_crcs, self.pieces(blob.offset, blob.offset + blob.stored_size)))
                tails.append(self.tail_of(blob))
                try:
                    blob.check_tail(tails[-1], crcs)
                except DecodeError as error:
                    errors.append(blame_tensor(self, number, error))
            if not errors:
                self.head.check_tails(tails)
        except DecodeError as error:
            return [self.place.locate(error)]
        return errors

    def _mapped(self, blob: Blob, maps: Maps) -> BlobBytes:
        if blob.codec != UNCOMPRESSED:
            return read_blobs(self.source, self.place.offset, [blob])[0]
        return BlobBytes(blob, maps.view(self.place.offset + blob.offset, blob.size), None)


def header_at(source: Source, offset: int, start: Any = None) -> Header:
    """The header at `offset`, if its whole frame lies in the file. `start` may give its bytes."""
    header = parse_header(source.read(offset, HEADER_SIZE) if start is None else bytes(start[:HEADER_SIZE]))
    if header.frame_size > source.size - offset:
        raise faults.truncated(0, "the frame", header.frame_size, source.size - offset)
    return header
